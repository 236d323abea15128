/* A ledger in memory, which no other Lua state or process sees. */
#include "gate/backend.h"

#include <stdlib.h>

struct process_backend {
    struct su_backend backend;
    struct su_ledger ledger;
};

static void open_backend(struct su_backend *backend, const char *name) {
    (void)name;
    su_ledger_init(&((struct process_backend *)backend)->ledger);
}

static struct su_ledger *begin(struct su_backend *backend, double *now) {
    *now = su_now();
    return &((struct process_backend *)backend)->ledger;
}

static bool commit(struct su_backend *backend, bool changed, bool wants_more) {
    (void)backend, (void)changed, (void)wants_more;
    return true;
}

static void close_backend(struct su_backend *backend) {
    free(backend);
}

struct su_backend *su_process_backend(void) {
    struct process_backend *self = calloc(1, sizeof *self);
    if (!self)
        return NULL;
    self->backend = (struct su_backend){.open = open_backend, .begin = begin, .commit = commit, .close = close_backend};
    return &self->backend;
}
