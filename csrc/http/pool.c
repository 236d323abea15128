/*
 * Transfers run on libcurl handles, and each group of handles has its own connection cache. Over HTTP/2 a group is one
 * connection: below any usual stream limit, and a bound on what a dead connection takes with it. Over HTTP/1.1 it keeps
 * libcurl's search for a free connection short.
 *
 * libcurl reports a stream that the server turned down unread just as it does one that died with its connection, so
 * both count as possibly billed. To keep that rare, a group is retired before servers would retire its connection,
 * and the first such loss ends the use of HTTP/2.
 *
 * A pool for sites speaks HTTP/1.1 only. Its groups have one cache and one cookie jar between them, and no transfer
 * waits for another's connection, which may be to a site that never answers.
 */
#include "http/pool.h"

#include "http/group.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/resource.h>

enum {
    STREAMS_PER_GROUP = 980, /* nginx retires a connection at 1,000 */
    RETIREMENT_STEPS = 40,   /* groups retire at so many different counts, */
    RETIREMENT_STEP = 2,     /* this far apart */
    FIRST_GUESS_SIZE = 4096,
    MOST_SITE_CONNECTIONS = 256, /* with more open, one that falls idle closes the oldest idle one */
};

enum {
    SPARE_DESCRIPTORS = 64, /* left for the host, files and DNS */
    FEWEST_DESCRIPTORS = 4,
    MOST_DESCRIPTORS = 1 << 20,
    STREAMS_PER_DESCRIPTOR = 2, /* a low guess, since a server may allow few streams and groups overlap */
};

static void on_internal_ready(struct su_watch *watch, int fd, int events) {
    su_groups_drive(SU_OWNER(watch, struct su_pool, internal_watch), fd, events);
}

static void on_timer(struct su_timer *timer) {
    su_groups_drive(SU_OWNER(timer, struct su_pool, timer), CURL_SOCKET_TIMEOUT, 0);
}

/* A watch that cannot be set leaves its transfer to the time limit; returning -1 would end all the others too. */
static int set_watch(CURL *curl, curl_socket_t fd, int what, void *pointer, void *socket_pointer) {
    struct su_pool *pool = pointer;
    int events = (what & CURL_POLL_IN ? SU_READ : 0) | (what & CURL_POLL_OUT ? SU_WRITE : 0);
    void *easy = NULL;
    (void)socket_pointer;
    curl_easy_getinfo(curl, CURLINFO_PRIVATE, &easy);
    /* From 8.20 on, libcurl waits for DNS on a handle of its own, which has no private pointer. */
    bool of_group = easy && !pool->site_share;
    struct su_watch *watch = of_group ? &SU_OWNER(easy, struct handle, easy)->group->watch : &pool->internal_watch;
    su_poller_watch(pool->poller, fd, events, watch);
    return 0;
}

static int set_timer(CURLM *multi, long milliseconds, void *pointer) {
    struct su_pool *pool = pointer;
    (void)multi;
    double at = milliseconds < 0 ? SU_NEVER : su_now() + (double)milliseconds / 1000;
    su_timer_set(&pool->poller->timers, &pool->timer, at);
    return 0;
}

struct su_pool *su_pool_new(struct su_poller *poller, enum su_reach reach) {
    struct su_pool *pool = calloc(1, sizeof *pool);
    if (!pool)
        return NULL;
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    int allowed = (int)MIN(limit.rlim_cur, MOST_DESCRIPTORS);
    pool->descriptors = MAX(FEWEST_DESCRIPTORS, allowed - SPARE_DESCRIPTORS);
    pool->poller = poller;
    pool->reach = reach;
    pool->largest_answer = FIRST_GUESS_SIZE;
    pool->timer.fire = on_timer;
    pool->recovery.fire = su_groups_recover;
    pool->internal_watch.ready = on_internal_ready;
    TAILQ_INIT(&pool->groups);
    return pool;
}

static CURLSH *new_share(bool with_cookies) {
    CURLSH *share = curl_share_init();
    if (!share)
        return NULL;
    curl_share_setopt(share, CURLSHOPT_SHARE, CURL_LOCK_DATA_CONNECT);
    curl_share_setopt(share, CURLSHOPT_SHARE, CURL_LOCK_DATA_SSL_SESSION);
    if (with_cookies)
        curl_share_setopt(share, CURLSHOPT_SHARE, CURL_LOCK_DATA_COOKIE);
    return share;
}

/* libcurl 8.14 ignores SIGPIPE in here and then restores it, so two engines at once could leave it ignored. */
static void free_share(CURLSH *share) {
    static pthread_mutex_t cleaning = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&cleaning);
    curl_share_cleanup(share);
    pthread_mutex_unlock(&cleaning);
}

