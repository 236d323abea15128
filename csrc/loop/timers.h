/* A pairing heap of deadlines. The timers are its nodes, so setting one cannot fail. */
#ifndef SU_TIMERS_H
#define SU_TIMERS_H

#include "util/base.h"

struct su_timer {
    void (*fire)(struct su_timer *timer);
    double at;
    uint64_t order; /* equal deadlines fire in the order they were set; 0 while not set */
    struct su_timer *child, *sibling, *before;
};

struct su_timers {
    struct su_timer *first;
    uint64_t count; /* of all that were ever set */
};

/* Sets or moves a timer; SU_NEVER clears it. */
void su_timer_set(struct su_timers *timers, struct su_timer *timer, double at);

/* Removes and returns the earliest timer if it is due. */
struct su_timer *su_timers_take(struct su_timers *timers, double now);

static inline bool su_timer_is_set(const struct su_timer *timer) {
    return timer->order != 0;
}

static inline double su_timers_next(const struct su_timers *timers) {
    return timers->first ? timers->first->at : SU_NEVER;
}

#endif
