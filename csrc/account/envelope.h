/* Opens the JSON in which some APIs wrap a page, so that all later steps see a plain answer. */
#ifndef SU_ENVELOPE_H
#define SU_ENVELOPE_H

#include "util/buffer.h"

#include <jansson.h>

/* A provider's `envelope`, which docs/own-provider.md describes. All of it points into the description. */
struct su_envelope {
    const char *body, *format, *site_headers; /* paths; the last two may be NULL */
    const char *site_prefix;
    json_t *base64, *link;              /* lists of formats */
    int always_base64;                  /* an int, as jansson writes flags */
    json_t *headers;                    /* the path of each, by its name */
    const char *key_query, *key_header; /* what stands before the key, in a link's query or in a header's line */
};

struct su_opened {
    json_t *tree;        /* the envelope, or NULL if the answer was none; its owner releases it */
    bool is_link;        /* the body is the address of the page */
    const char *problem; /* why the body is no page, or NULL */
};

bool su_envelope_read(json_t *source, struct su_envelope *envelope);

/* Replaces the body by what the envelope holds, and adds to the head what it says of that. */
struct su_opened su_envelope_open(const struct su_envelope *envelope, struct su_buffer *head, struct su_buffer *body);

#endif
