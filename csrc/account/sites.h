/* Remembers the few hosts that the vendor keeps refusing as a whole, so that the rest of their URLs are not sent. */
#ifndef SU_SITES_H
#define SU_SITES_H

#include "account/classifier.h"

struct su_sites {
    struct su_site {
        char host[256];
        int streak;
        double refused_at;
        struct su_closure error;
    } sites[16];
    int count;
};

/* Takes the verdict on an answer from `host`. Returns true if that bars the host. */
bool su_sites_learn(struct su_sites *sites, const char *host, const struct su_verdict *verdict, double now);

/* Returns the error that `host` is barred with, or NULL. */
const struct su_closure *su_sites_barred(struct su_sites *sites, const char *host, double now);

#endif
