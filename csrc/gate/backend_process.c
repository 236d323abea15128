/* A ledger that nobody else sees. */
#include "gate/backend.h"

#include <stdlib.h>

struct private_store {
    struct su_store store;
    struct su_ledger ledger;
};

static void open_store(struct su_store *store, const char *name) {
    (void)name;
    su_ledger_init(&((struct private_store *)store)->ledger);
}

static struct su_ledger *begin(struct su_store *store, double *now) {
    *now = su_now();
    return &((struct private_store *)store)->ledger;
}

static bool commit(struct su_store *store, bool changed, bool hungry) {
    (void)store, (void)changed, (void)hungry;
    return true;
}

static void close_store(struct su_store *store) {
    free(store);
}

struct su_store *su_private_store(void) {
    struct private_store *self = calloc(1, sizeof *self);
    if (!self)
        return NULL;
    self->store = (struct su_store){.open = open_store, .begin = begin, .commit = commit, .close = close_store};
    return &self->store;
}
