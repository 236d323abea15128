#include "account/attempt.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A shorter key is a stand-in such as "test", and blotting it out would spoil ordinary text. */
enum { SHORTEST_SECRET = 6 };

static void release(struct su_event *event) {
    struct su_request *request = SU_OWNER(event, struct su_request, event);
    su_buffer_free(&request->transfer.head);
    su_buffer_free(&request->transfer.body);
    free(request);
}

static char *place(char **free_space, const char *data, size_t size) {
    char *copy = memcpy(*free_space, data, size);
    copy[size] = '\0';
    *free_space += size + 1;
    return copy;
}

static struct curl_slist *link_headers(char *lines, struct curl_slist *nodes, size_t count) {
    for (size_t i = 0; i < count; i++)
        nodes[i] = (struct curl_slist){strsep(&lines, "\n"), i + 1 < count ? &nodes[i + 1] : NULL};
    return count ? nodes : NULL;
}

/* One block holds the request, then its list of headers, then all its strings. */
struct su_request *su_request_new(const struct su_errand *errand) {
    struct su_errand own = *errand;
    const char **texts[] = {&own.method, &own.url, &own.cacert, &own.site, &own.mode, &own.allowed};
    size_t size = strlen(own.headers) + own.payload.size + 2, header_count = 0;
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++)
        size += *texts[i] ? strlen(*texts[i]) + 1 : 0;
    for (const char *at = own.headers; (at = strchr(at, '\n')); at++)
        header_count++;

    struct su_request *request = malloc(sizeof *request + header_count * sizeof(struct curl_slist) + size);
    if (!request)
        return NULL;
    struct curl_slist *nodes = (struct curl_slist *)(request + 1);
    char *free_space = (char *)(nodes + header_count);
    char *headers = place(&free_space, own.headers, strlen(own.headers));
    own.headers = NULL;
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++)
        if (*texts[i])
            *texts[i] = place(&free_space, *texts[i], strlen(*texts[i]));
    if (own.payload.data)
        own.payload.data = place(&free_space, own.payload.data, own.payload.size);

    *request = (struct su_request){
        .errand = own,
        .event = {.type = SU_FINISHED, .id = own.id, .release = release},
        .transfer = {.method = own.method,
                     .url = own.url,
                     .cacert = own.cacert,
                     .headers = link_headers(headers, nodes, header_count),
                     .payload = own.payload.data,
                     .payload_size = own.payload.size,
                     .time_limit = own.time_limit,
                     .fresh_connection = own.fresh_connection},
    };
    return request;
}

void su_request_fail(struct su_request *request, const char *kind, const char *message) {
    struct su_verdict *verdict = &request->verdict;
    *verdict = (struct su_verdict){.outcome = SU_UNSENT, .retry_after = -1, .remaining = -1};
    snprintf(verdict->error.kind, sizeof verdict->error.kind, "%s", kind);
    snprintf(verdict->error.message, sizeof verdict->error.message, "%.199s", message);
}

static void blot(char *text, size_t size, const char *secret) {
    size_t length = secret ? strlen(secret) : 0;
    if (!text || length < SHORTEST_SECRET)
        return;
    for (char *at = text; (at = memmem(at, size - (at - text), secret, length)); at += length)
        memset(at, '*', length);
}

void su_request_judge(struct su_request *request, const struct su_classifier *classifier, char *const secrets[2]) {
    static const char *const kinds[] = {[SU_NETWORK] = "network",
                                        [SU_TLS] = "tls",
                                        [SU_TIME_LIMIT] = "timeout",
                                        [SU_TOO_LARGE] = "too_large",
                                        [SU_CALLED_OFF] = "cancelled"};
    struct su_transfer *transfer = &request->transfer;
    if (transfer->fault)
        su_buffer_free(&transfer->body);
    for (int i = 0; i < 2; i++) {
        blot(transfer->head.data, transfer->head.size, secrets[i]);
        blot(transfer->body.data, transfer->body.size, secrets[i]);
        blot(transfer->error, strlen(transfer->error), secrets[i]);
    }
    if (transfer->fault) {
        su_request_fail(request, kinds[transfer->fault], transfer->error);
        request->verdict.error.status = transfer->status;
        request->verdict.outcome = transfer->sent ? SU_LOST : SU_UNSENT;
        return;
    }
    struct su_answer answer = {.status = transfer->status,
                               .head = su_buffer_text(&transfer->head),
                               .body = {su_buffer_text(&transfer->body), transfer->body.size},
                               .mode = request->errand.mode,
                               .target_status = request->errand.target_status,
                               .allowed = request->errand.allowed};
    su_classify(classifier, &answer, &request->verdict);
    /* The words came out of JSON, where the key may have been escaped. */
    char *message = request->verdict.error.message;
    blot(message, strlen(message), secrets[0]);
}
