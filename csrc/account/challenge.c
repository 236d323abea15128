/* Every page passes through here, so one quick pass finds which signs are there at all; only those get a closer look.
 */
#include "account/challenge.h"

#include "http/markup.h"

#include <curl/curl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_SIGNS = 64, /* each is a bit of a set */
    SCANNED_BYTES = 512 << 10,
    HEADER_NAME_SIZE = 96,

    /* The pass reads four bytes at every seventh place. So it meets a part of any text that is long enough. */
    SAMPLE = 4,
    STRIDE = 7,
    SHORTEST_SIGN = SAMPLE + STRIDE - 1,
    GROUP_BYTES = 4 * STRIDE,
    FILTER_BITS = 14,
};

typedef uint64_t sign_set;

struct sign {
    const char *vendor;
    json_t *statuses;                  /* ranges, or NULL for any */
    const char *header, *value;        /* the value's start */
    const char *mark, *with, *without; /* in the body */
    size_t mark_size;
    const char *place;         /* of the mark: "code", the name of a tag, or NULL for anywhere */
    int most_text, most_bytes; /* a page with more is the site's own; 0 for no limit */
};

struct su_signs {
    size_t count;
    struct sign signs[MOST_SIGNS];
    uint8_t filter[1 << FILTER_BITS]; /* by a sample's hash: at which offsets, as bits, it lies in some mark */
};

static size_t hash_of(const char *sample) {
    uint32_t bytes;
    memcpy(&bytes, sample, SAMPLE);
    return (bytes * 0x9e3779b1U) >> (32 - FILTER_BITS);
}

static bool read_sign(json_t *source, struct sign *sign) {
    if (json_unpack(source, "{s:s s?o s?s s?s s?s% s?s s?s s?s s?i s?i}", "vendor", &sign->vendor, "statuses",
                    &sign->statuses, "header", &sign->header, "value", &sign->value, "mark", &sign->mark,
                    &sign->mark_size, "with", &sign->with, "without", &sign->without, "place", &sign->place,
                    "most_text", &sign->most_text, "most_bytes", &sign->most_bytes) != 0)
        return false;
    return !sign->mark || sign->mark_size >= SHORTEST_SIGN;
}

struct su_signs *su_signs_new(json_t *list) {
    struct su_signs *self = json_array_size(list) <= MOST_SIGNS ? calloc(1, sizeof *self) : NULL;
    for (; self && self->count < json_array_size(list); self->count++) {
        struct sign *sign = &self->signs[self->count];
        if (!read_sign(json_array_get(list, self->count), sign)) {
            free(self);
            return NULL;
        }
        for (size_t offset = 0; sign->mark && offset < STRIDE; offset++)
            self->filter[hash_of(sign->mark + offset)] |= 1U << offset;
    }
    return self;
}

static bool has_status(const struct sign *sign, int status) {
    for (size_t i = 0; i < json_array_size(sign->statuses); i++) {
        json_t *range = json_array_get(sign->statuses, i);
        if (status >= json_integer_value(json_array_get(range, 0)) &&
            status <= json_integer_value(json_array_get(range, 1)))
            return true;
    }
    return !sign->statuses;
}

static bool has_header(const struct sign *sign, const struct su_site_answer *answer) {
    struct su_span value = su_header(answer->head, sign->header);
    if (!value.data && answer->header_prefix) {
        char name[HEADER_NAME_SIZE];
        snprintf(name, sizeof name, "%s%s", answer->header_prefix, sign->header);
        value = su_header(answer->head, name);
    }
    return value.data && (!sign->value || curl_strnequal(value.data, sign->value, strlen(sign->value)));
}

static sign_set marks_at(const struct su_signs *self, struct su_span body, size_t start) {
    sign_set found = 0;
    if (!(self->filter[hash_of(body.data + start)] & 1)) /* no mark starts so; the sample was a common word */
        return found;
    for (size_t i = 0; i < self->count; i++) {
        const struct sign *sign = &self->signs[i];
        if (sign->mark && *sign->mark == body.data[start] && sign->mark_size <= body.size - start &&
            memcmp(body.data + start, sign->mark, sign->mark_size) == 0)
            found |= (sign_set)1 << i;
    }
    return found;
}

/* Nearly all samples lie in no mark, so they are passed a group at a time, with one branch for each group. */
static size_t pass_unmarked(const struct su_signs *self, struct su_span body, size_t at) {
    for (; at + GROUP_BYTES <= body.size; at += GROUP_BYTES) {
        unsigned offsets = 0;
        for (size_t step = 0; step < GROUP_BYTES; step += STRIDE)
            offsets |= self->filter[hash_of(body.data + at + step)];
        if (offsets)
            break;
    }
    return at;
}

static sign_set marks_in(const struct su_signs *self, struct su_span body) {
    sign_set found = 0;
    for (size_t at = STRIDE - 1; at + SAMPLE <= body.size;) {
        at = pass_unmarked(self, body, at);
        for (size_t stop = MIN(at + GROUP_BYTES, body.size); at + SAMPLE <= stop; at += STRIDE)
            for (unsigned offsets = self->filter[hash_of(body.data + at)]; offsets; offsets &= offsets - 1)
                found |= marks_at(self, body, at - __builtin_ctz(offsets));
    }
    return found;
}

static bool contains(struct su_span text, const char *part) {
    return memmem(text.data, text.size, part, strlen(part)) != NULL;
}

static bool is_data(const struct su_piece *script) {
    const char *tag_end = memchr(script->span.data, '>', script->span.size);
    return tag_end && contains((struct su_span){script->span.data, tag_end - script->span.data}, "json");
}

/* Good pages name a vendor's hosts in links and in their security policy, and may say anything in their data. */
static bool is_at_place(const struct su_piece *piece, const char *place) {
    if (strcmp(place, "code") != 0)
        return su_piece_is(piece, place);
    return (piece->type == SU_SCRIPT && !is_data(piece)) ||
           (piece->type == SU_TAG && !su_piece_is(piece, "a") && !su_piece_is(piece, "link") &&
            !su_piece_is(piece, "meta"));
}

/* A page that shows the mark to its reader is about the vendor, whatever its scripts hold. */
static bool is_mark_in_place(const struct sign *sign, struct su_span html) {
    bool found = false;
    for (struct su_piece piece; su_markup_next(&html, &piece);) {
        if (!contains(piece.span, sign->mark))
            continue;
        if (piece.type == SU_TEXT)
            return false;
        found = found || is_at_place(&piece, sign->place);
    }
    return found;
}

static bool body_bears_out(const struct sign *sign, struct su_span html) {
    size_t most_text = (size_t)sign->most_text;
    if (sign->most_bytes && html.size > (size_t)sign->most_bytes)
        return false;
    if (most_text && su_visible_size(html, most_text + 1) > most_text)
        return false;
    if (sign->without && contains(html, sign->without))
        return false;
    return (!sign->with || contains(html, sign->with)) && (!sign->place || is_mark_in_place(sign, html));
}

const char *su_find_challenge(const struct su_signs *self, const struct su_site_answer *answer) {
    struct su_span scanned = {answer->body.data, MIN(answer->body.size, SCANNED_BYTES)};
    sign_set marked = su_looks_like_html(scanned) ? marks_in(self, scanned) : 0;
    for (size_t i = 0; i < self->count; i++) {
        const struct sign *sign = &self->signs[i];
        if ((!sign->mark || marked >> i & 1) && has_status(sign, answer->status) &&
            (!sign->header || has_header(sign, answer)) && (!sign->mark || body_bears_out(sign, answer->body)))
            return sign->vendor;
    }
    return NULL;
}
