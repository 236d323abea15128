/* Finds and follows the API's limit: the window narrows on refusals and widens by paced probes. */
#ifndef SU_LIMIT_H
#define SU_LIMIT_H

#include "gate/ledger.h"

/* No provider works on an attempt for longer than this. */
#define SU_LONGEST_ATTEMPT 200.0

/* Applies the users' ceiling (0 for none). With `await_headers`, the API is given time to announce its limit. */
void su_limit_bound(struct su_limit *limit, int ceiling, bool await_headers, double now);

/* An answer came after `seconds`. */
void su_limit_answered(struct su_limit *limit, double seconds, double now);

/* Its headers gave a new limit, and the free slots (-1 if absent) while we held `held` others. */
void su_limit_announced(struct su_limit *limit, int announced, int remaining, int held);

/* A later answer's count of free slots says whether a probe is worth its risk. */
void su_limit_remaining(struct su_limit *limit, int remaining, double sent_at, double now);

/* An attempt that was sent in `epoch`, as one of `load` in flight, was refused after `seconds`. */
void su_limit_refused(struct su_limit *limit, uint32_t epoch, int load, double seconds, double now);

/* How long the API is likely to go on counting an attempt that we can no longer see. */
double su_limit_lost_for(const struct su_limit *limit, double now);

/* Lost slots are not simply taken back: they leave the window, and probes regain them one by one. */
void su_limit_withhold(struct su_limit *limit, int slots, double now);

bool su_limit_can_widen(const struct su_limit *limit);

/* Widens the window by one step. A refusal would be back within `feedback` seconds. */
void su_limit_widen(struct su_limit *limit, double feedback, double now);

/* More is in flight than the window allows, so the last cut is not tested yet and no probe is due. */
void su_limit_delay_probe(struct su_limit *limit, double now);

#endif
