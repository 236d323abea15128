/* Takes each attempt from the queue, through the gate and the pool, to the event that ends it. */
#include "account/account.h"

#include "account/download.h"
#include "account/unsent.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

/* A bad key is refused at the API's edge, so an attempt that is still running after both of these was accepted. */
static const double TRIAL_SECONDS = 0.3;
static const double TRIAL_ROUND_TRIPS = 3;

static void on_patience_end(struct su_timer *timer) {
    SU_OWNER(timer, struct su_account, patience_end)->must_sweep = true;
}

static void on_sites_due(struct su_timer *timer) {
    struct su_account *account = SU_OWNER(timer, struct su_account, sites_due);
    su_queue_advance(&account->queue, su_now());
    if (account->queue.length > 0)
        account->must_decide = true;
}

static void on_deadline(struct su_timer *timer) {
    struct su_attempt *attempt = SU_OWNER(timer, struct su_attempt, deadline);
    if (!attempt->admitted)
        su_unsent_fail(attempt, "overloaded", "no slot came free within max_wait");
    else if (attempt->transfer.sent)
        su_engine_signal(attempt->account->engine, attempt->spec.id);
    else
        su_pool_time_out(&attempt->transfer, attempt->spec.timeout);
}

static void on_probe_passed(struct su_timer *timer) {
    struct su_attempt *attempt = SU_OWNER(timer, struct su_attempt, probe_timer);
    struct su_account *account = attempt->account;
    struct su_report report = {.outcome = SU_TRIAL_PASSED,
                               .evidence = su_trouble_probe_passed(&account->queue, &attempt->entry, su_now())};
    su_gate_report(&account->gate, &report, NULL);
    account->must_decide = true;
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
    if (attempt->withdrawn || *account->halted || !su_attempt_announce(attempt, account->gate.in_flight))
        return false;
    attempt->sent_at = su_run_clock_read(&account->poller->run_clock);
    if (su_timer_is_set(&attempt->deadline))
        su_poller_set_timeout(account->poller, &attempt->deadline, attempt->spec.timeout);
    if (attempt->slot.trial)
        su_poller_set_timeout(account->poller, &attempt->trial_timer,
                              TRIAL_SECONDS + TRIAL_ROUND_TRIPS * su_pool_state(account->pool).round_trip);
    if (attempt->spec.takes_slot) {
        su_queue_sent(&account->queue, &attempt->entry, su_now());
        su_poller_set_timeout(account->poller, &attempt->probe_timer,
                              su_trouble_probe_seconds(&account->queue, &attempt->entry));
    }
    return true;
}

static void conclude(struct su_attempt *attempt) {
    struct su_account *account = attempt->account;
    const struct su_verdict *verdict = &attempt->verdict;
    if (attempt->transfer.sent)
        attempt->seconds = su_run_clock_read(&account->poller->run_clock) - attempt->sent_at;
    su_attempt_classify(attempt, account->classifier, account->key);
    su_attempt_keep(attempt);
    if (attempt->spec.takes_slot) {
        struct su_finding finding =
            su_trouble_end(&account->queue, &attempt->entry, verdict, attempt->seconds, su_now());
        struct su_report report = {.outcome = verdict->outcome,
                                   .slot = attempt->slot,
                                   .seconds = attempt->seconds,
                                   .announced = verdict->announced,
                                   .remaining = verdict->remaining,
                                   .evidence = finding.account};
        su_gate_report(&account->gate, &report, &verdict->error);
        attempt->in_pause = finding.in_pause;
        if (finding.affects_queued)
            account->must_sweep = true;
        account->must_decide = true;
    }
    su_attempt_finish(attempt);
}