static bool start_libcurl(struct su_pool *pool) {
    if (curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK)
        return false;
    long connections = HANDLES_PER_GROUP;
    if (pool->reach != SU_ONE_API) {
        connections = MIN(MOST_SITE_CONNECTIONS, pool->descriptors / 2);
        pool->descriptors -= (int)connections;
        pool->site_share = pool->site_share ? pool->site_share : new_share(true);
        if (!pool->site_share)
            return false;
    }
    pool->multi = curl_multi_init();
    if (!pool->multi)
        return false;
    curl_multi_setopt(pool->multi, CURLMOPT_SOCKETFUNCTION, set_watch);
    curl_multi_setopt(pool->multi, CURLMOPT_SOCKETDATA, pool);
    curl_multi_setopt(pool->multi, CURLMOPT_TIMERFUNCTION, set_timer);
    curl_multi_setopt(pool->multi, CURLMOPT_TIMERDATA, pool);
    curl_multi_setopt(pool->multi, CURLMOPT_MAXCONNECTS, connections);
#if CURL_AT_LEAST_VERSION(8, 20, 0)
    curl_multi_setopt(pool->multi, CURLMOPT_QUICK_EXIT, 1L); /* or closing would wait for a look-up */
#endif
    return true;
}

static struct group *add_group(struct su_pool *pool) {
    if (!pool->multi && !start_libcurl(pool))
        return NULL;
    struct group *group = calloc(1, sizeof *group);
    if (!group)
        return NULL;
    group->share = pool->site_share ? pool->site_share : new_share(false);
    if (!group->share) {
        free(group);
        return NULL;
    }
    su_group_open(group, pool);
    /* Groups retire at different times, since a group and its successor both take memory for a while. */
    group->streams_left = STREAMS_PER_GROUP - pool->groups_made % RETIREMENT_STEPS * RETIREMENT_STEP;
    pool->groups_made++;
    TAILQ_INSERT_TAIL(&pool->groups, group, entry);
    return group;
}

static struct group *group_with_room(struct su_pool *pool) {
    struct group *group;
    TAILQ_FOREACH(group, &pool->groups, entry) {
        if (group->taken < HANDLES_PER_GROUP && group->streams_left > 0)
            return group;
    }
    return add_group(pool);
}

bool su_pool_add(struct su_pool *pool, struct su_transfer *transfer) {
    if (su_now() < pool->reuse_at)
        transfer->fresh_connection = true;
    transfer->to_site = pool->reach != SU_ONE_API;
    if (!su_transfer_is_secure(transfer) || pool->http2_failed || transfer->to_site)
        transfer->http2 = false;
    struct group *group = group_with_room(pool);
    return group && su_group_add(group, transfer);
}

static void free_group(struct group *group) {
    su_group_close(group);
    if (group->share != group->pool->site_share)
        free_share(group->share);
    TAILQ_REMOVE(&group->pool->groups, group, entry);
    free(group);
}

/* Starting one transfer drives libcurl, which may clear the way in a group that was looked at already. */
void su_pool_run(struct su_pool *pool) {
    int waiting;
    do {
        waiting = pool->waiting;
        for (struct group *group = TAILQ_FIRST(&pool->groups), *next; group; group = next) {
            next = TAILQ_NEXT(group, entry);
            su_group_start_waiting(group);
            if (group->taken == 0 && group->streams_left <= 0)
                free_group(group);
        }
    } while (pool->waiting > 0 && pool->waiting < waiting);
}

struct su_pool_state su_pool_state(const struct su_pool *pool) {
    return (struct su_pool_state){
        .room = pool->multiplexed ? pool->descriptors * STREAMS_PER_DESCRIPTOR : pool->descriptors,
        .connecting = pool->waiting + pool->connecting > 0,
        .round_trip = pool->round_trip,
    };
}

/* curl_global_cleanup() is left out: the host or another Lua state may be using libcurl too. */
void su_pool_free(struct su_pool *pool) {
    if (!pool)
        return;
    for (struct group *group = TAILQ_FIRST(&pool->groups), *next; group; group = next) {
        next = TAILQ_NEXT(group, entry);
        free_group(group);
    }
    if (pool->site_share)
        free_share(pool->site_share);
    curl_multi_cleanup(pool->multi);
    su_timer_set(&pool->poller->timers, &pool->timer, SU_NEVER);
    su_timer_set(&pool->poller->timers, &pool->recovery, SU_NEVER);
    free(pool);
}
