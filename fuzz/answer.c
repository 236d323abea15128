/* Fuzzes headers, error rules and JSON strings. An input is a byte of choices, headers, a NUL, and the body. */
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

/* What the bits of an input's first byte choose. */
enum { STATUS_BITS = 15, PARSED_MODE = 16, TARGET_STATUS = 32, ALLOWS_STATUSES = 64, ZENROWS = 128 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const int statuses[STATUS_BITS + 1] = {200, 204, 302, 400, 401, 402, 403, 404,
                                                  410, 415, 422, 429, 500, 503, 504, 999};
    static struct su_classifier *scrapeunblocker, *zenrows;
    if (!scrapeunblocker) {
        scrapeunblocker = load("scrapeunblocker.json");
        zenrows = load("zenrows.json");
    }
    if (size < 2)
        return 0;
    uint8_t choices = data[0];
    const char *head = (const char *)data + 1;
    const char *end = (const char *)data + size;
    const char *head_end = memchr(head, '\0', end - head);
    if (!head_end)
        return 0;
    const char *body = head_end + 1;
    struct su_answer answer = {.status = statuses[choices & STATUS_BITS],
                               .head = head,
                               .body = {body, end - body},
                               .mode = choices & PARSED_MODE ? "parsed_data" : "fetch",
                               .target_status = choices & TARGET_STATUS,
                               .allowed = choices & ALLOWS_STATUSES ? ",404,500," : ""};
    struct su_verdict verdict;
    su_classify(choices & ZENROWS ? zenrows : scrapeunblocker, &answer, &verdict);
    require(verdict.error.kind[0] || answer.status < 300 || answer.allowed[0]);
    require(answer.status >= 300 || verdict.outcome == SU_ANSWERED);
    require(verdict.retry_after >= -1 && verdict.announced <= SU_MAX_SLOTS);
    check_quoting(answer.body.data, answer.body.size);
    return 0;
}
