/* Counts each site's refusals in a row, in a small table. */
#include "account/sites.h"

#include <stdio.h>
#include <string.h>

enum { STREAK_TO_STOP = 5, REFUSED_SECONDS = 60 };

static struct su_site *find(struct su_sites *sites, const char *name) {
    for (int i = 0; i < sites->count; i++)
        if (strcmp(sites->sites[i].name, name) == 0)
            return &sites->sites[i];
    return NULL;
}

static struct su_site *refused_longest_ago(struct su_sites *sites) {
    struct su_site *oldest = &sites->sites[0];
    for (int i = 1; i < sites->count; i++)
        if (sites->sites[i].refused_at < oldest->refused_at)
            oldest = &sites->sites[i];
    return oldest;
}

static struct su_site *add(struct su_sites *sites, const char *name) {
    struct su_site *site;
    if (sites->count < SU_MOST_SITES) {
        site = &sites->sites[sites->count];
        sites->count++;
    } else {
        site = refused_longest_ago(sites);
    }
    *site = (struct su_site){0};
    snprintf(site->name, sizeof site->name, "%s", name);
    return site;
}

bool su_sites_learn(struct su_sites *sites, const char *name, const struct su_verdict *verdict, double now) {
    struct su_site *site = find(sites, name);
    if (!verdict->whole_site) {
        if (site && verdict->outcome == SU_ANSWERED)
            site->streak = 0;
        return false;
    }
    if (!site)
        site = add(sites, name);
    site->refused_at = now;
    site->error = verdict->error;
    site->streak++;
    return site->streak >= STREAK_TO_STOP;
}

const struct su_error *su_sites_refusal(struct su_sites *sites, const char *name, double now) {
    const struct su_site *site = find(sites, name);
    if (site && site->streak >= STREAK_TO_STOP && now - site->refused_at < REFUSED_SECONDS)
        return &site->error;
    return NULL;
}
