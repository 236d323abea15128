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

/* A bad key is refused at the API's edge, so a request that is still running after this long was accepted. */
static const double TRIAL_SILENCE = 0.3;

struct su_account {
    struct su_service service;
    struct su_order opening, sweeping;
    struct su_engine *engine;
    struct su_timers *timers;
    int64_t id;
    char *identity, *secrets[2];
    const bool *halted;

    struct su_classifier *classifier;
    struct su_transport *transport;
    struct su_store *store;
    struct su_gate gate;
    struct su_sites sites;
    struct su_timer review;
    TAILQ_HEAD(requests, su_request) queue;
    int queued, ceiling;
    struct su_decision decision; /* the last one carried out */
    bool must_decide, must_sweep, committing;

    /* Shared with the host. */
    _Atomic bool backlogged, sweep_ordered;
    pthread_mutex_t mutex;
    struct su_account_state state;
};

static void finish(struct su_request *request) {
    struct su_account *account = request->account;
    su_timer_set(account->timers, &request->deadline, SU_NEVER);
    su_timer_set(account->timers, &request->silence, SU_NEVER);
    su_engine_emit(account->engine, &request->event);
}

static void dequeue(struct su_request *request) {
    TAILQ_REMOVE(&request->account->queue, request, queue);
    request->account->queued--;
}

static void fail_queued(struct su_request *request, const char *kind, const char *message) {
    dequeue(request);
    su_request_fail(request, kind, message);
    request->account->must_decide = true;
    finish(request);
}

static void repeat_error(struct su_request *request, const struct su_closure *error, double retry_after) {
    fail_queued(request, "", "");
    request->verdict.error = *error;
    request->verdict.retry_after = retry_after;
}

/* Ends a queued request that is not to be sent, and says whether it did. */
static bool turn_away(struct su_request *request) {
    struct su_account *account = request->account;
    const struct su_closure *barred = su_sites_barred(&account->sites, request->errand.site, su_now());
    if (request->withdrawn || *account->halted)
        fail_queued(request, "cancelled", "cancelled before it was sent");
    else if (request->errand.needs_lease && account->decision.lapsed)
        fail_queued(request, "cancelled", "this process was out of touch for too long");
    else if (barred)
        repeat_error(request, barred, -1);
    else
        return false;
    return true;
}

static void sweep(struct su_account *account) {
    for (struct su_request *request = TAILQ_FIRST(&account->queue), *next; request; request = next) {
        next = TAILQ_NEXT(request, queue);
        turn_away(request);
    }
    account->must_sweep = false;
}

static void on_deadline(struct su_timer *timer) {
    struct su_request *request = SU_OWNER(timer, struct su_request, deadline);
    if (request->admitted)
        su_engine_signal(request->account->engine, request->errand.id);
    else
        fail_queued(request, "overloaded", "no slot came free within max_wait");
}

static void on_silence(struct su_timer *timer) {
    struct su_request *request = SU_OWNER(timer, struct su_request, silence);
    su_gate_report(&request->account->gate, &(struct su_news){.outcome = SU_SILENT, .slot = request->slot}, NULL);
    request->account->must_decide = true;
}

static bool on_sending(struct su_transfer *transfer) {
    struct su_request *request = SU_OWNER(transfer, struct su_request, transfer);
    struct su_account *account = request->account;
    if (request->withdrawn || *account->halted)
        return false;
    request->sent_at = su_now();
    if (request->deadline.order)
        su_timer_set(account->timers, &request->deadline, request->sent_at + request->errand.timeout);
    if (request->slot.trial)
        su_timer_set(account->timers, &request->silence,
                     request->sent_at + TRIAL_SILENCE + 3 * su_transport_state(account->transport).round_trip);
    return true;
}

static void on_done(struct su_transfer *transfer) {
    struct su_request *request = SU_OWNER(transfer, struct su_request, transfer);
    struct su_account *account = request->account;
    const struct su_verdict *verdict = &request->verdict;
    double now = su_now();
    request->seconds = transfer->sent ? now - request->sent_at : 0;
    su_request_judge(request, account->classifier, account->secrets);
    if (request->errand.takes_slot) {
        struct su_news news = {verdict->outcome, request->slot, request->seconds, verdict->announced,
                               verdict->remaining};
        su_gate_report(&account->gate, &news, verdict->outcome == SU_BARRED ? &verdict->error : NULL);
        account->must_sweep |= su_sites_learn(&account->sites, request->errand.site, verdict, now);
        account->must_decide = true;
    }
    finish(request);
}

