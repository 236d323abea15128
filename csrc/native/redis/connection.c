/* Commands and their replies, in order, over a socket. hiredis writes and parses the protocol. */
#include "native/redis/connection.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SEND_SIZE = 64 << 10, RECEIVE_SIZE = 64 << 10 };

static const char CLOSED[] = "the connection was closed";

struct su_command {
    su_reply_callback *callback; /* NULL for a command that sets the connection up */
    void *data;
    char *bytes;
    size_t size, sent;
    STAILQ_ENTRY(su_command) entry;
};

static void finish(struct su_command *command, redisReply *reply, const char *problem) {
    if (command->callback)
        command->callback(command->data, reply, problem);
    else
        freeReplyObject(reply);
    redisFreeCommand(command->bytes);
    free(command);
}

/* The callbacks come last, since they may open the connection again. */
static void fail(struct su_connection *connection, const char *problem) {
    if (!su_connection_is_open(connection))
        return;
    struct su_commands failed = STAILQ_HEAD_INITIALIZER(failed);
    STAILQ_CONCAT(&failed, &connection->unanswered);
    STAILQ_CONCAT(&failed, &connection->unsent);
    su_poller_set_timeout(connection->socket.poller, &connection->deadline, SU_NEVER);
    su_socket_close(&connection->socket);
    redisReaderFree(connection->reader);
    connection->reader = NULL;
    connection->closes++;
    for (struct su_command *command = STAILQ_FIRST(&failed), *next; command; command = next) {
        next = STAILQ_NEXT(command, entry);
        finish(command, NULL, problem);
    }
}

static void note_progress(struct su_connection *connection) {
    bool busy = su_connection_is_busy(connection);
    connection->backlog = busy ? su_socket_backlog(&connection->socket) : 0;
    su_poller_set_timeout(connection->socket.poller, &connection->deadline, busy ? connection->timeout : SU_NEVER);
}

/* The kernel takes megabytes at once, so on a slow link the only sign of progress may be that its backlog shrinks. */
static void on_deadline(struct su_timer *timer) {
    struct su_connection *connection = SU_OWNER(timer, struct su_connection, deadline);
    int backlog = su_socket_backlog(&connection->socket);
    if (backlog > 0 && backlog < connection->backlog)
        note_progress(connection);
    else
        fail(connection, "no answer");
}

/* A command waits for those that set the connection up, or it might run as another user or in another database. */
static struct su_command *next_to_send(struct su_connection *connection) {
    struct su_command *next = STAILQ_FIRST(&connection->unsent);
    const struct su_command *oldest = STAILQ_FIRST(&connection->unanswered);
    return next && next->callback && oldest && !oldest->callback ? NULL : next;
}

static void send_commands(struct su_connection *connection) {
    bool moved = false;
    for (struct su_command *command = next_to_send(connection); command; command = next_to_send(connection)) {
        size_t size = MIN(command->size - command->sent, SEND_SIZE);
        ssize_t sent = su_socket_send(&connection->socket, command->bytes + command->sent, size);
        if (sent < 0) {
            fail(connection, CLOSED);
            return;
        }
        if (sent == 0)
            break;
        moved = true;
        command->sent += sent;
        if (command->sent == command->size) {
            STAILQ_REMOVE_HEAD(&connection->unsent, entry);
            STAILQ_INSERT_TAIL(&connection->unanswered, command, entry);
        }
    }
    if (moved || !su_timer_is_set(&connection->deadline))
        note_progress(connection);
    su_socket_want_write(&connection->socket, next_to_send(connection) != NULL);
}

/* After a fail-over, only a new connection reaches the new primary. Before Redis 7, a script's error has a prefix. */
static bool is_from_replica(const char *error) {
    return strstr(error, "READONLY ") || strstr(error, "MASTERDOWN ") || strstr(error, "UNBLOCKED ");
}

static void take_reply(struct su_connection *connection, redisReply *reply) {
    struct su_command *command = STAILQ_FIRST(&connection->unanswered);
    bool is_error = reply->type == REDIS_REPLY_ERROR;
    if (is_error && (!command || !command->callback || is_from_replica(reply->str))) {
        fail(connection, reply->str);
        freeReplyObject(reply);
    } else if (command) {
        STAILQ_REMOVE_HEAD(&connection->unanswered, entry);
        finish(command, is_error ? NULL : reply, is_error ? reply->str : NULL);
        if (is_error)
            freeReplyObject(reply);
    } else if (connection->on_message) {
        connection->on_message(connection->message_data, reply, NULL);
    } else {
        freeReplyObject(reply);
    }
}

