/* The inside of an account, for the files that work on its attempts. */
#ifndef SU_ACCOUNT_PRIVATE_H
#define SU_ACCOUNT_PRIVATE_H

#include "account/account.h"
#include "account/trouble.h"
#include "util/digest.h"

#include <pthread.h>

struct su_account {
    struct su_service service;
    struct su_order opening, sweep_order;
    struct su_engine *engine;
    struct su_poller *poller;
    int64_t id;
    struct su_digest ledger_name; /* of the API and the key */
    char *key;
    const bool *halted;

    struct su_classifier *classifier;
    struct su_pool *pool;
    LIST_HEAD(, su_download) downloads;
    struct su_backend *backend;
    struct su_gate gate;
    struct su_timer review; /* when the gate is to decide again */
    struct su_queue queue;
    struct su_timer sites_due;    /* when time alone lets a site send */
    struct su_timer patience_end; /* when the first queued attempt has waited long enough for a pause */
    struct su_decision decision;  /* the last one carried out */
    bool must_decide;
    bool decided;    /* since the last attempt was queued */
    bool must_sweep; /* the queue may hold attempts that are not to be sent */
    bool committing; /* the backend has yet to accept or reject our proposal */

    /* Shared with the host. */
    _Atomic bool backlogged; /* attempts wait for slots and others are out, so a new one need not wake the engine */
    _Atomic int ceiling;     /* the limit that the gate was last given */
    _Atomic bool sweep_ordered;
    pthread_mutex_t mutex; /* guards `state` */
    struct su_account_state state;
};

static inline void su_attempt_finish(struct su_attempt *attempt) {
    struct su_account *account = attempt->account;
    su_poller_set_timeout(account->poller, &attempt->deadline, SU_NEVER);
    su_poller_set_timeout(account->poller, &attempt->trial_timer, SU_NEVER);
    su_poller_set_timeout(account->poller, &attempt->probe_timer, SU_NEVER);
    su_engine_emit(account->engine, &attempt->event);
}

static inline struct su_attempt *su_attempt_of(struct su_entry *entry) {
    return SU_OWNER(entry, struct su_attempt, entry);
}

#endif
