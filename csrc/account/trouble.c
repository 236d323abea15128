/* Weighs each failure for its site and for the account, and slows or stops a site that the API asks us to. */
#include "account/trouble.h"

#include <string.h>

enum {
    UNREACHABLE_WEIGHT = 6, /* no URL is to blame when an API that has answered cannot be reached */

    /* So many of one site's failures count against the account: doubt takes 2 sites, or 21 that block and did not. */
    UNCLEAR_PER_SITE = 11,
    BLOCKS_PER_SITE = 1,

    REFUSALS_TO_STOP = 5,
    ANSWERS_TO_WIDEN = 20, /* a site's cap rises by one after so many */
};

/* In seconds. */
static const double REFUSAL_LASTS = 60, SLOWED_GAP = 1, LONGEST_SLOWED_GAP = 60, LONGEST_RETRY_AFTER = 86400;

static bool was_sent(const struct su_verdict *verdict) {
    return verdict->outcome != SU_UNSENT;
}

static bool learn_refusal(struct su_site *site, const struct su_verdict *verdict, double now) {
    if (!verdict->whole_site) {
        if (verdict->outcome == SU_ANSWERED)
            site->refusals = 0;
        return false;
    }
    site->refused_at = now;
    site->refusal = verdict->error;
    site->refusals++;
    return site->refusals >= REFUSALS_TO_STOP;
}

/* What is still in flight when the last of some 429s has come is what the site can take. */
static void learn_cap(struct su_site *site, const struct su_verdict *verdict, double now) {
    if (verdict->slows_site) {
        site->cap = MAX(1, site->cap ? MIN(site->cap, site->in_flight) : site->in_flight);
        site->capped_at = now;
        site->answers_at_cap = 0;
        if (site->in_flight == 0)
            site->send_at = now + su_clamp(verdict->retry_after, SLOWED_GAP, LONGEST_SLOWED_GAP);
    } else if (site->cap && !verdict->error.kind[0] && site->in_flight + 1 >= site->cap) {
        site->answers_at_cap++;
        if (site->answers_at_cap == ANSWERS_TO_WIDEN) {
            site->answers_at_cap = 0;
            site->cap++;
        }
    }
}

/* A site that speaks for itself is left alone for as long as it asks. */
static bool learn_retry_after(struct su_site *site, const struct su_verdict *verdict, double now) {
    if (!verdict->slows_site || verdict->retry_after <= 0)
        return false;
    site->retry_at = MAX(site->retry_at, now + MIN(verdict->retry_after, LONGEST_RETRY_AFTER));
    site->refusal = verdict->error;
    return true;
}

/* A failure is nothing new if the request has failed before, or if a variant or a route is left that may work. */
static bool is_new_failure(const struct su_entry *entry, const struct su_verdict *verdict, int working_variant) {
    if (entry->may_be_blocked && strcmp(verdict->error.kind, "blocked") == 0)
        return false;
    return !entry->repeated && entry->variant >= working_variant;
}

static int weight_for_account(const struct su_queue *queue, const struct su_entry *entry,
                              const struct su_verdict *verdict) {
    if (!was_sent(verdict) && queue->reached && entry->terms.patient)
        return UNREACHABLE_WEIGHT;
    if (verdict->trouble == SU_API_TROUBLE)
        return !entry->repeated;
    const struct su_site *site = entry->line->site;
    if (!entry->terms.patient || entry->failed_before || !is_new_failure(entry, verdict, queue->variant))
        return 0;
    if (verdict->trouble == SU_SITE_TROUBLE)
        return site->worked && site->failures < BLOCKS_PER_SITE;
    return site->failures < UNCLEAR_PER_SITE;
}

static void add_failure(struct su_streak *streak, struct su_streak_item *item, int weight,
                        struct su_evidence *evidence) {
    struct su_failures in_a_row = su_streak_fail(streak, item, (struct su_failures){weight, evidence->seconds});
    evidence->sign = SU_FAILS;
    if (in_a_row.count >= SU_FAILURES_TO_PAUSE) {
        evidence->sign = SU_ALL_FAILS;
        evidence->seconds = in_a_row.slowest;
        su_streak_clear(streak);
    }
}

/* Any answer of the API's own shows that it is there, unless it is what the account was paused for. */
static bool shows_api_works(const struct su_queue *queue, const struct su_entry *entry,
                            const struct su_verdict *verdict) {
    if (verdict->trouble == SU_SITE_TROUBLE)
        return entry->account_probe && queue->pause.trouble != SU_SITE_TROUBLE;
    return verdict->trouble == SU_NO_TROUBLE && was_sent(verdict);
}

