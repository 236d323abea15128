/*
 * Transfers run in lanes, and each group of lanes has its own connection cache. Over HTTP/2 a group is one connection:
 * below any usual stream limit, and a bound on what a dead connection takes with it. Over HTTP/1.1 it keeps libcurl's
 * search for a free connection short.
 *
 * libcurl reports a stream that the server turned down unread just as it does one that died with its connection, so
 * both count as possibly billed. To keep that rare, a group is retired before servers would retire its connection,
 * and the first such loss ends the use of HTTP/2.
 */
#include "http/transfer.h"

#include <stdlib.h>
#include <sys/resource.h>

enum {
    LANES_PER_GROUP = 10,
    STREAMS_PER_GROUP = 980, /* nginx retires a connection at 1,000 */
    SPARE_DESCRIPTORS = 64,  /* left for the host, files and DNS */
    FIRST_GUESS_SIZE = 4096,
    MOST_REUSE_LOSSES = 3,
};

/* In seconds. */
static const double SETTINGS_WAIT = 0.005, SHORTEST_LULL = 0.1, LONGEST_LULL = 2;
static const double IDLE_SECONDS = 10, NO_REUSE_SECONDS = 60;

struct group;

struct su_lane {
    struct su_exchange exchange;
    struct group *group;
    struct su_transfer *transfer;
    bool reused;
};

struct group {
    struct su_transport *transport;
    CURLSH *share;
    int taken, connecting, streams_left;
    struct su_watch watch;
    struct su_timer lull, idle;
    int heard_from;
    double heard_at;
    bool wants_http2;
    struct su_timer settling; /* set while a new connection has yet to say how many streams it allows */
    int may_connect;          /* starts at one, so that a connection which can be shared is opened only once */
    TAILQ_HEAD(, su_transfer) waiting;
    TAILQ_ENTRY(group) link;
    struct su_lane lanes[LANES_PER_GROUP];
};

struct su_transport {
    struct su_poller *poller;
    CURLM *multi;
    TAILQ_HEAD(, group) groups;
    struct su_timer timer;
    int groups_made, waiting, connecting, descriptors;
    bool multiplexed, http2_failed;
    double reuse_losses; /* recent ones; each reuse that works makes them count for less */
    double reuse_at;     /* until then, every request gets a new connection */
    double round_trip;
    size_t largest_answer; /* of the last few hundred */
};

static void stop_connecting(struct group *group, bool opened) {
    group->connecting--;
    group->transport->connecting--;
    group->may_connect = opened ? MIN(group->may_connect + 3, LANES_PER_GROUP) : 1;
}

static void on_leaving(struct su_exchange *exchange) {
    struct su_lane *lane = SU_OWNER(exchange, struct su_lane, exchange);
    struct group *group = lane->group;
    struct su_transport *transport = group->transport;
    long opened = 0;
    curl_off_t resolved = 0, connected = 0;
    curl_easy_getinfo(exchange->easy, CURLINFO_NUM_CONNECTS, &opened);
    if (opened) {
        curl_easy_getinfo(exchange->easy, CURLINFO_NAMELOOKUP_TIME_T, &resolved);
        curl_easy_getinfo(exchange->easy, CURLINFO_CONNECT_TIME_T, &connected);
        transport->round_trip = su_clamp((double)(connected - resolved) / 1e6, 0, 1);
    }
    if (opened && exchange->transfer->http2)
        su_timer_set(&transport->poller->timers, &group->settling, su_now() + transport->round_trip + SETTINGS_WAIT);
    lane->reused = !opened;
    stop_connecting(group, opened > 0);
}

/* Waking the engine is enough: su_transport_run() follows. */
static void on_settled(struct su_timer *timer) {
    (void)timer;
}

/* Retiring the group gives its sockets and memory back after a burst. */
static void on_idle(struct su_timer *timer) {
    struct group *group = SU_OWNER(timer, struct group, idle);
    if (group->taken == 0)
        group->streams_left = 0;
}

/* What one transfer says about how to send the next ones. */
static void learn(struct su_transport *transport, const struct su_lane *lane) {
    const struct su_transfer *transfer = lane->transfer;
    bool lost = transfer->sent && transfer->fault == SU_NETWORK;
    if (transfer->status)
        transport->multiplexed = lane->exchange.multiplexed;
    transport->largest_answer = MAX(transfer->head.size + transfer->body.size, transport->largest_answer / 100 * 99);
    lane->group->streams_left -= lane->exchange.multiplexed;
    transport->http2_failed |= lost && transfer->http2;
    if (transfer->sent && lane->reused && !transfer->http2)
        transport->reuse_losses = lost ? transport->reuse_losses + 1 : transport->reuse_losses * 0.9;
    /* A handshake is cheaper than a page that may be billed twice. */
    if (transport->reuse_losses >= MOST_REUSE_LOSSES) {
        transport->reuse_losses = 0;
        transport->reuse_at = su_now() + NO_REUSE_SECONDS;
    }
}

