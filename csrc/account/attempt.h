/* An attempt is one send of a request, from the host's order to the event that ends it. */
#ifndef SU_ATTEMPT_H
#define SU_ATTEMPT_H

#include "account/classifier.h"
#include "account/log.h"
#include "account/queue.h"
#include "http/pool.h"
#include "loop/engine.h"

struct su_account;

/* What the host asks for. su_attempt_new() copies all of it. */
struct su_attempt_spec {
    int64_t id;
    const char *method, *url;
    const char *headers; /* each ends in a newline */
    struct su_span payload;
    const char *cacert;         /* or NULL */
    const char *site;           /* the name in the target's URL, or a plugin's path */
    const char *mode, *allowed; /* these and the next are those of struct su_answer */
    bool target_status;
    const char *forward_to; /* this and the next two are those of struct su_transfer */
    bool fresh_connection;
    size_t cut_at;
    int http2_above; /* HTTP/2 is used when there are more slots than this */
    bool takes_slot;
    bool needs_lease;   /* it must not be sent after this process has been out of touch with the others */
    bool acts;          /* it must not run twice */
    struct su_log *log; /* gets the answer, under `label`; or NULL */
    const char *label;
    struct su_terms terms;
    int variant, others; /* these and the next are those of struct su_entry */
    bool repeated, failed_before, worked_before, may_be_blocked;
    double patience, patient_since; /* it waits out so many seconds of a pause, counted from then at the earliest */
    int max_queue;
    double max_wait;   /* seconds in the queue, after which it fails */
    double timeout;    /* after which the host is told, while the transfer runs on */
    double time_limit; /* after which the transfer is ended */
};

struct su_attempt {
    struct su_attempt_spec spec;
    struct su_order order;
    struct su_event event;
    struct su_account *account;

    /* Set by the host at any time. It stops an attempt that has not been sent; one that has runs on. */
    _Atomic bool withdrawn;

    struct su_transfer transfer;
    struct su_opened opened;
    struct su_slot slot;
    struct su_timer deadline; /* for max_wait while it is queued, and then for the time-out */
    struct su_timer trial_timer, probe_timer;
    struct su_entry entry;
    bool admitted;           /* the gate has let it through */
    double sent_at, seconds; /* on the run clock */
    struct su_verdict verdict;
    bool in_pause;      /* its failure is part of a pause, and so not the URL's own */
    const char *outage; /* "account" or "site", if its patience ran out */
    int64_t ended_at;   /* in seconds since 1970 */
    struct su_log_place logged;
};

/* Returns NULL when memory runs out. Releasing its event frees the attempt. */
struct su_attempt *su_attempt_new(const struct su_attempt_spec *spec);

/* Sets the verdict to a failure on our side. */
void su_attempt_fail(struct su_attempt *attempt, const char *kind, const char *message);

/* Sets the verdict from the finished transfer, after blotting out the key wherever the server echoed it. */
void su_attempt_classify(struct su_attempt *attempt, const struct su_classifier *classifier, const char *key);

/* Asks the log, if there is one, for room. Returns false if the attempt must not be sent. */
bool su_attempt_announce(struct su_attempt *attempt, int in_flight);

/* Gives the classified answer its time, and writes it in the log if one came. */
void su_attempt_keep(struct su_attempt *attempt);

#endif
