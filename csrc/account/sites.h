/* What an account knows about each site, by name. Sites that are in use stay, and so do the last few that were. */
#ifndef SU_SITES_H
#define SU_SITES_H

#include "account/streak.h"
#include "gate/pause.h"
#include "loop/timers.h"

enum { SU_MOST_IDLE_SITES = 1024 };

/* What holds a site back, as the host is told. All zeros for nothing. */
struct su_site_state {
    bool paused;
    int probes;
    int cap;
    bool paced;      /* by a delay, or by its own Retry-After */
    int pace_allows; /* then: its attempts in flight, and one more if the delay is over */
};

struct su_site {
    /* For the queue. */
    SLIST_HEAD(, su_line) lines;
    int queued, in_flight;
    int connecting;        /* attempts in flight that have not been sent yet */
    double sent_at, delay; /* of the last attempt */
    bool in_delay;
    struct su_timer timer; /* for when time alone changes what may be sent */
    struct su_site_state told;
    bool changed;
    STAILQ_ENTRY(su_site) change;

    /* When nearly everything fails. */
    struct su_pause pause;
    struct su_streak streak;
    int failures;   /* of different requests, since its last success */
    int variant;    /* of that success */
    bool worked;    /* it has had a success */
    bool suspected; /* paused only for doubt, or because a probe of the account failed here */

    /* After a 429 that concerns only this site. */
    int cap; /* on the attempts in flight, or 0 */
    int answers_at_cap;
    double capped_at, send_at;

    /* When the vendor will not fetch it at all, or the site itself has said Retry-After. */
    int refusals; /* in a row */
    double refused_at, retry_at;
    struct su_error refusal;

    /* For the table. */
    struct su_site *next;
    TAILQ_ENTRY(su_site) idle_entry;
    bool idle;
    uint64_t hash;
    char name[];
};

struct su_sites {
    struct su_site **buckets;
    size_t bucket_count, count, idle_count;
    TAILQ_HEAD(, su_site) idle;
    void (*clean_up)(struct su_site *site); /* called before a site is freed */
};

void su_sites_init(struct su_sites *sites, void (*clean_up)(struct su_site *site));
void su_sites_free(struct su_sites *sites);

/* Finds or makes a site. Making one may free an idle one. Returns NULL when memory runs out. */
struct su_site *su_sites_get(struct su_sites *sites, const char *name);

void su_sites_set_idle(struct su_sites *sites, struct su_site *site, bool idle);

/* Returns the first site for NULL, and NULL after the last. */
struct su_site *su_sites_next(const struct su_sites *sites, const struct su_site *site);

#endif
