/* Remembers the few sites that the vendor keeps refusing as a whole, so that the rest of their URLs are not sent. */
#ifndef SU_SITES_H
#define SU_SITES_H

#include "account/classifier.h"

struct su_sites {
    struct su_site {
        char name[256];
        int streak;
        double refused_at;
        struct su_error error;
    } sites[16];
    int count;
};

/* Takes the verdict on an answer from `name`. Returns true if that bars the name. */
bool su_sites_learn(struct su_sites *sites, const char *name, const struct su_verdict *verdict, double now);

/* Returns the error that `name` is barred with, or NULL. */
const struct su_error *su_sites_refusal(struct su_sites *sites, const char *name, double now);

#endif
