/* An API with outages and bad sites, and members that each feed a list through a queue and a gate, in virtual time. */
#ifndef SU_SITE_WORLD_H
#define SU_SITE_WORLD_H

#include "account/trouble.h"
#include "unit.h"

#include <stdio.h>
#include <string.h>

enum { MOST_MEMBERS = 3, MOST_REQUESTS = 1024, TRIES = 5, MOST_SITES = 40 };

enum stage { FREE, QUEUED, IN_FLIGHT, BACKING_OFF };

struct request {
    struct su_entry entry;
    struct member *member;
    enum stage stage;
    int url, site, tries;
    struct su_slot slot;
    struct su_verdict verdict;
    double sent_at, ends_at, passes_at;
};

struct member {
    struct su_gate gate;
    struct su_queue queue;
    struct su_terms terms;
    bool woken;
    double decide_at;
    int unfinished[MOST_SITES];
};

struct world {
    uint64_t seed;
    double now;
    int slots, member_count, site_count;
    double fastest, slowest; /* a page's seconds */
    bool slow_failures;      /* they take as long as pages */
    double failing_share;
    enum su_trouble outage;
    bool refusing;                /* the outage refuses connections */
    int blocked_sites;            /* the first so many */
    enum su_trouble site_trouble; /* how those fail */
    int urls, first_bad_url, bad_urls;
    int first_good_url, good_urls; /* among the bad ones */
    bool times_out;                /* every failure is a time-out */
    bool worked_before;            /* every URL did, in the last round */

    struct su_ledger ledger;
    struct member members[MOST_MEMBERS];
    struct request requests[MOST_REQUESTS];
    int request_count, next_url;

    int sent, pages, failed, in_flight, working, pauses;
    int sent_to[MOST_SITES], in_flight_at[MOST_SITES], peak_at[MOST_SITES];
    double last_send_at[MOST_SITES], shortest_gap, used_seconds;
};

static inline void enqueue(struct world *world, struct request *request) {
    char name[16];
    snprintf(name, sizeof name, "site%d", request->site);
    request->stage = QUEUED;
    request->ends_at = SU_NEVER;
    request->passes_at = SU_NEVER;
    assert_true(su_queue_add(&request->member->queue, &request->entry, name, world->now));
    request->member->woken = true;
}

/* As a batch does, a member keeps a bounded number of requests for each site. */
static inline void feed(struct world *world, struct member *member) {
    int free_index = 0;
    for (int site = 0; site < world->site_count; site++) {
        while (member->unfinished[site] < world->slots + world->slots / 2 && world->next_url < world->urls) {
            while (world->requests[free_index].stage != FREE)
                free_index++;
            assert_true(free_index < MOST_REQUESTS - 1);
            world->request_count = MAX(world->request_count, free_index + 1);
            struct request *request = &world->requests[free_index];
            *request = (struct request){
                .entry.terms = member->terms, .member = member, .url = world->next_url++, .site = site};
            request->entry.worked_before = world->worked_before;
            member->unfinished[site]++;
            enqueue(world, request);
        }
    }
}

static inline enum su_trouble trouble_of(struct world *world, const struct request *request) {
    bool bad_url = request->url >= world->first_bad_url && request->url < world->first_bad_url + world->bad_urls;
    if (world->outage)
        return world->outage;
    if (request->site < world->blocked_sites)
        return world->site_trouble;
    if (bad_url && !(request->url >= world->first_good_url && request->url < world->first_good_url + world->good_urls))
        return SU_SITE_TROUBLE;
    return chance(&world->seed) < world->failing_share ? SU_API_TROUBLE : SU_NO_TROUBLE;
}

static inline void send_next(struct world *world, struct member *member, struct su_entry *entry) {
    struct request *request = SU_OWNER(entry, struct request, entry);
    enum su_trouble trouble = trouble_of(world, request);
    bool refused = world->outage && world->refusing;
    bool quick = refused || (trouble && !world->slow_failures);
    su_queue_take(&member->queue, entry, world->now);
    if (!refused)
        su_queue_sent(&member->queue, entry, world->now);
    request->stage = IN_FLIGHT;
    request->slot = su_gate_take(&member->gate);
    request->verdict = (struct su_verdict){.outcome = refused ? SU_UNSENT : SU_ANSWERED, .trouble = trouble};
    if (world->times_out)
        strcpy(request->verdict.error.kind, "timeout");
    request->sent_at = world->now;
    request->ends_at =
        world->now + (quick ? 0.02 : world->fastest + chance(&world->seed) * (world->slowest - world->fastest));
    request->passes_at = world->now + su_trouble_probe_seconds(&member->queue, entry);

    int site = request->site;
    world->sent++;
    world->sent_to[site]++;
    world->in_flight++;
    world->working += !trouble;
    world->in_flight_at[site]++;
    world->peak_at[site] = MAX(world->peak_at[site], world->in_flight_at[site]);
    world->shortest_gap = MIN(world->shortest_gap, world->now - world->last_send_at[site]);
    world->last_send_at[site] = world->now;
    assert_true(world->in_flight <= world->slots);
}

