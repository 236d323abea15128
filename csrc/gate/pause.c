/* Starts and ends a pause, and spaces its probes. All times are in seconds. */
#include "gate/pause.h"

#include "gate/limit.h"

static const double FIRST_GAP = 0.5, LONGEST_GAP = 12;

/* A page can take a minute, so a probe that outlasts the failures by this much is not waited for. */
static const double FAILURE_MARGIN = 2, SHORTEST_PROBE = 1;

double su_pause_gap(const struct su_pause *pause) {
    double seconds = FIRST_GAP;
    for (int i = 0; i < pause->probes && seconds < LONGEST_GAP; i++)
        seconds *= 2;
    return MIN(seconds, LONGEST_GAP);
}

static void begin(struct su_pause *pause, double now) {
    /* If a probe only seemed to work, this is still the same trouble. */
    bool goes_on = pause->state == SU_RESUMED_ON_TRIAL && now - pause->probe_at < 2 * SU_LONGEST_ATTEMPT;
    if (!goes_on)
        *pause = (struct su_pause){.since = now};
    pause->state = SU_PAUSED;
    pause->probe_at = now + su_pause_gap(pause);
}

static void note_failure(struct su_pause *pause, const struct su_evidence *evidence, const struct su_error *error) {
    pause->trouble = evidence->trouble;
    pause->failure_seconds = MAX(pause->failure_seconds, evidence->seconds);
    pause->error = *error;
}

void su_pause_learn(struct su_pause *pause, const struct su_evidence *evidence, const struct su_error *error,
                    double now) {
    if (!su_is_paused(pause)) {
        if (evidence->sign == SU_WORKS) {
            pause->state = SU_RUNNING;
        } else if (evidence->sign == SU_ALL_FAILS) {
            begin(pause, now);
            note_failure(pause, evidence, error);
        }
        return;
    }
    /* What was sent before the pause says nothing about now. */
    if (!evidence->probe)
        return;
    if (evidence->sign == SU_WORKS)
        pause->state = SU_RUNNING;
    else if (evidence->sign == SU_SEEMS_TO_WORK)
        pause->state = SU_RESUMED_ON_TRIAL;
    else if (evidence->sign != SU_NO_SIGN)
        note_failure(pause, evidence, error);
    pause->probe_at = MIN(pause->probe_at, now + su_pause_gap(pause));
}

/* The next probe does not wait for ever on this one, whose sender may die. */
void su_pause_probe_sent(struct su_pause *pause, double now) {
    pause->probes++;
    pause->probe_at = now + LONGEST_GAP;
}

void su_pause_review(struct su_pause *pause, bool probe_now, double now) {
    if (!su_is_paused(pause))
        return;
    if (now >= pause->probe_at + SU_PAUSE_EXPIRES)
        pause->state = SU_RUNNING;
    /* A backend's clock can be set back. */
    pause->probe_at = MIN(pause->probe_at, probe_now ? now : now + LONGEST_GAP);
}

double su_pause_probe_seconds(const struct su_pause *pause) {
    return SHORTEST_PROBE + FAILURE_MARGIN * pause->failure_seconds;
}
