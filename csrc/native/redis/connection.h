/* A connection to Redis on the engine's thread. It is made when a command needs it, and made again after it fails. */
#ifndef SU_REDIS_CONNECTION_H
#define SU_REDIS_CONNECTION_H

#include "gate/backend.h"

#include <hiredis/async.h>

struct su_address {
    char server[256]; /* its name or IP address */
    char user[128], password[512];
    int port, database;
};

enum { SU_PROBLEM_SIZE = 100 };

struct su_connection {
    /* Set by the owner. */
    struct su_address address;
    struct su_poller *poller;
    double reply_timeout; /* seconds without a reply, after which the connection counts as dead */

    char problem[SU_PROBLEM_SIZE]; /* why the last command got no reply */
    redisAsyncContext *context;
    struct su_watch watch;
    struct su_timer deadline;
    int fd;
    int events;     /* that hiredis waits for */
    int unanswered; /* commands */
};

/*
 * Returns false if Redis cannot be reached. Otherwise `callback` gets the reply, or NULL if the connection fails
 * first, and must pass it to su_connection_replied().
 */
bool su_connection_send(struct su_connection *connection, redisCallbackFn *callback, void *data, int count,
                        const char **words, const size_t *sizes);

/* Returns false if there is no reply. */
bool su_connection_replied(struct su_connection *connection, const redisAsyncContext *context, const redisReply *reply);

/* Blocks until the connection has made some progress. Only for when the engine is stopping. */
void su_connection_wait(struct su_connection *connection, double deadline);

void su_connection_close(struct su_connection *connection);

/* Returns NULL when memory runs out. */
struct su_backend *su_redis_backend(const struct su_address *address);

#endif