static struct su_evidence weigh_for_account(struct su_queue *queue, struct su_entry *entry,
                                            const struct su_verdict *verdict, double seconds) {
    struct su_evidence evidence = {.trouble = verdict->trouble, .probe = entry->account_probe, .seconds = seconds};
    if (shows_api_works(queue, entry, verdict)) {
        evidence.sign = entry->at_account.stale ? SU_NO_SIGN : SU_WORKS;
        queue->variant = entry->variant;
        queue->worked = true;
        su_streak_succeed(&queue->streak, &entry->at_account);
    } else if (verdict->trouble) {
        int weight = entry->account_probe ? 0 : weight_for_account(queue, entry, verdict);
        add_failure(&queue->streak, &entry->at_account, weight, &evidence);
    } else {
        su_streak_fail(&queue->streak, &entry->at_account, (struct su_failures){0});
    }
    return evidence;
}

static bool may_be_the_sites(enum su_trouble trouble) {
    return trouble == SU_SITE_TROUBLE || trouble == SU_UNCLEAR_TROUBLE;
}

static struct su_evidence weigh_for_site(struct su_entry *entry, const struct su_verdict *verdict, double seconds) {
    struct su_site *site = entry->line->site;
    struct su_evidence evidence = {.trouble = verdict->trouble, .probe = entry->site_probe, .seconds = seconds};
    if (verdict->outcome == SU_ANSWERED && !verdict->trouble && !verdict->slows_site) {
        evidence.sign = entry->at_site.stale ? SU_NO_SIGN : SU_WORKS;
        site->failures = 0;
        site->worked = true;
        site->variant = entry->variant;
        su_streak_succeed(&site->streak, &entry->at_site);
    } else if (may_be_the_sites(verdict->trouble) && entry->terms.patient) {
        int weight = is_new_failure(entry, verdict, site->variant) ? 1 + entry->others : 0;
        site->failures += weight;
        add_failure(&site->streak, &entry->at_site, entry->site_probe ? 0 : weight, &evidence);
    } else {
        su_streak_fail(&site->streak, &entry->at_site, (struct su_failures){0});
    }
    return evidence;
}

/* Sites that were paused during the account's trouble may have had none of their own. */
static void retry_paused_sites(struct su_queue *queue, double now) {
    for (struct su_site *site = su_sites_next(&queue->sites, NULL); site; site = su_sites_next(&queue->sites, site)) {
        if (!su_is_paused(&site->pause))
            continue;
        if (site->suspected)
            site->pause.state = SU_RUNNING;
        su_pause_review(&site->pause, true, now);
        su_queue_review(queue, site, now);
    }
}

/* The sites that have failed count against the account no more, until they have worked again. */
void su_trouble_end_doubt(struct su_queue *queue, double now) {
    for (struct su_site *site = su_sites_next(&queue->sites, NULL); site; site = su_sites_next(&queue->sites, site)) {
        if (su_queue_doubts(queue, site) && site->failures > 0)
            site->failures = MAX(site->failures, UNCLEAR_PER_SITE);
    }
    queue->doubt = (struct su_doubt){0};
    retry_paused_sites(queue, now);
}

static void begin_doubt(struct su_queue *queue, const struct su_evidence *evidence, const struct su_error *error,
                        double now) {
    su_pause_learn(&queue->doubt.pause, evidence, error, now);
    for (struct su_site *site = su_sites_next(&queue->sites, NULL); site; site = su_sites_next(&queue->sites, site)) {
        if (site->queued + site->in_flight == 0)
            continue;
        su_doubt_suspect(&queue->doubt, site, now);
        su_queue_review(queue, site, now);
    }
}

/* A time-out or a block is too common a fault of sites, and so is any failure of a site that has never worked. */
static bool points_at_api(const struct su_queue *queue, const struct su_entry *entry,
                          const struct su_verdict *verdict) {
    return verdict->trouble == SU_UNCLEAR_TROUBLE && strcmp(verdict->error.kind, "timeout") != 0 &&
           !entry->failed_before && (entry->line->site->worked || !queue->worked);
}

/* A run of failures that may all be their sites' own starts doubt, and is no news for the gate. */
static void weigh_for_doubt(struct su_queue *queue, const struct su_entry *entry, const struct su_verdict *verdict,
                            struct su_evidence *evidence, double now) {
    struct su_doubt *doubt = &queue->doubt;
    if (evidence->sign == SU_ALL_FAILS && may_be_the_sites(verdict->trouble)) {
        if (!su_is_paused(&doubt->pause))
            begin_doubt(queue, evidence, &verdict->error, now);
        evidence->sign = SU_FAILS;
    }
    if (!su_is_paused(&doubt->pause)) {
        if (evidence->sign == SU_WORKS)
            *doubt = (struct su_doubt){0};
        return;
    }
    if (verdict->trouble == SU_UNCLEAR_TROUBLE && entry->worked_before && !entry->repeated &&
        entry->line->site->failures == 1 + entry->others)
        doubt->sudden_sites++;
    doubt->is_outage = doubt->is_outage || points_at_api(queue, entry, verdict);
    if (evidence->sign == SU_WORKS || su_doubt_has_lapsed(doubt, now))
        su_trouble_end_doubt(queue, now);
    else if (entry->terms.patient)
        su_doubt_suspect(doubt, entry->line->site, now);
}

