#include "http/headers.h"

#include <curl/curl.h>
#include <stdio.h>
#include <string.h>

struct su_span su_header(const char *head, const char *name) {
    size_t length = strlen(name);
    for (const char *line = head; line; line = strchr(line, '\n')) {
        line += *line == '\n';
        if (!curl_strnequal(line, name, length) || line[length] != ':')
            continue;
        const char *value = line + length + 1;
        value += strspn(value, " \t");
        size_t size = strcspn(value, "\r\n");
        while (size > 0 && (value[size - 1] == ' ' || value[size - 1] == '\t'))
            size--;
        return (struct su_span){value, size};
    }
    return (struct su_span){0};
}

/* Not strtod(): a host may have set a locale with a decimal comma. */
static double decimal(struct su_span text) {
    double value = 0, scale = 0;
    for (size_t i = 0; i < text.size; i++) {
        if (text.data[i] == '.' && scale == 0 && i > 0) {
            scale = 1;
        } else if (text.data[i] >= '0' && text.data[i] <= '9') {
            value = value * 10 + (text.data[i] - '0');
            scale *= 10;
        } else {
            return -1;
        }
    }
    return text.size == 0 || text.size > 30 ? -1 : value / MAX(scale, 1);
}

int su_header_count(const char *head, const char *name) {
    double value = decimal(su_header(head, name));
    return value > INT32_MAX ? -1 : (int)value;
}

static time_t date(struct su_span text) {
    char copy[64];
    if (!text.data || text.size >= sizeof copy)
        return -1;
    snprintf(copy, sizeof copy, "%.*s", (int)text.size, text.data);
    return strchr(copy, ':') ? curl_getdate(copy, NULL) : -1;
}

double su_retry_after(const char *head, time_t now) {
    struct su_span value = su_header(head, "Retry-After");
    double seconds = decimal(value);
    time_t at = seconds < 0 ? date(value) : -1;
    if (at < 0)
        return seconds;
    /* By the server's own clock where it shows it, since ours may be wrong. */
    time_t server_now = date(su_header(head, "Date"));
    return MAX(0, difftime(at, server_now < 0 ? now : server_now));
}
