/* Blots the API key out of what a server sends back. */
#include "account/redact.h"

#include <ctype.h>
#include <limits.h>
#include <stdbool.h>
#include <string.h>

/* A shorter key is a stand-in such as "test", and blotting it out would spoil ordinary text. */
enum { SHORTEST_KEY = 6 };

/* JSON that is three levels deep in JSON has this many before a character. */
enum { MOST_BACKSLASHES = 8 };

/* The character that an escape stands for. The size is 0 if there is no escape. */
struct escape {
    unsigned character;
    size_t size;
};

/* 16 for what is no digit. */
static unsigned digit_value(char digit) {
    if (digit >= '0' && digit <= '9')
        return (unsigned)(digit - '0');
    int letter = digit | ('a' - 'A');
    return letter >= 'a' && letter <= 'f' ? (unsigned)(letter - 'a' + 10) : 16;
}

/* Reads a number of up to `most` digits, and returns how many it had. */
static size_t read_number(const char *text, const char *end, unsigned base, size_t most, unsigned *number) {
    size_t count = 0;
    for (*number = 0; count < most && text + count < end && digit_value(text[count]) < base; count++)
        *number = *number * base + digit_value(text[count]);
    return count;
}

static struct escape read_json_escape(const char *text, const char *end) {
    size_t count = 1;
    while (count < MOST_BACKSLASHES && text + count < end && text[count] == '\\')
        count++;
    const char *rest = text + count;
    unsigned number;
    if (rest < end && *rest == 'u' && read_number(rest + 1, end, 16, 4, &number) == 4)
        return (struct escape){number, count + 5};
    if (rest < end && (*rest == '/' || *rest == '"'))
        return (struct escape){(unsigned char)*rest, count + 1};
    return (struct escape){'\\', count > 1 ? 2 : 0};
}

static struct escape read_html_escape(const char *text, const char *end) {
    static const char *const names[] = {"&amp;", "&lt;", "&gt;", "&quot;"};
    if (end - text > 3 && text[1] == '#') {
        bool hex = text[2] == 'x' || text[2] == 'X';
        const char *digits = text + (hex ? 3 : 2);
        unsigned number;
        const char *rest = digits + read_number(digits, end, hex ? 16 : 10, 4, &number);
        return (struct escape){number, rest < end && *rest == ';' ? rest + 1 - text : 0};
    }
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        size_t size = strlen(names[i]);
        if ((size_t)(end - text) >= size && memcmp(text, names[i], size) == 0)
            return (struct escape){(unsigned char)"&<>\""[i], size};
    }
    return (struct escape){0};
}

static struct escape read_escape(const char *text, const char *end) {
    unsigned number;
    if (*text == '\\')
        return read_json_escape(text, end);
    if (*text == '&')
        return read_html_escape(text, end);
    if (*text == '%' && read_number(text + 1, end, 16, 2, &number) == 2)
        return (struct escape){number, 3};
    return (struct escape){0};
}

/* Where the spelling of `wanted` that starts at `text` ends, or NULL if there is none. */
static char *match(char *text, const char *end, const char *wanted) {
    for (; *wanted; wanted++) {
        if (text == end)
            return NULL;
        struct escape escape = read_escape(text, end);
        if (escape.size && escape.character == (unsigned char)*wanted)
            text += escape.size;
        else if (*text == *wanted)
            text++;
        else
            return NULL;
    }
    return text;
}

/* Finds the spellings whose first escape starts with `mark`. What stands before that escape is plain. */
static void redact_escaped(char *text, char *end, const char *key, char mark) {
    const char *first_places[UCHAR_MAX + 1] = {0};
    for (size_t i = strlen(key); i > 0; i--)
        first_places[(unsigned char)key[i - 1]] = &key[i - 1];
    char *found = memchr(text, mark, end - text);
    while (found) {
        struct escape escape = read_escape(found, end);
        const char *place = escape.size && escape.character <= UCHAR_MAX ? first_places[escape.character] : NULL;
        for (; place && place - key <= found - text; place = strchr(place + 1, *place)) {
            char *start = found - (place - key);
            char *stop = memcmp(start, key, place - key) == 0 ? match(found, end, place) : NULL;
            if (stop) {
                memset(start, '*', stop - start);
                break;
            }
        }
        found = memchr(found + 1, mark, end - (found + 1));
    }
}

void su_redact(char *text, size_t size, const char *key) {
    size_t length = strlen(key);
    if (!text || length < SHORTEST_KEY)
        return;
    char *end = text + size;
    for (char *found = memmem(text, size, key, length); found; found = memmem(found, end - found, key, length))
        memset(found, '*', length);
    redact_escaped(text, end, key, '\\');
    /* URLs and HTML leave letters, digits and "-._" as they are, so most keys need no further pass. */
    const char *other = key;
    while (isalnum((unsigned char)*other) || *other == '-' || *other == '.' || *other == '_')
        other++;
    if (*other) {
        redact_escaped(text, end, key, '%');
        redact_escaped(text, end, key, '&');
    }
}
