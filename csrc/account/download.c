/* The attempt keeps its slot meanwhile. A download is tried again by itself, so that the page is not bought again. */
#include "account/download.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_TRIES = 7 }; /* a redirect counts as one */

static const double FIRST_WAIT = 0.25, LONGEST_WAIT = 30; /* in seconds; each wait is twice the last */

struct su_download {
    struct su_attempt *attempt;
    void (*done)(struct su_attempt *attempt);
    struct su_transfer transfer;
    struct su_timer next_try;
    int tries;
    char *link;
    char *url;                    /* the link, with the key if that goes in its query */
    struct curl_slist key_header; /* if it does not */
    LIST_ENTRY(su_download) entry;
};

static void forget_try(struct su_download *self) {
    su_buffer_free(&self->transfer.head);
    su_buffer_free(&self->transfer.body);
    curl_free(self->url);
    free(self->key_header.data);
    self->url = self->key_header.data = NULL;
}

static void finish(struct su_download *self, const char *problem) {
    struct su_attempt *attempt = self->attempt;
    void (*done)(struct su_attempt *) = self->done;
    attempt->opened.problem = problem;
    su_timer_set(&attempt->account->poller->timers, &self->next_try, SU_NEVER);
    LIST_REMOVE(self, entry);
    forget_try(self);
    free(self->link);
    free(self);
    done(attempt);
}

static bool has_same_part(CURLU *one, CURLU *other, CURLUPart part) {
    char *ones = NULL, *others = NULL;
    curl_url_get(one, part, &ones, CURLU_DEFAULT_PORT);
    curl_url_get(other, part, &others, CURLU_DEFAULT_PORT);
    bool same = ones && others && curl_strequal(ones, others);
    curl_free(ones);
    curl_free(others);
    return same;
}

static bool is_at_api(CURLU *link, const char *api_url) {
    CURLU *api = curl_url();
    bool same = api && !curl_url_set(api, CURLUPART_URL, api_url, 0) && has_same_part(link, api, CURLUPART_SCHEME) &&
                has_same_part(link, api, CURLUPART_HOST) && has_same_part(link, api, CURLUPART_PORT);
    curl_url_cleanup(api);
    return same;
}

static bool add_key(struct su_download *self, CURLU *link) {
    const struct su_account *account = self->attempt->account;
    const struct su_envelope *envelope = su_classifier_envelope(account->classifier);
    char *text = NULL;
    if (asprintf(&text, "%s%s", envelope->key_header ? envelope->key_header : envelope->key_query, account->key) < 0)
        return false;
    if (envelope->key_header) {
        self->key_header.data = text;
        return true;
    }
    bool added =
        strstr(self->link, text) || !curl_url_set(link, CURLUPART_QUERY, text, CURLU_APPENDQUERY | CURLU_URLENCODE);
    free(text);
    return added;
}

/* Only the API itself gets the key. Any other server must prove its name, which no private address can. */
static bool set_address(struct su_download *self) {
    CURLU *link = curl_url();
    bool valid = link && self->link && !curl_url_set(link, CURLUPART_URL, self->link, 0);
    if (valid && is_at_api(link, self->attempt->spec.url))
        valid = add_key(self, link);
    else if (valid)
        valid = curl_strnequal(self->link, "https:", strlen("https:"));
    valid = valid && !curl_url_get(link, CURLUPART_URL, &self->url, 0);
    curl_url_cleanup(link);
    return valid;
}

static bool on_sending(struct su_transfer *transfer) {
    (void)transfer;
    return true;
}

static bool follow_redirect(struct su_download *self) {
    bool is_redirect = self->transfer.status >= 300 && self->transfer.status < 400;
    char *target = is_redirect ? su_location(su_buffer_text(&self->transfer.head), self->link) : NULL;
    if (!target)
        return false;
    free(self->link);
    self->link = strdup(target);
    curl_free(target);
    return true;
}

static void on_done(struct su_transfer *transfer) {
    struct su_download *self = SU_OWNER(transfer, struct su_download, transfer);
    struct su_attempt *attempt = self->attempt;
    if (!transfer->fault && transfer->status == 200) {
        struct su_buffer link = attempt->transfer.body;
        attempt->transfer.body = transfer->body;
        transfer->body = link;
        finish(self, NULL);
    } else if (transfer->fault == SU_TOO_LARGE) {
        finish(self, "the page that the API links to is over the limit of 64 MiB");
    } else if (self->tries == MOST_TRIES || transfer->status == 401 || transfer->status == 403) {
        finish(self, "the page that the API links to could not be fetched");
    } else {
        double wait =
            MAX(ldexp(FIRST_WAIT, self->tries - 1), su_retry_after(su_buffer_text(&transfer->head), time(NULL)));
        su_timer_set(&attempt->account->poller->timers, &self->next_try,
                     su_now() + (follow_redirect(self) ? 0 : MIN(wait, LONGEST_WAIT)));
    }
}

static void on_next_try(struct su_timer *timer) {
    struct su_download *self = SU_OWNER(timer, struct su_download, next_try);
    const struct su_attempt *attempt = self->attempt;
    forget_try(self);
    if (!set_address(self)) {
        finish(self, "the API's link to the page is neither its own nor an https:// address");
        return;
    }
    self->tries++;
    self->transfer = (struct su_transfer){.method = "GET",
                                          .url = self->url,
                                          .cacert = attempt->spec.cacert,
                                          .headers = self->key_header.data ? &self->key_header : NULL,
                                          .time_limit = attempt->spec.time_limit,
                                          .sending = on_sending,
                                          .done = on_done};
    if (!su_pool_add(attempt->account->pool, &self->transfer))
        finish(self, "out of memory for the answer");
}

void su_download_start(struct su_attempt *attempt, void (*done)(struct su_attempt *attempt)) {
    struct su_download *self = malloc(sizeof *self);
    if (!self) {
        attempt->opened.problem = "out of memory for the answer";
        done(attempt);
        return;
    }
    *self = (struct su_download){.attempt = attempt,
                                 .done = done,
                                 .next_try.fire = on_next_try,
                                 .link = strdup(su_buffer_text(&attempt->transfer.body))};
    LIST_INSERT_HEAD(&attempt->account->downloads, self, entry);
    su_timer_set(&attempt->account->poller->timers, &self->next_try, su_now()); /* the pool may be closing now */
}

void su_download_give_up_all(struct su_account *account) {
    for (struct su_download *download = LIST_FIRST(&account->downloads), *next; download; download = next) {
        next = LIST_NEXT(download, entry);
        finish(download, "stopped before the page that the API links to was fetched");
    }
}
