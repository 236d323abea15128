/* Keeps the account in good health: few requests on an unproven key, none on a closed one, slow ones near a ban. */
#ifndef SU_KEY_HEALTH_H
#define SU_KEY_HEALTH_H

#include "gate/ledger.h"

/* Doubts a key that nobody has used lately, and lets one probe through a closed account when its time has come. */
void su_key_health_review(struct su_key_health *health, bool fresh_start, double now);

/* A trial request was accepted. */
void su_key_health_proven(struct su_key_health *health, double now);

void su_key_health_close(struct su_key_health *health, const struct su_error *why, uint64_t member, double reopen_at);

/* A failure of the sort that counts toward a ban. */
void su_key_health_add_ban_risk(struct su_key_health *health, double now);

/* Returns how many of `wanted` sends may go now, while `trials` trial requests are out, and books them. */
int su_key_health_allow(struct su_key_health *health, int wanted, int trials, double now);

#endif
