/* Takes each attempt from the queue, through the gate and the pool, to the event that ends it. */
#include "account/account.h"

#include "account/sites.h"

#include <openssl/crypto.h>
#include <openssl/sha.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

/* A bad key is refused at the API's edge, so an attempt that is still running after both of these was accepted. */
static const double TRIAL_SECONDS = 0.3;
static const double TRIAL_ROUND_TRIPS = 3;

/* How much of the identity's hash names the ledger. */
enum { NAME_BYTES = 16 };

struct su_account {
    struct su_service service;
    struct su_order opening, sweep_order;
    struct su_engine *engine;
    struct su_poller *poller;
    int64_t id;
    char *identity; /* the API and the key */
    char *secrets[SU_SECRET_COUNT];
    const bool *halted;

    struct su_classifier *classifier;
    struct su_pool *pool;
    struct su_backend *backend;
    struct su_gate gate;
    struct su_sites sites;
    struct su_timer review; /* when the gate is to decide again */
    TAILQ_HEAD(attempts, su_attempt) queue;
    int queued;
    int ceiling;                 /* the limit that the gate was last given */
    struct su_decision decision; /* the last one carried out */
    bool must_decide;
    bool must_sweep; /* the queue may hold attempts that are not to be sent */
    bool committing; /* the backend has yet to accept or reject our proposal */

    /* Shared with the host. */
    _Atomic bool backlogged; /* attempts are queued and others are out, so a new one need not wake the engine */
    _Atomic bool sweep_ordered;
    pthread_mutex_t mutex; /* guards `state` */
    struct su_account_state state;
};

static void finish(struct su_attempt *attempt) {
    struct su_account *account = attempt->account;
    su_poller_set_timeout(account->poller, &attempt->deadline, SU_NEVER);
    su_poller_set_timeout(account->poller, &attempt->trial_timer, SU_NEVER);
    su_engine_emit(account->engine, &attempt->event);
}

static void dequeue(struct su_attempt *attempt) {
    TAILQ_REMOVE(&attempt->account->queue, attempt, queue);
    attempt->account->queued--;
}

static void fail_queued(struct su_attempt *attempt, const char *kind, const char *message) {
    dequeue(attempt);
    su_attempt_fail(attempt, kind, message);
    attempt->account->must_decide = true;
    finish(attempt);
}

/* Ends a queued attempt with the error that an earlier one got. */
static void repeat_error(struct su_attempt *attempt, const struct su_error *error, double retry_after) {
    fail_queued(attempt, "", "");
    attempt->verdict.error = *error;
    attempt->verdict.retry_after = retry_after;
}

/* Ends a queued attempt that is not to be sent, and says whether it did. */
static bool fail_if_unwanted(struct su_attempt *attempt) {
    struct su_account *account = attempt->account;
    const struct su_error *refusal = su_sites_refusal(&account->sites, attempt->spec.site, su_now());
    if (attempt->withdrawn || *account->halted)
        fail_queued(attempt, "cancelled", "cancelled before it was sent");
    else if (attempt->spec.needs_lease && account->decision.lapsed)
        fail_queued(attempt, "cancelled", "this process was out of touch for too long");
    else if (refusal)
        repeat_error(attempt, refusal, -1);
    else
        return false;
    return true;
}

static void sweep(struct su_account *account) {
    for (struct su_attempt *attempt = TAILQ_FIRST(&account->queue), *next; attempt; attempt = next) {
        next = TAILQ_NEXT(attempt, queue);
        fail_if_unwanted(attempt);
    }
    account->must_sweep = false;
}

static void on_deadline(struct su_timer *timer) {
    struct su_attempt *attempt = SU_OWNER(timer, struct su_attempt, deadline);
    if (attempt->admitted)
        su_engine_signal(attempt->account->engine, attempt->spec.id);
    else
        fail_queued(attempt, "overloaded", "no slot came free within max_wait");
}

static void on_trial_passed(struct su_timer *timer) {
    struct su_attempt *attempt = SU_OWNER(timer, struct su_attempt, trial_timer);
    struct su_report report = {.outcome = SU_TRIAL_PASSED, .slot = attempt->slot};
    su_gate_report(&attempt->account->gate, &report, NULL);
    attempt->account->must_decide = true;
}

