/*
 * Where the engine writes a job's answers, each before its slot is used again. Whatever then becomes of the process,
 * only what was really in flight is lost. su.native.log provides it, so that the core needs no compressor.
 */
#ifndef SU_LOG_H
#define SU_LOG_H

#include "http/headers.h"

enum su_log_part {
    SU_LOG_LABEL, /* the job's own words for the request */
    SU_LOG_KIND,
    SU_LOG_CODE,
    SU_LOG_REQUEST_ID,
    SU_LOG_MESSAGE,
    SU_LOG_HEAD,
    SU_LOG_BODY,
    SU_LOG_PARTS
};

struct su_log_entry {
    int64_t time; /* in seconds since 1970 */
    int status, rule;
    int announced, remaining; /* as in struct su_verdict */
    struct su_span parts[SU_LOG_PARTS];
};

/* Later entries have higher positions. The size is 0 if the entry could not be written. */
struct su_log_place {
    int64_t position, size;
};

/* Any thread may call these. */
struct su_log {
    /* Whether the disk will take the answers of so many attempts. */
    bool (*has_room)(struct su_log *log, int attempts);
    struct su_log_place (*append)(struct su_log *log, const struct su_log_entry *entry);
    /* An attempt may outlive its job, so a log is freed by the last one to let go of it. */
    void (*hold)(struct su_log *log);
    void (*let_go)(struct su_log *log);
};

#endif
