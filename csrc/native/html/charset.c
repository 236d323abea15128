/* Counts and mends UTF-8, and converts other charsets with iconv. */
#include "native/html/charset.h"

#include "util/utf8.h"

#include <errno.h>
#include <iconv.h>
#include <stdint.h>
#include <string.h>

Utf8Census utf8_census(const char *bytes, size_t length) {
    Utf8Census census = {0};
    for (const unsigned char *at = (const unsigned char *)bytes, *end = at + length; at < end; at++) {
        if (su_utf8_is_ascii(*at))
            continue;
        size_t sequence = su_utf8_sequence_length(at, (size_t)(end - at));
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
        size_t length = su_utf8_is_ascii(*at) ? 1 : su_utf8_sequence_length(at, (size_t)(end - at));
        if (length > 0) {
            out = mempcpy(out, at, length);
            at += length;
        } else {
            out = mempcpy(out, SU_UTF8_REPLACEMENT, SU_UTF8_REPLACEMENT_SIZE);
            at++;
        }
    }
    return out - utf8;
}

ptrdiff_t utf8_convert(const char *charset, const char *bytes, size_t length, char *utf8) {
    if (strcmp(charset, "UTF-8") == 0)
        return repair((const unsigned char *)bytes, (const unsigned char *)bytes + length, utf8);
    iconv_t converter = iconv_open("UTF-8", charset);
    if ((intptr_t)converter == -1)
        return -1;
    size_t unit = strncmp(charset, "UTF-16", strlen("UTF-16")) == 0 ? 2 : 1;
    size_t room = UTF8_ROOM(length);
    char *in = (char *)bytes;
    char *out = utf8;
    while (iconv(converter, &in, &length, &out, &room) == (size_t)-1 && room >= SU_UTF8_REPLACEMENT_SIZE) {
        size_t skipped = errno == EILSEQ && length > unit ? unit : length;
        in += skipped;
        length -= skipped;
        out = mempcpy(out, SU_UTF8_REPLACEMENT, SU_UTF8_REPLACEMENT_SIZE);
        room -= SU_UTF8_REPLACEMENT_SIZE;
    }
    iconv(converter, NULL, NULL, &out, &room); /* Hebrew and Vietnamese hold back a letter, in case an accent follows */
    iconv_close(converter);
    return out - utf8;
}
