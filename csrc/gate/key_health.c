/* The rules that put a key on trial, close it, and slow the sending near a ban. */
#include "gate/key_health.h"

enum { FIRST_TRIAL = 3 };

static const double TRUST_LASTS = 60; /* seconds of disuse */

/* The vendors publish no threshold. These keep a bad run near 4 a second, and under 100 in any 10 seconds. */
static const double RISK_FADING_PER_SECOND = 4, FREE_RISK = 15, MOST_RISK = 60;

/* Beyond FREE_RISK, the gap between sends is the square of the excess over this, in seconds. */
static const double GAP_DIVISOR = 1000;
static const double LONGEST_GAP = 1;

void su_key_health_review(struct su_key_health *health, bool fresh_start, double now) {
    if (health->trust == SU_CLOSED) {
        if (now >= health->reopen_at) {
            health->trust = SU_ON_TRIAL;
            health->trial_size = 1;
        }
    } else if (fresh_start || health->trial_size == 0 || now - health->active_at > TRUST_LASTS) {
        health->trust = SU_ON_TRIAL;
        health->trial_size = FIRST_TRIAL;
    }
}

void su_key_health_proven(struct su_key_health *health, double now) {
    if (health->trust != SU_ON_TRIAL)
        return;
    health->trust = SU_TRUSTED;
    health->proven_at = now;
}

void su_key_health_close(struct su_key_health *health, const struct su_error *why, uint64_t member, double reopen_at) {
    if (health->trust == SU_CLOSED)
        return;
    health->trust = SU_CLOSED;
    health->closure = *why;
    health->closed_by = member;
    health->reopen_at = reopen_at;
}

static double ban_risk(const struct su_key_health *health, double now) {
    double age = MAX(0, now - health->ban_risk_at);
    return MAX(0, health->ban_risk - age * RISK_FADING_PER_SECOND);
}

void su_key_health_add_ban_risk(struct su_key_health *health, double now) {
    health->ban_risk = MIN(ban_risk(health, now) + 1, MOST_RISK);
    health->ban_risk_at = now;
}

int su_key_health_allow(struct su_key_health *health, int wanted, int trials, double now) {
    if (health->trust == SU_CLOSED)
        return 0;
    if (health->trust == SU_ON_TRIAL)
        wanted = MIN(wanted, health->trial_size - trials);
    double excess = ban_risk(health, now) - FREE_RISK;
    if (wanted <= 0 || excess <= 0)
        return MAX(wanted, 0);
    if (now < health->send_at)
        return 0;
    /* The gap grows smoothly, so a list with a few bad URLs settles at the fastest pace that is safe. */
    health->send_at = now + MIN(excess * excess / GAP_DIVISOR, LONGEST_GAP);
    return 1;
}
