/* libcurl makes the connection: it looks names up on a thread, tries each address, and verifies the certificate. */
#include "native/redis/socket.h"

#include <fcntl.h>
#include <linux/sockios.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>

/* Long enough for the resolver to give up on a dead name server and ask the next. */
static const long CONNECT_SECONDS = 10;

static void set_events(struct su_socket *socket, int events) {
    if (events != socket->events)
        su_poller_watch(socket->poller, socket->fd, events, &socket->watch);
    socket->events = events;
}

static void on_ready(struct su_watch *watch, int fd, int events) {
    struct su_socket *socket = SU_OWNER(watch, struct su_socket, watch);
    (void)fd;
    socket->ready(socket, events);
}

/* A certificate's problem starts with a code, as Redis's own errors do. */
static void report_failure(struct su_socket *socket, CURLcode result) {
    bool untrusted = result == CURLE_PEER_FAILED_VERIFICATION || result == CURLE_SSL_CACERT_BADFILE;
    const char *detail = socket->error[0] ? socket->error : curl_easy_strerror(result);
    long error = 0;
    curl_easy_getinfo(socket->easy, CURLINFO_OS_ERRNO, &error);
    if (result == CURLE_COULDNT_CONNECT && error)
        detail = strerror((int)error);
    char problem[SU_PROBLEM_SIZE];
    snprintf(problem, sizeof problem, "%s%.180s", untrusted ? "UNTRUSTED " : "", detail);
    socket->failed(socket, problem);
}

static void go_on_connecting(struct su_socket *socket, curl_socket_t fd, int events) {
    int count;
    curl_multi_socket_action(socket->multi, fd, events, &count);
    const CURLMsg *message = curl_multi_info_read(socket->multi, &count);
    if (!message)
        return;
    if (message->data.result != CURLE_OK) {
        report_failure(socket, message->data.result);
        return;
    }
    curl_easy_getinfo(socket->easy, CURLINFO_ACTIVESOCKET, &socket->fd);
    if (socket->fd == CURL_SOCKET_BAD) {
        socket->failed(socket, "the connection was closed");
        return;
    }
    socket->connected = true;
    su_timer_set(&socket->poller->timers, &socket->timer, SU_NEVER);
    set_events(socket, SU_READ | SU_WRITE);
}

static void on_connecting_ready(struct su_watch *watch, int fd, int events) {
    int curl_events = (events & SU_READ ? CURL_CSELECT_IN : 0) | (events & SU_WRITE ? CURL_CSELECT_OUT : 0);
    go_on_connecting(SU_OWNER(watch, struct su_socket, connecting_watch), fd, curl_events);
}

static void on_timer(struct su_timer *timer) {
    go_on_connecting(SU_OWNER(timer, struct su_socket, timer), CURL_SOCKET_TIMEOUT, 0);
}

static int set_watch(CURL *easy, curl_socket_t fd, int what, void *pointer, void *socket_pointer) {
    struct su_socket *socket = pointer;
    int events = (what & CURL_POLL_IN ? SU_READ : 0) | (what & CURL_POLL_OUT ? SU_WRITE : 0);
    (void)easy, (void)socket_pointer;
    if (!socket->connected || fd != socket->fd)
        su_poller_watch(socket->poller, fd, events, &socket->connecting_watch);
    return 0;
}

static int set_timer(CURLM *multi, long milliseconds, void *pointer) {
    struct su_socket *socket = pointer;
    (void)multi;
    double at = milliseconds < 0 || socket->connected ? SU_NEVER : su_now() + (double)milliseconds / 1000;
    su_timer_set(&socket->poller->timers, &socket->timer, at);
    return 0;
}

static int close_on_exec(void *unused, curl_socket_t fd, curlsocktype purpose) {
    (void)unused, (void)purpose;
    fcntl(fd, F_SETFD, FD_CLOEXEC);
    return CURL_SOCKOPT_OK;
}

/* The URL's scheme only chooses TLS: no HTTP is spoken. */
static bool configure(CURL *easy, const struct su_endpoint *endpoint) {
    char url[sizeof endpoint->server + 32];
    bool is_ipv6 = strchr(endpoint->server, ':') != NULL;
    snprintf(url, sizeof url, is_ipv6 ? "%s://[%s]:%d" : "%s://%s:%d", endpoint->tls ? "https" : "http",
             endpoint->server, endpoint->port);
    curl_easy_setopt(easy, CURLOPT_CONNECT_ONLY, 1L);
    curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT, CONNECT_SECONDS);
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(easy, CURLOPT_SSL_ENABLE_ALPN, 0L);
    curl_easy_setopt(easy, CURLOPT_SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2);
    curl_easy_setopt(easy, CURLOPT_TCP_KEEPALIVE, 1L);
    curl_easy_setopt(easy, CURLOPT_SOCKOPTFUNCTION, close_on_exec);
