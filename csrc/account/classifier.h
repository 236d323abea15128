/* Says what an answer means, by a provider's rules. The rules are data; docs/own-provider.md describes them. */
#ifndef SU_CLASSIFIER_H
#define SU_CLASSIFIER_H

#include "account/envelope.h"
#include "gate/gate.h"
#include "http/headers.h"

struct su_classifier;

struct su_answer {
    int status;
    const char *head;
    struct su_span body; /* with a NUL after its end */
    json_t *envelope;    /* which the body was taken from, or NULL */
    const char *problem; /* why the body is no page, whatever the status; or NULL */

    /* What was asked for. */
    const char *mode;    /* rules may be limited to one */
    bool target_status;  /* the status may be the target's own */
    const char *allowed; /* target statuses that count as success, as ",404,500," */
};

struct su_verdict {
    enum su_outcome outcome;
    enum su_trouble trouble;
    bool slows_site;          /* a 429 that concerns only the site or the plugin */
    bool whole_site;          /* every URL of this site would fail alike */
    struct su_error error;    /* `kind` is empty for a page, and `rule` counts from 1 */
    double retry_after;       /* in seconds, or -1 */
    int announced, remaining; /* the API's concurrency headers, or -1 */
};

/* Returns NULL if the JSON text is no valid description. */
struct su_classifier *su_classifier_new(const char *description);
void su_classifier_free(struct su_classifier *classifier);

bool su_classifier_reads_limit(const struct su_classifier *classifier);

/* NULL if the provider sends pages as they are. */
const struct su_envelope *su_classifier_envelope(const struct su_classifier *classifier);

void su_classify(const struct su_classifier *classifier, const struct su_answer *answer, struct su_verdict *verdict);

#endif
