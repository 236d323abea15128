/*
 * A job's inbox: two files in which the engine writes each answer before its slot is used again. Whatever then becomes
 * of the process, only what was really in flight is lost. It also notes a handler that has stopped making progress.
 */
#ifndef SU_INBOX_H
#define SU_INBOX_H

#include "http/headers.h"
#include "loop/engine.h"

enum { SU_INBOX_KEY_SIZE = 64 };

enum su_inbox_part {
    SU_INBOX_LABEL, /* the job's own words for the request */
    SU_INBOX_KIND,
    SU_INBOX_CODE,
    SU_INBOX_REQUEST_ID,
    SU_INBOX_MESSAGE,
    SU_INBOX_HEAD,
    SU_INBOX_BODY,
    SU_INBOX_PARTS
};

struct su_inbox_entry {
    uint64_t serial;
    int status, rule;
    struct su_span parts[SU_INBOX_PARTS];
};

struct su_inbox;

/* For the host's thread. An inbox lasts until its engine stops, and may serve one job after another. */
struct su_inbox *su_inbox_new(struct su_engine *engine);

/* The files must be empty. Returns false and sets errno if it cannot open them. */
bool su_inbox_start(struct su_inbox *inbox, const char *const paths[2], uint64_t first_serial);
void su_inbox_stop(struct su_inbox *inbox);

/* The entries up to `serial` may be overwritten. */
void su_inbox_release(struct su_inbox *inbox, uint64_t serial);

/* Says whose handler runs now, or "" for nobody's. A key that stays for half a second is written down. */
void su_inbox_watch(struct su_inbox *inbox, const char *key);

/* For the engine's thread. Returns the entry's serial number, or 0 if it could not be written. */
uint64_t su_inbox_write(struct su_inbox *inbox, const struct su_inbox_entry *entry);

/* These read the bytes of a file. `offset` and `entry` start zeroed, and each call moves them on to the next entry. */
bool su_inbox_next(struct su_span file, size_t *offset, struct su_inbox_entry *entry);
struct su_span su_inbox_stuck_on(struct su_span file);

#endif
