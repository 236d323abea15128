/* The rules that narrow and widen the window, and that pace the probes. All times are in seconds. */
#include "gate/limit.h"

enum {
    FIRST_WINDOW = 3,
    LARGEST_STEP = 4,
    WIDENINGS_PER_STEP = 6, /* the step grows by one slot after so many widenings in a row */
    DEEPEST_CUT_DIVISOR = 4 /* no cut takes more than a quarter of the window */
};

static const double HEADER_WAIT = 2;      /* for the API to announce its limit, before the first probe */
static const double SHORT_HOLD = 0.15;    /* for the refusals that are still on their way */
static const double PROBE_GAP = 0.7;      /* the least between a refusal and the next paced probe */
static const double SLOWEST_HALVES = 120; /* after this long, the slowest answer counts half */
static const double NOTABLY_SLOWER = 1.1;

/* A lost slot is held for somewhat longer than the slowest answer took, within bounds. */
static const double LOST_MARGIN = 1.25;
static const double SHORTEST_LOST = 0.5;
static const double LONGEST_LOST = 120;
static const double LOST_BEFORE_ANY_ANSWER = 1;

/* The gap between probes starts at the time that some number of answers take, and grows while nothing changes. */
struct probe_pace {
    double answers;                       /* that number */
    double shortest_start, longest_start; /* bounds on the time that they take */
    double growth;                        /* the gap, as a share of the time since the last change */
    double longest;
};

static void set_cap(struct su_limit *limit, int cap) {
    bool never_narrowed = limit->epoch == 0;
    bool fully_open = limit->cap ? limit->window >= limit->cap : never_narrowed;
    if (cap && cap != limit->cap)
        limit->window = fully_open ? cap : MIN(limit->window, cap);
    limit->cap = cap;
}

/* The lower of two limits, where 0 stands for an unknown one. */
static int lower_known(int a, int b) {
    if (a == 0 || b == 0)
        return MAX(a, b);
    return MIN(a, b);
}

static int widest_window(const struct su_limit *limit) {
    return limit->cap ? limit->cap : SU_MAX_SLOTS;
}

void su_limit_bound(struct su_limit *limit, int ceiling, bool await_headers, double now) {
    if (limit->window == 0) {
        limit->window = FIRST_WINDOW;
        limit->probe_at = await_headers ? now + HEADER_WAIT : now;
    }
    set_cap(limit, lower_known(ceiling, limit->announced));
    /* Whatever narrowed the window is over by now. */
    if (limit->epoch && now - limit->narrowed_at > SU_LONGEST_ATTEMPT && limit->window < limit->cap)
        limit->window = limit->cap;
}

static double slowest(const struct su_limit *limit, double now) {
    double age = MAX(0, now - limit->slowest_at);
    return limit->slowest / (1 + age / SLOWEST_HALVES);
}

void su_limit_answered(struct su_limit *limit, double seconds, double now) {
    if (!limit->answered && !limit->epoch)
        limit->probe_at = MIN(limit->probe_at, now);
    limit->answered = true;
    /* Small rises are ignored, so that a steady load writes nothing to the backend. */
    if (seconds > slowest(limit, now) * NOTABLY_SLOWER) {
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
    if (limit->window >= limit->cap || limit->widenings > 0)
        return;
    /* The API may have counted its free slots as early as when the attempt arrived. */
    if (remaining == 0 && limit->probe_at < now + SHORT_HOLD)
        limit->probe_at = MAX(limit->probe_at, sent_at + PROBE_GAP);
    else if (remaining > 1)
        limit->probe_at = MIN(limit->probe_at, limit->narrowed_at + PROBE_GAP);
}

/*
 * Probes grow rarer while nothing changes, but stay frequent while slots that we once had are missing. Where answers
 * are few, so are probes, which keeps refusals a small share of all attempts.
 */
static double probe_gap(const struct su_limit *limit, double now) {
    const struct probe_pace regaining = {
        .answers = 35, .shortest_start = PROBE_GAP, .longest_start = 2, .growth = 0.15, .longest = 30};
    const struct probe_pace exploring = {
        .answers = 100, .shortest_start = 1.5, .longest_start = 4, .growth = 0.75, .longest = 60};
    bool slots_missing = limit->window + 1 < MAX(limit->best, limit->cap);
    const struct probe_pace *pace = slots_missing ? &regaining : &exploring;

    double between_answers = slowest(limit, now) / limit->window;
    double start = su_clamp(pace->answers * between_answers, pace->shortest_start, pace->longest_start);
    double unchanged_for = now - limit->changed_at;
    return su_clamp(unchanged_for * pace->growth, start, pace->longest);
}

/* Only once all the refusals of an overshoot are in does the window show what the limit was. */
static void note_best(struct su_limit *limit) {
    if (limit->cut)
        limit->best = MAX(limit->best, limit->window);
}

/* Refused although we kept to the last cut: the limit has dropped far, so cut twice as deep. */
static int next_cut(const struct su_limit *limit, double now) {
    bool cut_lately = limit->cut && now - limit->narrowed_at < 2 * su_limit_lost_for(limit, now);
    if (!cut_lately)
        return 1;
    return MAX(1, MIN(limit->cut * 2, limit->window / DEEPEST_CUT_DIVISOR));
}

void su_limit_refused(struct su_limit *limit, uint32_t epoch, int load, double seconds, double now) {
    int cut = 1;
    limit->refusal_seconds = MIN(seconds, PROBE_GAP);
    if (epoch == limit->epoch) {
        note_best(limit);
        cut = next_cut(limit, now);
        /* One probe that is refused only confirms the limit. */
        if (cut > 1 || limit->widenings > 1 || limit->epoch == 0)
            limit->changed_at = now;
        limit->cut = cut;
        limit->widenings = 0;
        limit->epoch++;
    }
    limit->window = MAX(1, MIN(limit->window, load) - cut);
    limit->narrowed_at = now;
    limit->probe_at = now + (limit->cut > 1 ? SHORT_HOLD : probe_gap(limit, now));
}

double su_limit_lost_for(const struct su_limit *limit, double now) {
    if (!limit->answered)
        return LOST_BEFORE_ANY_ANSWER;
    return su_clamp(slowest(limit, now) * LOST_MARGIN, SHORTEST_LOST, LONGEST_LOST);
}

void su_limit_withhold(struct su_limit *limit, int slots, double now) {
    limit->window = MAX(1, limit->window - slots);
    limit->widenings = 0;
    limit->epoch++;
    limit->narrowed_at = now;
    limit->changed_at = now;
    limit->probe_at = MIN(limit->probe_at, now + PROBE_GAP);
}

bool su_limit_can_widen(const struct su_limit *limit) {
    return limit->window < widest_window(limit);
}

void su_limit_widen(struct su_limit *limit, double feedback, double now) {
    int step = MIN(LARGEST_STEP, 1 + limit->widenings / WIDENINGS_PER_STEP);
    note_best(limit);
    limit->widenings++;
    limit->window = MIN(limit->window + step, widest_window(limit));
    limit->cut = 0;
    limit->probe_at = now + feedback;
}

void su_limit_delay_probe(struct su_limit *limit, double now) {
    limit->probe_at = MAX(limit->probe_at, now + SHORT_HOLD);
}
