/* The pairing heap. A timer's `before` is its left sibling, or its parent if it is the first child. */
#include "loop/timers.h"

static bool is_earlier(const struct su_timer *a, const struct su_timer *b) {
    if (a->at == b->at)
        return a->order < b->order;
    return a->at < b->at;
}

static struct su_timer *meld(struct su_timer *a, struct su_timer *b) {
    if (!a || !b)
        return a ? a : b;
    struct su_timer *parent = is_earlier(a, b) ? a : b;
    struct su_timer *child = parent == a ? b : a;
    child->before = parent;
    child->sibling = parent->child;
    if (parent->child)
        parent->child->before = child;
    parent->child = child;
    return parent;
}

static struct su_timer *pop(struct su_timer **list) {
    struct su_timer *head = *list;
    if (head) {
        *list = head->sibling;
        head->sibling = NULL;
        head->before = NULL;
    }
    return head;
}

/* Melding in pairs first is what keeps the heap shallow. */
static struct su_timer *meld_all(struct su_timer *list) {
    struct su_timer *pairs = NULL;
    while (list) {
        struct su_timer *left = pop(&list);
        struct su_timer *pair = meld(left, pop(&list));
        pair->sibling = pairs;
        pairs = pair;
    }
    struct su_timer *root = NULL;
    while (pairs)
        root = meld(root, pop(&pairs));
    return root;
}

static void clear(struct su_timers *timers, struct su_timer *timer) {
    if (timer == timers->first)
        timers->first = NULL;
    else if (timer->before->child == timer)
        timer->before->child = timer->sibling;
    else
        timer->before->sibling = timer->sibling;
    if (timer->sibling)
        timer->sibling->before = timer->before;
    timers->first = meld(timers->first, meld_all(timer->child));
    *timer = (struct su_timer){.fire = timer->fire};
}

void su_timer_set(struct su_timers *timers, struct su_timer *timer, double at) {
    if (su_timer_is_set(timer) && timer->at == at)
        return;
    if (su_timer_is_set(timer))
        clear(timers, timer);
    if (at == SU_NEVER)
        return;
    timer->at = at;
    timers->count++;
    timer->order = timers->count;
    timers->first = meld(timers->first, timer);
}

struct su_timer *su_timers_take(struct su_timers *timers, double now) {
    struct su_timer *first = timers->first;
    if (!first || first->at > now)
        return NULL;
    clear(timers, first);
    return first;
}
