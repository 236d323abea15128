/* Where a ledger is kept: in this Lua state, on this machine, or on a server. */
#ifndef SU_STORE_H
#define SU_STORE_H

#include "gate/ledger.h"
#include "loop/poller.h"

enum { SU_TROUBLE_SIZE = 200 };

enum su_store_signal {
    SU_STORE_CHANGED,  /* worth another look: somebody wrote, or the store is back */
    SU_STORE_ACCEPTED, /* the pending commit went through */
    SU_STORE_REJECTED, /* it did not */
};

struct su_store {
    /* Called first, on the engine's thread. `name` identifies the key and API without revealing them. */
    void (*open)(struct su_store *store, const char *name);

    /* Returns the ledger to edit and the store's time, or NULL: then a signal follows when it is worth asking again. */
    struct su_ledger *(*begin)(struct su_store *store, double *now);

    /* Returns true if the edit stands already; otherwise a signal tells. `hungry` asks to hear of others' edits. */
    bool (*commit)(struct su_store *store, bool changed, bool hungry);

    /* Dismisses the member and frees the store. */
    void (*close)(struct su_store *store);

    /* Filled in by the owner before `open`. */
    struct su_poller *poller;
    uint64_t member;
    void (*signal)(void *owner, enum su_store_signal signal);
    void *owner;

    /* Why the store is not doing its job, or empty. */
    char trouble[SU_TROUBLE_SIZE];
};

/* These return NULL when memory runs out. */
struct su_store *su_private_store(void);
struct su_store *su_machine_store(void);

/* Opens the folder that belongs to this user alone, making it if need be. Returns -1 and sets errno if it cannot. */
enum { SU_FOLDER_SIZE = 40 };
int su_user_folder(char path[SU_FOLDER_SIZE]);

#endif
