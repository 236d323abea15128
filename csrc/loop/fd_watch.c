/* Watches a descriptor on the engine's thread until it is first readable. */
#include "loop/fd_watch.h"

static void on_ready(struct su_watch *watch, int fd, int events) {
    struct su_fd_watch *fd_watch = SU_OWNER(watch, struct su_fd_watch, watch);
    (void)events;
    su_poller_watch(su_engine_poller(fd_watch->engine), fd, 0, NULL);
    fd_watch->fired = true;
    su_engine_signal(fd_watch->engine, fd_watch->id);
}

static void on_started(struct su_order *order) {
    struct su_fd_watch *fd_watch = SU_OWNER(order, struct su_fd_watch, order);
    /* What cannot be watched is a plain file, and always readable. */
    if (!su_poller_watch(su_engine_poller(fd_watch->engine), fd_watch->fd, SU_READ, &fd_watch->watch))
        su_engine_signal(fd_watch->engine, fd_watch->id);
}

void su_fd_watch_start(struct su_fd_watch *fd_watch, struct su_engine *engine, int fd, int64_t id) {
    fd_watch->order.run = on_started;
    fd_watch->watch.ready = on_ready;
    fd_watch->engine = engine;
    fd_watch->fd = fd;
    fd_watch->id = id;
    su_engine_order(engine, &fd_watch->order, NULL);
}
