/* Waits for descriptors and deadlines. Everything that is particular to Linux's event calls is behind this file. */
#ifndef SU_POLLER_H
#define SU_POLLER_H

#include "loop/run_clock.h"
#include "loop/timers.h"

enum { SU_READ = 1, SU_WRITE = 2 };

struct su_watch {
    void (*ready)(struct su_watch *watch, int fd, int events);
};

struct su_poller {
    int fd;
    struct su_watch **watches; /* by descriptor, so that a watch which ends mid-turn is not called */
    int watch_count;
    struct su_timers timers;   /* on su_now() */
    struct su_timers timeouts; /* on `run_clock` */
    struct su_run_clock run_clock;
};

/* Functions that return bool or a descriptor set errno when they fail. */
bool su_poller_open(struct su_poller *poller);
void su_poller_close(struct su_poller *poller);

/* Starts or changes the watch on `fd`; no events ends it. */
bool su_poller_watch(struct su_poller *poller, int fd, int events, struct su_watch *watch);

/* Fires `timer` once the process has run for `seconds`: time while it is stopped does not count. SU_NEVER clears it. */
void su_poller_set_timeout(struct su_poller *poller, struct su_timer *timer, double seconds);

/* Sleeps, if it may, until something is ready or due, and calls it. */
void su_poller_turn(struct su_poller *poller, bool may_sleep);

/* A wakeup is a descriptor that is readable from when it is signalled until it is cleared, which any thread may do. */
int su_wakeup_open(void);
void su_wakeup_signal(int wakeup);
void su_wakeup_clear(int wakeup);
void su_wakeup_wait(int wakeup);

/* A monitor is a wakeup that is signalled when the file it follows is written or deleted. A NULL path follows none. */
int su_file_monitor_open(void);
void su_file_monitor_follow(int monitor, int *following, const char *path);

#endif
