/* One of a provider's error rules, as docs/own-provider.md describes them. */
#ifndef SU_RULE_H
#define SU_RULE_H

#include "gate/gate.h"

#include <jansson.h>

/* Strings and values point into the description; NULL and 0 match anything. */
struct su_rule {
    /* What it matches. */
    int low, high;               /* the status */
    int origin_low, origin_high; /* the target's status, where a header gives it */
    int target;                  /* the answer is the target's own; an int, as jansson writes flags */
    const char *mode, *header, *starts, *contains;
    json_t *values, *codes; /* lists: the header, and the error's code, must be one of theirs */
    const char *field;      /* of a JSON body, which must hold `equals` */
    json_t *equals;

    /* What that means. */
    const char *kind;
    enum su_outcome outcome;
    enum su_trouble trouble;
    int whole_site, slows_site;
};

/* Returns false if it is not valid. */
bool su_rule_read(json_t *source, struct su_rule *rule);

#endif
