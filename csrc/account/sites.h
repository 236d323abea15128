/* Remembers the few sites that the vendor keeps refusing as a whole, so that the rest of their URLs are not sent. */
#ifndef SU_SITES_H
#define SU_SITES_H

#include "account/classifier.h"

enum { SU_MOST_SITES = 16, SU_SITE_NAME_SIZE = 256 };

struct su_sites {
    struct su_site {
        char name[SU_SITE_NAME_SIZE];
        int streak; /* refusals in a row */
        double refused_at;
        struct su_error error;
    } sites[SU_MOST_SITES];
    int count;
};

/* Takes the verdict on an answer from `name`. Returns true if the site's other attempts are now to fail unsent. */
bool su_sites_learn(struct su_sites *sites, const char *name, const struct su_verdict *verdict, double now);

/* Returns the error that attempts for `name` fail with, or NULL if they may be sent. */
const struct su_error *su_sites_refusal(struct su_sites *sites, const char *name, double now);

#endif
