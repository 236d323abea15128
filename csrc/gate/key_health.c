#include "gate/key_health.h"

enum { FIRST_TRIAL = 3 };

static const double TRUST_LASTS = 60;

/* The vendors publish no threshold. These keep a bad run near 4 a second, and under 100 in any 10 seconds. */
static const double STRIKES_FORGIVEN_PER_SECOND = 4, FREE_STRIKES = 15, MOST_STRIKES = 60;

void su_standing_review(struct su_standing *standing, bool fresh_start, double now) {
    if (standing->trust == SU_CLOSED) {
        if (now >= standing->reopen_at) {
            standing->trust = SU_ON_TRIAL;
            standing->trial_size = 1;
        }
    } else if (fresh_start || standing->trial_size == 0 || now - standing->active_at > TRUST_LASTS) {
        standing->trust = SU_ON_TRIAL;
        standing->trial_size = FIRST_TRIAL;
    }
}

void su_standing_proven(struct su_standing *standing, double now) {
    if (standing->trust != SU_ON_TRIAL)
        return;
    standing->trust = SU_TRUSTED;
    standing->proven_at = now;
}

void su_standing_close(struct su_standing *standing, const struct su_closure *why, uint64_t member, double reopen_at) {
    if (standing->trust == SU_CLOSED)
        return;
    standing->trust = SU_CLOSED;
    standing->closure = *why;
    standing->closed_by = member;
    standing->reopen_at = reopen_at;
}

static double strikes(const struct su_standing *standing, double now) {
    return MAX(0, standing->strikes - MAX(0, now - standing->strikes_at) * STRIKES_FORGIVEN_PER_SECOND);
}

void su_standing_strike(struct su_standing *standing, double now) {
    standing->strikes = MIN(strikes(standing, now) + 1, MOST_STRIKES);
    standing->strikes_at = now;
}

int su_standing_allow(struct su_standing *standing, int wanted, int trying, double now) {
    if (standing->trust == SU_CLOSED)
        return 0;
    if (standing->trust == SU_ON_TRIAL)
        wanted = MIN(wanted, standing->trial_size - trying);
    double excess = strikes(standing, now) - FREE_STRIKES;
    if (wanted <= 0 || excess <= 0)
        return MAX(wanted, 0);
    if (now < standing->send_at)
        return 0;
    /* The gap grows smoothly, so a list with a few bad URLs settles at the fastest pace that is safe. */
    standing->send_at = now + MIN(excess * excess / 1000, 1);
    return 1;
}
