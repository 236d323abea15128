/*
 * A ledger in Redis. An edit is a compare-and-swap, and each one is published, so every member has a fresh copy and
 * asks Redis only when the ledger has to change. Under a steady load that is two lease renewals a second.
 */
#include "gate/gate.h"
#include "native/redis/connection.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const double PATIENCE = 2, RETRY_GAP = 0.25, FAREWELL = 0.3;

/* Returns whether it swapped, Redis's time, and otherwise what is there. An empty edit only reads. */
static const char SWAP[] = "local stored, time = redis.call('GET', KEYS[1]) or '', redis.call('TIME')\n"
                           "if ARGV[2] == '' or stored:sub(1, 8) ~= ARGV[1] then\n"
                           "  return {0, time[1], time[2], stored}\n"
                           "end\n"
                           "redis.call('SET', KEYS[1], ARGV[2], 'EX', 3600)\n"
                           "redis.call('PUBLISH', KEYS[1], ARGV[2])\n"
                           "return {1, time[1], time[2], ''}";

struct redis_store {
    struct su_store store;
    struct su_link commands, news;
    struct su_timer retry;
    char key[64];
    bool current; /* `latest` and the clock have been read since the last failure */
    bool asking, committing, closing;
    double asked_at, clock_offset;
    char version[sizeof(uint64_t)];
    size_t version_size;
    struct su_ledger latest, edited;
};

static void tell(struct redis_store *self, enum su_store_signal signal) {
    if (!self->closing)
        self->store.signal(self->store.owner, signal);
}

/* If Redis has lost the ledger, our copy stays and is written back. */
static void take(struct redis_store *self, const void *bytes, size_t size) {
    self->version_size = MIN(size, sizeof self->version);
    memcpy(self->version, bytes, self->version_size);
    if (!su_ledger_load(&self->latest, bytes, size))
        self->latest.checksum = 0;
}

static void fail(struct redis_store *self, const char *problem) {
    const struct su_address *address = &self->commands.address;
    if (!self->store.trouble[0])
        snprintf(self->store.trouble, sizeof self->store.trouble,
                 "cannot use Redis at %.40s:%d (%.80s); sending nothing new until it is back", address->host,
                 address->port, problem);
    self->current = false;
    su_timer_set(&self->store.poller->timers, &self->retry, su_now() + RETRY_GAP);
}

static void on_news(redisAsyncContext *context, void *pointer, void *owner) {
    struct redis_store *self = owner;
    const redisReply *reply = pointer;
    if (!su_link_heard(&self->news, context, reply) || reply->elements != 3 || !reply->element[2]->str)
        return;
    /* Two connections keep no order between them, so news may be older than our own last edit. */
    const redisReply *message = reply->element[2];
    if (su_ledger_serial(message->str, message->len) > self->latest.serial) {
        take(self, message->str, message->len);
        tell(self, SU_STORE_CHANGED);
    }
}

static void on_swapped(redisAsyncContext *context, void *pointer, void *owner) {
    struct redis_store *self = owner;
    const redisReply *reply = pointer;
    bool was_commit = self->committing, swapped = false;
    self->asking = self->committing = false;
    if (!su_link_heard(&self->commands, context, reply)) {
        fail(self, self->commands.problem);
        if (!self->closing)
            su_link_close(&self->news);
    } else if (reply->type != REDIS_REPLY_ARRAY || reply->elements != 4) {
        fail(self, reply->str ? reply->str : "an unexpected reply");
    } else {
        redisReply *const *parts = reply->element;
        double time = (double)strtoll(parts[1]->str, NULL, 10) + (double)strtoll(parts[2]->str, NULL, 10) / 1e6;
        /* If this process was paused meanwhile, neither the time nor the slots can be relied on. */
        self->current = su_now() - self->asked_at < PATIENCE;
        self->clock_offset = time - su_now();
        self->store.trouble[0] = '\0';
        swapped = parts[0]->integer && self->current;
        if (!parts[0]->integer)
            take(self, parts[3]->str, parts[3]->len);
        else if (self->edited.serial > self->latest.serial)
            take(self, &self->edited, su_ledger_size(&self->edited));
    }
    tell(self, swapped ? SU_STORE_ACCEPTED : was_commit ? SU_STORE_REJECTED : SU_STORE_CHANGED);
}

static void swap(struct redis_store *self, size_t size) {
    const char *words[] = {"EVAL", SWAP, "1", self->key, self->version, (const char *)&self->edited};
    const size_t sizes[] = {4, sizeof SWAP - 1, 1, strlen(self->key), self->version_size, size};
    self->asked_at = su_now();
    self->asking = su_link_send(&self->commands, on_swapped, self, 6, words, sizes);
    if (!self->asking)
        fail(self, self->commands.problem);
    else if (!self->news.context && !self->closing)
        su_link_send(&self->news, on_news, self, 2, (const char *[]){"SUBSCRIBE", self->key}, NULL);
}

static struct su_ledger *begin(struct su_store *store, double *now) {
    struct redis_store *self = (struct redis_store *)store;
    if (!self->current && !self->asking && !self->retry.order)
        swap(self, 0);
    if (!self->current || self->asking)
        return NULL;
    *now = su_now() + self->clock_offset;
    su_ledger_copy(&self->edited, &self->latest);
    return &self->edited;
}

static bool commit(struct su_store *store, bool changed, bool hungry) {
    struct redis_store *self = (struct redis_store *)store;
    (void)hungry;
    if (!changed)
        return true;
    self->edited.serial++;
    su_ledger_seal(&self->edited);
    self->committing = true;
    swap(self, su_ledger_size(&self->edited));
    return false;
}

/* A commit that could not even be sent is turned down from here. */
static void on_retry(struct su_timer *timer) {
    struct redis_store *self = SU_OWNER(timer, struct redis_store, retry);
    bool was_commit = self->committing;
    self->committing = false;
    tell(self, was_commit ? SU_STORE_REJECTED : SU_STORE_CHANGED);
}

static void open_store(struct su_store *store, const char *name) {
    struct redis_store *self = (struct redis_store *)store;
    snprintf(self->key, sizeof self->key, "su:gate%d:%s", SU_LEDGER_FORMAT, name);
    self->commands.poller = self->news.poller = store->poller;
}

/* The engine has stopped turning, so this waits for Redis by itself, briefly. If it fails, the lease runs out. */
static void say_farewell(struct redis_store *self) {
    double now, give_up_at = su_now() + FAREWELL;
    while (self->current && self->commands.context && su_now() < give_up_at) {
        if (self->asking) {
            su_link_wait(&self->commands, give_up_at);
        } else if (begin(&self->store, &now)) {
            su_gate_dismiss(&self->edited, self->store.member, now);
            if (commit(&self->store, su_ledger_seal(&self->edited), false))
                return;
        }
    }
}

static void close_store(struct su_store *store) {
    struct redis_store *self = (struct redis_store *)store;
    self->closing = true;
    say_farewell(self);
    su_link_close(&self->commands);
    su_link_close(&self->news);
    if (store->poller)
        su_timer_set(&store->poller->timers, &self->retry, SU_NEVER);
    free(self);
}

struct su_store *su_redis_store(const struct su_address *address) {
    struct redis_store *self = calloc(1, sizeof *self);
    if (!self)
        return NULL;
    self->store = (struct su_store){.open = open_store, .begin = begin, .commit = commit, .close = close_store};
    self->commands = self->news = (struct su_link){.address = *address, .patience = PATIENCE};
    self->retry.fire = on_retry;
    su_ledger_init(&self->latest);
    return &self->store;
}