/* Returns false if the connection has been closed meanwhile. */
static bool take_replies(struct su_connection *connection) {
    unsigned closes = connection->closes;
    while (connection->closes == closes) {
        void *reply = NULL;
        if (redisReaderGetReply(connection->reader, &reply) != REDIS_OK)
            fail(connection, "the answer is not in Redis's protocol");
        else if (reply)
            take_reply(connection, reply);
        else
            return true;
    }
    return false;
}

/* Reads until it would block: what TLS has already decrypted makes no descriptor readable. */
static void receive_replies(struct su_connection *connection) {
    char bytes[RECEIVE_SIZE];
    bool moved = false;
    for (;;) {
        ssize_t size = su_socket_receive(&connection->socket, bytes, sizeof bytes);
        if (size == 0)
            break;
        if (size < 0) {
            fail(connection, CLOSED);
            return;
        }
        moved = true;
        redisReaderFeed(connection->reader, bytes, size); /* its failure shows in the next call */
        if (!take_replies(connection))
            return;
    }
    if (moved)
        note_progress(connection);
}

static void on_ready(struct su_socket *socket, int events) {
    struct su_connection *connection = SU_OWNER(socket, struct su_connection, socket);
    if (events & SU_READ)
        receive_replies(connection);
    if (socket->connected)
        send_commands(connection);
}

static void on_failed(struct su_socket *socket, const char *problem) {
    fail(SU_OWNER(socket, struct su_connection, socket), problem);
}

static bool enqueue(struct su_connection *connection, su_reply_callback *callback, void *data, int count,
                    const char **words, const size_t *sizes) {
    char *bytes = NULL;
    long long size = redisFormatCommandArgv(&bytes, count, words, sizes);
    if (size < 0)
        return false;
    struct su_command *command = malloc(sizeof *command);
    if (!command) {
        redisFreeCommand(bytes);
        return false;
    }
    *command = (struct su_command){.callback = callback, .data = data, .bytes = bytes, .size = size};
    STAILQ_INSERT_TAIL(&connection->unsent, command, entry);
    return true;
}

static bool enqueue_setup(struct su_connection *connection) {
    const struct su_address *address = connection->address;
    char database[16];
    snprintf(database, sizeof database, "%d", address->database);
    const char *as_user[] = {"AUTH", address->user, address->password};
    const char *as_default[] = {"AUTH", address->password};
    const char *select[] = {"SELECT", database};
    if (address->user[0] && !enqueue(connection, NULL, NULL, SU_COUNT(as_user), as_user, NULL))
        return false;
    if (!address->user[0] && address->password[0] &&
        !enqueue(connection, NULL, NULL, SU_COUNT(as_default), as_default, NULL))
        return false;
    return !address->database || enqueue(connection, NULL, NULL, SU_COUNT(select), select, NULL);
}

static bool open_connection(struct su_connection *connection) {
    connection->reader = redisReaderCreate();
    if (connection->reader && enqueue_setup(connection) &&
        su_socket_open(&connection->socket, &connection->address->endpoint))
        return true;
    su_connection_close(connection);
    return false;
}

void su_connection_init(struct su_connection *connection, const struct su_address *address, struct su_poller *poller,
                        double timeout) {
    *connection = (struct su_connection){
        .address = address,
        .timeout = timeout,
        .socket = {.poller = poller, .ready = on_ready, .failed = on_failed},
        .deadline.fire = on_deadline,
    };
    STAILQ_INIT(&connection->unsent);
    STAILQ_INIT(&connection->unanswered);
}

bool su_connection_send(struct su_connection *connection, su_reply_callback *callback, void *data, int count,
                        const char **words, const size_t *sizes) {
    if (!su_connection_is_open(connection) && !open_connection(connection))
        return false;
    if (!enqueue(connection, callback, data, count, words, sizes))
        return false;
    su_socket_want_write(&connection->socket, true);
    return true;
}

void su_connection_close(struct su_connection *connection) {
    fail(connection, CLOSED);
}
