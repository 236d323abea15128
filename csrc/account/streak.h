/*
 * Counts failures in a row, in the order of sending. The order of answers would mislead: failures often come back at
 * once and pages take a minute, so an old page would hide an outage and a few quick failures would look like one.
 */
#ifndef SU_STREAK_H
#define SU_STREAK_H

#include "util/base.h"

#include <sys/queue.h>

struct su_failures {
    int count;
    double slowest; /* in seconds */
};

/* The attempts that have ended between two that have not. */
struct su_stretch {
    struct su_failures first, last; /* at its start and at its end; the same unless it has a success */
    bool has_success;
};

/* An attempt in flight. */
struct su_streak_item {
    TAILQ_ENTRY(su_streak_item) entry;
    struct su_stretch before;
    bool stale; /* it was in flight when the streak was last cleared */
};

struct su_streak {
    TAILQ_HEAD(, su_streak_item) items;
    struct su_stretch after;
};

void su_streak_init(struct su_streak *streak);
void su_streak_add(struct su_streak *streak, struct su_streak_item *item);
void su_streak_succeed(struct su_streak *streak, struct su_streak_item *item);

/* Returns the failures in a row that this one belongs to. A count of 0 neither adds to them nor breaks them. */
struct su_failures su_streak_fail(struct su_streak *streak, struct su_streak_item *item, struct su_failures failure);

/* Starts the count again, without the attempts that are in flight now. */
void su_streak_clear(struct su_streak *streak);

#endif
