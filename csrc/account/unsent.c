/* Finds the queued attempts that are withdrawn, refused with their site, or out of patience. */
#include "account/unsent.h"

/* The host may read an attempt as soon as it is finished, so its verdict comes first. */
static void end_queued(struct su_attempt *attempt) {
    su_queue_remove(&attempt->account->queue, &attempt->entry, su_now());
    attempt->account->must_decide = true;
    su_attempt_finish(attempt);
}

void su_unsent_fail(struct su_attempt *attempt, const char *kind, const char *message) {
    su_attempt_fail(attempt, kind, message);
    end_queued(attempt);
}

void su_unsent_repeat_error(struct su_attempt *attempt, const struct su_error *error, double retry_after) {
    su_attempt_fail(attempt, "", "");
    attempt->verdict.error = *error;
    attempt->verdict.retry_after = retry_after;
    end_queued(attempt);
}

static void fail_for_retry_after(struct su_attempt *attempt, double now) {
    const struct su_site *site = attempt->entry.line->site;
    if (attempt->spec.terms.patient)
        attempt->outage = "site";
    su_unsent_repeat_error(attempt, &site->refusal, site->retry_at - now);
}

bool su_unsent_fail_if_unwanted(struct su_attempt *attempt, double now) {
    struct su_account *account = attempt->account;
    const struct su_error *refusal = su_trouble_refusal(&attempt->entry, now);
    if (attempt->withdrawn || *account->halted)
        su_unsent_fail(attempt, "cancelled", "cancelled before it was sent");
    else if (attempt->spec.needs_lease && account->decision.lapsed)
        su_unsent_fail(attempt, "cancelled", "this process was out of touch for too long");
    else if (refusal)
        su_unsent_repeat_error(attempt, refusal, -1);
    else if (attempt->entry.line->site->retry_at > now + attempt->spec.patience)
        fail_for_retry_after(attempt, now);
    else
        return false;
    return true;
}

/* Even when patience has run out, a probe that is due goes out. For the account, only the gate knows if one is. */
static bool may_be_probe(const struct su_attempt *attempt, const struct su_pause *pause, double now) {
    if (pause == &attempt->account->queue.pause)
        return !attempt->account->decided;
    return now >= pause->probe_at && attempt->entry.line->length == 1;
}

void su_unsent_check_patience(struct su_attempt *attempt, double now) {
    struct su_account *account = attempt->account;
    const struct su_attempt_spec *spec = &attempt->spec;
    const struct su_pause *pause = su_trouble_pause(&account->queue, &attempt->entry);
    if (!pause)
        return;
    double end = spec->terms.patient ? MAX(pause->since, spec->patient_since) + spec->patience : now;
    bool is_doubt = pause != &account->queue.pause && su_queue_doubts(&account->queue, attempt->entry.line->site);
    if (now < end) {
        if (!su_timer_is_set(&account->patience_end) || end < account->patience_end.at)
            su_timer_set(&account->poller->timers, &account->patience_end, end);
    } else if (is_doubt && !account->queue.doubt.is_outage) {
        su_trouble_end_doubt(&account->queue, now);
        account->must_decide = true;
    } else if (!may_be_probe(attempt, pause, now)) {
        if (spec->terms.patient)
            attempt->outage = pause == &account->queue.pause || is_doubt ? "account" : "site";
        su_unsent_repeat_error(attempt, &pause->error, -1);
    }
}

void su_unsent_sweep(struct su_account *account) {
    double now = su_now();
    su_timer_set(&account->poller->timers, &account->patience_end, SU_NEVER);
    for (struct su_entry *entry = TAILQ_FIRST(&account->queue.entries), *next; entry; entry = next) {
        next = TAILQ_NEXT(entry, in_queue);
        if (!su_unsent_fail_if_unwanted(su_attempt_of(entry), now))
            su_unsent_check_patience(su_attempt_of(entry), now);
    }
    account->must_sweep = false;
}
