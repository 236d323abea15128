/* Escapes and checks a string, 16 bytes at a time where they are plain ASCII. */
#include "json/quote.h"

#include "util/utf8.h"

#include <limits.h>
#include <string.h>

enum {
    CHUNK = 8192, /* room for the worst case is reserved for so many bytes at a time */
    WIDEST_ESCAPE = sizeof "\\u0000" - 1,
    BLOCK = 16,
    HALF_BLOCK = sizeof(uint64_t),
};

typedef signed char block __attribute__((vector_size(BLOCK)));

static inline size_t zero_bytes_at_start(uint64_t bytes) {
    return bytes ? __builtin_ctzll(le64toh(bytes)) / CHAR_BIT : HALF_BLOCK;
}

/* Copies a whole block, and returns how many of its first bytes need no escape and no check. */
static inline size_t copy_plain(char *to, const unsigned char *from) {
    block bytes;
    uint64_t halves[2];
    memcpy(&bytes, from, BLOCK);
    memcpy(to, &bytes, BLOCK);
    block special = (bytes < ' ') | (bytes == '"') | (bytes == '\\'); /* signed, so all above ASCII counts too */
    memcpy(halves, &special, BLOCK);
    size_t first = zero_bytes_at_start(halves[0]);
    size_t second = zero_bytes_at_start(halves[1]);
    return first + (first == HALF_BLOCK ? second : 0);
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
    const unsigned char *at = (const unsigned char *)text;
    const unsigned char *end = at + size;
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
            if (su_utf8_is_ascii(*at)) {
                to = put_ascii(to, *at++);
                continue;
            }
            size_t length = su_utf8_sequence_length(at, end - at);
            if (length > 0) {
                for (size_t i = 0; i < length; i++)
                    *to++ = (char)*at++;
            } else if (mend) {
                to = mempcpy(to, SU_UTF8_REPLACEMENT, SU_UTF8_REPLACEMENT_SIZE);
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
