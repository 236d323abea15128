/* Takes each transfer of a group from its wait for a connection to its end, and notes what that says of the server. */
#define CURL_DISABLE_DEPRECATION /* no newer call does what curl_multi_socket_all() does */
#include "http/group.h"

#include "http/site_transfer.h"

#include <stdio.h>

enum {
    CONNECTS_PER_SUCCESS = 3, /* each connection that opens lets so many more transfers connect at once */
    MOST_REUSE_LOSSES = 3,
};

/* In seconds. */
static const double SETTINGS_WAIT = 0.005; /* beyond a round trip, for a server to say how many streams it allows */
static const double LONGEST_ROUND_TRIP = 1;
static const double SHORTEST_QUIET = 0.1, LONGEST_QUIET = 2;
static const double STREAM_END_WAIT = 1; /* of quiet, after which a whole body counts as a whole answer */
static const double IDLE_SECONDS = 10;
static const double NO_REUSE_SECONDS = 60;
static const double RECOVERY_WAIT = 0.1;

/* What is left of earlier losses after each reuse that works. */
static const double REUSE_LOSS_FADING = 0.9;

static void stop_connecting(struct group *group, bool opened) {
    group->connecting--;
    group->pool->connecting--;
    if (opened)
        group->may_connect = MIN(group->may_connect + CONNECTS_PER_SUCCESS, HANDLES_PER_GROUP);
    else
        group->may_connect = 1;
}

static double measure_round_trip(CURL *curl) {
    curl_off_t resolved = 0, connected = 0; /* in microseconds */
    curl_easy_getinfo(curl, CURLINFO_NAMELOOKUP_TIME_T, &resolved);
    curl_easy_getinfo(curl, CURLINFO_CONNECT_TIME_T, &connected);
    return su_clamp((double)(connected - resolved) / 1e6, 0, LONGEST_ROUND_TRIP);
}

static void on_connected(struct su_easy *easy) {
    struct handle *handle = SU_OWNER(easy, struct handle, easy);
    struct group *group = handle->group;
    struct su_pool *pool = group->pool;
    long opened = 0;
    curl_easy_getinfo(easy->curl, CURLINFO_NUM_CONNECTS, &opened);
    if (opened)
        pool->round_trip = measure_round_trip(easy->curl);
    if (opened && easy->transfer->http2)
        su_timer_set(&pool->poller->timers, &group->settling, su_now() + pool->round_trip + SETTINGS_WAIT);
    handle->reused = !opened;
    stop_connecting(group, opened > 0);
}

/* Waking the engine is enough: su_pool_run() follows. */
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
static void learn(struct su_pool *pool, const struct handle *handle) {
    const struct su_transfer *transfer = handle->transfer;
    bool lost = transfer->sent && transfer->fault == SU_NETWORK && !transfer->to_site;
    if (transfer->status)
        pool->multiplexed = handle->easy.multiplexed;
    size_t faded_largest = pool->largest_answer / 100 * 99;
    pool->largest_answer = MAX(transfer->head.size + transfer->body.size, faded_largest);
    if (handle->easy.multiplexed)
        handle->group->streams_left--;
    if (lost && transfer->http2)
        pool->http2_failed = true;
    if (transfer->sent && handle->reused && !transfer->http2) {
        if (lost)
            pool->reuse_losses += 1;
        else
            pool->reuse_losses *= REUSE_LOSS_FADING;
    }
    /* A handshake is cheaper than a page that may be billed twice. */
    if (pool->reuse_losses >= MOST_REUSE_LOSSES) {
        pool->reuse_losses = 0;
        pool->reuse_at = su_now() + NO_REUSE_SECONDS;
    }
}

static void finish(struct handle *handle, CURLcode result) {
    struct su_pool *pool = handle->group->pool;
    struct su_transfer *transfer = handle->transfer;
    if (!handle->easy.has_connected)
        stop_connecting(handle->group, true);
    su_poller_set_timeout(pool->poller, &handle->time_limit, SU_NEVER);
    curl_multi_remove_handle(pool->multi, handle->easy.curl);
    su_easy_conclude(&handle->easy, result);
    learn(pool, handle);
    if (transfer->to_site)
        su_easy_bound_cookies(&handle->easy, transfer, &pool->new_cookies);
    handle->transfer = NULL;
    handle->group->taken--;
    if (handle->group->taken == 0)
        su_timer_set(&pool->poller->timers, &handle->group->idle, su_now() + IDLE_SECONDS);
    transfer->done(transfer);
}

