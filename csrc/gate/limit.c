#include "gate/limit.h"

enum { FIRST_WINDOW = 3, LARGEST_STEP = 4, RAISES_PER_STEP = 6 };

static const double HEADER_WAIT = 2, SHORT_HOLD = 0.15, PROBE_GAP = 0.7;

static void set_cap(struct su_limit *limit, int cap) {
    bool unhindered = limit->cap ? limit->window >= limit->cap : limit->epoch == 0;
    if (cap && cap != limit->cap)
        limit->window = unhindered ? cap : MIN(limit->window, cap);
    limit->cap = cap;
}

static int lower_known(int a, int b) {
    return a && b ? MIN(a, b) : MAX(a, b);
}

void su_limit_bound(struct su_limit *limit, int ceiling, bool await_headers, double now) {
    if (limit->window == 0) {
        limit->window = FIRST_WINDOW;
        limit->climb_at = await_headers ? now + HEADER_WAIT : now;
    }
    set_cap(limit, lower_known(ceiling, limit->announced));
    /* Whatever narrowed the window is over by now. */
    if (limit->epoch && now - limit->narrowed_at > SU_LONGEST_REQUEST && limit->window < limit->cap)
        limit->window = limit->cap;
}

static double slowest(const struct su_limit *limit, double now) {
    return limit->slowest / (1 + MAX(0, now - limit->slowest_at) / 120);
}

void su_limit_answered(struct su_limit *limit, double seconds, double now) {
    if (!limit->answered && !limit->epoch)
        limit->climb_at = MIN(limit->climb_at, now);
    limit->answered = true;
    /* Small rises are ignored, so that a steady load writes nothing to the backend. */
    if (seconds > slowest(limit, now) * 1.1) {
        limit->slowest = seconds;
        limit->slowest_at = now;
    }
}

void su_limit_announced(struct su_limit *limit, int announced, int remaining, int held) {
    bool cap_was_announced = limit->cap == limit->announced;
    limit->announced = announced;
    set_cap(limit, cap_was_announced ? announced : lower_known(limit->cap, announced));
    if (remaining >= 0)
        limit->window = MIN(limit->cap, held + 1 + remaining);
}

void su_limit_remaining(struct su_limit *limit, int remaining, double sent_at, double now) {
    if (limit->window >= limit->cap || limit->raises > 0)
        return;
    /* The API may have counted them as early as when the request arrived. */
    if (remaining == 0 && limit->climb_at < now + SHORT_HOLD)
        limit->climb_at = MAX(limit->climb_at, sent_at + PROBE_GAP);
    else if (remaining > 1)
        limit->climb_at = MIN(limit->climb_at, limit->narrowed_at + PROBE_GAP);
}

/*
 * Probes grow rarer while nothing changes, but stay frequent while slots that we once had are missing. Where answers
 * are few, so are probes, which keeps refusals a small share of all requests.
 */
static double probe_gap(const struct su_limit *limit, double now) {
    double unchanged = now - limit->settled_at, between_answers = slowest(limit, now) / limit->window;
    if (limit->window + 1 < MAX(limit->best, limit->cap))
        return su_clamp(unchanged * 0.15, su_clamp(35 * between_answers, PROBE_GAP, 2), 30);
    return su_clamp(unchanged * 0.75, su_clamp(100 * between_answers, 1.5, 4), 60);
}

/* Only once all the refusals of an overshoot are in does the window show what the limit was. */
static void note_best(struct su_limit *limit) {
    if (limit->cut)
        limit->best = MAX(limit->best, limit->window);
}

void su_limit_refused(struct su_limit *limit, uint32_t epoch, int load, double seconds, double now) {
    int cut = 1;
    limit->refusal_seconds = MIN(seconds, PROBE_GAP);
    if (epoch == limit->epoch) {
        note_best(limit);
        /* Refused although it kept to the last cut: the limit has dropped far, so cut twice as deep. */
        if (limit->cut && now - limit->narrowed_at < 2 * su_limit_lost_for(limit, now))
            cut = MAX(1, MIN(limit->cut * 2, limit->window / 4));
        if (cut > 1 || limit->raises > 1 || limit->epoch == 0)
            limit->settled_at = now;
        limit->cut = cut;
        limit->raises = 0;
        limit->epoch++;
    }
    limit->window = MAX(1, MIN(limit->window, load) - cut);
    limit->narrowed_at = now;
    limit->climb_at = now + (limit->cut > 1 ? SHORT_HOLD : probe_gap(limit, now));
}

double su_limit_lost_for(const struct su_limit *limit, double now) {
    return limit->answered ? su_clamp(slowest(limit, now) * 1.25, 0.5, 120) : 1;
}

void su_limit_withhold(struct su_limit *limit, int slots, double now) {
    limit->window = MAX(1, limit->window - slots);
    limit->raises = 0;
    limit->epoch++;
    limit->narrowed_at = limit->settled_at = now;
    limit->climb_at = MIN(limit->climb_at, now + PROBE_GAP);
}

bool su_limit_can_climb(const struct su_limit *limit) {
    return limit->window < (limit->cap ? limit->cap : SU_MAX_SLOTS);
}

void su_limit_climb(struct su_limit *limit, double feedback, double now) {
    int step = MIN(LARGEST_STEP, 1 + limit->raises / RAISES_PER_STEP);
    note_best(limit);
    limit->raises++;
    limit->window = MIN(limit->window + step, limit->cap ? limit->cap : SU_MAX_SLOTS);
    limit->cut = 0;
    limit->climb_at = now + feedback;
}

void su_limit_hold(struct su_limit *limit, double now) {
    limit->climb_at = MAX(limit->climb_at, now + SHORT_HOLD);
}
