/* A connection to Redis on the engine's thread. It is made when a command needs it, and made again after it fails. */
#ifndef SU_REDIS_CONNECTION_H
#define SU_REDIS_CONNECTION_H

#include "gate/backend.h"
#include "native/redis/socket.h"

#include <hiredis/hiredis.h>
#include <sys/queue.h>

struct su_address {
    struct su_endpoint endpoint;
    char user[128], password[4096]; /* a cloud's token is a long password */
    int database;
};

/* Gets a reply, which it must free, or else NULL and the problem. An error that Redis sent is a problem too. */
typedef void su_reply_callback(void *data, redisReply *reply, const char *problem);

STAILQ_HEAD(su_commands, su_command);

struct su_connection {
    const struct su_address *address;
    double timeout; /* seconds without progress, after which the connection counts as dead */

    /* Optional: gets what Redis sends unasked, to a subscriber. */
    su_reply_callback *on_message;
    void *message_data;

    struct su_socket socket;
    redisReader *reader; /* NULL while closed */
    struct su_commands unsent, unanswered;
    struct su_timer deadline;
    int backlog;     /* of the socket, when the deadline was set */
    unsigned closes; /* tells whether a callback has closed it */
};

/* `address` must outlive the connection. */
void su_connection_init(struct su_connection *connection, const struct su_address *address, struct su_poller *poller,
                        double timeout);

/* Returns false when memory runs out. Otherwise `callback` is called once, and never from within this call. */
bool su_connection_send(struct su_connection *connection, su_reply_callback *callback, void *data, int count,
                        const char **words, const size_t *sizes);

static inline bool su_connection_is_open(const struct su_connection *connection) {
    return connection->reader != NULL;
}

static inline bool su_connection_is_busy(const struct su_connection *connection) {
    return !STAILQ_EMPTY(&connection->unsent) || !STAILQ_EMPTY(&connection->unanswered);
}

/* Fails the commands that are under way. */
void su_connection_close(struct su_connection *connection);

/* Returns NULL when memory runs out. */
struct su_backend *su_redis_backend(const struct su_address *address);

#endif
