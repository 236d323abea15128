/* The poller on epoll, wakeups on eventfd, and file monitors on inotify. */
#include "loop/poller.h"

#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/inotify.h>
#include <unistd.h>

enum { EVENTS_PER_TURN = 64, SPARE_WATCHES = 16 };

bool su_poller_open(struct su_poller *poller) {
    *poller = (struct su_poller){.fd = epoll_create1(EPOLL_CLOEXEC)};
    return poller->fd >= 0;
}

void su_poller_close(struct su_poller *poller) {
    if (poller->fd >= 0)
        close(poller->fd);
    free(poller->watches);
}

static bool make_room(struct su_poller *poller, int fd) {
    if (fd < poller->watch_count)
        return true;
    int count = fd * 2 + SPARE_WATCHES;
    struct su_watch **watches = realloc(poller->watches, count * sizeof(struct su_watch *));
    if (!watches)
        return false;
    memset(watches + poller->watch_count, 0, (count - poller->watch_count) * sizeof(struct su_watch *));
    poller->watches = watches;
    poller->watch_count = count;
    return true;
}

static uint32_t to_epoll_events(int events) {
    return (events & SU_READ ? EPOLLIN : 0) | (events & SU_WRITE ? EPOLLOUT : 0);
}

/* An error or a hang-up counts as readable, since a read is what finds out about it. */
static int from_epoll_events(uint32_t events) {
    return (events & ~EPOLLOUT ? SU_READ : 0) | (events & EPOLLOUT ? SU_WRITE : 0);
}

bool su_poller_watch(struct su_poller *poller, int fd, int events, struct su_watch *watch) {
    if (!make_room(poller, fd))
        return false;
    struct epoll_event event = {.events = to_epoll_events(events), .data.fd = fd};
    int action = EPOLL_CTL_ADD;
    if (events == 0)
        action = EPOLL_CTL_DEL;
    else if (poller->watches[fd])
        action = EPOLL_CTL_MOD;
    bool done = epoll_ctl(poller->fd, action, fd, &event) == 0;
    poller->watches[fd] = done && events ? watch : NULL;
    return done;
}

void su_poller_set_timeout(struct su_poller *poller, struct su_timer *timer, double seconds) {
    double at = seconds == SU_NEVER ? SU_NEVER : su_run_clock_read(&poller->run_clock) + seconds;
    su_timer_set(&poller->timeouts, timer, at);
}

/* Rounded up, so that a timer is due when the sleep ends; -1 is for ever. */
static int milliseconds_to_sleep(struct su_poller *poller) {
    double seconds = su_timers_next(&poller->timers) - su_now();
    if (poller->timeouts.first) {
        double until_timeout = su_timers_next(&poller->timeouts) - su_run_clock_read(&poller->run_clock);
        seconds = MIN(seconds, MIN(until_timeout, SU_RUN_CLOCK_TICK));
    }
    if (seconds == SU_NEVER)
        return -1;
    return (int)su_clamp(seconds * 1000 + 0.999, 0, INT32_MAX);
}

static void fire_due(struct su_timers *timers, double now) {
    for (struct su_timer *timer = su_timers_take(timers, now); timer; timer = su_timers_take(timers, now))
        timer->fire(timer);
}

void su_poller_turn(struct su_poller *poller, bool may_sleep) {
    struct epoll_event events[EVENTS_PER_TURN];
    int count = epoll_wait(poller->fd, events, EVENTS_PER_TURN, may_sleep ? milliseconds_to_sleep(poller) : 0);
    for (int i = 0; i < count; i++) {
        int fd = events[i].data.fd;
        struct su_watch *watch = poller->watches[fd];
        if (watch)
            watch->ready(watch, fd, from_epoll_events(events[i].events));
    }
    fire_due(&poller->timers, su_now());
    fire_due(&poller->timeouts, su_run_clock_read(&poller->run_clock));
}

int su_wakeup_open(void) {
    return eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
}

void su_wakeup_signal(int wakeup) {
    eventfd_write(wakeup, 1);
}

void su_wakeup_clear(int wakeup) {
    char signals[1024];
    while (read(wakeup, signals, sizeof signals) == sizeof signals)
        continue;
}

void su_wakeup_wait(int wakeup) {
    poll(&(struct pollfd){.fd = wakeup, .events = POLLIN}, 1, -1);
}

int su_file_monitor_open(void) {
    return inotify_init1(IN_CLOEXEC | IN_NONBLOCK);
}

void su_file_monitor_follow(int monitor, int *following, const char *path) {
    if (*following >= 0)
        inotify_rm_watch(monitor, *following);
    *following = path ? inotify_add_watch(monitor, path, IN_MODIFY | IN_ATTRIB) : -1;
}
