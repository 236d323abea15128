/* Where a ledger is kept: in this Lua state, on this machine, or on a server. */
#ifndef SU_BACKEND_H
#define SU_BACKEND_H

#include "gate/ledger.h"
#include "loop/poller.h"

enum { SU_TROUBLE_SIZE = 200 };

enum su_backend_signal {
    SU_BACKEND_CHANGED,  /* worth another look: somebody wrote, or the backend is back */
    SU_BACKEND_ACCEPTED, /* the pending commit went through */
    SU_BACKEND_REJECTED, /* it did not */
};

struct su_backend {
    /* Called first, on the engine's thread. `name` identifies the key and API without revealing them. */
    void (*open)(struct su_backend *backend, const char *name);

    /* Returns the ledger to edit and the backend's time, or NULL: then a signal says when to ask again. */
    struct su_ledger *(*begin)(struct su_backend *backend, double *now);

    /*
     * Returns true if the edit is accepted already; otherwise a signal says whether it is. With `wants_more`, the
     * edits of other members are signalled too.
     */
    bool (*commit)(struct su_backend *backend, bool changed, bool wants_more);

    /* Dismisses the member and frees the backend. */
    void (*close)(struct su_backend *backend);

    /* Filled in by the owner before `open`. */
    struct su_poller *poller;
    uint64_t member;
    void (*signal)(void *owner, enum su_backend_signal signal);
    void *owner;

    /* Why the backend is not doing its job, or empty. */
    char trouble[SU_TROUBLE_SIZE];
};

/* These return NULL when memory runs out. */
struct su_backend *su_process_backend(void);
struct su_backend *su_machine_backend(void);

enum { SU_FOLDER_SIZE = 40 };

/* Opens the folder that belongs to this user alone, making it if need be. Returns -1 and sets errno if it cannot. */
int su_user_folder(char path[SU_FOLDER_SIZE]);

#endif
