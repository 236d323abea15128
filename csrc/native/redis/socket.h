/* A TCP or TLS socket on the engine's thread. Nothing here blocks, not even the look-up of the server's name. */
#ifndef SU_REDIS_SOCKET_H
#define SU_REDIS_SOCKET_H

#include "loop/poller.h"

#include <curl/curl.h>
#include <limits.h>

struct su_endpoint {
    char server[256]; /* its name or IP address */
    int port;
    bool tls;
    char cacert[PATH_MAX]; /* empty for the system's certificates */
};

enum { SU_PROBLEM_SIZE = 200 };

struct su_socket {
    /* Set by the owner. Both callbacks may close the socket. */
    struct su_poller *poller;
    void (*ready)(struct su_socket *socket, int events);
    void (*failed)(struct su_socket *socket, const char *problem); /* to connect */

    CURLM *multi; /* NULL while closed */
    CURL *easy;
    char error[CURL_ERROR_SIZE];
    struct su_watch connecting_watch, watch;
    struct su_timer timer;
    bool connected;
    int fd;
    int events; /* that are watched for */
};

/* Starts to connect; `ready` is first called once it can send. Returns false when memory runs out. */
bool su_socket_open(struct su_socket *socket, const struct su_endpoint *endpoint);
void su_socket_close(struct su_socket *socket);

void su_socket_want_write(struct su_socket *socket, bool wanted);

/*
 * These return how many bytes were moved, 0 if they would block, or -1 if the connection has ended. A send that would
 * block must be repeated with the same arguments, as TLS requires.
 */
ssize_t su_socket_send(struct su_socket *socket, const char *bytes, size_t size);
ssize_t su_socket_receive(struct su_socket *socket, char *bytes, size_t size);

/* How many of the bytes that were sent have not yet reached the other end. */
int su_socket_backlog(const struct su_socket *socket);

/* Blocks until a connected socket is ready, and calls `ready`. Only for when the engine is stopping. */
void su_socket_wait(struct su_socket *socket, double deadline);

#endif
