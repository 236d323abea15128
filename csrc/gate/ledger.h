/*
 * The ledger is all that the users of one key know together: who holds how many slots, what the limit seems to be,
 * and whether the account works. It is plain bytes with no key in them, so any backend can keep it. Times are on the
 * backend's clock.
 */
#ifndef SU_LEDGER_H
#define SU_LEDGER_H

#include "util/base.h"

enum { SU_LEDGER_FORMAT = 3, SU_MAX_ROWS = 512, SU_MAX_SLOTS = 100000 };

/* The slots of one member (a process or Lua state), or lost slots, which the API may still be counting. */
struct su_row {
    uint64_t member;
    double until;     /* the end of the lease; for lost slots, when probing for them starts */
    double served_at; /* spare slots go to the members that were served longest ago */
    int32_t held;
    int32_t trials;      /* how many of the held slots carry trial attempts */
    int32_t ceiling;     /* the limit that this member's user gave, or 0 */
    uint16_t wants_more; /* it has attempts queued that it may not send yet */
    uint16_t lost;
};

/* The error that closed or paused the account. */
struct su_error {
    int32_t status, rule;
    char kind[24], code[64], request_id[64], message[200];
};

enum su_trust { SU_ON_TRIAL, SU_TRUSTED, SU_CLOSED };

struct su_limit {
    int32_t announced; /* by the API's headers, or 0 */
    int32_t cap;       /* the lower of that and the users' ceiling, or 0 while neither is known */
    int32_t window;    /* how many slots we may use now */
    int32_t best;      /* the widest window that a refusal has left us */
    int32_t cut;       /* the last cut, until the next widening */
    int32_t widenings; /* since the last cut */
    uint32_t epoch;    /* counts cuts, to tell a new overshoot from late refusals of an earlier one */
    int32_t answered;  /* the API has answered at least once */
    double probe_at;   /* the window is not widened before this */
    double narrowed_at;
    double changed_at;          /* when the API's limit last seemed to move */
    double slowest, slowest_at; /* the seconds that the slowest recent answer took, and when it came */
    double refusal_seconds;     /* how long the last refusal took to come */
};

struct su_key_health {
    int32_t trust;      /* an enum su_trust */
    int32_t trial_size; /* how many attempts may be out while the key is on trial */
    uint64_t closed_by; /* the member that got the closing error */
    double reopen_at, proven_at, active_at;
    double ban_risk, ban_risk_at; /* a fading count of failures that count toward a ban, and when it was last raised */
    double send_at;               /* near a ban, nothing is sent before this */
    struct su_error closure;
};

/* Whose trouble a failure can be, if not the URL's own. */
enum su_trouble { SU_NO_TROUBLE, SU_SITE_TROUBLE, SU_UNCLEAR_TROUBLE, SU_API_TROUBLE };

enum su_pause_state { SU_RUNNING, SU_PAUSED, SU_RESUMED_ON_TRIAL };

struct su_pause {
    int16_t state;   /* an enum su_pause_state */
    int16_t trouble; /* an enum su_trouble */
    int32_t probes;
    double since, probe_at;
    double failure_seconds; /* the longest that a failure took */
    struct su_error error;  /* the last one */
};

struct su_ledger {
    uint64_t checksum; /* of the rest; backends also use it as the version */
    uint32_t format, row_count;
    uint64_t serial; /* counts edits, in a backend that needs to put them in order */
    struct su_limit limit;
    struct su_key_health health;
    struct su_pause pause;
    struct su_row rows[SU_MAX_ROWS];
};

_Static_assert(offsetof(struct su_ledger, rows) == 920 && sizeof(struct su_row) == 40,
               "other processes read these bytes: a new layout needs a new SU_LEDGER_FORMAT");

/* Only the rows in use are stored, copied and compared. */
static inline size_t su_ledger_size(const struct su_ledger *ledger) {
    return offsetof(struct su_ledger, rows) + ledger->row_count * sizeof(struct su_row);
}

void su_ledger_init(struct su_ledger *ledger);
void su_ledger_copy(struct su_ledger *to, const struct su_ledger *from);

/* Renews the checksum, and says whether the ledger differs from what it was when last sealed. */
bool su_ledger_seal(struct su_ledger *ledger);

/* Takes stored bytes. Returns false, leaving `ledger` as it was, if they are damaged or of another format. */
bool su_ledger_load(struct su_ledger *ledger, const void *bytes, size_t size);

/* The serial in stored bytes, or 0 if they are too short. */
uint64_t su_ledger_serial(const void *bytes, size_t size);

struct su_row *su_ledger_find(struct su_ledger *ledger, uint64_t member);

/* Returns NULL when the ledger is full. */
struct su_row *su_ledger_add(struct su_ledger *ledger, struct su_row row);
void su_ledger_remove(struct su_ledger *ledger, struct su_row *row);

struct su_totals {
    int held, trials, ceiling, members;
};
struct su_totals su_ledger_totals(const struct su_ledger *ledger);

/* The slots that are due to `row` when all members that want more split what the others leave. */
int su_ledger_share(const struct su_ledger *ledger, const struct su_row *row);

/* How many more it may take now. Members that have no slot at all come first, in turn. */
int su_ledger_free_for(const struct su_ledger *ledger, const struct su_row *row);

#endif
