/* An envelope may repeat the request, key and all, so nothing of it is kept but the fields that the provider names. */
#include "account/envelope.h"

#include "http/headers.h"
#include "http/transfer.h"
#include "util/base64.h"
#include "json/tree.h"

#include <stdlib.h>
#include <string.h>

static const char NAME_CHARACTERS[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789!#$%&'*+-.^_`|~";

bool su_envelope_read(json_t *source, struct su_envelope *self) {
    return json_unpack(source, "{s:s s?s s?s s:s s?o s?o s?b s?o s?s s?s}", "body", &self->body, "format",
                       &self->format, "site_headers", &self->site_headers, "site_prefix", &self->site_prefix, "base64",
                       &self->base64, "link", &self->link, "always_base64", &self->always_base64, "headers",
                       &self->headers, "key_query", &self->key_query, "key_header", &self->key_header) == 0;
}

static bool append_text(struct su_buffer *buffer, const char *text) {
    return su_buffer_append(buffer, text, strlen(text));
}

static int append_dumped(const char *text, size_t size, void *buffer) {
    return su_buffer_append(buffer, text, size) ? 0 : -1;
}

/* A string as it is, null as nothing, and anything else as JSON. */
static bool append_value(struct su_buffer *buffer, const json_t *value) {
    if (json_is_string(value))
        return su_buffer_append(buffer, json_string_value(value), json_string_length(value));
    return !value || json_is_null(value) ||
           json_dump_callback(value, append_dumped, buffer, JSON_COMPACT | JSON_ENCODE_ANY) == 0;
}

/* A site chooses these names and values, so neither may start a line of its own. */
static void add_header(struct su_buffer *head, const char *prefix, const char *name, const json_t *value) {
    if (!*name || name[strspn(name, NAME_CHARACTERS)])
        return;
    size_t line = head->size;
    bool added = append_text(head, prefix) && append_text(head, name) && append_text(head, ": ");
    size_t start = head->size;
    added = added && append_value(head, value) && head->size > start;
    for (size_t i = start; i < head->size; i++)
        if ((unsigned char)head->data[i] < ' ')
            head->data[i] = ' ';
    if (!added || head->size > SU_MAX_HEAD || !append_text(head, "\r\n"))
        head->size = line;
}

static void add_site_headers(const struct su_envelope *self, json_t *headers, struct su_buffer *head) {
    const char *name;
    json_t *value;
    json_object_foreach(headers, name, value) {
        if (!json_is_array(value))
            add_header(head, self->site_prefix, name, value);
        for (size_t i = 0; i < json_array_size(value); i++)
            add_header(head, self->site_prefix, name, json_array_get(value, i));
    }
}

/* Those that describe the envelope's bytes go, and those that it has replaced. */
static bool is_outdated(char *line, const char *lifted) {
    char *colon = strchr(line, ':');
    if (!colon || curl_strnequal(line, "Content-", strlen("Content-")))
        return true;
    *colon = '\0';
    bool is_replaced = su_header(lifted, line).data != NULL;
    *colon = ':';
    return is_replaced;
}

static bool rewrite_head(const struct su_envelope *self, const json_t *tree, struct su_buffer *head) {
    struct su_buffer lifted = {0}, result = {0};
    const char *name;
    json_t *path;
    json_object_foreach(self->headers, name, path) {
        if (json_is_string(path))
            add_header(&lifted, "", name, su_json_at(tree, json_string_value(path)));
    }
    bool done = append_text(&result, su_buffer_text(&lifted));
    char *rest = *su_buffer_text(head) ? head->data : NULL;
    for (char *line; done && (line = strsep(&rest, "\n"));)
        if (!is_outdated(line, su_buffer_text(&lifted)))
            done = append_text(&result, line) && append_text(&result, "\n");
    if (self->site_headers)
        add_site_headers(self, su_json_at(tree, self->site_headers), &result);
    done = done && append_text(&result, "\r\n");
    su_buffer_free(&lifted);
    su_buffer_free(head);
    *head = result;
    return done;
}

static bool is_listed(const json_t *list, const json_t *value) {
    for (size_t i = 0; i < json_array_size(list); i++)
        if (json_equal(json_array_get(list, i), value))
            return true;
    return false;
}

/* The body's buffer held the text, so it has room for the bytes. */
static bool decode(const json_t *content, struct su_buffer *body) {
    int size = su_base64_decode(body->data, json_string_value(content), json_string_length(content));
    body->size = (size_t)MAX(size, 0);
    return size >= 0;
}

struct su_opened su_envelope_open(const struct su_envelope *self, struct su_buffer *head, struct su_buffer *body) {
    json_t *tree = su_json_tree(su_buffer_text(body), body->size);
    if (!json_object_getn(tree, self->body, strcspn(self->body, "."))) {
        json_decref(tree);
        return (struct su_opened){.problem = "the answer is not the provider's JSON envelope"};
    }
    json_t *content = su_json_at(tree, self->body);
    json_t *format = self->format ? su_json_at(tree, self->format) : NULL;
    bool has_text = json_string_length(content) > 0;
    struct su_opened opened = {.tree = tree, .is_link = has_text && is_listed(self->link, format)};
    body->size = 0;
    if (!rewrite_head(self, tree, head))
        opened.problem = "out of memory for the answer";
    else if (!content)
        opened.problem = "the envelope holds no page";
    else if (has_text && !opened.is_link && (self->always_base64 || is_listed(self->base64, format)))
        opened.problem = decode(content, body) ? NULL : "the page in the envelope is not valid base64";
    else if (!append_value(body, content))
        opened.problem = "the page in the envelope cannot be read";
    if (opened.problem && body->size == 0)
        append_value(body, content);
    return opened;
}
