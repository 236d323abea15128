/*
 * Doubt is the state in which everything fails, but each failure may be its site's own. It pauses every site of this
 * process, and nobody else's. A site that has not failed yet is probed at once, so that good URLs are reached behind
 * any number of bad ones. The others share one schedule of probes, so that an outage costs few requests.
 */
#ifndef SU_DOUBT_H
#define SU_DOUBT_H

#include "account/sites.h"

struct su_doubt {
    struct su_pause pause; /* its `probe_at` is the last turn that a site was given */
    int sites;             /* that it has paused */
    int sudden_sites;      /* that have newly failed during it, with what worked in the job's last round */
    bool is_outage;        /* the failures point at the API, so it lasts until something works */
};

/* Pauses a site that has requests, if there is doubt and the site has no pause of its own. */
void su_doubt_suspect(struct su_doubt *doubt, struct su_site *site, double now);

/* When a suspected site may send its next probe. */
double su_doubt_next_turn(struct su_doubt *doubt, double now);

/* Whether the sites are to be left to their own tries and pauses again, although nothing has worked. */
bool su_doubt_has_lapsed(const struct su_doubt *doubt, double now);

#endif