static inline void decide(struct world *world, struct member *member) {
    struct su_demand demand = {.queued = su_queue_ready(&member->queue),
                               .ceiling = su_queue_ceiling(&member->queue, world->slots),
                               .room = SU_MAX_SLOTS};
    bool was_paused = su_is_paused(&world->ledger.pause);
    if (su_gate_propose(&member->gate, &world->ledger, &demand, world->now))
        for (int i = 0; i < world->member_count; i++)
            world->members[i].woken |= world->members[i].gate.proposal.wants_more;
    world->pauses += !was_paused && su_is_paused(&world->ledger.pause);
    const struct su_decision *decision = su_gate_accept(&member->gate);
    member->woken = su_is_paused(&member->queue.pause) && !su_is_paused(&decision->pause);
    member->decide_at = world->now + MIN(decision->wait, SU_HEARTBEAT);
    su_trouble_follow(&member->queue, decision, world->now);
    for (int i = 0; i < decision->sends; i++) {
        struct su_entry *entry = su_queue_next(&member->queue);
        if (entry)
            send_next(world, member, entry);
    }
    while (su_queue_next_change(&member->queue))
        continue;
}

/* The default policy, for a request that waits out pauses. */
static inline void end_attempt(struct world *world, struct request *request) {
    struct member *member = request->member;
    const struct su_verdict *verdict = &request->verdict;
    double seconds = world->now - request->sent_at;
    struct su_finding finding = su_trouble_end(&member->queue, &request->entry, verdict, seconds, world->now);
    struct su_report report = {
        .outcome = verdict->outcome, .slot = request->slot, .seconds = seconds, .evidence = finding.account};
    su_gate_report(&member->gate, &report, &verdict->error);
    member->woken = true;
    world->in_flight--;
    world->working -= !verdict->trouble;
    world->in_flight_at[request->site]--;
    request->entry.repeated = true;
    request->passes_at = SU_NEVER;
    request->ends_at = SU_NEVER;
    if (finding.in_pause) {
        enqueue(world, request);
        return;
    }
    member->unfinished[request->site]--;
    request->tries++;
    if (verdict->trouble && request->tries < TRIES) {
        request->stage = BACKING_OFF;
        request->ends_at = world->now + (1 << (request->tries - 1));
    } else {
        request->stage = FREE;
        world->failed += verdict->trouble != SU_NO_TROUBLE;
        world->pages += verdict->trouble == SU_NO_TROUBLE;
    }
}

static inline void advance(struct world *world, struct request *request) {
    struct member *member = request->member;
    if (request->ends_at <= world->now && request->stage == IN_FLIGHT) {
        end_attempt(world, request);
    } else if (request->ends_at <= world->now) {
        member->unfinished[request->site]++;
        enqueue(world, request);
    } else if (request->passes_at <= world->now) {
        struct su_report report = {.outcome = SU_TRIAL_PASSED,
                                   .evidence = su_trouble_probe_passed(&member->queue, &request->entry, world->now)};
        su_gate_report(&member->gate, &report, NULL);
        request->passes_at = SU_NEVER;
        member->woken = true;
    }
}

static inline double next_event(const struct world *world) {
    double next = SU_NEVER;
    for (int i = 0; i < world->request_count; i++)
        next = MIN(next, MIN(world->requests[i].ends_at, world->requests[i].passes_at));
    for (const struct member *member = world->members; member < world->members + world->member_count; member++)
        next = MIN(next, member->woken ? world->now : MIN(member->decide_at, su_timers_next(&member->queue.timers)));
    return next;
}

static inline void run_for(struct world *world, double seconds) {
    for (double end = world->now + seconds; world->now < end;) {
        double step = MAX(MIN(next_event(world), end) - world->now, 1e-6);
        world->used_seconds += step * world->in_flight;
        world->now += step;
        for (int i = 0; i < world->request_count; i++)
            advance(world, &world->requests[i]);
        for (struct member *member = world->members; member < world->members + world->member_count; member++) {
            member->woken |= su_timers_next(&member->queue.timers) <= world->now;
            su_queue_advance(&member->queue, world->now);
            feed(world, member);
            if (member->woken || member->decide_at <= world->now)
                decide(world, member);
        }
    }
}

static inline struct world *new_world(uint64_t seed, int slots, int members, int sites) {
    struct world *world = test_calloc(1, sizeof *world);
    world->seed = seed;
    world->now = 1000;
    world->slots = slots;
    world->member_count = members;
    world->site_count = sites;
    world->fastest = 2;
    world->slowest = 60;
    world->urls = INT32_MAX;
    world->site_trouble = SU_SITE_TROUBLE;
    world->shortest_gap = SU_NEVER;
    su_ledger_init(&world->ledger);
    for (int i = 0; i < members; i++) {
        world->members[i] = (struct member){
            .gate = {.member = i + 1, .recheck = 60}, .terms = {.ceiling = slots, .patient = true}, .woken = true};
        su_queue_init(&world->members[i].queue);
    }
    return world;
}

static inline void free_world(struct world *world) {
    for (int i = 0; i < world->member_count; i++) {
        su_gate_free(&world->members[i].gate);
        su_queue_free(&world->members[i].queue);
    }
    test_free(world);
}

#endif
