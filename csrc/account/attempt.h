/* One send of one attempt, from the host's order to the event that ends it. */
#ifndef SU_ATTEMPT_H
#define SU_ATTEMPT_H

#include "account/classifier.h"
#include "http/pool.h"
#include "loop/engine.h"

struct su_account;

/* What the host asks for. su_attempt_new() copies all of it. */
struct su_attempt_spec {
    int64_t id;
    const char *method, *url;
    const char *headers; /* each ends in a newline */
    struct su_span payload;
    const char *cacert; /* or NULL */
    const char *site;   /* the target's host */
    const char *mode, *allowed;
    bool target_status, fresh_connection;
    int http2_above; /* HTTP/2 is used when there are more slots than this */
    bool takes_slot;
    bool needs_lease; /* it must not be sent after this process has been out of touch with the others */
    int ceiling, max_queue;
    double timeout, time_limit, max_wait;
};

struct su_attempt {
    struct su_attempt_spec spec;
    struct su_order order;
    struct su_event event;
    struct su_account *account;

    /* Set by the host at any time. It stops an attempt that has not left; one that has runs on. */
    _Atomic bool withdrawn;

    struct su_transfer transfer;
    struct su_slot slot;
    struct su_timer deadline, trial_timer;
    TAILQ_ENTRY(su_attempt) queue;
    bool admitted;
    double sent_at, seconds; /* on the run clock */
    struct su_verdict verdict;
};

/* Returns NULL when memory runs out. Releasing its event frees the attempt. */
struct su_attempt *su_attempt_new(const struct su_attempt_spec *spec);

/* Sets the verdict to a failure on our side. */
void su_attempt_fail(struct su_attempt *attempt, const char *kind, const char *message);

/* Sets the verdict from the finished transfer, after blotting out the secrets wherever the server echoed them. */
void su_attempt_classify(struct su_attempt *attempt, const struct su_classifier *classifier, char *const secrets[2]);

#endif
