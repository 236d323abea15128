/* Protects a key: few attempts while it is unproven, none while it is closed, and slow ones near a ban. */
#ifndef SU_KEY_HEALTH_H
#define SU_KEY_HEALTH_H

#include "gate/ledger.h"

/* Puts a key on trial if nobody has used it lately, or if it is closed and the time for a probe has come. */
void su_key_health_review(struct su_key_health *health, bool fresh_start, double now);

/* A trial attempt was accepted. */
void su_key_health_proven(struct su_key_health *health, double now);

void su_key_health_close(struct su_key_health *health, const struct su_error *why, uint64_t member, double reopen_at);

/* A failure of the sort that counts toward a ban. */
void su_key_health_add_ban_risk(struct su_key_health *health, double now);

/* Returns how many of `wanted` sends may go now, while `trials` trial attempts are out, and counts them as made. */
int su_key_health_allow(struct su_key_health *health, int wanted, int trials, double now);

#endif