static bool on_sending(struct su_transfer *transfer) {
    struct su_attempt *attempt = SU_OWNER(transfer, struct su_attempt, transfer);
    struct su_account *account = attempt->account;
    if (attempt->withdrawn || *account->halted)
        return false;
    attempt->sent_at = su_run_clock_read(&account->poller->run_clock);
    if (su_timer_is_set(&attempt->deadline))
        su_poller_set_timeout(account->poller, &attempt->deadline, attempt->spec.timeout);
    if (attempt->slot.trial)
        su_poller_set_timeout(account->poller, &attempt->trial_timer,
                              TRIAL_SECONDS + TRIAL_ROUND_TRIPS * su_pool_state(account->pool).round_trip);
    return true;
}

static void on_done(struct su_transfer *transfer) {
    struct su_attempt *attempt = SU_OWNER(transfer, struct su_attempt, transfer);
    struct su_account *account = attempt->account;
    const struct su_verdict *verdict = &attempt->verdict;
    if (transfer->sent)
        attempt->seconds = su_run_clock_read(&account->poller->run_clock) - attempt->sent_at;
    su_attempt_classify(attempt, account->classifier, account->secrets);
    su_attempt_keep(attempt);
    if (attempt->spec.takes_slot) {
        struct su_report report = {.outcome = verdict->outcome,
                                   .slot = attempt->slot,
                                   .seconds = attempt->seconds,
                                   .announced = verdict->announced,
                                   .remaining = verdict->remaining};
        su_gate_report(&account->gate, &report, verdict->outcome == SU_ACCOUNT_CLOSED ? &verdict->error : NULL);
        if (su_sites_learn(&account->sites, attempt->spec.site, verdict, su_now()))
            account->must_sweep = true;
        account->must_decide = true;
    }
    finish(attempt);
}

static void admit(struct su_attempt *attempt) {
    struct su_account *account = attempt->account;
    attempt->admitted = true;
    attempt->transfer.http2 = account->decision.share > attempt->spec.http2_above;
    attempt->transfer.sending = on_sending;
    attempt->transfer.done = on_done;
    /* This bounds the connecting; on_sending() starts it again. */
    su_poller_set_timeout(account->poller, &attempt->deadline, attempt->spec.timeout);
    if (!su_pool_add(account->pool, &attempt->transfer)) {
        attempt->transfer.fault = SU_NETWORK;
        snprintf(attempt->transfer.error, sizeof attempt->transfer.error, "out of memory");
        on_done(&attempt->transfer);
    }
}

static void apply_decision(struct su_account *account) {
    const struct su_decision *decision = &account->decision;
    account->decision = *su_gate_accept(&account->gate);
    if (decision->lapsed)
        sweep(account);
    account->decision.lapsed = false;

    int sends = decision->sends;
    bool closed = decision->closed_for > 0;
    while (!TAILQ_EMPTY(&account->queue) && (sends > 0 || closed)) {
        struct su_attempt *attempt = TAILQ_FIRST(&account->queue);
        if (fail_if_unwanted(attempt))
            continue;
        if (closed) {
            repeat_error(attempt, &decision->closure, decision->closed_for);
            continue;
        }
        if (attempt->spec.ceiling != account->ceiling)
            break;
        dequeue(attempt);
        attempt->slot = su_gate_take(&account->gate);
        admit(attempt);
        sends--;
    }
    /* Slots are left to give back, or the next in line has another limit than the decision was made for. */
    const struct su_attempt *next = TAILQ_FIRST(&account->queue);
    if (sends > 0 || (next && next->spec.ceiling != account->ceiling))
        account->must_decide = true;
    su_timer_set(&account->poller->timers, &account->review, su_now() + decision->wait);
}

