/* Fuzzes headers, envelopes, error rules and JSON. An input is two bytes of choices, headers, a NUL, and the body. */
#include "account/classifier.h"
#include "json/quote.h"
#include "json/tree.h"

#include <glob.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_PROVIDERS = 32, SHALLOW_BYTES = 64 };

static void require(bool condition) {
    if (!condition)
        abort();
}

/* scripts/fuzz writes these files from the providers' own rules. */
static struct su_classifier *load(const char *path) {
    json_t *description = json_load_file(path, 0, NULL);
    char *text = json_dumps(description, 0);
    struct su_classifier *classifier = text ? su_classifier_new(text) : NULL;
    require(classifier != NULL);
    json_decref(description);
    free(text);
    return classifier;
}

/* Checked against jansson: what is quoted must parse, and come back unchanged unless it needed mending. */
static void check_quoting(const char *bytes, size_t size) {
    struct su_buffer out = {0};
    bool valid = su_json_quote(&out, bytes, size, false) == SU_QUOTED;
    if (!valid) {
        require(out.size == 0);
        require(su_json_quote(&out, bytes, size, true) == SU_QUOTED);
    }
    json_t *parsed = json_loadb(out.data, out.size, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
    json_t *original = json_stringn(bytes, size);
    require(parsed != NULL);
    require(valid == (original != NULL));
    require(!valid || json_equal(parsed, original));
    json_decref(parsed);
    json_decref(original);
    su_buffer_free(&out);
}

/* Checked against jansson too, on the objects that it reads and that are not too deep to be kept whole. */
static void check_tree(const struct su_buffer *body) {
    json_t *ours = su_json_tree(su_buffer_text(body), body->size);
    json_t *theirs = body->size < SHALLOW_BYTES ? json_loadb(su_buffer_text(body), body->size, 0, NULL) : NULL;
    require(!json_is_object(theirs) || json_equal(ours, theirs));
    json_decref(ours);
    json_decref(theirs);
}

/* What the bits of an input's first byte choose. The second chooses the provider. */
enum { STATUS_BITS = 15, OTHER_MODE = 16, TARGET_STATUS = 32, ALLOWS_STATUSES = 64 };

static void check_answer(const struct su_classifier *classifier, uint8_t choices, struct su_buffer *head,
                         struct su_buffer *body) {
    static const int statuses[STATUS_BITS + 1] = {200, 204, 302, 400, 401, 402, 403, 404,
                                                  410, 415, 422, 429, 500, 503, 504, 999};
    const struct su_envelope *envelope = su_classifier_envelope(classifier);
    struct su_opened opened = envelope ? su_envelope_open(envelope, head, body) : (struct su_opened){0};
    struct su_answer answer = {.status = statuses[choices & STATUS_BITS],
                               .head = su_buffer_text(head),
                               .body = {su_buffer_text(body), body->size},
                               .envelope = opened.tree,
                               .problem = opened.problem,
                               .mode = choices & OTHER_MODE ? "parsed_data" : "text",
                               .target_status = choices & TARGET_STATUS,
                               .allowed = choices & ALLOWS_STATUSES ? ",404,500," : ""};
    struct su_verdict verdict;
    su_classify(classifier, &answer, &verdict);
    require(verdict.error.kind[0] || answer.status < 300 || answer.allowed[0]);
    require(verdict.error.kind[0] || !opened.problem);
    require(answer.status >= 300 || envelope || verdict.outcome == SU_ANSWERED);
    require(verdict.retry_after >= -1 && verdict.announced <= SU_MAX_SLOTS);
    json_decref(opened.tree);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static struct su_classifier *classifiers[MOST_PROVIDERS];
    static glob_t files;
    if (files.gl_pathc == 0) {
        require(glob("providers/*.json", 0, NULL, &files) == 0 && files.gl_pathc <= MOST_PROVIDERS);
        for (size_t i = 0; i < files.gl_pathc; i++)
            classifiers[i] = load(files.gl_pathv[i]);
    }
    const uint8_t *head_end = size > 2 ? memchr(data + 2, '\0', size - 2) : NULL;
    if (!head_end)
        return 0;
    struct su_buffer head = {0}, body = {0};
    require(su_buffer_append(&head, data + 2, head_end - (data + 2)));
    require(su_buffer_append(&body, head_end + 1, data + size - (head_end + 1)));
    check_quoting(body.data, body.size);
    check_tree(&body);
    check_answer(classifiers[data[1] % files.gl_pathc], data[0], &head, &body);
    su_buffer_free(&head);
    su_buffer_free(&body);
    return 0;
}