static void on_time_limit(struct su_timer *timer) {
    struct handle *handle = SU_OWNER(timer, struct handle, time_limit);
    snprintf(handle->easy.detail, sizeof handle->easy.detail, "no whole answer within the time limit of %g s",
             handle->transfer->time_limit);
    finish(handle, CURLE_OPERATION_TIMEDOUT);
}

static uint64_t count_gaps(struct su_pool *pool) {
    su_run_clock_read(&pool->poller->run_clock);
    return pool->poller->run_clock.gaps;
}

static bool add_to_libcurl(struct su_pool *pool, struct handle *handle) {
    handle->gaps_before = count_gaps(pool);
    return curl_multi_add_handle(pool->multi, handle->easy.curl) == CURLM_OK;
}

/*
 * The time-out for connecting has to be libcurl's, which divides it among a name's addresses. It runs on while the
 * process is stopped, and so does the server's. Nothing has been sent, so connecting can simply start again.
 */
static bool reconnect_after_stop(struct su_pool *pool, struct handle *handle) {
    if (handle->easy.has_connected || handle->gaps_before == count_gaps(pool))
        return false;
    curl_multi_remove_handle(pool->multi, handle->easy.curl);
    return add_to_libcurl(pool, handle);
}

static int to_curl_events(int events) {
    return (events & SU_READ ? CURL_CSELECT_IN : 0) | (events & SU_WRITE ? CURL_CSELECT_OUT : 0);
}

static void finish_turn(struct su_pool *pool, CURLMcode code) {
    int count;
    if (code == CURLM_OUT_OF_MEMORY && !su_timer_is_set(&pool->recovery))
        su_timer_set(&pool->poller->timers, &pool->recovery, su_now() + RECOVERY_WAIT);
    for (;;) {
        const CURLMsg *message = curl_multi_info_read(pool->multi, &count);
        if (!message)
            return;
        void *easy;
        curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &easy);
        struct handle *handle = SU_OWNER(easy, struct handle, easy);
        CURLcode result = message->data.result;
        if (!reconnect_after_stop(pool, handle))
            finish(handle, result);
    }
}

void su_groups_drive(struct su_pool *pool, curl_socket_t fd, int events) {
    int running;
    finish_turn(pool, curl_multi_socket_action(pool->multi, fd, to_curl_events(events), &running));
}

void su_groups_recover(struct su_timer *timer) {
    struct su_pool *pool = SU_OWNER(timer, struct su_pool, recovery);
    int running;
    finish_turn(pool, curl_multi_socket_all(pool->multi, &running));
}

/* libcurl 7.88 misses the end of a stream whose last frame overflows its buffer, until the server sends more. */
static void finish_whole_answers(struct group *group) {
    for (struct handle *handle = group->handles; handle < group->handles + HANDLES_PER_GROUP; handle++)
        if (handle->easy.transfer && handle->easy.multiplexed && su_easy_has_whole_body(&handle->easy))
            finish(handle, CURLE_OK);
}

/*
 * libcurl 7.88 can leave HTTP/2 data in its own buffers, where no socket event tells of it. So a connection that has
 * gone quiet with transfers on it gets another look, less and less often.
 */
static void on_quiet(struct su_timer *timer) {
    struct group *group = SU_OWNER(timer, struct group, quiet_check);
    double now = su_now();
    double quiet = now - group->last_event_at;
    if (quiet >= SHORTEST_QUIET)
        su_groups_drive(group->pool, group->last_socket, SU_READ);
    if (quiet >= STREAM_END_WAIT)
        finish_whole_answers(group);
    if (group->taken > 0)
        su_timer_set(&group->pool->poller->timers, timer, now + su_clamp(quiet, SHORTEST_QUIET, LONGEST_QUIET));
}

