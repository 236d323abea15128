/* Headers, error rules and JSON strings, on whatever a server might send: a status byte, headers, a NUL, the body. */
#include "account/classifier.h"
#include "json/quote.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>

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

/* jansson is the judge: what is quoted must parse, and come back unchanged unless it needed mending. */
static void check_quoting(const char *bytes, size_t size) {
    struct su_buffer out = {0};
    bool valid = su_json_quote(&out, bytes, size, false) == SU_QUOTED;
    require(valid || (out.size == 0 && su_json_quote(&out, bytes, size, true) == SU_QUOTED));
    json_t *parsed = json_loadb(out.data, out.size, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
    json_t *original = json_stringn(bytes, size);
    require(parsed && valid == (original != NULL) && (!valid || json_equal(parsed, original)));
    json_decref(parsed);
    json_decref(original);
    su_buffer_free(&out);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const int statuses[16] = {200, 204, 302, 400, 401, 402, 403, 404, 410, 415, 422, 429, 500, 503, 504, 999};
    static struct su_classifier *classifiers[2];
    if (!classifiers[0]) {
        classifiers[0] = load("scrapeunblocker.json");
        classifiers[1] = load("zenrows.json");
    }
    const char *head = (const char *)data + 1, *end = size > 1 ? memchr(head, '\0', size - 1) : NULL;
    if (!end)
        return 0;
    struct su_answer answer = {.status = statuses[data[0] & 15],
                               .head = head,
                               .body = {end + 1, size - 1 - (end + 1 - head)},
                               .mode = data[0] & 16 ? "parsed_data" : "fetch",
                               .target_status = data[0] & 32,
                               .allowed = data[0] & 64 ? ",404,500," : ""};
    struct su_verdict verdict;
    su_classify(classifiers[data[0] >> 7], &answer, &verdict);
    require(verdict.error.kind[0] || answer.status < 300 || answer.allowed[0]);
    require(answer.status >= 300 || verdict.outcome == SU_ANSWERED);
    require(verdict.retry_after >= -1 && verdict.announced <= SU_MAX_SLOTS);
    check_quoting(answer.body.data, answer.body.size);
    return 0;
}
