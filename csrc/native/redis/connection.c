#include "native/redis/connection.h"

#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>

static void note(struct su_link *link, const char *problem) {
    if (!link->problem[0])
        snprintf(link->problem, sizeof link->problem, "%.99s", problem);
}

static void set_events(struct su_link *link, int events) {
    if (events != link->events)
        su_poller_watch(link->poller, link->fd, link->events = events, &link->watch);
}

static void add_read(void *link) {
    set_events(link, ((struct su_link *)link)->events | SU_READ);
}

static void drop_read(void *link) {
    set_events(link, ((struct su_link *)link)->events & ~SU_READ);
}

static void add_write(void *link) {
    set_events(link, ((struct su_link *)link)->events | SU_WRITE);
}

static void drop_write(void *link) {
    set_events(link, ((struct su_link *)link)->events & ~SU_WRITE);
}

/* hiredis calls this as it frees the connection, whoever asked for that. */
static void on_gone(void *pointer) {
    struct su_link *link = pointer;
    set_events(link, 0);
    su_timer_set(&link->poller->timers, &link->deadline, SU_NEVER);
    link->context = NULL;
    link->unanswered = 0;
}

static void on_ready(struct su_watch *watch, int fd, int events) {
    struct su_link *link = SU_OWNER(watch, struct su_link, watch);
    (void)fd;
    if (events & SU_READ)
        redisAsyncHandleRead(link->context);
    if (events & SU_WRITE && link->context)
        redisAsyncHandleWrite(link->context);
}

static void on_deadline(struct su_timer *timer) {
    struct su_link *link = SU_OWNER(timer, struct su_link, deadline);
    note(link, "no answer");
    su_link_close(link);
}

/* A refused password or database shows in the next command's failure. */
static void on_greeted(redisAsyncContext *context, void *pointer, void *link) {
    const redisReply *reply = pointer;
    if (reply && reply->type == REDIS_REPLY_ERROR) {
        note(link, reply->str);
        redisAsyncFree(context);
    }
}

static bool connect_link(struct su_link *link) {
    const struct su_address *address = &link->address;
    redisAsyncContext *context = redisAsyncConnect(address->host, address->port);
    link->problem[0] = '\0';
    if (!context || context->err) {
        note(link, context ? context->errstr : "out of memory");
        if (context)
            redisAsyncFree(context);
        return false;
    }
    link->context = context;
    link->fd = context->c.fd;
    link->watch.ready = on_ready;
    link->deadline.fire = on_deadline;
    fcntl(link->fd, F_SETFD, FD_CLOEXEC);
    context->ev.data = link;
    context->ev.addRead = add_read;
    context->ev.delRead = drop_read;
    context->ev.addWrite = add_write;
    context->ev.delWrite = drop_write;
    context->ev.cleanup = on_gone;
    if (address->user[0])
        redisAsyncCommand(context, on_greeted, link, "AUTH %s %s", address->user, address->password);
    else if (address->password[0])
        redisAsyncCommand(context, on_greeted, link, "AUTH %s", address->password);
    if (address->database)
        redisAsyncCommand(context, on_greeted, link, "SELECT %d", address->database);
    return true;
}

bool su_link_send(struct su_link *link, redisCallbackFn *callback, void *data, int count, const char **words,
                  const size_t *sizes) {
    if (!link->context && !connect_link(link))
        return false;
    if (redisAsyncCommandArgv(link->context, callback, data, count, words, sizes) != REDIS_OK) {
        note(link, "the connection is closing");
        return false;
    }
    if (link->unanswered++ == 0)
        su_timer_set(&link->poller->timers, &link->deadline, su_now() + link->patience);
    return true;
}

bool su_link_heard(struct su_link *link, const redisAsyncContext *context, const redisReply *reply) {
    if (!reply) {
        note(link, context->c.err ? context->c.errstr : "the connection was closed");
        return false;
    }
    link->unanswered = MAX(0, link->unanswered - 1);
    su_timer_set(&link->poller->timers, &link->deadline, link->unanswered ? su_now() + link->patience : SU_NEVER);
    return true;
}

void su_link_wait(struct su_link *link, double deadline) {
    struct pollfd wanted = {.fd = link->fd, .events = (short)(POLLIN | (link->events & SU_WRITE ? POLLOUT : 0))};
    if (poll(&wanted, 1, (int)MAX(1, (deadline - su_now()) * 1000)) > 0)
        on_ready(&link->watch, link->fd, wanted.revents == POLLOUT ? SU_WRITE : SU_READ);
}

void su_link_close(struct su_link *link) {
    if (link->context)
        redisAsyncFree(link->context);
}
