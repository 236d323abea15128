/* cmocka, and seeded random numbers. */
#ifndef SU_UNIT_H
#define SU_UNIT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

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
