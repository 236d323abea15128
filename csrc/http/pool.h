/* Sends requests with libcurl, each at most once, and says exactly whether the API may have seen it. */
#ifndef SU_TRANSPORT_H
#define SU_TRANSPORT_H

#include "loop/poller.h"
#include "util/buffer.h"

#include <curl/curl.h>
#include <sys/queue.h>

enum { SU_MAX_BODY = 64 << 20, SU_MAX_HEAD = 256 << 10 };

enum su_fault { SU_NO_FAULT, SU_NETWORK, SU_TLS, SU_TIME_LIMIT, SU_TOO_LARGE, SU_CALLED_OFF };

struct su_transport;
struct su_lane;

struct su_transfer {
    /* The request. Its owner keeps all this alive until `done`. */
    const char *method, *url, *cacert;
    struct curl_slist *headers;
    const char *payload; /* NULL for none */
    size_t payload_size;
    double time_limit;
    bool http2; /* if it is safe; the transport clears it otherwise */
    bool fresh_connection;

    /* The request is about to leave; returning false calls it off. Must not call the transport. */
    bool (*sending)(struct su_transfer *transfer);
    void (*done)(struct su_transfer *transfer);

    /* The result. The buffers are the owner's to free. */
    bool sent;
    enum su_fault fault;
    int status;
    struct su_buffer head, body;
    char error[CURL_ERROR_SIZE];

    struct su_lane *lane;
    TAILQ_ENTRY(su_transfer) waiting;
};

static inline bool su_transfer_is_secure(const struct su_transfer *transfer) {
    return curl_strnequal(transfer->url, "https:", 6);
}

struct su_transport_state {
    int room;          /* how many transfers the descriptor limit allows */
    bool connecting;   /* some transfers have not left yet */
    double round_trip; /* to the API, roughly */
};

/* Cheap and safe on any thread: libcurl is started by the first transfer. */
struct su_transport *su_transport_new(struct su_poller *poller);

/* Calls off whatever is still running; `done` is called for each. */
void su_transport_free(struct su_transport *transport);

/* Queues a transfer. Returns false when memory runs out. */
bool su_transport_add(struct su_transport *transport, struct su_transfer *transfer);

/* Starts what is queued. */
void su_transport_run(struct su_transport *transport);

struct su_transport_state su_transport_state(const struct su_transport *transport);

#endif