static void on_done(struct su_transfer *transfer) {
    struct su_attempt *attempt = SU_OWNER(transfer, struct su_attempt, transfer);
    const struct su_envelope *envelope = su_classifier_envelope(attempt->account->classifier);
    if (envelope && attempt->spec.takes_slot && !transfer->fault)
        attempt->opened = su_envelope_open(envelope, &transfer->head, &transfer->body);
    if (attempt->opened.is_link)
        su_download_start(attempt, conclude);
    else
        conclude(attempt);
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

/* Returns how many of the slots found no attempt. */
static int send_next(struct su_account *account, int slots, double now) {
    while (slots > 0) {
        struct su_entry *entry = su_queue_next(&account->queue);
        if (!entry)
            break;
        struct su_attempt *attempt = su_attempt_of(entry);
        if (su_unsent_fail_if_unwanted(attempt, now))
            continue;
        su_queue_take(&account->queue, entry, now);
        attempt->slot = su_gate_take(&account->gate);
        admit(attempt);
        slots--;
    }
    return slots;
}

static void apply_decision(struct su_account *account) {
    const struct su_decision *decision = &account->decision;
    struct su_queue *queue = &account->queue;
    double now = su_now();
    bool was_paused = su_is_paused(&queue->pause);
    account->decision = *su_gate_accept(&account->gate);
    su_trouble_follow(queue, decision, now);
    if (decision->lapsed)
        su_unsent_sweep(account);
    account->decision.lapsed = false;

    while (decision->closed_for > 0 && queue->length > 0) {
        struct su_attempt *attempt = su_attempt_of(TAILQ_FIRST(&queue->entries));
        if (!su_unsent_fail_if_unwanted(attempt, now))
            su_unsent_repeat_error(attempt, &decision->closure, decision->closed_for);
    }
    bool paused = su_is_paused(&queue->pause);
    /* Slots are left to give back, or paused sites have come free with the account. */
    if (send_next(account, decision->sends, now) > 0 || (was_paused && !paused))
        account->must_decide = true;
    account->decided = true;
    if (paused || was_paused)
        su_unsent_sweep(account);
    /* Another member may end the pause, and tells only those who ask for slots. */
    double wait = paused && queue->length > 0 ? MIN(decision->wait, SU_HEARTBEAT) : decision->wait;
    su_timer_set(&account->poller->timers, &account->review, now + wait);
}

static void decide(struct su_account *account) {
    double now;
    account->must_decide = false;
    struct su_ledger *ledger = account->backend->begin(account->backend, &now);
    if (!ledger)
        return;
    account->ceiling = su_queue_ceiling(&account->queue, account->ceiling);
    struct su_pool_state pool = su_pool_state(account->pool);
    struct su_demand demand = {.queued = su_queue_ready(&account->queue),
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

static void free_change(struct su_event *event) {
    free(SU_OWNER(event, struct su_site_change, event));
}

/* If memory runs out, the host only adds too many or too few requests until the next change. */
static void publish_site(struct su_account *account, const struct su_site *site) {
    size_t size = strlen(site->name) + 1;
    struct su_site_change *change = malloc(sizeof *change + size);
    if (!change)
        return;
    change->event = (struct su_event){.type = SU_SITE_CHANGED, .id = account->id, .release = free_change};
    change->state = site->told;
    change->error = site->pause.error;
    memcpy(change->name, site->name, size);
    su_engine_emit(account->engine, &change->event);
}

/* Whether a new attempt would have to wait for a slot, whatever its site and its client's limit. */
static bool has_backlog(const struct su_account *account) {
    const struct su_decision *decision = &account->decision;
    return account->queue.length > 0 && (decision->wants_more || account->gate.in_flight >= decision->limit);
}

static void publish(struct su_account *account) {
    const struct su_decision *decision = &account->decision;
    struct su_account_state *state = &account->state;
    bool paused = su_is_paused(&account->queue.pause);
    account->backlogged = account->gate.in_flight > 0 && !paused && has_backlog(account);
    pthread_mutex_lock(&account->mutex);
    bool new_trouble = strcmp(state->trouble, account->backend->trouble) != 0;
    bool noteworthy = new_trouble || decision->share != state->share || paused != state->paused;
    if (new_trouble)
        memcpy(state->trouble, account->backend->trouble, sizeof state->trouble);
    state->in_flight = account->gate.in_flight;
    state->queued = account->queue.length;
    state->paused = paused;
    if (paused)
        state->pause_error = account->queue.pause.error;
    state->limit = decision->limit;
    state->share = decision->share;
    state->closed = decision->closed_for > 0;
    pthread_mutex_unlock(&account->mutex);
    if (noteworthy)
        su_engine_signal(account->engine, account->id);
    for (const struct su_site *site; (site = su_queue_next_change(&account->queue));)
        publish_site(account, site);
}

/* Attempts are let in beyond max_queue in case slots are free; those that still wait afterwards are too many. */
static void trim_queue(struct su_account *account) {
    while (account->queue.length > 0) {
        struct su_attempt *last = su_attempt_of(TAILQ_LAST(&account->queue.entries, su_entries));
        if (account->queue.length <= last->spec.max_queue)
            return;
        su_unsent_fail(last, "overloaded", "the queue is full (max_queue)");
    }
}

static void after_turn(struct su_service *service) {
    struct su_account *account = SU_OWNER(service, struct su_account, service);
    do {
        if (account->must_sweep || *account->halted)
            su_unsent_sweep(account);
        if (account->must_decide && !account->committing)
            decide(account);
        if (!account->committing)
            trim_queue(account);
        su_pool_run(account->pool);
    } while (account->must_decide && !account->committing);
    su_timer_set(&account->poller->timers, &account->sites_due, su_timers_next(&account->queue.timers));
    publish(account);
}

static bool needs_ledger(const struct su_account *account) {
    return account->queue.length > 0 || account->gate.lease_until > 0 || account->gate.reports.size > 0;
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
    attempt->probe_timer.fire = on_probe_passed;
    if (!attempt->spec.takes_slot) {
        admit(attempt);
        return;
    }
    double now = su_now();
    if (!su_queue_add(&account->queue, &attempt->entry, attempt->spec.site, now)) {
        su_attempt_fail(attempt, "network", "out of memory");
        su_attempt_finish(attempt);
        return;
    }
    /* One more behind others that wait for slots changes nothing, unless it brings another limit. */
    bool only_waits = account->decision.wants_more && attempt->entry.line->group->queued > 1;
    if (!only_waits || su_is_paused(&account->queue.pause))
        account->must_decide = true;
    account->decided = false;
    su_poller_set_timeout(account->poller, &attempt->deadline, attempt->spec.max_wait);
    if (!su_unsent_fail_if_unwanted(attempt, now))
        su_unsent_check_patience(attempt, now);
}

void su_account_submit(struct su_account *account, struct su_attempt *attempt) {
    const struct su_attempt_spec *spec = &attempt->spec;
    bool unbounded = spec->takes_slot && spec->max_wait == SU_NEVER && spec->max_queue == INT32_MAX;
    /* Another limit may make room for it. */
    bool can_wait = unbounded && spec->terms.ceiling == account->ceiling;
    attempt->account = account;
    attempt->order.run = on_submitted;
    su_engine_order(account->engine, &attempt->order, can_wait ? &account->backlogged : NULL);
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
    su_download_give_up_all(account);
    account->backend->close(account->backend);
    su_classifier_free(account->classifier);
    su_queue_free(&account->queue);
    su_gate_free(&account->gate);
    pthread_mutex_destroy(&account->mutex);
    free(account->key);
    free(account);
}

static void close_account(struct su_service *service) {
    struct su_account *account = SU_OWNER(service, struct su_account, service);
    while (account->queue.length > 0)
        su_unsent_fail(su_attempt_of(TAILQ_FIRST(&account->queue.entries)), "cancelled", "");
    su_timer_set(&account->poller->timers, &account->review, SU_NEVER);
    su_timer_set(&account->poller->timers, &account->sites_due, SU_NEVER);
    su_timer_set(&account->poller->timers, &account->patience_end, SU_NEVER);
    destroy(account);
}

static void on_opening(struct su_order *order) {
    struct su_account *account = SU_OWNER(order, struct su_account, opening);
    su_engine_serve(account->engine, &account->service);
    account->backend->poller = account->poller;
    account->backend->open(account->backend, account->ledger_name.hex);
}

static bool name_ledger(struct su_account *account, const struct su_account_setup *setup) {
    char *identity;
    int size = asprintf(&identity, "%s\n%s", setup->api, setup->key);
    if (size < 0)
        return false;
    account->ledger_name = su_digest_of(identity, (size_t)size);
    free(identity);
    return true;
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
        .sites_due.fire = on_sites_due,
        .patience_end.fire = on_patience_end,
        .engine = engine,
        .poller = su_engine_poller(engine),
        .pool = su_pool_new(su_engine_poller(engine), setup->reach),
        .id = setup->id,
        .halted = setup->halted,
        .backend = setup->backend,
        .classifier = su_classifier_new(setup->rules),
        .key = strdup(setup->key),
        .mutex = PTHREAD_MUTEX_INITIALIZER,
    };
    su_queue_init(&account->queue);
    account->queue.no_api = account->gate.no_api = setup->reach != SU_ONE_API;
    uint64_t random = 0;
    if (!name_ledger(account, setup) || !account->classifier || !account->pool || !account->key ||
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
