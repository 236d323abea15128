/* Pauses and the turns of sites, over seeded schedules. Pages take 2 to 60 s, as real ones do, or are quick. */
#include "site_world.h"

#define AT_MOST(bound, value, round)                                                                                   \
    do {                                                                                                               \
        if ((value) > (bound))                                                                                         \
            fail_msg("round %d: %s is %g, over %g", round, #value, (double)(value), (double)(bound));                  \
    } while (0)

static double idle_share(struct world *world, double seconds) {
    world->used_seconds = 0;
    run_for(world, seconds);
    return 1 - world->used_seconds / (seconds * world->slots);
}

static void an_outage_loses_nothing_and_costs_few_attempts(void **state) {
    (void)state;
    for (int round = 1; round <= 240; round++) {
        uint64_t seed = round * 7919ULL;
        struct world *world = new_world(round, between(&seed, 30, 60), between(&seed, 1, 3), between(&seed, 1, 3));
        if (round % 4 == 0) {
            world->fastest = 0.5;
            world->slowest = 1.5;
        }
        run_for(world, world->slowest * (2 + chance(&seed)));
        world->outage = round % 3 ? SU_API_TROUBLE : SU_UNCLEAR_TROUBLE;
        world->refusing = round % 3 == 1;
        world->sent = 0;
        run_for(world, 75);
        AT_MOST(3 * world->slots, world->sent, round);
        world->outage = SU_NO_TROUBLE;
        run_for(world, 20);
        AT_MOST(0, world->slots - world->working, round);
        AT_MOST(0, world->failed, round);
        free_world(world);
    }
}

static void slow_failures_and_long_outages_lose_nothing(void **state) {
    (void)state;
    for (int round = 1; round <= 60; round++) {
        struct world *world = new_world(round, 50, 1 + round % 2, 1 + round % 3);
        world->slow_failures = true;
        run_for(world, 150);
        world->outage = round % 5 ? SU_API_TROUBLE : SU_UNCLEAR_TROUBLE;
        run_for(world, 150);
        world->sent = 0;
        run_for(world, 450);
        AT_MOST(2 * 450.0 / 12 + 10, world->sent, round);
        world->outage = SU_NO_TROUBLE;
        run_for(world, 140);
        AT_MOST(0, world->slots - world->working, round);
        AT_MOST(0, world->failed, round);
        free_world(world);
    }
}

static void scattered_failures_leave_the_slots_busy(void **state) {
    (void)state;
    for (int round = 1; round <= 30; round++) {
        struct world *world = new_world(round, round % 3 ? 50 : 300, 1, 1);
        world->failing_share = 0.2;
        world->slow_failures = round % 2;
        run_for(world, 65);
        double idle = idle_share(world, 600);
        AT_MOST(0.01, idle, round);
        AT_MOST(0, world->pauses, round);
        free_world(world);
    }
}

static void a_handful_of_bad_urls_use_their_tries_and_no_more(void **state) {
    (void)state;
    for (int round = 1; round <= 120; round++) {
        struct world *world = new_world(round, between(&(uint64_t){round * 977ULL}, 2, 50), 1, 1);
        world->bad_urls = 1 + round % 20;
        world->urls = round % 5 ? 100 : world->bad_urls;
        world->first_bad_url = between(&world->seed, 0, world->urls - world->bad_urls);
        run_for(world, 2500);
        assert_int_equal(world->failed, world->bad_urls);
        assert_int_equal(world->sent, world->urls + (TRIES - 1) * world->bad_urls);
        free_world(world);
    }
}

static void good_urls_are_found_between_two_runs_of_bad_ones(void **state) {
    (void)state;
    for (int round = 1; round <= 30; round++) {
        struct world *world = new_world(round, 10, 1, 1);
        world->fastest = world->slowest = 1;
        world->urls = 0;
        world->bad_urls = world->request_count = world->members[0].unfinished[0] = 600;
        world->first_good_url = between(&world->seed, 50, 100);
        world->good_urls = 200;
        for (int url = 0; url < world->request_count; url++) {
            struct member *member = &world->members[0];
            world->requests[url] = (struct request){.entry.terms = member->terms, .member = member, .url = url};
            enqueue(world, &world->requests[url]);
        }
        run_for(world, 600);
        assert_int_equal(world->pages, world->good_urls);
        free_world(world);
    }
}

static void blocked_sites_hold_up_no_other(void **state) {
    (void)state;
    for (int round = 1; round <= 60; round++) {
        struct world *world = new_world(round, 40, 1, 2 + round % 6);
        world->blocked_sites = between(&world->seed, 1, world->site_count - 1);
        run_for(world, 300);
        int sent_before = world->sent_to[0];
        double idle = idle_share(world, 300);
        AT_MOST(0.01, idle, round);
        AT_MOST(300.0 / 12 + 1, world->sent_to[0] - sent_before, round);
        AT_MOST(0, world->pauses, round);

        world->blocked_sites = 0;
        run_for(world, 40);
        sent_before = world->sent_to[0];
        run_for(world, 120);
        AT_MOST(world->sent_to[0] - sent_before, 15, round);
        free_world(world);
    }
}

/* Every site fails in a way that may be its own, as after a stop that has left only dead ones. */
static void failures_that_may_be_the_sites_own_pause_no_other_member(void **state) {
    (void)state;
    for (int round = 1; round <= 60; round++) {
        struct world *world = new_world(round, 40, 1, 2 + round % 6);
        world->blocked_sites = world->site_count;
        world->site_trouble = round % 3 ? SU_UNCLEAR_TROUBLE : SU_SITE_TROUBLE;
        world->slow_failures = round % 2;
        run_for(world, 300);
        world->sent = 0;
        run_for(world, 600);
        AT_MOST(0, world->pauses, round);
        AT_MOST(world->site_count * (600.0 / 12 + 1), world->sent, round);

        world->blocked_sites = 1;
        run_for(world, 240);
        double idle = idle_share(world, 120);
        AT_MOST(0.01, idle, round);
        free_world(world);
    }
}

/* Time-outs are mostly their sites' own, but not on dozens of sites that worked the day before. */
static void sites_that_all_time_out_at_once_are_waited_for_if_they_worked_before(void **state) {
    (void)state;
    for (int round = 1; round <= 20; round++) {
        struct world *world = new_world(round, 4 + round / 2, 1, MOST_SITES);
        world->urls = 800;
        world->outage = SU_UNCLEAR_TROUBLE;
        world->times_out = true;
        world->worked_before = round % 2;
        run_for(world, 300);
        assert_int_equal(su_is_paused(&world->members[0].queue.doubt.pause), world->worked_before);
        if (world->worked_before)
            AT_MOST(0, world->failed, round);
        AT_MOST(0, world->pauses, round);
        free_world(world);
    }
}

static void sites_take_equal_turns_within_their_limits(void **state) {
    (void)state;
    for (int round = 1; round <= 90; round++) {
        struct world *world = new_world(round, 20, 1, between(&(uint64_t){round * 977ULL}, 2, 8));
        struct su_terms *terms = &world->members[0].terms;
        terms->per_site = round % 3 == 1 ? between(&world->seed, 1, 8) : 0;
        terms->delay = round % 3 == 2 ? 1 + 20 * chance(&world->seed) : 0;
        run_for(world, 600);
        AT_MOST(world->shortest_gap + 1e-9, terms->delay, round);
        if (terms->per_site)
            assert_int_equal(world->in_flight, MIN(world->slots, terms->per_site * world->site_count));
        for (int site = 0; site < world->site_count; site++) {
            if (terms->per_site)
                AT_MOST(terms->per_site, world->peak_at[site], round);
            else
                AT_MOST(2, world->sent_to[0] - world->sent_to[site], round);
        }
        free_world(world);
    }
}

static void sites_that_are_done_with_are_forgotten(void **state) {
    (void)state;
    static struct su_queue queue;
    su_queue_init(&queue);
    for (int site = 0; site < 100000; site++) {
        char name[16];
        double now = site;
        struct su_entry entry = {.terms = {.delay = 5, .patient = true}};
        snprintf(name, sizeof name, "site%d", site);
        su_queue_advance(&queue, now);
        assert_true(su_queue_add(&queue, &entry, name, now));
        assert_ptr_equal(su_queue_next(&queue), &entry);
        su_queue_take(&queue, &entry, now);
        su_queue_sent(&queue, &entry, now);
        su_trouble_end(&queue, &entry, &(struct su_verdict){.outcome = SU_ANSWERED}, 0, now);
        while (su_queue_next_change(&queue))
            continue;
        AT_MOST(SU_MOST_IDLE_SITES + 10, queue.sites.count, site);
    }
    su_queue_free(&queue);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        UNIT_TEST(an_outage_loses_nothing_and_costs_few_attempts),
        UNIT_TEST(slow_failures_and_long_outages_lose_nothing),
        UNIT_TEST(scattered_failures_leave_the_slots_busy),
        UNIT_TEST(a_handful_of_bad_urls_use_their_tries_and_no_more),
        UNIT_TEST(good_urls_are_found_between_two_runs_of_bad_ones),
        UNIT_TEST(blocked_sites_hold_up_no_other),
        UNIT_TEST(failures_that_may_be_the_sites_own_pause_no_other_member),
        UNIT_TEST(sites_that_all_time_out_at_once_are_waited_for_if_they_worked_before),
        UNIT_TEST(sites_take_equal_turns_within_their_limits),
        UNIT_TEST(sites_that_are_done_with_are_forgotten),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
