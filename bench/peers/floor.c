/* The least that a client can cost: bare libcurl over HTTP/1.1, dropping every answer. Usage: floor COUNT SLOTS */
#include "loop/poller.h"

#include <curl/curl.h>
#include <stdio.h>
#include <stdlib.h>

static CURLM *multi;
static struct su_poller poller;
static long started;

static void on_ready(struct su_watch *watch, int fd, int events) {
    (void)watch;
    curl_multi_socket_action(multi, fd, events, &(int){0});
}

static void on_timer(struct su_timer *timer) {
    (void)timer;
    on_ready(NULL, CURL_SOCKET_TIMEOUT, 0);
}

static int set_watch(CURL *easy, curl_socket_t fd, int what, void *user, void *socket) {
    static struct su_watch watch = {on_ready};
    (void)easy, (void)user, (void)socket;
    su_poller_watch(&poller, fd, what & CURL_POLL_INOUT, &watch);
    return 0;
}

static int set_timer(CURLM *handle, long milliseconds, void *user) {
    static struct su_timer timer = {.fire = on_timer};
    (void)handle, (void)user;
    su_timer_set(&poller.timers, &timer, milliseconds < 0 ? SU_NEVER : su_now() + (double)milliseconds / 1000);
    return 0;
}

static size_t drop(char *data, size_t one, size_t size, void *user) {
    (void)data, (void)one, (void)user;
    return size;
}

static void start_next(CURL *easy) {
    started++;
    char url[256];
    snprintf(url, sizeof url, "%s/getPageSource?url=https://site.test/page/%ld", getenv("SCRAPEUNBLOCKER_BASE_URL"),
             started);
    curl_easy_setopt(easy, CURLOPT_URL, url);
    curl_multi_add_handle(multi, easy);
}

static CURLMsg *next_finished(void) {
    int left;
    return curl_multi_info_read(multi, &left);
}

int main(int argc, char **argv) {
    if (argc != 3 || !su_poller_open(&poller))
        return 2;
    long count = strtol(argv[1], NULL, 10);
    long slots = strtol(argv[2], NULL, 10);
    char key[256];
    snprintf(key, sizeof key, "x-scrapeunblocker-key: %s", getenv("SCRAPEUNBLOCKER_KEY"));
    struct curl_slist *headers = curl_slist_append(NULL, key);
    multi = curl_multi_init();
    curl_multi_setopt(multi, CURLMOPT_SOCKETFUNCTION, set_watch);
    curl_multi_setopt(multi, CURLMOPT_TIMERFUNCTION, set_timer);
    while (started < MIN(slots, count)) {
        CURL *easy = curl_easy_init();
        curl_easy_setopt(easy, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
        curl_easy_setopt(easy, CURLOPT_CAINFO, getenv("SU_CACERT"));
        curl_easy_setopt(easy, CURLOPT_CAPATH, NULL);
        curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
        curl_easy_setopt(easy, CURLOPT_POSTFIELDS, "");
        curl_easy_setopt(easy, CURLOPT_HTTPHEADER, headers);
        curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, drop);
        start_next(easy);
    }
    for (long done = 0; done < count;) {
        su_poller_turn(&poller, true);
        for (CURLMsg *message = next_finished(); message; message = next_finished()) {
            done++;
            CURL *easy = message->easy_handle;
            if (message->data.result != CURLE_OK)
                return 1;
            curl_multi_remove_handle(multi, easy);
            if (started < count)
                start_next(easy);
        }
    }
    return 0;
}
