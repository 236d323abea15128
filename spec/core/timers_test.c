/* The heap of timers, against a plain array of deadlines. */
#include "loop/timers.h"
#include "unit.h"

enum { COUNT = 200 };

static void timers_fire_in_order_whatever_was_moved_or_cleared(void **state) {
    (void)state;
    for (uint64_t round = 1; round <= 200; round++) {
        uint64_t seed = round;
        struct su_timers heap = {0};
        struct su_timer timers[COUNT] = {0};
        double expected[COUNT];
        for (int i = 0; i < COUNT; i++)
            expected[i] = SU_NEVER;
        for (int step = 0; step < 2000; step++) {
            int i = between(&seed, 0, COUNT - 1);
            expected[i] = chance(&seed) < 0.3 ? SU_NEVER : between(&seed, 0, 100);
            su_timer_set(&heap, &timers[i], expected[i]);

            double earliest = SU_NEVER;
            double now = between(&seed, 0, 20);
            for (int j = 0; j < COUNT; j++)
                earliest = MIN(earliest, expected[j]);
            assert_true(su_timers_next(&heap) == earliest);
            struct su_timer *due = su_timers_take(&heap, now);
            assert_int_equal(due != NULL, earliest <= now);
            if (due) {
                assert_true(expected[due - timers] == earliest);
                expected[due - timers] = SU_NEVER;
            }
        }
    }
}

static void equal_deadlines_keep_their_order(void **state) {
    (void)state;
    struct su_timers heap = {0};
    struct su_timer timers[COUNT] = {0};
    for (int i = 0; i < COUNT; i++)
        su_timer_set(&heap, &timers[i], 1);
    for (int i = 0; i < COUNT; i++)
        assert_ptr_equal(su_timers_take(&heap, 1), &timers[i]);
}

int main(void) {
    const struct CMUnitTest tests[] = {UNIT_TEST(timers_fire_in_order_whatever_was_moved_or_cleared),
                                       UNIT_TEST(equal_deadlines_keep_their_order)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