static void finish(struct su_lane *lane, CURLcode result) {
    struct su_transport *transport = lane->group->transport;
    struct su_transfer *transfer = lane->transfer;
    if (!lane->exchange.started)
        stop_connecting(lane->group, true);
    curl_multi_remove_handle(transport->multi, lane->exchange.easy);
    su_exchange_conclude(&lane->exchange, result);
    learn(transport, lane);
    lane->transfer = NULL;
    if (--lane->group->taken == 0)
        su_timer_set(&transport->poller->timers, &lane->group->idle, su_now() + IDLE_SECONDS);
    transfer->done(transfer);
}

static void drive(struct su_transport *transport, curl_socket_t fd, int events) {
    int count;
    curl_multi_socket_action(transport->multi, fd, events, &count);
    for (CURLMsg *message; (message = curl_multi_info_read(transport->multi, &count));) {
        void *exchange;
        curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &exchange);
        finish(SU_OWNER(exchange, struct su_lane, exchange), message->data.result);
    }
}

/*
 * libcurl 7.88 can leave HTTP/2 data in its own buffers, where no socket event tells of it. So a connection that has
 * gone quiet with requests on it gets another look, less and less often.
 */
static void on_lull(struct su_timer *timer) {
    struct group *group = SU_OWNER(timer, struct group, lull);
    double now = su_now(), quiet = now - group->heard_at;
    if (quiet >= SHORTEST_LULL)
        drive(group->transport, group->heard_from, CURL_CSELECT_IN);
    if (group->taken > 0)
        su_timer_set(&group->transport->poller->timers, timer, now + su_clamp(quiet, SHORTEST_LULL, LONGEST_LULL));
}

static void on_ready(struct su_watch *watch, int fd, int events) {
    struct group *group = SU_OWNER(watch, struct group, watch);
    drive(group->transport, fd, (events & SU_READ ? CURL_CSELECT_IN : 0) | (events & SU_WRITE ? CURL_CSELECT_OUT : 0));
    group->heard_from = fd;
    group->heard_at = su_now();
    if (group->wants_http2 && !group->lull.order)
        su_timer_set(&group->transport->poller->timers, &group->lull, group->heard_at + SHORTEST_LULL);
}

static void on_timer(struct su_timer *timer) {
    drive(SU_OWNER(timer, struct su_transport, timer), CURL_SOCKET_TIMEOUT, 0);
}

/* A watch that cannot be set leaves its transfer to the time limit; returning -1 would end all the others too. */
static int set_watch(CURL *easy, curl_socket_t fd, int what, void *pointer, void *socket_pointer) {
    struct su_transport *transport = pointer;
    int events = (what & CURL_POLL_IN ? SU_READ : 0) | (what & CURL_POLL_OUT ? SU_WRITE : 0);
    void *exchange = NULL;
    (void)socket_pointer;
    curl_easy_getinfo(easy, CURLINFO_PRIVATE, &exchange);
    struct group *group = exchange ? SU_OWNER(exchange, struct su_lane, exchange)->group : NULL;
    su_poller_watch(transport->poller, fd, group ? events : 0, group ? &group->watch : NULL);
    return 0;
}

static int set_timer(CURLM *multi, long milliseconds, void *pointer) {
    struct su_transport *transport = pointer;
    (void)multi;
    double at = milliseconds < 0 ? SU_NEVER : su_now() + (double)milliseconds / 1000;
    su_timer_set(&transport->poller->timers, &transport->timer, at);
    return 0;
}

struct su_transport *su_transport_new(struct su_poller *poller) {
    struct su_transport *transport = calloc(1, sizeof *transport);
    if (!transport)
        return NULL;
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    transport->descriptors = MAX(4, (int)MIN(limit.rlim_cur, 1 << 20) - SPARE_DESCRIPTORS);
    transport->poller = poller;
    transport->largest_answer = FIRST_GUESS_SIZE;
    transport->timer.fire = on_timer;
    TAILQ_INIT(&transport->groups);
    return transport;
}

static bool start_libcurl(struct su_transport *transport) {
    if (curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK || !(transport->multi = curl_multi_init()))
        return false;
    curl_multi_setopt(transport->multi, CURLMOPT_SOCKETFUNCTION, set_watch);
    curl_multi_setopt(transport->multi, CURLMOPT_SOCKETDATA, transport);
    curl_multi_setopt(transport->multi, CURLMOPT_TIMERFUNCTION, set_timer);
    curl_multi_setopt(transport->multi, CURLMOPT_TIMERDATA, transport);
    curl_multi_setopt(transport->multi, CURLMOPT_MAXCONNECTS, (long)LANES_PER_GROUP);
    return true;
}

