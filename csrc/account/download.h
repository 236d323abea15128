/* Fetches a page that has been paid for from the address that its envelope gives. */
#ifndef SU_DOWNLOAD_H
#define SU_DOWNLOAD_H

#include "account/private.h"

/* Calls `done`, now or later, with the page in place of its address; or with the attempt's `opened.problem` set. */
void su_download_start(struct su_attempt *attempt, void (*done)(struct su_attempt *attempt));

/* Ends those that wait for another try. The account's pool is gone by then. */
void su_download_give_up_all(struct su_account *account);

#endif
