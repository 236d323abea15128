#include "account/classifier.h"

#include <curl/curl.h>
#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Strings point into the description; NULL and 0 match anything. */
struct rule {
    int low, high, origin_low, origin_high, target, whole_site;
    const char *mode, *header, *code, *starts, *contains, *field, *kind;
    json_t *equals;
    enum su_outcome outcome;
};

struct su_classifier {
    json_t *description;
    const char *origin_header, *code_header, *id_header, *limit_header, *remaining_header;
    const char *error_type, *error_link;
    size_t rule_count;
    struct rule rules[];
};

/* An answer, and what has been worked out about it so far. */
struct reading {
    const struct su_answer *answer;
    bool parsed, from_target;
    json_t *json;
    struct su_span code;
};

static bool read_rule(json_t *source, struct rule *rule) {
    static const char *const outcomes[] = {[SU_ANSWERED] = "answered",
                                           [SU_REFUSED] = "refused",
                                           [SU_BAN_RISK] = "ban_risk",
                                           [SU_ACCOUNT_CLOSED] = "closed"};
    const char *outcome;
    if (json_unpack(source, "{s:[ii] s?[ii] s?b s?b s?s s?s s?s s?s s?s s?s s?o s:s s:s}", "status", &rule->low,
                    &rule->high, "origin", &rule->origin_low, &rule->origin_high, "target", &rule->target, "whole_site",
                    &rule->whole_site, "mode", &rule->mode, "header", &rule->header, "code", &rule->code, "starts",
                    &rule->starts, "contains", &rule->contains, "field", &rule->field, "equals", &rule->equals, "kind",
                    &rule->kind, "outcome", &outcome) != 0)
        return false;
    for (rule->outcome = SU_ANSWERED; rule->outcome <= SU_ACCOUNT_CLOSED; rule->outcome++)
        if (strcmp(outcome, outcomes[rule->outcome]) == 0)
            return true;
    return false;
}

struct su_classifier *su_classifier_new(const char *description) {
    json_t *root = json_loads(description, 0, NULL);
    json_t *rules = json_object_get(root, "rules");
    struct su_classifier *self = calloc(1, sizeof *self + json_array_size(rules) * sizeof(struct rule));
    if (!self) {
        json_decref(root);
        return NULL;
    }
    self->description = root;
    self->rule_count = json_array_size(rules);
    bool valid = json_unpack(root, "{s:{s?s s?s s?s s?s s?s} s?{s:s s:s}}", "headers", "origin_status",
                             &self->origin_header, "error_code", &self->code_header, "request_id", &self->id_header,
                             "limit", &self->limit_header, "remaining", &self->remaining_header, "own_errors", "type",
                             &self->error_type, "link", &self->error_link) == 0;
    for (size_t i = 0; valid && i < self->rule_count; i++)
        valid = read_rule(json_array_get(rules, i), &self->rules[i]);
    if (valid)
        return self;
    su_classifier_free(self);
    return NULL;
}

void su_classifier_free(struct su_classifier *classifier) {
    if (classifier)
        json_decref(classifier->description);
    free(classifier);
}

bool su_classifier_reads_limit(const struct su_classifier *classifier) {
    return classifier->limit_header != NULL;
}

static struct su_span span_of(const json_t *string) {
    return (struct su_span){json_string_value(string), json_string_length(string)};
}

static bool starts_with(struct su_span text, const char *prefix) {
    size_t size = strlen(prefix);
    return text.data && text.size >= size && curl_strnequal(text.data, prefix, size);
}

static bool contains(struct su_span text, const char *part) {
    return text.data && memmem(text.data, text.size, part, strlen(part));
}

static struct su_span first_line(struct su_span body) {
    while (body.size > 0 && (unsigned char)*body.data <= ' ')
        body = (struct su_span){body.data + 1, body.size - 1};
    size_t size = 0;
    while (size < body.size && body.data[size] != '\n' && body.data[size] != '\r')
        size++;
    return (struct su_span){body.data, size};
}

/* The body is parsed only when a rule asks, so pages cost nothing. */
static json_t *field(struct reading *reading, const char *name) {
    struct su_span body = reading->answer->body;
    if (!reading->parsed && starts_with(first_line(body), "{"))
        reading->json = json_loadb(body.data, body.size, JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, NULL);
    reading->parsed = true;
    return json_object_get(reading->json, name);
}

static struct su_span header(const struct su_answer *answer, const char *name) {
    return name ? su_header(answer->head, name) : (struct su_span){0};
}