static void decide(struct su_account *account) {
    double now;
    account->must_decide = false;
    struct su_ledger *ledger = account->backend->begin(account->backend, &now);
    if (!ledger)
        return;
    /* Clients of one key may have been given different limits; the next in line brings its own. */
    if (account->queued > 0)
        account->ceiling = TAILQ_FIRST(&account->queue)->spec.ceiling;
    struct su_pool_state pool = su_pool_state(account->pool);
    struct su_demand demand = {.queued = account->queued,
                               .ceiling = account->ceiling,
                               .room = pool.room,
                               .connecting = pool.connecting,
                               .round_trip = pool.round_trip};
    bool changed = su_gate_propose(&account->gate, ledger, &demand, now);
    bool accepted = account->backend->commit(account->backend, changed, account->gate.proposal.wants_more);
    account->committing = !accepted;
    if (accepted)
        apply_decision(account);
}

static void publish(struct su_account *account) {
    const struct su_decision *decision = &account->decision;
    struct su_account_state *state = &account->state;
    account->backlogged = account->queued > 0 && account->gate.in_flight > 0;
    pthread_mutex_lock(&account->mutex);
    bool new_trouble = strcmp(state->trouble, account->backend->trouble) != 0;
    bool noteworthy = new_trouble || decision->share != state->share;
    if (new_trouble)
        memcpy(state->trouble, account->backend->trouble, sizeof state->trouble);
    state->in_flight = account->gate.in_flight;
    state->queued = account->queued;
    state->limit = decision->limit;
    state->share = decision->share;
    state->closed = decision->closed_for > 0;
    pthread_mutex_unlock(&account->mutex);
    if (noteworthy)
        su_engine_signal(account->engine, account->id);
}

/* Attempts are let in beyond max_queue in case slots are free; those that still wait afterwards are too many. */
static void trim_queue(struct su_account *account) {
    while (!TAILQ_EMPTY(&account->queue)) {
        struct su_attempt *last = TAILQ_LAST(&account->queue, attempts);
        if (account->queued <= last->spec.max_queue)
            return;
        fail_queued(last, "overloaded", "the queue is full (max_queue)");
    }
}

static void after_turn(struct su_service *service) {
    struct su_account *account = SU_OWNER(service, struct su_account, service);
    do {
        if (account->must_sweep || *account->halted)
            sweep(account);
        if (account->must_decide && !account->committing)
            decide(account);
        if (!account->committing)
            trim_queue(account);
        su_pool_run(account->pool);
    } while (account->must_decide && !account->committing);
    publish(account);
}

static bool needs_ledger(const struct su_account *account) {
    return account->queued > 0 || account->gate.lease_until > 0 || account->gate.reports.size > 0;
}

static void on_backend(void *owner, enum su_backend_signal signal) {
    struct su_account *account = owner;
    if (signal != SU_BACKEND_CHANGED)
        account->committing = false;
    if (signal == SU_BACKEND_ACCEPTED)
        apply_decision(account);
    else if (needs_ledger(account))
        account->must_decide = true;
}

static void on_review(struct su_timer *timer) {
    SU_OWNER(timer, struct su_account, review)->must_decide = true;
}

static void on_submitted(struct su_order *order) {
    struct su_attempt *attempt = SU_OWNER(order, struct su_attempt, order);
    struct su_account *account = attempt->account;
    attempt->deadline.fire = on_deadline;
    attempt->trial_timer.fire = on_trial_passed;
    if (!attempt->spec.takes_slot) {
        admit(attempt);
        return;
    }
    /* One more behind others that wait for slots changes nothing. */
    if (account->queued == 0 || !account->decision.wants_more)
        account->must_decide = true;
    TAILQ_INSERT_TAIL(&account->queue, attempt, queue);
    account->queued++;
    if (!fail_if_unwanted(attempt))
        su_poller_set_timeout(account->poller, &attempt->deadline, attempt->spec.max_wait);
}

void su_account_submit(struct su_account *account, struct su_attempt *attempt) {
    const struct su_attempt_spec *spec = &attempt->spec;
    bool unbounded = spec->takes_slot && spec->max_wait == SU_NEVER && spec->max_queue == INT32_MAX;
    attempt->account = account;
    attempt->order.run = on_submitted;
    su_engine_order(account->engine, &attempt->order, unbounded ? &account->backlogged : NULL);
}

