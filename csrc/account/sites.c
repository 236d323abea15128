/* A hash table of sites, with the idle ones in the order in which they are forgotten. */
#include "account/sites.h"

#include <stdlib.h>
#include <string.h>

enum { FIRST_BUCKETS = 16, HIGH_BITS_SHIFT = 32 };

static const uint64_t FNV_OFFSET = 0xcbf29ce484222325U, FNV_PRIME = 0x100000001b3U;

static uint64_t hash_of(const char *name) {
    uint64_t hash = FNV_OFFSET;
    for (; *name; name++)
        hash = (hash ^ (unsigned char)*name) * FNV_PRIME;
    return hash ^ hash >> HIGH_BITS_SHIFT;
}

static size_t index_of(const struct su_sites *sites, uint64_t hash) {
    return hash & (sites->bucket_count - 1);
}

static void insert(struct su_sites *sites, struct su_site *site) {
    struct su_site **bucket = &sites->buckets[index_of(sites, site->hash)];
    site->next = *bucket;
    *bucket = site;
}

static bool grow(struct su_sites *sites) {
    struct su_site **old = sites->buckets;
    size_t old_count = sites->bucket_count;
    size_t count = MAX(FIRST_BUCKETS, 2 * old_count);
    struct su_site **buckets = (struct su_site **)calloc(count, sizeof(struct su_site *));
    if (!buckets)
        return false;
    sites->buckets = buckets;
    sites->bucket_count = count;
    for (size_t i = 0; i < old_count; i++) {
        for (struct su_site *site = old[i], *next; site; site = next) {
            next = site->next;
            insert(sites, site);
        }
    }
    free((void *)old);
    return true;
}

static void forget(struct su_sites *sites, struct su_site *site) {
    struct su_site **link = &sites->buckets[index_of(sites, site->hash)];
    while (*link != site)
        link = &(*link)->next;
    *link = site->next;
    sites->count--;
    su_sites_set_idle(sites, site, false);
    sites->clean_up(site);
    free(site);
}

static struct su_site *add(struct su_sites *sites, const char *name, uint64_t hash) {
    if (sites->idle_count >= SU_MOST_IDLE_SITES)
        forget(sites, TAILQ_FIRST(&sites->idle));
    if (sites->count == sites->bucket_count && !grow(sites))
        return NULL;
    size_t size = strlen(name) + 1;
    struct su_site *site = calloc(1, sizeof *site + size);
    if (!site)
        return NULL;
    memcpy(site->name, name, size);
    site->hash = hash;
    site->sent_at = -SU_NEVER;
    su_streak_init(&site->streak);
    insert(sites, site);
    sites->count++;
    su_sites_set_idle(sites, site, true);
    return site;
}

struct su_site *su_sites_get(struct su_sites *sites, const char *name) {
    uint64_t hash = hash_of(name);
    struct su_site *site = sites->count ? sites->buckets[index_of(sites, hash)] : NULL;
    while (site && (site->hash != hash || strcmp(site->name, name) != 0))
        site = site->next;
    return site ? site : add(sites, name, hash);
}

void su_sites_set_idle(struct su_sites *sites, struct su_site *site, bool idle) {
    if (idle == site->idle)
        return;
    site->idle = idle;
    if (idle) {
        TAILQ_INSERT_TAIL(&sites->idle, site, idle_entry);
        sites->idle_count++;
    } else {
        TAILQ_REMOVE(&sites->idle, site, idle_entry);
        sites->idle_count--;
    }
}

struct su_site *su_sites_next(const struct su_sites *sites, const struct su_site *site) {
    if (site && site->next)
        return site->next;
    for (size_t i = site ? index_of(sites, site->hash) + 1 : 0; i < sites->bucket_count; i++)
        if (sites->buckets[i])
            return sites->buckets[i];
    return NULL;
}

void su_sites_init(struct su_sites *sites, void (*clean_up)(struct su_site *site)) {
    *sites = (struct su_sites){.clean_up = clean_up};
    TAILQ_INIT(&sites->idle);
}

void su_sites_free(struct su_sites *sites) {
    for (size_t i = 0; i < sites->bucket_count; i++) {
        for (struct su_site *site = sites->buckets[i], *next; site; site = next) {
            next = site->next;
            sites->clean_up(site);
            free(site);
        }
    }
    free((void *)sites->buckets);
}
