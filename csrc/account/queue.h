/*
 * The attempts that wait for the gate. Each site has a line of its own, and the lines that may send take turns. Like
 * the gate, the queue owns no sockets and reads no clock.
 */
#ifndef SU_QUEUE_H
#define SU_QUEUE_H

#include "account/doubt.h"

/* In seconds: how long a site keeps the cap that a 429 gave it. */
#define SU_CAP_LASTS 300.0

/* What a client has set. A 0 is no limit. */
struct su_terms {
    int ceiling, per_site;
    double delay;
    bool patient; /* it waits out pauses */
};

/* An attempt, from when it is queued until it ends. */
struct su_entry {
    /* Set by the owner. */
    struct su_terms terms;
    int variant;         /* how often the policy has changed the request */
    bool repeated;       /* this variant has failed before */
    bool failed_before;  /* in an earlier run, so its failure says nothing about the API */
    bool worked_before;  /* in the job's last round, as far as that knows */
    bool may_be_blocked; /* then it goes on by another route */
    int others;          /* how many requests fail with it, beside its own */

    struct su_line *line;
    TAILQ_ENTRY(su_entry) in_line, in_queue;
    struct su_streak_item at_site, at_account;
    bool site_probe, account_probe; /* it was taken during that pause */
    bool connecting;
};

TAILQ_HEAD(su_entries, su_entry);

/* The attempts that have one site and the same terms, oldest first. */
struct su_line {
    struct su_site *site;
    struct su_group *group;
    struct su_terms terms;
    struct su_entries entries;
    int length;
    int ready; /* how many of them the site lets go now */
    SLIST_ENTRY(su_line) in_site;
    TAILQ_ENTRY(su_line) turn;
};

/* The clients that were given the same limit, and keep to it together. */
struct su_group {
    int ceiling;
    int queued, ready, in_flight;
    TAILQ_HEAD(, su_line) ready_lines;
    TAILQ_ENTRY(su_group) turn;
};

struct su_queue {
    struct su_entries entries; /* of all lines, oldest first */
    int length;
    TAILQ_HEAD(, su_group) groups;
    struct su_sites sites;
    struct su_timers timers; /* the sites' */
    STAILQ_HEAD(, su_site) changes;

    bool no_api;           /* attempts go to the sites themselves, so no trouble is the account's */
    struct su_pause pause; /* the account's, as of the gate's last decision */
    struct su_doubt doubt;
    struct su_streak streak;
    int variant;  /* of the last success */
    bool worked;  /* there has been one */
    bool reached; /* the API has answered this process */
};

void su_queue_init(struct su_queue *queue);
void su_queue_free(struct su_queue *queue);

/* Returns false when memory runs out. */
bool su_queue_add(struct su_queue *queue, struct su_entry *entry, const char *site, double now);
void su_queue_remove(struct su_queue *queue, struct su_entry *entry, double now);

/* Whether doubt is what has paused the site. */
static inline bool su_queue_doubts(const struct su_queue *queue, const struct su_site *site) {
    return site->suspected && su_is_paused(&site->pause) && su_is_paused(&queue->doubt.pause);
}

/* How many attempts could go now, and the highest limit among the clients that are at work (0 if one has none). */
int su_queue_ready(const struct su_queue *queue);
int su_queue_ceiling(const struct su_queue *queue, int if_idle);

/* Whose turn it is, or NULL. */
struct su_entry *su_queue_next(const struct su_queue *queue);

/* The steps of an attempt that has its turn. su_trouble_end() takes it out of flight again. */
void su_queue_take(struct su_queue *queue, struct su_entry *entry, double now);
void su_queue_sent(struct su_queue *queue, struct su_entry *entry, double now);

/* Works out anew what a site lets go, after anything about it has changed. */
void su_queue_review(struct su_queue *queue, struct su_site *site, double now);

/* Reviews the sites whose time has come, which is su_timers_next() of `timers`. */
void su_queue_advance(struct su_queue *queue, double now);

/* Returns a site whose `told` is new, or NULL. */
const struct su_site *su_queue_next_change(struct su_queue *queue);

#endif
