/* Finds the first of a provider's error rules that matches an answer. */
#include "account/classifier.h"

#include "account/challenge.h"
#include "account/rule.h"
#include "json/tree.h"

#include <curl/curl.h>
#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct su_classifier {
    json_t *description;
    const char *origin_header, *code_header, *id_header, *note_header, *limit_header, *remaining_header;
    json_t *slot_headers; /* pairs of names: the slots that are used, and those that are free */
    const char *site_prefix;
    const char *error_type, *error_link;
    const char *code_field, *message_field;
    struct su_envelope envelope;
    int no_api; /* every answer is a site's */
    struct su_signs *signs;
    size_t rule_count;
    struct su_rule rules[];
};

/* An answer, and what has been worked out about it so far. */
struct reading {
    const struct su_answer *answer;
    bool from_target;
    bool parsed;
    json_t *json; /* once parsed, unless the body is no JSON object */
    struct su_span code;
};

static bool read_header_names(json_t *headers, struct su_classifier *self) {
    return json_unpack(headers, "{s?s s?s s?s s?s s?s s?s s?s s?o}", "origin_status", &self->origin_header,
                       "site_prefix", &self->site_prefix, "error_code", &self->code_header, "request_id",
                       &self->id_header, "note", &self->note_header, "limit", &self->limit_header, "remaining",
                       &self->remaining_header, "slots", &self->slot_headers) == 0;
}

static bool read_description(json_t *root, struct su_classifier *self) {
    json_t *envelope = json_object_get(root, "envelope");
    return json_unpack(root, "{s?b s?{s:s s:s} s?{s?s s?s}}", "no_api", &self->no_api, "own_errors", "type",
                       &self->error_type, "link", &self->error_link, "error_fields", "code", &self->code_field,
                       "message", &self->message_field) == 0 &&
           read_header_names(json_object_get(root, "headers"), self) &&
           (!envelope || su_envelope_read(envelope, &self->envelope));
}

struct su_classifier *su_classifier_new(const char *description) {
    json_t *root = json_loads(description, 0, NULL);
    json_t *rules = json_object_get(root, "rules");
    struct su_classifier *self = calloc(1, sizeof *self + json_array_size(rules) * sizeof(struct su_rule));
    if (!self) {
        json_decref(root);
        return NULL;
    }
    self->description = root;
    self->rule_count = json_array_size(rules);
    self->signs = su_signs_new(json_object_get(root, "signs"));
    bool valid = self->signs && read_description(root, self);
    for (size_t i = 0; valid && i < self->rule_count; i++)
        valid = su_rule_read(json_array_get(rules, i), &self->rules[i]);
    if (valid)
        return self;
    su_classifier_free(self);
    return NULL;
}

void su_classifier_free(struct su_classifier *classifier) {
    if (!classifier)
        return;
    json_decref(classifier->description);
    free(classifier->signs);
    free(classifier);
}

bool su_classifier_reads_limit(const struct su_classifier *classifier) {
    return classifier->limit_header || classifier->slot_headers;
}

const struct su_envelope *su_classifier_envelope(const struct su_classifier *classifier) {
    return classifier->envelope.body ? &classifier->envelope : NULL;
}

static struct su_span span_of(const json_t *string) {
    return (struct su_span){json_string_value(string), json_string_length(string)};
}

static bool starts_with(struct su_span text, const char *prefix) {
    size_t size = strlen(prefix);
    return text.data && text.size >= size && curl_strnequal(text.data, prefix, size);
}

static bool equals(struct su_span text, const char *other) {
    return text.size == strlen(other) && starts_with(text, other);
}

static bool fits(struct su_span text, const char *pattern) {
    size_t size = strlen(pattern);
    if (size == 0 || pattern[size - 1] != '*')
        return equals(text, pattern);
    return text.data && text.size >= size - 1 && curl_strnequal(text.data, pattern, size - 1);
}

static bool is_one_of(struct su_span text, const json_t *list) {
    for (size_t i = 0; i < json_array_size(list); i++) {
        const char *item = json_string_value(json_array_get(list, i));
        if (item && fits(text, item))
            return true;
    }
    return false;
}

static bool contains(struct su_span text, const char *part) {
    return text.data && memmem(text.data, text.size, part, strlen(part));
}

static struct su_span after_blanks(struct su_span body) {
    while (body.size > 0 && (unsigned char)*body.data <= ' ')
        body = (struct su_span){body.data + 1, body.size - 1};
    return body;
}

static struct su_span first_line(struct su_span body) {
    body = after_blanks(body);
    size_t size = 0;
    while (size < body.size && body.data[size] != '\n' && body.data[size] != '\r')
        size++;
    return (struct su_span){body.data, size};
}

