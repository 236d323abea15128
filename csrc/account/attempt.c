/* Makes an attempt, and gives it its verdict. */
#include "account/attempt.h"

#include "account/redact.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static void release(struct su_event *event) {
    struct su_attempt *attempt = SU_OWNER(event, struct su_attempt, event);
    su_buffer_free(&attempt->transfer.head);
    su_buffer_free(&attempt->transfer.body);
    if (attempt->spec.log)
        attempt->spec.log->let_go(attempt->spec.log);
    free(attempt);
}

/* Copies a string to the free space, which then starts after it. */
static char *place(char **free_space, const char *data, size_t size) {
    char *copy = memcpy(*free_space, data, size);
    copy[size] = '\0';
    *free_space += size + 1;
    return copy;
}

static struct curl_slist *link_headers(char *lines, struct curl_slist *nodes, size_t count) {
    for (size_t i = 0; i < count; i++) {
        nodes[i].data = strsep(&lines, "\n");
        nodes[i].next = i + 1 < count ? &nodes[i + 1] : NULL;
    }
    return count ? nodes : NULL;
}

static size_t count_lines(const char *text) {
    size_t count = 0;
    for (const char *end = strchr(text, '\n'); end; end = strchr(end + 1, '\n'))
        count++;
    return count;
}

/* One block holds the attempt, then its list of headers, then all its strings. */
struct su_attempt *su_attempt_new(const struct su_attempt_spec *spec) {
    struct su_attempt_spec own = *spec;
    const char **texts[] = {&own.method, &own.url,  &own.forward_to, &own.cacert,
                            &own.site,   &own.mode, &own.allowed,    &own.label};
    size_t size = (strlen(own.headers) + 1) + (own.payload.size + 1);
    for (size_t i = 0; i < SU_COUNT(texts); i++)
        if (*texts[i])
            size += strlen(*texts[i]) + 1;
    size_t header_count = count_lines(own.headers);

    struct su_attempt *attempt = malloc(sizeof *attempt + header_count * sizeof(struct curl_slist) + size);
    if (!attempt)
        return NULL;
    struct curl_slist *nodes = (struct curl_slist *)(attempt + 1);
    char *free_space = (char *)(nodes + header_count);
    char *headers = place(&free_space, own.headers, strlen(own.headers));
    own.headers = NULL;
    for (size_t i = 0; i < SU_COUNT(texts); i++)
        if (*texts[i])
            *texts[i] = place(&free_space, *texts[i], strlen(*texts[i]));
    if (own.payload.data)
        own.payload.data = place(&free_space, own.payload.data, own.payload.size);

    if (own.log)
        own.log->hold(own.log);

    *attempt = (struct su_attempt){
        .spec = own,
        .entry = {.terms = own.terms,
                  .variant = own.variant,
                  .others = own.others,
                  .repeated = own.repeated,
                  .failed_before = own.failed_before,
                  .worked_before = own.worked_before,
                  .may_be_blocked = own.may_be_blocked},
        .event = {.type = SU_FINISHED, .id = own.id, .release = release},
        .transfer = {.method = own.method,
                     .url = own.url,
                     .cacert = own.cacert,
                     .headers = link_headers(headers, nodes, header_count),
                     .payload = own.payload.data,
                     .payload_size = own.payload.size,
                     .time_limit = own.time_limit,
                     .forward_to = own.forward_to,
                     .cut_at = own.cut_at,
                     .fresh_connection = own.fresh_connection},
    };
    return attempt;
}

void su_attempt_fail(struct su_attempt *attempt, const char *kind, const char *message) {
    struct su_verdict *verdict = &attempt->verdict;
    *verdict = (struct su_verdict){.outcome = SU_UNSENT, .retry_after = -1, .remaining = -1};
    snprintf(verdict->error.kind, sizeof verdict->error.kind, "%s", kind);
    snprintf(verdict->error.message, sizeof verdict->error.message, "%.199s", message);
}

