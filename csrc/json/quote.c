/* Escapes and checks a string. Each window of it is searched at once, and the plain runs in it are copied whole. */
#include "json/quote.h"

#include "util/utf8.h"

#include <limits.h>
#include <string.h>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

enum {
    CHUNK = 8192, /* room for the worst case is reserved for so many bytes at a time */
    WIDEST_ESCAPE = sizeof "\\u0000" - 1,
    BLOCK = 16,
    WINDOW = 64, /* a bit for each byte fills a word */
    TWO_WINDOWS = 2 * WINDOW,
};

typedef signed char block __attribute__((vector_size(BLOCK)));

struct cursor {
    const unsigned char *at, *end;
    char *to;
    bool mend;
};

/* A bit for each byte, which is all ones or all zeros. */
static inline uint64_t gather_bits(block bytes) {
#ifdef __SSE2__
    return (uint64_t)_mm_movemask_epi8((__m128i)bytes);
#else
    uint64_t halves[2], bits = 0;
    memcpy(halves, &bytes, BLOCK);
    for (size_t i = 0; i < SU_COUNT(halves); i++) /* the product gathers eight bits in its top byte */
        bits |= (le64toh(halves[i]) & 0x8040201008040201) * 0x0101010101010101 >> 56 << i * CHAR_BIT;
    return bits;
#endif
}

/* A bit for each byte of the window that needs an escape or a check. */
static inline uint64_t find_special(const unsigned char *window) {
    uint64_t bits = 0;
    for (size_t offset = 0; offset < WINDOW; offset += BLOCK) {
        block bytes;
        memcpy(&bytes, window + offset, BLOCK);
        block special = (bytes < ' ') | (bytes == '"') | (bytes == '\\'); /* signed, so all above ASCII counts too */
        bits |= gather_bits(special) << offset;
    }
    return bits;
}

static inline char *put_ascii(char *to, unsigned char byte) {
    static const char short_forms[128] = {['"'] = '"', ['\\'] = '\\', ['\n'] = 'n', ['\r'] = 'r', ['\t'] = 't'};
    if (short_forms[byte]) {
        *to++ = '\\';
        *to++ = short_forms[byte];
    } else if (byte < ' ') {
        to = mempcpy(to, "\\u00", 4);
        *to++ = (char)('0' + (byte >> 4));
        *to++ = "0123456789abcdef"[byte & 15];
    } else {
        *to++ = (char)byte;
    }
    return to;
}

/* Returns false at a byte that is not UTF-8, and is not to be mended. */
static inline bool put_character(struct cursor *cursor) {
    if (su_utf8_is_ascii(*cursor->at)) {
        cursor->to = put_ascii(cursor->to, *cursor->at++);
        return true;
    }
    size_t length = su_utf8_sequence_length(cursor->at, cursor->end - cursor->at);
    if (length == 0) {
        cursor->to = mempcpy(cursor->to, SU_UTF8_REPLACEMENT, SU_UTF8_REPLACEMENT_SIZE);
        cursor->at++;
        return cursor->mend;
    }
    for (size_t i = 0; i < length; i++)
        *cursor->to++ = (char)*cursor->at++;
    return true;
}

/* It copies more than it keeps, since a fixed size is much faster. */
static inline void put_plain(struct cursor *cursor, const unsigned char *until) {
    memcpy(cursor->to, cursor->at, WINDOW);
    cursor->to += until - cursor->at;
    cursor->at = until;
}

/* Another window must follow this one. */
static inline bool put_window(struct cursor *cursor) {
    const unsigned char *window = cursor->at;
    for (uint64_t bits = find_special(window); bits; bits &= bits - 1) {
        const unsigned char *special = window + __builtin_ctzll(bits);
        if (special < cursor->at) /* within the last character */
            continue;
        size_t length = su_utf8_is_ascii(*special) ? 0 : su_utf8_sequence_length(special, window + WINDOW - special);
        if (length > 0) { /* it is copied with the run that it stands in */
            for (; length > 1; length--)
                bits &= bits - 1;
            continue;
        }
        put_plain(cursor, special);
        if (!put_character(cursor))
            return false;
    }
    if (cursor->at < window + WINDOW)
        put_plain(cursor, window + WINDOW);
    return true;
}

enum su_quoted su_json_quote(struct su_buffer *out, const char *text, size_t size, bool mend) {
    struct cursor cursor = {.at = (const unsigned char *)text, .end = (const unsigned char *)text + size, .mend = mend};
    size_t start = out->size;
    if (!su_buffer_reserve(out, size + size / 4) || !su_buffer_append(out, "\"", 1))
        return SU_NO_MEMORY;
    while (cursor.at < cursor.end) {
        size_t left = cursor.end - cursor.at;
        const unsigned char *stop = cursor.at + MIN(left, CHUNK);
        size_t most_read = MIN(left, CHUNK + TWO_WINDOWS); /* the last window may reach beyond the stop */
        if (!su_buffer_reserve(out, most_read * WIDEST_ESCAPE + WINDOW))
            return SU_NO_MEMORY;
        cursor.to = out->data + out->size;
        while (cursor.at < stop) {
            if (!(cursor.end - cursor.at >= TWO_WINDOWS ? put_window(&cursor) : put_character(&cursor))) {
                out->size = start;
                return SU_NOT_UTF8;
            }
        }
        out->size = cursor.to - out->data;
    }
    return su_buffer_append(out, "\"", 1) ? SU_QUOTED : SU_NO_MEMORY;
}