/* The body is parsed only when a rule asks, so pages cost nothing. */
static json_t *field(struct reading *reading, const char *path) {
    const struct su_answer *answer = reading->answer;
    if (!reading->parsed)
        reading->json =
            answer->envelope ? json_incref(answer->envelope) : su_json_tree(answer->body.data, answer->body.size);
    reading->parsed = true;
    return su_json_at(reading->json, path);
}

/* The first of these fields that holds text. An envelope's may hold the key, so its words are read from the head. */
static struct su_span first_text(struct reading *reading, const char *const *paths, size_t count) {
    for (size_t i = 0; i < count && !reading->answer->envelope; i++)
        if (paths[i] && json_is_string(field(reading, paths[i])))
            return span_of(field(reading, paths[i]));
    return (struct su_span){0};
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

/* Where the target's status can come through, an error is the API's if it has their type, or names no such status. */
static bool is_from_target(const struct su_classifier *self, struct reading *reading) {
    const struct su_answer *answer = reading->answer;
    if (self->no_api)
        return true;
    if (!(answer->target_status || is_allowed(answer)))
        return false;
    if (!self->error_type)
        return count(answer, self->origin_header) > 0;
    if (!starts_with(header(answer, "Content-Type"), self->error_type))
        return true;
    struct su_span link = span_of(field(reading, "type"));
    return link.data && !contains(link, self->error_link);
}

static struct su_span error_code(const struct su_classifier *self, struct reading *reading) {
    const struct su_answer *answer = reading->answer;
    const char *const paths[] = {self->code_field, "code", "error"};
    struct su_span code = header(answer, self->code_header);
    bool only_repeats_status = count(answer, self->code_header) == answer->status;
    if (code.size > 0 && !only_repeats_status)
        return code;
    return first_text(reading, paths, self->code_field ? 1 : SU_COUNT(paths));
}

static bool matches(const struct su_classifier *self, const struct su_rule *rule, struct reading *reading) {
    const struct su_answer *answer = reading->answer;
    if (answer->status < rule->low || answer->status > rule->high || rule->target != reading->from_target)
        return false;
    if (rule->origin_high) {
        int origin = count(answer, self->origin_header);
        if (origin < rule->origin_low || origin > rule->origin_high)
            return false;
    }
    if (rule->mode && strcmp(rule->mode, answer->mode) != 0)
        return false;
    if (rule->header && header(answer, rule->header).size == 0)
        return false;
    if (rule->values && !is_one_of(header(answer, rule->header), rule->values))
        return false;
    if (rule->codes && !is_one_of(reading->code, rule->codes))
        return false;
    if (rule->starts && !starts_with(after_blanks(answer->body), rule->starts))
        return false;
    if (rule->contains && !contains(answer->body, rule->contains))
        return false;
    return !rule->field || json_equal(field(reading, rule->field), rule->equals);
}

static const struct su_rule *first_match(const struct su_classifier *self, struct reading *reading) {
    for (size_t i = 0; i < self->rule_count; i++)
        if (matches(self, &self->rules[i], reading))
            return &self->rules[i];
    return NULL;
}

static void copy_span(char *to, size_t size, struct su_span span) {
    snprintf(to, size, "%.*s", (int)MIN(span.size, size), span.data ? span.data : "");
}

/* The API's own words, where it has any: a page of markup is no message. */
static struct su_span message(const struct su_classifier *self, struct reading *reading) {
    const char *const paths[] = {self->message_field, "title", "detail", "reason", "message"};
    struct su_span words = first_text(reading, paths, SU_COUNT(paths));
    if (words.data || reading->answer->envelope)
        return words.data ? words : header(reading->answer, self->note_header);
    struct su_span line = first_line(reading->answer->body);
    if (starts_with(line, "<") || reading->json)
        return (struct su_span){0};
    return line;
}

static bool is_2xx(const struct su_answer *answer) {
    return answer->status >= 200 && answer->status < 300;
}

/* Then its text says nothing of the API. */
static bool body_is_targets(const struct su_rule *rule, const struct reading *reading) {
    if (reading->from_target)
        return true;
    return rule && (rule->origin_high || (is_2xx(reading->answer) && rule->header));
}

/* `rule` is NULL if none matched. */
static void describe_failure(const struct su_classifier *self, const struct su_rule *rule, struct reading *reading,
                             struct su_verdict *verdict) {
    const struct su_answer *answer = reading->answer;
    struct su_error *error = &verdict->error;
    snprintf(error->kind, sizeof error->kind, "%s", rule ? rule->kind : "unknown");
    copy_span(error->code, sizeof error->code, reading->code);
    copy_span(error->request_id, sizeof error->request_id, header(answer, self->id_header));
    if (!body_is_targets(rule, reading))
        copy_span(error->message, sizeof error->message, message(self, reading));
    verdict->retry_after = su_retry_after(answer->head, time(NULL));
    if (rule) {
        error->rule = (int32_t)(rule - self->rules + 1);
        verdict->outcome = rule->outcome;
        verdict->whole_site = rule->whole_site;
        verdict->slows_site = rule->slows_site;
        verdict->trouble = rule->trouble;
    } else if (answer->status < 500) {
        verdict->outcome = SU_BAN_RISK;
    } else {
        verdict->trouble = SU_UNCLEAR_TROUBLE;
    }
}

/* The API took it for a page, so it is paid for, and is nobody's trouble. */
static void describe_problem(const struct su_classifier *self, const struct su_answer *answer,
                             struct su_verdict *verdict) {
    struct su_error *error = &verdict->error;
    snprintf(error->kind, sizeof error->kind, "no_content");
    snprintf(error->code, sizeof error->code, "bad_envelope");
    snprintf(error->message, sizeof error->message, "%s", answer->problem);
    copy_span(error->request_id, sizeof error->request_id, header(answer, self->id_header));
}

static const char *find_challenge(const struct su_classifier *self, const struct su_answer *answer) {
    int origin = count(answer, self->origin_header);
    struct su_site_answer from_site = {.status = origin > 0 ? origin : answer->status,
                                       .head = answer->head,
                                       .header_prefix = self->site_prefix,
                                       .body = answer->body};
    return su_find_challenge(self->signs, &from_site);
}

/* The rule stays, if there is one, since it says what was billed. */
static void describe_challenge(const struct su_classifier *self, const char *vendor, const struct su_answer *answer,
                               struct su_verdict *verdict) {
    struct su_error *error = &verdict->error;
    snprintf(error->kind, sizeof error->kind, "blocked");
    snprintf(error->code, sizeof error->code, SU_CHALLENGE_CODE);
    snprintf(error->message, sizeof error->message, "the site sent a challenge page (%s)", vendor);
    copy_span(error->request_id, sizeof error->request_id, header(answer, self->id_header));
    verdict->outcome = SU_ANSWERED;
    verdict->trouble = SU_SITE_TROUBLE;
}

/* Of several limits, such as an account's and a project's, the lowest holds. */
static void read_slots(const struct su_classifier *self, const struct su_answer *answer, struct su_verdict *verdict) {
    int announced = count(answer, self->limit_header);
    int remaining = count(answer, self->remaining_header);
    /* A refusal may count itself among the used ones, and so show a slot too many. */
    for (size_t i = 0; i < json_array_size(self->slot_headers) && answer->status != 429; i++) {
        json_t *pair = json_array_get(self->slot_headers, i);
        int used = count(answer, json_string_value(json_object_get(pair, "used")));
        int unused = count(answer, json_string_value(json_object_get(pair, "remaining")));
        if (used < 0 || unused < 0 || (used == 0 && unused == 0))
            continue;
        int limit = MIN(used, SU_MAX_SLOTS) + MIN(unused, SU_MAX_SLOTS);
        announced = announced < 0 ? limit : MIN(announced, limit);
        remaining = remaining < 0 ? unused : MIN(remaining, unused);
    }
    verdict->announced = MIN(announced, SU_MAX_SLOTS);
    verdict->remaining = MIN(remaining, SU_MAX_SLOTS);
}

void su_classify(const struct su_classifier *self, const struct su_answer *answer, struct su_verdict *verdict) {
    *verdict = (struct su_verdict){.outcome = SU_ANSWERED, .error.status = answer->status, .retry_after = -1};
    read_slots(self, answer, verdict);

    struct reading reading = {.answer = answer};
    bool success = is_2xx(answer);
    if (!success) {
        reading.from_target = is_from_target(self, &reading);
        if (reading.from_target)
            success = is_allowed(answer);
        else
            reading.code = error_code(self, &reading);
    } else if (answer->envelope) {
        reading.code = error_code(self, &reading);
    }
    const struct su_rule *rule = first_match(self, &reading);
    /* A rule can find a failure in a 2xx, but not in a status of the target's that the user allows. */
    if (!success || (rule && !reading.from_target))
        describe_failure(self, rule, &reading, verdict);
    else if (answer->problem)
        describe_problem(self, answer, verdict);
    const char *vendor = success || body_is_targets(rule, &reading) ? find_challenge(self, answer) : NULL;
    if (vendor)
        describe_challenge(self, vendor, answer, verdict);
    json_decref(reading.json);
}
