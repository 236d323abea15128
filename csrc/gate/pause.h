/* The rules of a pause, which are the same for a site and for the account: only probes go out until one works. */
#ifndef SU_PAUSE_H
#define SU_PAUSE_H

#include "gate/ledger.h"

/* In seconds: a pause for which no probe was wanted for this long says nothing any more. */
#define SU_PAUSE_EXPIRES 60.0

enum su_sign {
    SU_NO_SIGN,
    SU_WORKS,
    SU_SEEMS_TO_WORK, /* a probe is still running, long after the failures came back */
    SU_FAILS,
    SU_ALL_FAILS, /* this failure is one too many in a row */
};

/* What one attempt shows about a site or the account. */
struct su_evidence {
    enum su_sign sign;
    enum su_trouble trouble;
    bool probe;     /* it was sent during the pause */
    double seconds; /* how long the failure took; for SU_ALL_FAILS, the slowest of them */
};

static inline bool su_is_paused(const struct su_pause *pause) {
    return pause->state == SU_PAUSED;
}

/* `error` is read only for a failure. */
void su_pause_learn(struct su_pause *pause, const struct su_evidence *evidence, const struct su_error *error,
                    double now);

void su_pause_probe_sent(struct su_pause *pause, double now);

/* The seconds from one probe to the next. */
double su_pause_gap(const struct su_pause *pause);

/* Ends a pause that has expired. With `probe_now`, there is reason to think that the trouble is over. */
void su_pause_review(struct su_pause *pause, bool probe_now, double now);

/* After how many seconds without an answer a probe seems to work. */
double su_pause_probe_seconds(const struct su_pause *pause);

#endif
