/* Signals when a descriptor of the host's, such as standard input, becomes readable. */
#ifndef SU_FD_WATCH_H
#define SU_FD_WATCH_H

#include "loop/engine.h"

/* A zeroed one is ready for use, on one descriptor at a time. It must outlive the engine. */
struct su_fd_watch {
    struct su_order order;
    struct su_watch watch;
    struct su_engine *engine;
    int fd;
    int64_t id;
    bool fired; /* for the engine's thread */
};

/* For the host's thread. Wait for the signal before the next call. */
void su_fd_watch_start(struct su_fd_watch *fd_watch, struct su_engine *engine, int fd, int64_t id);

#endif
