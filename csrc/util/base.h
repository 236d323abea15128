/* Small things that every part of the core uses. */
#ifndef SU_BASE_H
#define SU_BASE_H

#include <math.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/param.h>
#include <time.h>

#define SU_NEVER ((double)INFINITY)

/* The struct of `type` whose `field` lies at `pointer`. */
#define SU_OWNER(pointer, type, field) ((type *)(void *)((char *)(pointer)-offsetof(type, field)))

/* Seconds on a clock that all processes of the machine share and that nobody can set. */
static inline double su_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/* The number of items in an array. */
#define SU_COUNT(array) (sizeof(array) / sizeof *(array))

static inline double su_clamp(double value, double low, double high) {
    return MAX(low, MIN(value, high));
}

#endif