static int count(const struct su_answer *answer, const char *name) {
    return name ? su_header_count(answer->head, name) : -1;
}

static bool is_allowed(const struct su_answer *answer) {
    char status[16];
    snprintf(status, sizeof status, ",%d,", answer->status);
    return strstr(answer->allowed, status) != NULL;
}

/* Where the target's status can come through, only the API's own envelope makes an error the API's. */
static bool is_from_target(const struct su_classifier *self, struct reading *reading) {
    const struct su_answer *answer = reading->answer;
    if (!self->error_type || !(answer->target_status || is_allowed(answer)))
        return false;
    if (!starts_with(header(answer, "Content-Type"), self->error_type))
        return true;
    struct su_span link = span_of(field(reading, "type"));
    return link.data && !contains(link, self->error_link);
}

static struct su_span error_code(const struct su_classifier *self, struct reading *reading) {
    struct su_span code = header(reading->answer, self->code_header);
    if (code.size == 0)
        code = span_of(field(reading, "code"));
    return code.data ? code : span_of(field(reading, "error"));
}

static bool matches(const struct su_classifier *self, const struct rule *rule, struct reading *reading) {
    const struct su_answer *answer = reading->answer;
    if (answer->status < rule->low || answer->status > rule->high || rule->target != reading->from_target)
        return false;
    if (rule->origin_high) {
        int origin = count(answer, self->origin_header);
        if (origin < rule->origin_low || origin > rule->origin_high)
            return false;
    }
    return (!rule->mode || strcmp(rule->mode, answer->mode) == 0) &&
           (!rule->header || header(answer, rule->header).size > 0) &&
           (!rule->code || (reading->code.size == strlen(rule->code) && starts_with(reading->code, rule->code))) &&
           (!rule->starts || starts_with(first_line(answer->body), rule->starts)) &&
           (!rule->contains || contains(answer->body, rule->contains)) &&
           (!rule->field || json_equal(field(reading, rule->field), rule->equals));
}

#define COPY(to, span)                                                                                                 \
    snprintf(to, sizeof(to), "%.*s", (int)MIN((span).size, sizeof(to)), (span).data ? (span).data : "")

/* The API's own words, where it has any: a page of markup is no message. */
static struct su_span message(struct reading *reading) {
    static const char *const fields[] = {"title", "detail", "reason", "message"};
    for (size_t i = 0; i < sizeof fields / sizeof *fields; i++)
        if (json_is_string(field(reading, fields[i])))
            return span_of(field(reading, fields[i]));
    struct su_span line = first_line(reading->answer->body);
    return starts_with(line, "<") || reading->json ? (struct su_span){0} : line;
}

void su_classify(const struct su_classifier *self, const struct su_answer *answer, struct su_verdict *verdict) {
    *verdict = (struct su_verdict){.outcome = SU_ANSWERED, .error.status = answer->status, .retry_after = -1};
    int announced = count(answer, self->limit_header), remaining = count(answer, self->remaining_header);
    verdict->announced = MIN(announced, SU_MAX_SLOTS);
    verdict->remaining = MIN(remaining, SU_MAX_SLOTS);

    struct reading reading = {.answer = answer};
    bool success = answer->status >= 200 && answer->status < 300;
    if (!success) {
        reading.from_target = is_from_target(self, &reading);
        success = reading.from_target && is_allowed(answer);
        if (!reading.from_target)
            reading.code = error_code(self, &reading);
    }
    const struct rule *rule = self->rules, *end = rule + self->rule_count;
    while (rule < end && !matches(self, rule, &reading))
        rule++;

    if (!success || (rule < end && !reading.from_target)) {
        struct su_error *error = &verdict->error;
        struct su_span id = header(answer, self->id_header);
        /* Otherwise the body is the target's page, and its text says nothing of the API. */
        bool own_words = !reading.from_target && !(rule < end && (rule->origin_high || (success && rule->header)));
        struct su_span words = own_words ? message(&reading) : (struct su_span){0};
        snprintf(error->kind, sizeof error->kind, "%s", rule < end ? rule->kind : "unknown");
        COPY(error->code, reading.code);
        COPY(error->request_id, id);
        COPY(error->message, words);
        error->rule = rule < end ? (int32_t)(rule - self->rules + 1) : 0;
        verdict->outcome = rule < end ? rule->outcome : answer->status < 500 ? SU_BAN_RISK : SU_ANSWERED;
        verdict->whole_site = rule < end && rule->whole_site;
        verdict->retry_after = su_retry_after(answer->head, time(NULL));
    }
    json_decref(reading.json);
}
