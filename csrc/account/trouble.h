/* Decides whose trouble a failure is (the URL's, the site's or the account's), and what that means for the queue. */
#ifndef SU_TROUBLE_H
#define SU_TROUBLE_H

#include "account/classifier.h"
#include "account/queue.h"

/* So many different requests must fail in a row; fewer may be a handful of bad URLs. */
enum { SU_FAILURES_TO_PAUSE = 21 };

struct su_finding {
    struct su_evidence account; /* for the gate */
    bool in_pause;              /* the failure is part of a pause, and so not the URL's own */
    bool affects_queued;        /* some queued attempts may now have to end unsent */
};

/* Ends an attempt that was taken from the queue, `seconds` after it was sent. */
struct su_finding su_trouble_end(struct su_queue *queue, struct su_entry *entry, const struct su_verdict *verdict,
                                 double seconds, double now);

/* After how long a probe that has just been sent seems to work; SU_NEVER if the attempt is no probe. */
double su_trouble_probe_seconds(const struct su_queue *queue, const struct su_entry *entry);

/* That time has passed. Returns the evidence for the gate. */
struct su_evidence su_trouble_probe_passed(struct su_queue *queue, struct su_entry *entry, double now);

/* Leaves the sites that were in doubt to their own tries and pauses. */
void su_trouble_end_doubt(struct su_queue *queue, double now);

/* Takes the account's pause from a decision of the gate, whose clock may be another. */
void su_trouble_follow(struct su_queue *queue, const struct su_decision *decision, double now);

/* Returns the error with which a queued attempt ends because the vendor will not fetch its site, or NULL. */
const struct su_error *su_trouble_refusal(const struct su_entry *entry, double now);

/* Returns the pause that a queued attempt has to wait for, or NULL. */
const struct su_pause *su_trouble_pause(const struct su_queue *queue, const struct su_entry *entry);

#endif
