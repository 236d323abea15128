/* When an attempt ends, the stretches on both sides of it become one. */
#include "account/streak.h"

static struct su_failures sum(struct su_failures a, struct su_failures b) {
    return (struct su_failures){a.count + b.count, MAX(a.slowest, b.slowest)};
}

static struct su_stretch join(struct su_stretch a, struct su_stretch b) {
    return (struct su_stretch){.first = a.has_success ? a.first : sum(a.first, b.first),
                               .last = b.has_success ? b.last : sum(a.last, b.last),
                               .has_success = a.has_success || b.has_success};
}

static struct su_stretch *stretch_after(struct su_streak *streak, struct su_streak_item *item) {
    struct su_streak_item *next = TAILQ_NEXT(item, entry);
    return next ? &next->before : &streak->after;
}

static void replace(struct su_streak *streak, struct su_streak_item *item, struct su_stretch result) {
    struct su_stretch *after = stretch_after(streak, item);
    *after = join(join(item->before, result), *after);
    TAILQ_REMOVE(&streak->items, item, entry);
}

void su_streak_init(struct su_streak *streak) {
    TAILQ_INIT(&streak->items);
    streak->after = (struct su_stretch){0};
}

void su_streak_add(struct su_streak *streak, struct su_streak_item *item) {
    *item = (struct su_streak_item){.before = streak->after};
    streak->after = (struct su_stretch){0};
    TAILQ_INSERT_TAIL(&streak->items, item, entry);
}

void su_streak_succeed(struct su_streak *streak, struct su_streak_item *item) {
    replace(streak, item, (struct su_stretch){.has_success = true});
}

struct su_failures su_streak_fail(struct su_streak *streak, struct su_streak_item *item, struct su_failures failure) {
    if (item->stale)
        failure = (struct su_failures){0};
    struct su_failures in_a_row = sum(sum(item->before.last, failure), stretch_after(streak, item)->first);
    replace(streak, item, (struct su_stretch){.first = failure, .last = failure});
    return in_a_row;
}

void su_streak_clear(struct su_streak *streak) {
    struct su_streak_item *item;
    TAILQ_FOREACH(item, &streak->items, entry) {
        item->before = (struct su_stretch){0};
        item->stale = true;
    }
    streak->after = (struct su_stretch){0};
}