static void on_ready(struct su_watch *watch, int fd, int events) {
    struct group *group = SU_OWNER(watch, struct group, watch);
    su_groups_drive(group->pool, fd, events);
    group->last_socket = fd;
    group->last_event_at = su_now();
    if (group->wants_http2 && !su_timer_is_set(&group->quiet_check))
        su_timer_set(&group->pool->poller->timers, &group->quiet_check, group->last_event_at + SHORTEST_QUIET);
}

void su_group_open(struct group *group, struct su_pool *pool) {
    group->pool = pool;
    group->may_connect = 1;
    group->settling.fire = on_settled;
    group->quiet_check.fire = on_quiet;
    group->idle.fire = on_idle;
    group->watch.ready = on_ready;
    TAILQ_INIT(&group->waiting);
}

bool su_group_add(struct group *group, struct su_transfer *transfer) {
    struct handle *handle = group->handles;
    while (handle->transfer)
        handle++;
    if (!handle->easy.curl && !su_easy_open(&handle->easy, group->share, transfer->to_site))
        return false;
    handle->easy.connected = on_connected;
    handle->time_limit.fire = on_time_limit;
    handle->group = group;
    handle->transfer = transfer;
    transfer->easy = &handle->easy;
    group->taken++;
    if (transfer->http2)
        group->wants_http2 = true;
    group->pool->waiting++;
    TAILQ_INSERT_TAIL(&group->waiting, transfer, waiting);
    return true;
}

/* Returns the handle of a waiting transfer, with `result` saying whether it is fit to start. */
static struct handle *prepare(struct group *group, struct su_transfer *transfer, CURLcode *result) {
    TAILQ_REMOVE(&group->waiting, transfer, waiting);
    group->pool->waiting--;
    group->pool->connecting++;
    group->connecting++;
    *result = su_easy_prepare(transfer->easy, transfer, group->pool->largest_answer);
    if (*result == CURLE_OK && group->pool->reach == SU_PUBLIC_SITES)
        *result = su_easy_keep_public(transfer->easy);
    return SU_OWNER(transfer->easy, struct handle, easy);
}

void su_pool_time_out(struct su_transfer *transfer, double seconds) {
    struct handle *handle = SU_OWNER(transfer->easy, struct handle, easy);
    CURLcode ignored;
    if (!handle->easy.transfer)
        prepare(handle->group, transfer, &ignored);
    transfer->fault = SU_TIME_LIMIT;
    snprintf(transfer->error, sizeof transfer->error, "no connection within %g s", seconds);
    finish(handle, CURLE_OPERATION_TIMEDOUT);
}

static bool may_start_another(const struct group *group) {
    if (group->pool->reach != SU_ONE_API)
        return true;
    return group->connecting < group->may_connect && !su_timer_is_set(&group->settling);
}

void su_group_start_waiting(struct group *group) {
    struct su_pool *pool = group->pool;
    while (!TAILQ_EMPTY(&group->waiting) && may_start_another(group)) {
        CURLcode result;
        struct handle *handle = prepare(group, TAILQ_FIRST(&group->waiting), &result);
        su_poller_set_timeout(pool->poller, &handle->time_limit, handle->transfer->time_limit);
        if (result != CURLE_OK)
            finish(handle, result);
        else if (!add_to_libcurl(pool, handle))
            finish(handle, CURLE_OUT_OF_MEMORY);
        else
            su_groups_drive(pool, CURL_SOCKET_TIMEOUT, 0);
    }
}

void su_group_close(struct group *group) {
    CURLcode ignored;
    while (!TAILQ_EMPTY(&group->waiting))
        prepare(group, TAILQ_FIRST(&group->waiting), &ignored);
    for (struct handle *handle = group->handles; handle < group->handles + HANDLES_PER_GROUP; handle++)
        if (handle->transfer)
            finish(handle, CURLE_ABORTED_BY_CALLBACK);
    for (struct handle *handle = group->handles; handle < group->handles + HANDLES_PER_GROUP; handle++)
        curl_easy_cleanup(handle->easy.curl);
    struct su_timers *timers = &group->pool->poller->timers;
    su_timer_set(timers, &group->settling, SU_NEVER);
    su_timer_set(timers, &group->quiet_check, SU_NEVER);
    su_timer_set(timers, &group->idle, SU_NEVER);
}
