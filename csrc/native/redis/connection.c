/* Runs hiredis's asynchronous client on the engine's poller. */
#include "native/redis/connection.h"

#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>

static void set_problem(struct su_connection *connection, const char *problem) {
    if (!connection->problem[0])
        snprintf(connection->problem, sizeof connection->problem, "%.*s", SU_PROBLEM_SIZE - 1, problem);
}

static void set_events(struct su_connection *connection, int events) {
    if (events == connection->events)
        return;
    connection->events = events;
    su_poller_watch(connection->poller, connection->fd, events, &connection->watch);
}

static void add_read(void *connection) {
    set_events(connection, ((struct su_connection *)connection)->events | SU_READ);
}

static void drop_read(void *connection) {
    set_events(connection, ((struct su_connection *)connection)->events & ~SU_READ);
}

static void add_write(void *connection) {
    set_events(connection, ((struct su_connection *)connection)->events | SU_WRITE);
}

static void drop_write(void *connection) {
    set_events(connection, ((struct su_connection *)connection)->events & ~SU_WRITE);
}

/* hiredis calls this as it frees the connection, whoever asked for that. */
static void on_gone(void *pointer) {
    struct su_connection *connection = pointer;
    set_events(connection, 0);
    su_poller_set_timeout(connection->poller, &connection->deadline, SU_NEVER);
    connection->context = NULL;
    connection->unanswered = 0;
}

static void on_ready(struct su_watch *watch, int fd, int events) {
    struct su_connection *connection = SU_OWNER(watch, struct su_connection, watch);
    (void)fd;
    if (events & SU_READ)
        redisAsyncHandleRead(connection->context);
    if ((events & SU_WRITE) && connection->context)
        redisAsyncHandleWrite(connection->context);
}

static void on_deadline(struct su_timer *timer) {
    struct su_connection *connection = SU_OWNER(timer, struct su_connection, deadline);
    set_problem(connection, "no answer");
    su_connection_close(connection);
}

/* A refused password or database shows in the next command's failure. */
static void on_setup_reply(redisAsyncContext *context, void *pointer, void *connection) {
    const redisReply *reply = pointer;
    if (reply && reply->type == REDIS_REPLY_ERROR) {
        set_problem(connection, reply->str);
        redisAsyncFree(context);
    }
}

static bool connect_now(struct su_connection *connection) {
    const struct su_address *address = &connection->address;
    redisAsyncContext *context = redisAsyncConnect(address->server, address->port);
    connection->problem[0] = '\0';
    if (!context || context->err) {
        set_problem(connection, context ? context->errstr : "out of memory");
        if (context)
            redisAsyncFree(context);
        return false;
    }
    connection->context = context;
    connection->fd = context->c.fd;
    connection->watch.ready = on_ready;
    connection->deadline.fire = on_deadline;
    fcntl(connection->fd, F_SETFD, FD_CLOEXEC);
    context->ev.data = connection;
    context->ev.addRead = add_read;
    context->ev.delRead = drop_read;
    context->ev.addWrite = add_write;
    context->ev.delWrite = drop_write;
    context->ev.cleanup = on_gone;
    if (address->user[0])
        redisAsyncCommand(context, on_setup_reply, connection, "AUTH %s %s", address->user, address->password);
    else if (address->password[0])
        redisAsyncCommand(context, on_setup_reply, connection, "AUTH %s", address->password);
    if (address->database)
        redisAsyncCommand(context, on_setup_reply, connection, "SELECT %d", address->database);
    return true;
}

bool su_connection_send(struct su_connection *connection, redisCallbackFn *callback, void *data, int count,
                        const char **words, const size_t *sizes) {
    if (!connection->context && !connect_now(connection))
        return false;
    if (redisAsyncCommandArgv(connection->context, callback, data, count, words, sizes) != REDIS_OK) {
        set_problem(connection, "the connection is closing");
        return false;
    }
    connection->unanswered++;
    if (connection->unanswered == 1)
        su_poller_set_timeout(connection->poller, &connection->deadline, connection->reply_timeout);
    return true;
}

bool su_connection_replied(struct su_connection *connection, const redisAsyncContext *context,
                           const redisReply *reply) {
    if (!reply) {
        set_problem(connection, context->c.err ? context->c.errstr : "the connection was closed");
        return false;
    }
    connection->unanswered = MAX(0, connection->unanswered - 1);
    su_poller_set_timeout(connection->poller, &connection->deadline,
                          connection->unanswered ? connection->reply_timeout : SU_NEVER);
    return true;
}

void su_connection_wait(struct su_connection *connection, double deadline) {
    struct pollfd wanted = {.fd = connection->fd, .events = POLLIN};
    if (connection->events & SU_WRITE)
        wanted.events |= POLLOUT;
    int milliseconds = (int)MAX(1, (deadline - su_now()) * 1000);
    if (poll(&wanted, 1, milliseconds) > 0)
        on_ready(&connection->watch, connection->fd, wanted.revents == POLLOUT ? SU_WRITE : SU_READ);
}

void su_connection_close(struct su_connection *connection) {
    if (connection->context)
        redisAsyncFree(connection->context);
}
