/* cmocka, the names of its tests for the watchdog, and seeded random numbers. */
#ifndef SU_UNIT_H
#define SU_UNIT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#include <cmocka.h>

/* Tells spec/support/watchdog.c which test is running. */
static inline int announce(void **name) {
    const char *path = getenv("SU_TEST_NAME_FILE");
    FILE *file = path ? fopen(path, "w") : NULL;
    if (file) {
        fputs(*name, file);
        fclose(file);
    }
    return 0;
}

/* The name is the test's first state, since cmocka tells a fixture nothing else about its test. */
#define UNIT_TEST(test) cmocka_unit_test_prestate_setup_teardown(test, announce, NULL, #test)

/* Uniform in [0, 1). */
static inline double chance(uint64_t *seed) {
    *seed = *seed * 6364136223846793005U + 1442695040888963407U;
    return (double)(*seed >> 11) / 0x1p53;
}

/* Uniform in [low, high]. */
static inline int between(uint64_t *seed, int low, int high) {
    return low + (int)(chance(seed) * (high - low + 1));
}

#endif
