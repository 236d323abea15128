/* Signals when a descriptor of the host's, such as standard input, becomes readable. */
#ifndef SU_LOOKOUT_H
#define SU_LOOKOUT_H

#include "loop/engine.h"

/* A zeroed lookout is ready for use, on one descriptor at a time. It must outlive the engine. */
struct su_lookout {
    struct su_order order;
    struct su_watch watch;
    struct su_engine *engine;
    int fd;
    int64_t id;
    bool sighted; /* for the engine's thread */
};

/* For the host's thread. Wait for the signal before the next call. */
void su_lookout_post(struct su_lookout *lookout, struct su_engine *engine, int fd, int64_t id);

#endif
