/*
 * A clock that stands still while the process is stopped, as by Ctrl-Z. Time-outs use it, so that answers which came
 * during a stop are read instead of given up. A library may not catch SIGCONT, so a stop shows only as a gap: whoever
 * needs the clock to be right reads it every SU_RUN_CLOCK_TICK seconds.
 */
#ifndef SU_RUN_CLOCK_H
#define SU_RUN_CLOCK_H

#include "util/base.h"

#define SU_RUN_CLOCK_TICK 0.1

/* A gap between two readings that is longer than this counts as one tick. */
#define SU_RUN_CLOCK_LONGEST_GAP 0.5

struct su_run_clock {
    double seconds;
    double read_at; /* by su_now() */
    uint64_t gaps;  /* how many there have been */
};

static inline double su_run_clock_read(struct su_run_clock *clock) {
    double now = su_now();
    double step = now - clock->read_at;
    if (step > SU_RUN_CLOCK_LONGEST_GAP) {
        step = SU_RUN_CLOCK_TICK;
        clock->gaps++;
    }
    clock->read_at = now;
    clock->seconds += step;
    return clock->seconds;
}

#endif
