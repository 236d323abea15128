/* The gate's rules, over thousands of seeded schedules. */
#include "gate/limit.h"
#include "world.h"

enum { ENDLESS = 1 << 30 };

#define EXPECT(condition, round)                                                                                       \
    do {                                                                                                               \
        if (!(condition))                                                                                              \
            fail_msg("round %d: %s", round, #condition);                                                               \
    } while (0)

static int in_flight(const struct world *world) {
    int total = 0;
    for (int i = 0; i < MOST_MEMBERS; i++)
        if (world->members[i].alive)
            total += world->members[i].gate.in_flight;
    return total;
}

static int unfinished(const struct world *world) {
    int total = in_flight(world);
    for (int i = 0; i < MOST_MEMBERS; i++)
        if (world->members[i].alive)
            total += world->members[i].queued;
    return total;
}

static struct world *random_world(int round) {
    uint64_t seed = round;
    chance(&seed);
    struct world *world = new_world(round, between(&seed, 1, 24), 0.2 + chance(&seed));
    world->announces = chance(&seed) < 0.5;
    world->conflicts = 0.2;
    return world;
}

/* Sends and cancels; with `mishaps`, also deaths, lost connections, strangers and changes of the limit. */
static void do_something(struct world *world, int ceiling, bool mishaps) {
    struct member *member = &world->members[between(&world->seed, 0, MOST_MEMBERS - 1)];
    int choice = between(&world->seed, 0, mishaps ? 7 : 3);
    if (!member->alive)
        join(world, member, ceiling, 0);
    if (choice <= 2)
        member->queued += between(&world->seed, 1, 20);
    else if (choice == 3)
        member->queued = between(&world->seed, 0, member->queued);
    else if (choice == 4)
        kill_member(world, member, chance(&world->seed) < 0.5);
    else if (choice == 5 && world->attempt_count > 0)
        lose_connection(world, &world->attempts[between(&world->seed, 0, world->attempt_count - 1)]);
    else if (choice == 6)
        world->stranger = between(&world->seed, 0, world->limit);
    else
        world->limit = between(&world->seed, 1, 24);
    member->woken = true;
}

static void a_known_limit_is_never_exceeded(void **state) {
    (void)state;
    for (int round = 1; round <= 2000; round++) {
        struct world *world = random_world(round);
        for (int step = 0; step < 40; step++) {
            do_something(world, world->limit, false);
            run_for(world, chance(&world->seed) * 0.3);
        }
        EXPECT(world->refused == 0 && world->sent > 0, round);
        free_world(world);
    }
}

static void no_mishap_breaks_the_ceiling_or_leaks_a_slot(void **state) {
    (void)state;
    for (int round = 1; round <= 2000; round++) {
        struct world *world = random_world(round);
        int ceiling = round % 2 ? between(&world->seed, 1, 24) : 0;
        for (int step = 0; step < 40; step++) {
            do_something(world, ceiling, true);
            run_for(world, chance(&world->seed) * 0.5);
            EXPECT(!ceiling || in_flight(world) <= ceiling, round);
        }
        world->stranger = 0;
        for (int waited = 0; waited < 1000; waited += 5) {
            run_for(world, 5);
            if (unfinished(world) == 0)
                break;
        }
        EXPECT(unfinished(world) == 0, round);

        run_for(world, SU_LONGEST_ATTEMPT);
        world->peak = 0;
        join(world, &world->members[0], ceiling, ENDLESS);
        run_for(world, 6);
        EXPECT(world->peak == (ceiling ? MIN(ceiling, world->limit) : world->limit), round);
        free_world(world);
    }
}

static void no_member_starves(void **state) {
    (void)state;
    for (int round = 1; round <= 1000; round++) {
        struct world *world = random_world(round);
        int count = between(&world->seed, 2, MOST_MEMBERS);
        for (int i = 0; i < count; i++) {
            join(world, &world->members[i], world->limit, ENDLESS);
            run_for(world, chance(&world->seed));
        }
        world->used_seconds = 0;
        world->free_seconds = 0;
        double longest_wait = 1.6 * world->latency * count + 0.5;
        for (int step = 0; step < 20; step++) {
            run_for(world, 1);
            for (int i = 0; i < count; i++)
                EXPECT(world->now - world->members[i].served_at < longest_wait, round);
        }
        EXPECT(world->refused == 0 && world->used_seconds > 0.97 * world->free_seconds, round);
        free_world(world);
    }
}

static void an_unknown_limit_is_followed_past_a_stranger(void **state) {
    (void)state;
    for (int round = 1; round <= 200; round++) {
        struct world *world = new_world(round, 70, round % 4 < 2 ? 0.25 : 1);
        world->announces = round % 2;
        join(world, &world->members[0], 0, ENDLESS);
        run_for(world, 4 + 3 * chance(&world->seed));
        world->stranger = 35;
        run_for(world, 5);
        world->stranger = 0;
        run_for(world, 12);
        EXPECT(world->used_seconds > 0.9 * world->free_seconds, round);
        EXPECT(world->refused <= 0.02 * world->sent, round);
        free_world(world);
    }
}

static void a_wrong_guess_costs_few_refusals_even_when_they_are_slow(void **state) {
    (void)state;
    for (int round = 1; round <= 100; round++) {
        struct world *world = new_world(round, between(&(uint64_t){round * 977}, 5, 200), 1);
        world->round_trip = round % 10 * 0.02;
        join(world, &world->members[0], round % 3 ? 400 : 0, ENDLESS);
        run_for(world, 20);
        EXPECT(world->peak == world->limit && world->refused < 80, round);
        free_world(world);
    }
}

static void a_death_brings_no_burst_and_no_stall(void **state) {
    (void)state;
    for (int round = 1; round <= 200; round++) {
        struct world *world = new_world(round, 60, 1);
        for (int i = 0; i < 3; i++)
            join(world, &world->members[i], 60, ENDLESS);
        run_for(world, 3 + chance(&world->seed));
        kill_member(world, &world->members[0], round % 2);
        run_for(world, round % 2 ? 3 : SU_LEASE + 1);
        EXPECT(world->refused == 0 && world->counted == 60, round);
        free_world(world);
    }
}

static void a_bad_key_costs_three_attempts_and_then_one_a_minute(void **state) {
    (void)state;
    struct world *world = new_world(1, 100, 1);
    world->verdict = SU_ACCOUNT_CLOSED;
    for (int i = 0; i < 3; i++)
        join(world, &world->members[i], 100, ENDLESS);
    for (int second = 0; second < 150; second++) {
        run_for(world, 1);
        world->members[second % 3].woken = true;
        assert_int_equal(world->sent, 3 + (second > 60) + (second > 121));
    }
    world->verdict = SU_ANSWERED;
    run_for(world, 40);
    world->members[0].woken = true;
    run_for(world, 1);
    assert_int_equal(world->peak, 100);
    free_world(world);
}

static void failures_that_count_toward_a_ban_are_paced(void **state) {
    (void)state;
    for (int round = 1; round <= 50; round++) {
        struct world *world = new_world(round, 400, 1);
        for (int i = 0; i <= round % MOST_MEMBERS; i++)
            join(world, &world->members[i], 400, ENDLESS);
        run_for(world, round % 2 ? 0 : 5);
        world->verdict = SU_BAN_RISK;
        for (int period = 0; period < 6; period++) {
            world->sent = 0;
            run_for(world, 10);
            EXPECT(world->sent > 10 && world->sent < 80, round);
        }
        world->verdict = SU_ANSWERED;
        run_for(world, 6);
        EXPECT(world->counted == 400, round);
        free_world(world);
    }
}

static void members_beyond_the_last_row_wait(void **state) {
    (void)state;
    static struct su_ledger ledger;
    su_ledger_init(&ledger);
    ledger.health = (struct su_key_health){.trust = SU_TRUSTED, .trial_size = 3};
    for (uint64_t member = 1; member <= SU_MAX_ROWS + 1; member++) {
        struct su_gate gate = {.member = member, .joined = true};
        su_gate_propose(&gate, &ledger, &(struct su_demand){.queued = 1, .ceiling = 1000, .room = 1000}, 1);
        assert_int_equal(su_gate_accept(&gate)->sends, member <= SU_MAX_ROWS);
        assert_true(gate.proposal.wait <= SU_HEARTBEAT);
    }
}

static void a_damaged_ledger_is_not_loaded(void **state) {
    (void)state;
    struct world *world = new_world(1, 10, 1);
    static struct su_ledger loaded;
    join(world, &world->members[0], 10, ENDLESS);
    run_for(world, 1);
    unsigned char *bytes = (unsigned char *)&world->ledger;
    size_t size = su_ledger_size(&world->ledger);
    assert_true(su_ledger_load(&loaded, bytes, size));
    for (size_t bit = 0; bit < 8 * size; bit++) {
        bytes[bit / 8] ^= 1 << bit % 8;
        assert_false(su_ledger_load(&loaded, bytes, size));
        bytes[bit / 8] ^= 1 << bit % 8;
        assert_false(su_ledger_load(&loaded, bytes, bit / 8));
    }
    free_world(world);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        UNIT_TEST(a_known_limit_is_never_exceeded),
        UNIT_TEST(no_mishap_breaks_the_ceiling_or_leaks_a_slot),
        UNIT_TEST(no_member_starves),
        UNIT_TEST(an_unknown_limit_is_followed_past_a_stranger),
        UNIT_TEST(a_wrong_guess_costs_few_refusals_even_when_they_are_slow),
        UNIT_TEST(a_death_brings_no_burst_and_no_stall),
        UNIT_TEST(a_bad_key_costs_three_attempts_and_then_one_a_minute),
        UNIT_TEST(failures_that_count_toward_a_ban_are_paced),
        UNIT_TEST(members_beyond_the_last_row_wait),
        UNIT_TEST(a_damaged_ledger_is_not_loaded),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
