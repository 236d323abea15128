#include "account/sites.h"

#include <stdio.h>
#include <string.h>

enum { STREAK = 5, REFUSED_SECONDS = 60 };

static struct su_site *find(struct su_sites *sites, const char *name) {
    for (int i = 0; i < sites->count; i++)
        if (strcmp(sites->sites[i].name, name) == 0)
            return &sites->sites[i];
    return NULL;
}

static struct su_site *add(struct su_sites *sites, const char *name) {
    const int capacity = sizeof sites->sites / sizeof *sites->sites;
    struct su_site *site = sites->sites;
    if (sites->count < capacity)
        site += sites->count++;
    else
        for (int i = 1; i < capacity; i++)
            site = sites->sites[i].refused_at < site->refused_at ? &sites->sites[i] : site;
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
    site = site ? site : add(sites, name);
    site->refused_at = now;
    site->error = verdict->error;
    return ++site->streak >= STREAK;
}

const struct su_error *su_sites_refusal(struct su_sites *sites, const char *name, double now) {
    const struct su_site *site = find(sites, name);
    return site && site->streak >= STREAK && now - site->refused_at < REFUSED_SECONDS ? &site->error : NULL;
}