static void admit(struct su_request *request) {
    struct su_account *account = request->account;
    request->admitted = true;
    request->transfer.http2 = account->decision.share > request->errand.http2_above;
    request->transfer.sending = on_sending;
    request->transfer.done = on_done;
    /* This bounds the connecting; on_sending() starts it again. */
    su_timer_set(account->timers, &request->deadline, su_now() + request->errand.timeout);
    if (!su_transport_add(account->transport, &request->transfer)) {
        request->transfer.fault = SU_NETWORK;
        snprintf(request->transfer.error, sizeof request->transfer.error, "out of memory");
        on_done(&request->transfer);
    }
}

static void carry_out(struct su_account *account) {
    const struct su_decision *decision = &account->decision;
    account->decision = *su_gate_accept(&account->gate);
    if (decision->lapsed)
        sweep(account);
    account->decision.lapsed = false;

    int sends = decision->sends;
    struct su_request *request;
    while ((request = TAILQ_FIRST(&account->queue)) && (sends > 0 || decision->closed_for > 0)) {
        if (turn_away(request))
            continue;
        if (decision->closed_for > 0) {
            repeat_error(request, &decision->closure, decision->closed_for);
            continue;
        }
        if (request->errand.ceiling != account->ceiling)
            break;
        dequeue(request);
        request->slot = su_gate_take(&account->gate);
        admit(request);
        sends--;
    }
    account->must_decide |= sends > 0 || (request && request->errand.ceiling != account->ceiling);
    su_timer_set(account->timers, &account->review, su_now() + decision->wait);
}

static void decide(struct su_account *account) {
    double now;
    account->must_decide = false;
    struct su_ledger *ledger = account->store->begin(account->store, &now);
    if (!ledger)
        return;
    /* Clients of one key may have been given different limits; the next in line brings its own. */
    if (account->queued > 0)
        account->ceiling = TAILQ_FIRST(&account->queue)->errand.ceiling;
    struct su_transport_state transport = su_transport_state(account->transport);
    struct su_demand demand = {account->queued, account->ceiling, transport.room, transport.connecting,
                               transport.round_trip};
    bool changed = su_gate_propose(&account->gate, ledger, &demand, now);
    account->committing = !account->store->commit(account->store, changed, account->gate.proposal.hungry);
    if (!account->committing)
        carry_out(account);
}

static void publish(struct su_account *account) {
    const struct su_decision *decision = &account->decision;
    struct su_account_state *state = &account->state;
    account->backlogged = account->queued > 0 && account->gate.in_flight > 0;
    pthread_mutex_lock(&account->mutex);
    bool new_trouble = strcmp(state->trouble, account->store->trouble) != 0;
    bool noteworthy = new_trouble || decision->share != state->share;
    if (new_trouble)
        memcpy(state->trouble, account->store->trouble, sizeof state->trouble);
    state->in_flight = account->gate.in_flight;
    state->queued = account->queued;
    state->limit = decision->limit;
    state->share = decision->share;
    state->closed = decision->closed_for > 0;
    pthread_mutex_unlock(&account->mutex);
    if (noteworthy)
        su_engine_signal(account->engine, account->id);
}

/* Newcomers are let in beyond max_queue in case slots are free; those that still wait afterwards are too many. */
static void trim_queue(struct su_account *account) {
    struct su_request *last;
    while ((last = TAILQ_LAST(&account->queue, requests)) && account->queued > last->errand.max_queue)
        fail_queued(last, "overloaded", "the queue is full (max_queue)");
}

static void settle(struct su_service *service) {
    struct su_account *account = SU_OWNER(service, struct su_account, service);
    do {
        if (account->must_sweep || *account->halted)
            sweep(account);
        if (account->must_decide && !account->committing)
            decide(account);
        if (!account->committing)
            trim_queue(account);
        su_transport_run(account->transport);
    } while (account->must_decide && !account->committing);
    publish(account);
}

static void on_store(void *owner, enum su_store_signal signal) {
    struct su_account *account = owner;
    account->committing &= signal == SU_STORE_CHANGED;
    if (signal == SU_STORE_ACCEPTED)
        carry_out(account);
    else
        account->must_decide |= account->queued > 0 || account->gate.lease_until > 0 || account->gate.news.size > 0;
}

static void on_review(struct su_timer *timer) {
    SU_OWNER(timer, struct su_account, review)->must_decide = true;
}

