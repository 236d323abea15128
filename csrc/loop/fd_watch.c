#include "loop/fd_watch.h"

static void on_ready(struct su_watch *watch, int fd, int events) {
    struct su_lookout *lookout = SU_OWNER(watch, struct su_lookout, watch);
    (void)events;
    su_poller_watch(su_engine_poller(lookout->engine), fd, 0, NULL);
    lookout->sighted = true;
    su_engine_signal(lookout->engine, lookout->id);
}

static void on_posted(struct su_order *order) {
    struct su_lookout *lookout = SU_OWNER(order, struct su_lookout, order);
    /* What cannot be watched is a plain file, and always readable. */
    if (!su_poller_watch(su_engine_poller(lookout->engine), lookout->fd, SU_READ, &lookout->watch))
        su_engine_signal(lookout->engine, lookout->id);
}

void su_lookout_post(struct su_lookout *lookout, struct su_engine *engine, int fd, int64_t id) {
    lookout->order.run = on_posted;
    lookout->watch.ready = on_ready;
    lookout->engine = engine;
    lookout->fd = fd;
    lookout->id = id;
    su_engine_order(engine, &lookout->order, NULL);
}