static void describe_fault(struct su_attempt *attempt) {
    const struct su_transfer *transfer = &attempt->transfer;
    struct su_verdict *verdict = &attempt->verdict;
    const char *const kinds[] = {[SU_NETWORK] = transfer->to_site ? "target_down" : "network",
                                 [SU_TLS] = "tls",
                                 [SU_TIME_LIMIT] = "timeout",
                                 [SU_TOO_LARGE] = "too_large",
                                 [SU_CANCELLED] = "cancelled",
                                 [SU_NOT_PUBLIC] = "forbidden"};
    su_attempt_fail(attempt, kinds[transfer->fault], transfer->error);
    verdict->error.status = transfer->status;
    verdict->outcome = transfer->sent ? SU_LOST : SU_UNSENT;
    if (transfer->fault == SU_NOT_PUBLIC)
        snprintf(verdict->error.code, sizeof verdict->error.code, "private_address");
    if (transfer->fault != SU_NETWORK && transfer->fault != SU_TLS && transfer->fault != SU_TIME_LIMIT)
        return;
    if (transfer->to_site)
        verdict->trouble = SU_SITE_TROUBLE;
    else
        verdict->trouble = transfer->sent ? SU_UNCLEAR_TROUBLE : SU_API_TROUBLE;
}

void su_attempt_classify(struct su_attempt *attempt, const struct su_classifier *classifier, const char *key) {
    struct su_transfer *transfer = &attempt->transfer;
    if (transfer->fault)
        su_buffer_free(&transfer->body);
    su_redact(transfer->head.data, transfer->head.size, key);
    su_redact(transfer->body.data, transfer->body.size, key);
    su_redact(transfer->error, strlen(transfer->error), key);
    if (transfer->fault) {
        describe_fault(attempt);
        return;
    }
    struct su_answer answer = {.status = transfer->status,
                               .head = su_buffer_text(&transfer->head),
                               .body = {su_buffer_text(&transfer->body), transfer->body.size},
                               .envelope = attempt->opened.tree,
                               .problem = attempt->opened.problem,
                               .mode = attempt->spec.mode,
                               .target_status = attempt->spec.target_status,
                               .allowed = attempt->spec.allowed};
    su_classify(classifier, &answer, &attempt->verdict);
    json_decref(attempt->opened.tree);
}

static struct su_span span_of(const char *text) {
    return (struct su_span){text, strlen(text)};
}

/* An attempt that acts is logged as lost before it leaves, so that after a kill it is not taken for one never sent. */
bool su_attempt_announce(struct su_attempt *attempt, int in_flight) {
    struct su_log *log = attempt->spec.log;
    if (!log)
        return true;
    if (!log->has_room(log, in_flight))
        return false;
    struct su_log_entry entry = {
        .time = time(NULL),
        .parts = {[SU_LOG_LABEL] = span_of(attempt->spec.label), [SU_LOG_KIND] = span_of("unanswered")}};
    return !attempt->spec.acts || log->append(log, &entry).size > 0;
}

void su_attempt_keep(struct su_attempt *attempt) {
    const struct su_transfer *transfer = &attempt->transfer;
    const struct su_error *error = &attempt->verdict.error;
    attempt->ended_at = time(NULL);
    if (!attempt->spec.log || transfer->fault)
        return;
    struct su_log_entry entry = {
        .time = attempt->ended_at,
        .status = error->status,
        .rule = error->rule,
        .announced = attempt->verdict.announced,
        .remaining = attempt->verdict.remaining,
        .parts = {[SU_LOG_LABEL] = span_of(attempt->spec.label),
                  [SU_LOG_KIND] = span_of(error->kind),
                  [SU_LOG_CODE] = span_of(error->code),
                  [SU_LOG_REQUEST_ID] = span_of(error->request_id),
                  [SU_LOG_MESSAGE] = span_of(error->message),
                  [SU_LOG_HEAD] = {transfer->head.data, transfer->head.size},
                  [SU_LOG_BODY] = {transfer->body.data, transfer->body.size}},
    };
    attempt->logged = attempt->spec.log->append(attempt->spec.log, &entry);
}