static void learn_pause(struct su_queue *queue, const struct su_entry *entry, struct su_evidence evidence,
                        const struct su_error *error, double now) {
    struct su_site *site = entry->line->site;
    if (!su_is_paused(&site->pause)) {
        /* A few bad sites can keep an outage from ending, so the account's next probe goes to another. */
        site->suspected = evidence.sign == SU_FAILS && entry->account_probe && su_is_paused(&queue->pause);
        if (site->suspected)
            evidence.sign = SU_ALL_FAILS;
    }
    double turn = site->pause.probe_at;
    su_pause_learn(&site->pause, &evidence, error, now);
    if (su_queue_doubts(queue, site))
        site->pause.probe_at = turn;
}

struct su_finding su_trouble_end(struct su_queue *queue, struct su_entry *entry, const struct su_verdict *verdict,
                                 double seconds, double now) {
    struct su_site *site = entry->line->site;
    entry->line->group->in_flight--;
    site->in_flight--;
    if (entry->connecting)
        site->connecting--;

    struct su_finding finding = {0};
    if (!queue->no_api)
        finding.account = weigh_for_account(queue, entry, verdict, seconds);
    struct su_evidence evidence = weigh_for_site(entry, verdict, seconds);
    if (was_sent(verdict) && verdict->outcome != SU_LOST)
        queue->reached = true;
    learn_pause(queue, entry, evidence, &verdict->error, now);
    weigh_for_doubt(queue, entry, verdict, &finding.account, now);
    learn_cap(site, verdict, now);
    finding.affects_queued = learn_refusal(site, verdict, now) || su_is_paused(&site->pause);
    if (queue->no_api && learn_retry_after(site, verdict, now))
        finding.affects_queued = true;

    bool at_account = finding.account.sign == SU_ALL_FAILS || entry->at_account.stale || entry->account_probe;
    bool at_site = su_is_paused(&site->pause) || entry->at_site.stale;
    finding.in_pause = (at_account && verdict->trouble && finding.account.sign != SU_WORKS) ||
                       (at_site && may_be_the_sites(verdict->trouble));
    su_queue_review(queue, site, now);
    return finding;
}

double su_trouble_probe_seconds(const struct su_queue *queue, const struct su_entry *entry) {
    if (!entry->site_probe && !entry->account_probe)
        return SU_NEVER;
    double for_site = entry->site_probe ? su_pause_probe_seconds(&entry->line->site->pause) : 0;
    double for_account = entry->account_probe ? su_pause_probe_seconds(&queue->pause) : 0;
    return MAX(for_site, for_account);
}

struct su_evidence su_trouble_probe_passed(struct su_queue *queue, struct su_entry *entry, double now) {
    struct su_site *site = entry->line->site;
    struct su_evidence evidence = {.sign = SU_SEEMS_TO_WORK, .probe = entry->site_probe};
    if (entry->site_probe && su_queue_doubts(queue, site)) {
        su_pause_learn(&queue->doubt.pause, &evidence, NULL, now);
        retry_paused_sites(queue, now);
    }
    su_pause_learn(&site->pause, &evidence, NULL, now);
    su_queue_review(queue, site, now);
    return (struct su_evidence){.sign = SU_SEEMS_TO_WORK, .probe = entry->account_probe};
}

void su_trouble_follow(struct su_queue *queue, const struct su_decision *decision, double now) {
    bool was_paused = su_is_paused(&queue->pause);
    if (su_is_paused(&decision->pause)) {
        queue->pause = decision->pause;
        queue->pause.since = now - decision->paused_for;
        if (!was_paused)
            su_streak_clear(&queue->streak);
    } else if (was_paused) {
        queue->pause.state = SU_RUNNING;
        retry_paused_sites(queue, now);
    }
}

const struct su_error *su_trouble_refusal(const struct su_entry *entry, double now) {
    const struct su_site *site = entry->line->site;
    return site->refusals >= REFUSALS_TO_STOP && now - site->refused_at < REFUSAL_LASTS ? &site->refusal : NULL;
}

const struct su_pause *su_trouble_pause(const struct su_queue *queue, const struct su_entry *entry) {
    const struct su_pause *own = &entry->line->site->pause;
    if (su_is_paused(&queue->pause))
        return &queue->pause;
    return entry->terms.patient && su_is_paused(own) ? own : NULL;
}