static struct group *add_group(struct su_transport *transport) {
    if (!transport->multi && !start_libcurl(transport))
        return NULL;
    struct group *group = calloc(1, sizeof *group);
    if (!group || !(group->share = curl_share_init())) {
        free(group);
        return NULL;
    }
    curl_share_setopt(group->share, CURLSHOPT_SHARE, CURL_LOCK_DATA_CONNECT);
    curl_share_setopt(group->share, CURLSHOPT_SHARE, CURL_LOCK_DATA_SSL_SESSION);
    group->transport = transport;
    group->may_connect = 1;
    group->settling.fire = on_settled;
    group->lull.fire = on_lull;
    group->idle.fire = on_idle;
    group->watch.ready = on_ready;
    /* Not all at once, since a group and its successor both take memory for a while. */
    group->streams_left = STREAMS_PER_GROUP - transport->groups_made++ % 40 * 2;
    TAILQ_INIT(&group->waiting);
    TAILQ_INSERT_TAIL(&transport->groups, group, link);
    return group;
}

bool su_transport_add(struct su_transport *transport, struct su_transfer *transfer) {
    struct group *group = TAILQ_FIRST(&transport->groups);
    transfer->fresh_connection |= su_now() < transport->reuse_at;
    transfer->http2 &= su_transfer_is_secure(transfer) && !transport->http2_failed;
    while (group && (group->taken == LANES_PER_GROUP || group->streams_left <= 0))
        group = TAILQ_NEXT(group, link);
    if (!group && !(group = add_group(transport)))
        return false;
    struct su_lane *lane = group->lanes;
    while (lane->transfer)
        lane++;
    if (!lane->exchange.easy && !su_exchange_open(&lane->exchange, group->share))
        return false;
    lane->exchange.leaving = on_leaving;
    lane->group = group;
    lane->transfer = transfer;
    transfer->lane = lane;
    group->taken++;
    group->wants_http2 |= transfer->http2;
    transport->waiting++;
    TAILQ_INSERT_TAIL(&group->waiting, transfer, waiting);
    return true;
}

/* Returns the lane of the group's first waiting transfer, with `result` saying whether it is fit to start. */
static struct su_lane *prepare_next(struct group *group, CURLcode *result) {
    struct su_transfer *transfer = TAILQ_FIRST(&group->waiting);
    TAILQ_REMOVE(&group->waiting, transfer, waiting);
    group->transport->waiting--;
    group->transport->connecting++;
    group->connecting++;
    *result = su_exchange_prepare(&transfer->lane->exchange, transfer, group->transport->largest_answer);
    return transfer->lane;
}

static void free_group(struct group *group) {
    CURLcode ignored;
    while (!TAILQ_EMPTY(&group->waiting))
        prepare_next(group, &ignored);
    for (struct su_lane *lane = group->lanes; lane < group->lanes + LANES_PER_GROUP; lane++)
        if (lane->transfer)
            finish(lane, CURLE_ABORTED_BY_CALLBACK);
    for (struct su_lane *lane = group->lanes; lane < group->lanes + LANES_PER_GROUP; lane++)
        curl_easy_cleanup(lane->exchange.easy);
    curl_share_cleanup(group->share);
    struct su_timers *timers = &group->transport->poller->timers;
    su_timer_set(timers, &group->settling, SU_NEVER);
    su_timer_set(timers, &group->lull, SU_NEVER);
    su_timer_set(timers, &group->idle, SU_NEVER);
    TAILQ_REMOVE(&group->transport->groups, group, link);
    free(group);
}

static void start_waiting(struct group *group) {
    while (!TAILQ_EMPTY(&group->waiting) && group->connecting < group->may_connect && !group->settling.order) {
        CURLcode result;
        struct su_lane *lane = prepare_next(group, &result);
        if (result == CURLE_OK && curl_multi_add_handle(group->transport->multi, lane->exchange.easy) == CURLM_OK)
            drive(group->transport, CURL_SOCKET_TIMEOUT, 0);
        else
            finish(lane, result ? result : CURLE_OUT_OF_MEMORY);
    }
}

/* Starting one transfer drives libcurl, which may clear the way in a group that has had its turn. */
void su_transport_run(struct su_transport *transport) {
    int waiting;
    do {
        waiting = transport->waiting;
        for (struct group *group = TAILQ_FIRST(&transport->groups), *next; group; group = next) {
            next = TAILQ_NEXT(group, link);
            start_waiting(group);
            if (group->taken == 0 && group->streams_left <= 0)
                free_group(group);
        }
    } while (transport->waiting > 0 && transport->waiting < waiting);
}

struct su_transport_state su_transport_state(const struct su_transport *transport) {
    return (struct su_transport_state){
        .room = transport->multiplexed ? transport->descriptors * (LANES_PER_GROUP / 5) : transport->descriptors,
        .connecting = transport->waiting + transport->connecting > 0,
        .round_trip = transport->round_trip,
    };
}

/* curl_global_cleanup() is left out: the host or another Lua state may be using libcurl too. */
void su_transport_free(struct su_transport *transport) {
    if (!transport)
        return;
    for (struct group *group = TAILQ_FIRST(&transport->groups), *next; group; group = next) {
        next = TAILQ_NEXT(group, link);
        free_group(group);
    }
    curl_multi_cleanup(transport->multi);
    su_timer_set(&transport->poller->timers, &transport->timer, SU_NEVER);
    free(transport);
}
