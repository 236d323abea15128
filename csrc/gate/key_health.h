/* Keeps the account in good standing: few requests on an unproven key, none on a closed one, slow ones near a ban. */
#ifndef SU_STANDING_H
#define SU_STANDING_H

#include "gate/ledger.h"

/* Doubts a key that nobody has used lately, and lets one probe through a closed account when its time has come. */
void su_standing_review(struct su_standing *standing, bool fresh_start, double now);

/* A trial request was accepted. */
void su_standing_proven(struct su_standing *standing, double now);

void su_standing_close(struct su_standing *standing, const struct su_closure *why, uint64_t member, double reopen_at);

/* A failure of the sort that counts toward a ban. */
void su_standing_strike(struct su_standing *standing, double now);

/* Returns how many of `wanted` sends may go now, while `trying` trial requests are out, and books them. */
int su_standing_allow(struct su_standing *standing, int wanted, int trying, double now);

#endif