static void on_submitted(struct su_order *order) {
    struct su_request *request = SU_OWNER(order, struct su_request, order);
    struct su_account *account = request->account;
    request->deadline.fire = on_deadline;
    request->silence.fire = on_silence;
    if (!request->errand.takes_slot) {
        admit(request);
        return;
    }
    account->must_decide |= account->queued == 0 || !account->decision.hungry;
    TAILQ_INSERT_TAIL(&account->queue, request, queue);
    account->queued++;
    if (!turn_away(request))
        su_timer_set(account->timers, &request->deadline, su_now() + request->errand.max_wait);
}

void su_account_submit(struct su_account *account, struct su_request *request) {
    const struct su_errand *errand = &request->errand;
    bool patient = errand->takes_slot && errand->max_wait == SU_NEVER && errand->max_queue == INT32_MAX;
    request->account = account;
    request->order.run = on_submitted;
    su_engine_order(account->engine, &request->order, patient ? &account->backlogged : NULL);
}

static void on_sweeping(struct su_order *order) {
    struct su_account *account = SU_OWNER(order, struct su_account, sweeping);
    account->must_sweep = true;
    account->sweep_ordered = false;
}

void su_account_withdraw(struct su_request *request) {
    request->withdrawn = true;
    if (!atomic_exchange(&request->account->sweep_ordered, true))
        su_engine_order(request->account->engine, &request->account->sweeping, NULL);
}

struct su_account_state su_account_state(struct su_account *account) {
    pthread_mutex_lock(&account->mutex);
    struct su_account_state state = account->state;
    pthread_mutex_unlock(&account->mutex);
    return state;
}

static void destroy(struct su_account *account) {
    su_transport_free(account->transport);
    account->store->close(account->store);
    su_classifier_free(account->classifier);
    su_gate_free(&account->gate);
    pthread_mutex_destroy(&account->mutex);
    free(account->identity);
    free(account->secrets[0]);
    free(account->secrets[1]);
    free(account);
}

static void close_account(struct su_service *service) {
    struct su_account *account = SU_OWNER(service, struct su_account, service);
    while (!TAILQ_EMPTY(&account->queue))
        fail_queued(TAILQ_FIRST(&account->queue), "cancelled", "");
    su_timer_set(account->timers, &account->review, SU_NEVER);
    destroy(account);
}

/* Starting OpenSSL takes milliseconds, so even the hashing is kept off the host's thread. */
static void on_opening(struct su_order *order) {
    struct su_account *account = SU_OWNER(order, struct su_account, opening);
    su_engine_serve(account->engine, &account->service);
    /* A script may call os.exit() while this thread is in a handshake, so OpenSSL must not tear itself down then. */
    OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, NULL);
    unsigned char digest[SHA256_DIGEST_LENGTH];
    char name[33];
    SHA256((const unsigned char *)account->identity, strlen(account->identity), digest);
    for (size_t i = 0; i < sizeof name / 2; i++)
        snprintf(name + 2 * i, 3, "%02x", digest[i]);
    account->store->poller = su_engine_poller(account->engine);
    account->store->open(account->store, name);
}

struct su_account *su_account_open(struct su_engine *engine, const struct su_account_setup *setup) {
    struct su_account *account = malloc(sizeof *account);
    if (!account) {
        setup->store->close(setup->store);
        return NULL;
    }
    *account = (struct su_account){
        .service = {.settle = settle, .close = close_account},
        .opening.run = on_opening,
        .sweeping.run = on_sweeping,
        .review.fire = on_review,
        .engine = engine,
        .timers = &su_engine_poller(engine)->timers,
        .transport = su_transport_new(su_engine_poller(engine)),
        .id = setup->id,
        .halted = setup->halted,
        .store = setup->store,
        .classifier = su_classifier_new(setup->rules),
        .secrets = {strdup(setup->key), strcmp(setup->key, setup->escaped_key) ? strdup(setup->escaped_key) : NULL},
        .mutex = PTHREAD_MUTEX_INITIALIZER,
    };
    TAILQ_INIT(&account->queue);
    uint64_t member = 0;
    if (asprintf(&account->identity, "%s\n%s", setup->api, setup->key) < 0)
        account->identity = NULL;
    if (!account->identity || !account->classifier || !account->transport || !account->secrets[0] ||
        getentropy(&member, sizeof member)) {
        destroy(account);
        return NULL;
    }
    /* Above zero, and small enough to be a file offset. */
    account->gate.member = account->store->member = (member >> 2) + 1;
    account->gate.await_headers = su_classifier_reads_limit(account->classifier);
    account->gate.recheck = setup->recheck;
    account->store->signal = on_store;
    account->store->owner = account;
    su_engine_order(engine, &account->opening, NULL);
    return account;
}
