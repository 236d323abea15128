/* One request and its answer on a libcurl handle. Private to the transport. */
#ifndef SU_EXCHANGE_H
#define SU_EXCHANGE_H

#include "http/pool.h"

struct su_exchange {
    CURL *easy;
    struct su_transfer *transfer;
    void (*leaving)(struct su_exchange *exchange); /* called when the request first leaves */
    bool started, multiplexed;
    double length; /* by Content-Length, or -1 */
    char detail[CURL_ERROR_SIZE];
};

bool su_exchange_open(struct su_exchange *exchange, CURLSH *share);
CURLcode su_exchange_prepare(struct su_exchange *exchange, struct su_transfer *transfer, size_t likely_size);

/* Fills in the transfer's result. */
void su_exchange_conclude(struct su_exchange *exchange, CURLcode result);

#endif