#if CURL_AT_LEAST_VERSION(7, 87, 0)
    curl_easy_setopt(easy, CURLOPT_QUICK_EXIT, 1L); /* or closing would wait for a look-up */
#endif
    if (endpoint->cacert[0]) {
        curl_easy_setopt(easy, CURLOPT_CAPATH, NULL);
        if (curl_easy_setopt(easy, CURLOPT_CAINFO, endpoint->cacert) != CURLE_OK)
            return false;
    }
    return curl_easy_setopt(easy, CURLOPT_PROXY, "") == CURLE_OK &&
           curl_easy_setopt(easy, CURLOPT_URL, url) == CURLE_OK;
}

/* Each connection has a multi handle of its own, so that no cached address outlives a fail-over. */
bool su_socket_open(struct su_socket *socket, const struct su_endpoint *endpoint) {
    socket->watch.ready = on_ready;
    socket->connecting_watch.ready = on_connecting_ready;
    socket->timer.fire = on_timer;
    socket->multi = curl_multi_init();
    if (!socket->multi)
        return false;
    curl_multi_setopt(socket->multi, CURLMOPT_SOCKETFUNCTION, set_watch);
    curl_multi_setopt(socket->multi, CURLMOPT_SOCKETDATA, socket);
    curl_multi_setopt(socket->multi, CURLMOPT_TIMERFUNCTION, set_timer);
    curl_multi_setopt(socket->multi, CURLMOPT_TIMERDATA, socket);
#if CURL_AT_LEAST_VERSION(8, 20, 0)
    curl_multi_setopt(socket->multi, CURLMOPT_QUICK_EXIT, 1L); /* from here on, look-ups belong to the multi handle */
#endif
    socket->easy = curl_easy_init();
    if (socket->easy && configure(socket->easy, endpoint)) {
        curl_easy_setopt(socket->easy, CURLOPT_ERRORBUFFER, socket->error);
        if (curl_multi_add_handle(socket->multi, socket->easy) == CURLM_OK)
            return true;
    }
    su_socket_close(socket);
    return false;
}

void su_socket_close(struct su_socket *socket) {
    if (!socket->multi)
        return;
    set_events(socket, 0);
    curl_multi_remove_handle(socket->multi, socket->easy);
    curl_easy_cleanup(socket->easy);
    curl_multi_cleanup(socket->multi);
    su_timer_set(&socket->poller->timers, &socket->timer, SU_NEVER);
    socket->multi = NULL;
    socket->easy = NULL;
    socket->connected = false;
}

void su_socket_want_write(struct su_socket *socket, bool wanted) {
    if (socket->connected)
        set_events(socket, wanted ? SU_READ | SU_WRITE : SU_READ);
}

ssize_t su_socket_send(struct su_socket *socket, const char *bytes, size_t size) {
    size_t sent = 0;
    CURLcode result = curl_easy_send(socket->easy, bytes, size, &sent);
    return result == CURLE_OK || result == CURLE_AGAIN ? (ssize_t)sent : -1;
}

ssize_t su_socket_receive(struct su_socket *socket, char *bytes, size_t size) {
    size_t received = 0;
    CURLcode result = curl_easy_recv(socket->easy, bytes, size, &received);
    if (result == CURLE_AGAIN)
        return 0;
    return result == CURLE_OK && received > 0 ? (ssize_t)received : -1;
}

int su_socket_backlog(const struct su_socket *socket) {
    int bytes = 0;
    return ioctl(socket->fd, SIOCOUTQ, &bytes) == 0 ? bytes : 0;
}

void su_socket_wait(struct su_socket *socket, double deadline) {
    struct pollfd wanted = {.fd = socket->fd, .events = POLLIN};
    if (socket->events & SU_WRITE)
        wanted.events |= POLLOUT;
    int milliseconds = (int)MAX(1, (deadline - su_now()) * 1000);
    if (poll(&wanted, 1, milliseconds) > 0)
        socket->ready(socket, wanted.revents == POLLOUT ? SU_WRITE : SU_READ);
}
