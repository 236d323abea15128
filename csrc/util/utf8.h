/* Says what is well-formed UTF-8. Inline, because the JSON encoder asks about every character of a page. */
#ifndef SU_UTF8_H
#define SU_UTF8_H

#include "util/base.h"

/* U+FFFD, which stands in for whatever is malformed. */
#define SU_UTF8_REPLACEMENT "\xEF\xBF\xBD"
enum { SU_UTF8_REPLACEMENT_SIZE = sizeof SU_UTF8_REPLACEMENT - 1 };

static inline bool su_utf8_is_ascii(unsigned char byte) {
    return byte < 0x80;
}

static inline bool su_utf8_is_continuation(unsigned char byte) {
    return (byte & 0xC0) == 0x80;
}

/* The length of the well-formed sequence of two or more bytes at `at`, where `left` bytes remain, or 0. */
static inline size_t su_utf8_sequence_length(const unsigned char *at, size_t left) {
    unsigned char lead = at[0];
    if (lead < 0xC2 || left < 2 || !su_utf8_is_continuation(at[1]))
        return 0;
    if (lead < 0xE0)
        return 2;
    if (left < 3 || !su_utf8_is_continuation(at[2]))
        return 0;
    if (lead < 0xF0) {
        bool overlong = lead == 0xE0 && at[1] < 0xA0;
        bool surrogate = lead == 0xED && at[1] > 0x9F;
        return overlong || surrogate ? 0 : 3;
    }
    if (left < 4 || !su_utf8_is_continuation(at[3]))
        return 0;
    bool overlong = lead == 0xF0 && at[1] < 0x90;
    bool beyond_unicode = lead > 0xF4 || (lead == 0xF4 && at[1] > 0x8F);
    return overlong || beyond_unicode ? 0 : 4;
}

#endif
