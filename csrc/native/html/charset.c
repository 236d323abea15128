#include "native/html/charset.h"

#include <errno.h>
#include <iconv.h>
#include <stdint.h>
#include <string.h>

static const char replacement[3] = {'\xEF', '\xBF', '\xBD'};

/* The length of the multi-byte character at `at`, or 0 if it is cut short, overlong, a surrogate or out of range. */
static size_t sequence_length(const unsigned char *at, size_t left) {
    static const uint32_t lowest[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
    size_t length = *at >= 0xF0 ? 4 : *at >= 0xE0 ? 3 : 2;
    if (*at < 0xC0 || length > left)
        return 0;
    uint32_t code = *at & (0xFFU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((at[i] & 0xC0) != 0x80)
            return 0;
        code = code << 6 | (at[i] & 0x3F);
    }
    return code >= lowest[length] && code <= 0x10FFFF && (code < 0xD800 || code > 0xDFFF) ? length : 0;
}

Utf8Census utf8_census(const char *bytes, size_t length) {
    Utf8Census census = {0};
    for (const unsigned char *at = (const unsigned char *)bytes, *end = at + length; at < end; at++) {
        if (*at < 0x80)
            continue;
        size_t sequence = sequence_length(at, (size_t)(end - at));
        if (sequence) {
            census.multibyte++;
            at += sequence - 1;
        } else {
            census.malformed++;
        }
    }
    return census;
}

/* Not left to iconv, which lets code points past U+10FFFF through. */
static ptrdiff_t repair(const unsigned char *at, const unsigned char *end, char *utf8) {
    char *out = utf8;
    while (at < end) {
        size_t length = *at < 0x80 ? 1 : sequence_length(at, (size_t)(end - at));
        out = length ? mempcpy(out, at, length) : mempcpy(out, replacement, sizeof replacement);
        at += length ? length : 1;
    }
    return out - utf8;
}

ptrdiff_t utf8_convert(const char *charset, const char *bytes, size_t length, char *utf8) {
    if (strcmp(charset, "UTF-8") == 0)
        return repair((const unsigned char *)bytes, (const unsigned char *)bytes + length, utf8);
    iconv_t converter = iconv_open("UTF-8", charset);
    if ((intptr_t)converter == -1)
        return -1;
    size_t unit = strncmp(charset, "UTF-16", 6) == 0 ? 2 : 1, room = UTF8_ROOM(length);
    char *in = (char *)bytes, *out = utf8;
    while (iconv(converter, &in, &length, &out, &room) == (size_t)-1 && room >= sizeof replacement) {
        size_t skipped = errno == EILSEQ && length > unit ? unit : length;
        in += skipped;
        length -= skipped;
        out = mempcpy(out, replacement, sizeof replacement);
        room -= sizeof replacement;
    }
    iconv(converter, NULL, NULL, &out, &room); /* Hebrew and Vietnamese hold back a letter, in case an accent follows */
    iconv_close(converter);
    return out - utf8;
}
