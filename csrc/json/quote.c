#include "json/quote.h"

#include <string.h>

enum { CHUNK = 8192, WIDEST_ESCAPE = 6, BLOCK = 16 };

typedef signed char block __attribute__((vector_size(BLOCK)));

/* Copies a whole block, and returns how many of its first bytes need no escape and no check. */
static inline size_t copy_plain(char *to, const unsigned char *from) {
    block bytes;
    uint64_t halves[2];
    memcpy(&bytes, from, BLOCK);
    memcpy(to, &bytes, BLOCK);
    block special = (bytes < ' ') | (bytes == '"') | (bytes == '\\'); /* signed, so all above ASCII counts too */
    memcpy(halves, &special, BLOCK);
    size_t low = halves[0] ? __builtin_ctzll(le64toh(halves[0])) / 8 : 8;
    size_t high = halves[1] ? __builtin_ctzll(le64toh(halves[1])) / 8 : 8;
    return low + (low == 8 ? high : 0);
}

/* The length of the well-formed sequence of two or more bytes at `at`, or 0. */
static inline size_t sequence_length(const unsigned char *at, size_t left) {
    size_t length = at[0] < 0xC2 ? 0 : at[0] < 0xE0 ? 2 : at[0] < 0xF0 ? 3 : at[0] < 0xF5 ? 4 : 0;
    if (length == 0 || length > left)
        return 0;
    /* The second byte's range rules out overlong forms, surrogates and all above U+10FFFF. */
    unsigned char lowest = at[0] == 0xE0 ? 0xA0 : at[0] == 0xF0 ? 0x90 : 0x80;
    unsigned char highest = at[0] == 0xED ? 0x9F : at[0] == 0xF4 ? 0x8F : 0xBF;
    bool valid = at[1] >= lowest && at[1] <= highest && (length < 3 || (at[2] & 0xC0) == 0x80) &&
                 (length < 4 || (at[3] & 0xC0) == 0x80);
    return valid ? length : 0;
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

enum su_quoted su_json_quote(struct su_buffer *out, const char *text, size_t size, bool mend) {
    const unsigned char *at = (const unsigned char *)text, *end = at + size;
    size_t start = out->size;
    if (!su_buffer_reserve(out, size + size / 4) || !su_buffer_append(out, "\"", 1))
        return SU_NO_MEMORY;
    while (at < end) {
        const unsigned char *stop = at + MIN(end - at, CHUNK);
        if (!su_buffer_reserve(out, (stop - at + BLOCK) * WIDEST_ESCAPE))
            return SU_NO_MEMORY;
        char *to = out->data + out->size;
        while (at < stop) {
            if (end - at > BLOCK) {
                size_t plain = copy_plain(to, at);
                at += plain;
                to += plain;
                if (plain == BLOCK)
                    continue;
            }
            size_t length;
            if (*at < 0x80) {
                to = put_ascii(to, *at++);
            } else if ((length = sequence_length(at, end - at))) {
                while (length--)
                    *to++ = (char)*at++;
            } else if (mend) {
                to = mempcpy(to, "\xEF\xBF\xBD", 3);
                at++;
            } else {
                out->size = start;
                return SU_NOT_UTF8;
            }
        }
        out->size = to - out->data;
    }
    return su_buffer_append(out, "\"", 1) ? SU_QUOTED : SU_NO_MEMORY;
}
