/* The inside of a pool: groups of libcurl handles, each of which shares its connections. */
#ifndef SU_GROUP_H
#define SU_GROUP_H

#include "http/pool.h"

enum { HANDLES_PER_GROUP = 10 };

struct group;

struct handle {
    struct su_easy easy;
    struct group *group;
    struct su_transfer *transfer;
    struct su_timer time_limit;
    uint64_t gaps_before; /* of the run clock, when libcurl was given the transfer */
    bool reused;          /* the transfer went on a connection that was open already */
};

struct group {
    struct su_pool *pool;
    CURLSH *share;
    int taken;        /* handles that have a transfer */
    int connecting;   /* transfers that libcurl has, but has not sent */
    int streams_left; /* until the group retires */
    struct su_watch watch;
    struct su_timer idle;
    struct su_timer quiet_check;
    int last_socket;
    double last_event_at;
    bool wants_http2;
    struct su_timer settling; /* set while a new connection has yet to say how many streams it allows */
    int may_connect;          /* starts at one, so that a connection which can be shared is opened only once */
    TAILQ_HEAD(, su_transfer) waiting;
    TAILQ_ENTRY(group) entry;
    struct handle handles[HANDLES_PER_GROUP];
};

struct su_pool {
    struct su_poller *poller;
    enum su_reach reach;
    CURLM *multi;
    CURLSH *site_share; /* of all groups, in a pool for sites */
    int new_cookies;    /* for su_easy_bound_cookies() */
    TAILQ_HEAD(, group) groups;
    struct su_timer timer, recovery;
    struct su_watch internal_watch; /* on the descriptors that belong to no group */
    int groups_made;
    int waiting, connecting; /* transfers, over all groups */
    int descriptors;         /* how many we may use */
    bool multiplexed;        /* the last answer came over HTTP/2 */
    bool http2_failed;
    double reuse_losses; /* recent ones; each reuse that works makes them count for less */
    double reuse_at;     /* until then, every transfer gets a new connection */
    double round_trip;
    size_t largest_answer; /* of the last few hundred */
};

/* For a group that is all zeros but for its share. */
void su_group_open(struct group *group, struct su_pool *pool);

/* Queues a transfer in a group that has a free handle. Returns false when memory runs out. */
bool su_group_add(struct group *group, struct su_transfer *transfer);

/* Starts as many of its transfers as may connect now. */
void su_group_start_waiting(struct group *group);

/* Cancels its transfers, and frees its handles. */
void su_group_close(struct group *group);

/* Lets libcurl act on the poller's events for a socket, or on its timer, and ends the transfers that are over. */
void su_groups_drive(struct su_pool *pool, curl_socket_t fd, int events);

/* When libcurl has no memory it may lose track of a socket, and does not say whose. This has it look at all again. */
void su_groups_recover(struct su_timer *timer);

#endif
