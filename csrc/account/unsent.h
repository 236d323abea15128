/* Ends queued attempts without sending them. */
#ifndef SU_UNSENT_H
#define SU_UNSENT_H

#include "account/private.h"

void su_unsent_fail(struct su_attempt *attempt, const char *kind, const char *message);

/* Ends a queued attempt with the error that an earlier one got. */
void su_unsent_repeat_error(struct su_attempt *attempt, const struct su_error *error, double retry_after);

/* Ends a queued attempt that is not to be sent, and says whether it did. */
bool su_unsent_fail_if_unwanted(struct su_attempt *attempt, double now);

/* Ends a queued attempt that will wait no longer for a pause, or else sets the time when it does. */
void su_unsent_check_patience(struct su_attempt *attempt, double now);

/* Does both for the whole queue. */
void su_unsent_sweep(struct su_account *account);

#endif
