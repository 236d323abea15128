/* An API and some members of one gate, in virtual time. A member decides only when the real one would be woken. */
#ifndef SU_WORLD_H
#define SU_WORLD_H

#include "gate/gate.h"
#include "unit.h"

enum { MOST_MEMBERS = 6, MOST_ATTEMPTS = 2048 };

struct member {
    struct su_gate gate;
    bool alive, woken;
    int queued, ceiling;
    double decide_at, served_at;
};

struct attempt {
    struct member *member; /* NULL once its sender cannot see it */
    struct su_report report;
    bool counted; /* by the API */
    double sent_at, ends_at, trial_passes_at;
};

struct world {
    uint64_t seed, last_member;
    double now, latency, round_trip;
    double conflicts; /* the share of proposals that the backend turns down */
    int limit;
    int stranger; /* slots that somebody outside the gate holds */
    int counted;  /* slots that the API counts for the members */
    bool announces;
    enum su_outcome verdict; /* what the API says to an attempt that it has room for */

    struct su_ledger ledger;
    struct member members[MOST_MEMBERS];
    struct attempt attempts[MOST_ATTEMPTS];
    int attempt_count;

    int sent, refused, peak;
    double used_seconds, free_seconds;
};

static inline void join(struct world *world, struct member *member, int ceiling, int queued) {
    su_gate_free(&member->gate);
    *member = (struct member){
        .gate = {.member = ++world->last_member, .recheck = 60, .await_headers = world->announces},
        .alive = true,
        .woken = true,
        .ceiling = ceiling,
        .queued = queued,
        .served_at = world->now,
    };
}

static inline void wake_all(struct world *world) {
    for (int i = 0; i < MOST_MEMBERS; i++)
        if (world->members[i].gate.proposal.wants_more)
            world->members[i].woken = true;
}

/* With `noticed`, as on one machine; otherwise only its lease tells. */
static inline void kill_member(struct world *world, struct member *member, bool noticed) {
    member->alive = false;
    for (int i = 0; i < world->attempt_count; i++)
        if (world->attempts[i].member == member)
            world->attempts[i].member = NULL;
    if (noticed) {
        su_gate_dismiss(&world->ledger, member->gate.member, world->now);
        wake_all(world);
    }
}

static inline void report(struct attempt *attempt, enum su_outcome outcome, double now) {
    struct su_report report = attempt->report;
    report.outcome = outcome;
    report.seconds = now - attempt->sent_at;
    su_gate_report(&attempt->member->gate, &report, &(struct su_error){.kind = "quota"});
    attempt->member->woken = true;
}

static inline void lose_connection(struct world *world, struct attempt *attempt) {
    if (attempt->member) {
        attempt->report.announced = 0;
        report(attempt, SU_LOST, world->now);
        attempt->member = NULL;
    }
}

static inline void send_one(struct world *world, struct member *member) {
    assert_true(world->attempt_count < MOST_ATTEMPTS);
    bool room = world->counted + world->stranger < world->limit;
    bool counted = room && world->verdict == SU_ANSWERED;
    double seconds = world->round_trip + (counted ? world->latency * (0.5 + chance(&world->seed)) : 0);
    if (counted)
        world->counted++;
    struct su_slot slot = su_gate_take(&member->gate);
    world->attempts[world->attempt_count++] = (struct attempt){
        .member = member,
        .report = {.outcome = room ? world->verdict : SU_REFUSED,
                   .slot = slot,
                   .announced = world->announces ? world->limit : 0,
                   .remaining = MAX(0, world->limit - world->stranger - world->counted)},
        .counted = counted,
        .sent_at = world->now,
        .ends_at = world->now + seconds,
        .trial_passes_at = slot.trial ? world->now + 0.3 + 3 * world->round_trip : SU_NEVER,
    };
    world->sent++;
    if (!room)
        world->refused++;
    world->peak = MAX(world->peak, world->counted);
    member->queued--;
    member->served_at = world->now;
}

/* A conflict is a proposal that the backend turns down, as when another member was quicker. */
static inline void decide(struct world *world, struct member *member) {
    struct su_demand demand = {
        .queued = member->queued, .ceiling = member->ceiling, .room = SU_MAX_SLOTS, .round_trip = world->round_trip};
    static struct su_ledger discarded;
    if (chance(&world->seed) < world->conflicts) {
        su_ledger_copy(&discarded, &world->ledger);
        su_gate_propose(&member->gate, &discarded, &demand, world->now);
    }
    if (su_gate_propose(&member->gate, &world->ledger, &demand, world->now))
        wake_all(world);
    const struct su_decision *decision = su_gate_accept(&member->gate);
    assert_true(decision->wait > 0 && decision->sends <= member->queued);
    member->woken = false;
    member->decide_at = world->now + decision->wait;
    for (int i = 0; i < decision->sends; i++)
        send_one(world, member);
}

static inline void end_due_attempts(struct world *world) {
    for (int i = world->attempt_count; i-- > 0;) {
        struct attempt *attempt = &world->attempts[i];
        if (attempt->ends_at <= world->now) {
            if (attempt->counted)
                world->counted--;
            if (attempt->member) {
                report(attempt, attempt->report.outcome, world->now);
                if (attempt->report.outcome == SU_REFUSED)
                    attempt->member->queued++;
            }
            world->attempt_count--;
            *attempt = world->attempts[world->attempt_count];
        } else if (attempt->trial_passes_at <= world->now) {
            attempt->trial_passes_at = SU_NEVER;
            struct attempt passed = *attempt;
            passed.report.announced = 0;
            if (attempt->member)
                report(&passed, SU_TRIAL_PASSED, world->now);
        }
    }
}

static inline double next_event(const struct world *world) {
    double next = SU_NEVER;
    for (int i = 0; i < world->attempt_count; i++)
        next = MIN(next, MIN(world->attempts[i].ends_at, world->attempts[i].trial_passes_at));
    for (const struct member *member = world->members; member < world->members + MOST_MEMBERS; member++)
        if (member->alive)
            next = MIN(next, member->woken ? world->now : member->decide_at);
    return next;
}

/* Each step takes a microsecond, so that a member which never settles shows as a slow test and not as a hang. */
static inline void run_for(struct world *world, double seconds) {
    for (double end = world->now + seconds; world->now < end;) {
        double next = next_event(world);
        double step = MAX(MIN(next, end) - world->now, 1e-6);
        int free_slots = MAX(0, world->limit - world->stranger);
        world->used_seconds += step * MIN(world->counted, free_slots);
        world->free_seconds += step * free_slots;
        world->now += step;
        end_due_attempts(world);
        int first = between(&world->seed, 0, MOST_MEMBERS - 1);
        for (int i = 0; i < MOST_MEMBERS; i++) {
            struct member *member = &world->members[(first + i) % MOST_MEMBERS];
            if (member->alive && (member->woken || member->decide_at <= world->now))
                decide(world, member);
        }
    }
}

static inline struct world *new_world(uint64_t seed, int limit, double latency) {
    struct world *world = test_calloc(1, sizeof *world);
    world->seed = seed;
    world->now = 1000;
    world->limit = limit;
    world->latency = latency;
    world->round_trip = 0.002;
    world->verdict = SU_ANSWERED;
    su_ledger_init(&world->ledger);
    return world;
}

static inline void free_world(struct world *world) {
    for (int i = 0; i < MOST_MEMBERS; i++)
        su_gate_free(&world->members[i].gate);
    test_free(world);
}

#endif
