/* A connection to Redis on the engine's thread. It is made when a command needs it, and made again after it fails. */
#ifndef SU_REDIS_LINK_H
#define SU_REDIS_LINK_H

#include "gate/backend.h"

#include <hiredis/async.h>

struct su_address {
    char host[256], user[128], password[512];
    int port, database;
};

struct su_link {
    /* Set by the owner. */
    struct su_address address;
    struct su_poller *poller;
    double patience; /* seconds without a reply, after which the connection counts as dead */

    char problem[100]; /* why the last command got no reply */
    redisAsyncContext *context;
    struct su_watch watch;
    struct su_timer deadline;
    int fd, events, unanswered;
};

/*
 * Returns false if Redis cannot be reached. Otherwise `callback` gets the reply, or NULL if the connection fails
 * first, and must pass it to su_link_heard().
 */
bool su_link_send(struct su_link *link, redisCallbackFn *callback, void *data, int count, const char **words,
                  const size_t *sizes);

/* Returns false if there is no reply. */
bool su_link_heard(struct su_link *link, const redisAsyncContext *context, const redisReply *reply);

/* Blocks until the connection has made some progress. Only for when the engine is stopping. */
void su_link_wait(struct su_link *link, double deadline);

void su_link_close(struct su_link *link);

/* Returns NULL when memory runs out. */
struct su_store *su_redis_store(const struct su_address *address);

#endif