static void on_sweep_ordered(struct su_order *order) {
    struct su_account *account = SU_OWNER(order, struct su_account, sweep_order);
    account->must_sweep = true;
    account->sweep_ordered = false;
}

void su_account_withdraw(struct su_attempt *attempt) {
    attempt->withdrawn = true;
    if (!atomic_exchange(&attempt->account->sweep_ordered, true))
        su_engine_order(attempt->account->engine, &attempt->account->sweep_order, NULL);
}

struct su_account_state su_account_state(struct su_account *account) {
    pthread_mutex_lock(&account->mutex);
    struct su_account_state state = account->state;
    pthread_mutex_unlock(&account->mutex);
    return state;
}

static void destroy(struct su_account *account) {
    su_pool_free(account->pool);
    account->backend->close(account->backend);
    su_classifier_free(account->classifier);
    su_gate_free(&account->gate);
    pthread_mutex_destroy(&account->mutex);
    free(account->identity);
    for (int i = 0; i < SU_SECRET_COUNT; i++)
        free(account->secrets[i]);
    free(account);
}

static void close_account(struct su_service *service) {
    struct su_account *account = SU_OWNER(service, struct su_account, service);
    while (!TAILQ_EMPTY(&account->queue))
        fail_queued(TAILQ_FIRST(&account->queue), "cancelled", "");
    su_timer_set(&account->poller->timers, &account->review, SU_NEVER);
    destroy(account);
}

/* Starting OpenSSL takes milliseconds, so even the hashing is kept off the host's thread. */
static void on_opening(struct su_order *order) {
    struct su_account *account = SU_OWNER(order, struct su_account, opening);
    su_engine_serve(account->engine, &account->service);
    /* A script may call os.exit() while this thread is in a handshake, so OpenSSL must not tear itself down then. */
    OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, NULL);
    unsigned char digest[SHA256_DIGEST_LENGTH];
    char name[2 * NAME_BYTES + 1];
    SHA256((const unsigned char *)account->identity, strlen(account->identity), digest);
    for (size_t i = 0; i < NAME_BYTES; i++)
        snprintf(name + 2 * i, 3, "%02x", digest[i]);
    account->backend->poller = account->poller;
    account->backend->open(account->backend, name);
}

struct su_account *su_account_open(struct su_engine *engine, const struct su_account_setup *setup) {
    struct su_account *account = malloc(sizeof *account);
    if (!account) {
        setup->backend->close(setup->backend);
        return NULL;
    }
    *account = (struct su_account){
        .service = {.after_turn = after_turn, .close = close_account},
        .opening.run = on_opening,
        .sweep_order.run = on_sweep_ordered,
        .review.fire = on_review,
        .engine = engine,
        .poller = su_engine_poller(engine),
        .pool = su_pool_new(su_engine_poller(engine)),
        .id = setup->id,
        .halted = setup->halted,
        .backend = setup->backend,
        .classifier = su_classifier_new(setup->rules),
        .secrets = {[SU_PLAIN_KEY] = strdup(setup->key)},
        .mutex = PTHREAD_MUTEX_INITIALIZER,
    };
    TAILQ_INIT(&account->queue);
    if (strcmp(setup->key, setup->escaped_key) != 0)
        account->secrets[SU_ESCAPED_KEY] = strdup(setup->escaped_key);
    if (asprintf(&account->identity, "%s\n%s", setup->api, setup->key) < 0)
        account->identity = NULL;
    uint64_t random = 0;
    if (!account->identity || !account->classifier || !account->pool || !account->secrets[SU_PLAIN_KEY] ||
        getentropy(&random, sizeof random) != 0) {
        destroy(account);
        return NULL;
    }
    /* Above zero, and small enough to be a file offset. */
    uint64_t member = (random >> 2) + 1;
    account->gate.member = member;
    account->backend->member = member;
    account->gate.await_headers = su_classifier_reads_limit(account->classifier);
    account->gate.recheck = setup->recheck;
    account->backend->signal = on_backend;
    account->backend->owner = account;
    su_engine_order(engine, &account->opening, NULL);
    return account;
}
