/*
 * A ledger in Redis. An edit is a compare-and-swap, and each one is published, so every member has a fresh copy and
 * asks Redis only when the ledger has to change. Under a steady load that is two lease renewals a second.
 */
#include "gate/gate.h"
#include "native/redis/connection.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* In seconds. */
static const double REPLY_TIMEOUT = 2, RETRY_GAP = 0.25, POLL_GAP = 0.1, LEAVE_SECONDS = 0.3;

/*
 * Takes the version that was edited, which is the ledger's first 8 bytes, and the edit. An empty edit only reads.
 * That begins with a write of nothing, so that a server which would refuse an edit does not pass for one that works.
 * A ledger that nobody edits expires after an hour.
 */
static const char SWAP[] = "local stored, time = redis.call('GET', KEYS[1]) or '', redis.call('TIME')\n"
                           "if ARGV[2] == '' then redis.call('SETRANGE', KEYS[1], 0, '') end\n"
                           "if ARGV[2] == '' or stored:sub(1, 8) ~= ARGV[1] then\n"
                           "  return {0, time[1], time[2], stored}\n"
                           "end\n"
                           "redis.call('SET', KEYS[1], ARGV[2], 'EX', 3600)\n"
                           "redis.pcall('PUBLISH', KEYS[1], ARGV[2])\n"
                           "return {1, time[1], time[2], ''}";

/* The parts of its reply. REPLY_STORED is what Redis holds, unless it swapped. */
enum { REPLY_SWAPPED, REPLY_SECONDS, REPLY_MICROSECONDS, REPLY_STORED, REPLY_PARTS };

/* The parts of a published message. */
enum { MESSAGE_KIND, MESSAGE_CHANNEL, MESSAGE_CONTENT, MESSAGE_PARTS };

struct redis_backend {
    struct su_backend backend;
    struct su_address address;
    struct su_connection commands, subscription;
    struct su_timer retry, poll;
    char key[64];
    bool current;    /* `latest` and the clock have been read since the last failure */
    bool swapping;   /* SWAP has been sent, and not answered */
    bool committing; /* the owner waits to learn whether its edit is accepted */
    bool polling;    /* the subscription was refused, as it is for a user with no channels */
    bool closing;
    double swap_sent_at;
    double clock_offset;            /* Redis's time less ours */
    char version[sizeof(uint64_t)]; /* of what Redis holds, even if that is damaged */
    size_t version_size;
    struct su_ledger latest, edited;
};

static void signal_owner(struct redis_backend *self, enum su_backend_signal signal) {
    if (!self->closing)
        self->backend.signal(self->backend.owner, signal);
}

/* If Redis has lost the ledger, our copy stays and is written back. */
static void set_latest(struct redis_backend *self, const void *bytes, size_t size) {
    self->version_size = MIN(size, sizeof self->version);
    memcpy(self->version, bytes, self->version_size);
    if (!su_ledger_load(&self->latest, bytes, size))
        self->latest.checksum = 0;
}

static const char *advice_for(const char *problem) {
    if (strstr(problem, "UNTRUSTED "))
        return "check its name and SU_REDIS_CACERT";
    if (strstr(problem, "NOAUTH ") || strstr(problem, "WRONGPASS "))
        return "set SU_REDIS_PASSWORD";
    if (strstr(problem, "NOPERM ") || strstr(problem, "ACL failure") || strstr(problem, "user executing the script"))
        return "grant its user ~su:* &su:* +@all -@dangerous";
    return "sending nothing new until it is back";
}

/* The subscription is made again too, since it may be to a server that is no longer the primary. */
static void fail(struct redis_backend *self, const char *problem) {
    const struct su_endpoint *endpoint = &self->address.endpoint;
    if (!self->backend.trouble[0])
        snprintf(self->backend.trouble, sizeof self->backend.trouble, "cannot use Redis at %.40s:%d (%.80s); %.44s",
                 endpoint->server, endpoint->port, problem, advice_for(problem));
    self->current = false;
    su_connection_close(&self->subscription);
    su_timer_set(&self->backend.poller->timers, &self->retry, su_now() + RETRY_GAP);
}

static void on_subscribed(void *owner, redisReply *reply, const char *problem) {
    struct redis_backend *self = owner;
    (void)problem;
    self->polling = !reply;
    freeReplyObject(reply);
}

static void on_published(void *owner, redisReply *reply, const char *problem) {
    struct redis_backend *self = owner;
    const redisReply *message = reply->elements == MESSAGE_PARTS ? reply->element[MESSAGE_CONTENT] : NULL;
    (void)problem;
    /* Two connections keep no order between them, so a message may be older than our own last edit. */
    if (message && message->str && su_ledger_serial(message->str, message->len) > self->latest.serial) {
        set_latest(self, message->str, message->len);
        signal_owner(self, SU_BACKEND_CHANGED);
    }
    freeReplyObject(reply);
}

/* Returns whether our edit counts. */
static bool read_swap_reply(struct redis_backend *self, redisReply *const *parts) {
    double seconds = (double)strtoll(parts[REPLY_SECONDS]->str, NULL, 10);
    double microseconds = (double)strtoll(parts[REPLY_MICROSECONDS]->str, NULL, 10);
    /* If this process was stopped meanwhile, neither the time nor the slots can be relied on. */
    self->current = su_now() - self->swap_sent_at < REPLY_TIMEOUT;
    self->clock_offset = seconds + microseconds / 1e6 - su_now();
    self->backend.trouble[0] = '\0';
    if (!parts[REPLY_SWAPPED]->integer) {
        set_latest(self, parts[REPLY_STORED]->str, parts[REPLY_STORED]->len);
        return false;
    }
    if (self->edited.serial > self->latest.serial)
        set_latest(self, &self->edited, su_ledger_size(&self->edited));
    return self->current;
}

static void on_swapped(void *owner, redisReply *reply, const char *problem) {
    struct redis_backend *self = owner;
    enum su_backend_signal signal = self->committing ? SU_BACKEND_REJECTED : SU_BACKEND_CHANGED;
    self->swapping = false;
    self->committing = false;
    if (!reply)
        fail(self, problem);
    else if (reply->type != REDIS_REPLY_ARRAY || reply->elements != REPLY_PARTS)
        fail(self, "an unexpected reply");
    else if (read_swap_reply(self, reply->element))
        signal = SU_BACKEND_ACCEPTED;
    freeReplyObject(reply);
    signal_owner(self, signal);
}

static void subscribe(struct redis_backend *self) {
    const char *words[] = {"SUBSCRIBE", self->key};
    su_connection_send(&self->subscription, on_subscribed, self, SU_COUNT(words), words, NULL);
}

/* Offers Redis `size` bytes of the edited ledger. */
static void swap(struct redis_backend *self, size_t size) {
    const char *words[] = {"EVAL", SWAP, "1", self->key, self->version, (const char *)&self->edited};
    const size_t sizes[] = {strlen(words[0]),  strlen(SWAP),       strlen(words[2]),
                            strlen(self->key), self->version_size, size};
    self->swap_sent_at = su_now();
    self->swapping = su_connection_send(&self->commands, on_swapped, self, SU_COUNT(words), words, sizes);
    if (!self->swapping)
        fail(self, "not enough memory");
    else if (!su_connection_is_open(&self->subscription) && !self->closing)
        subscribe(self);
}

static struct su_ledger *begin(struct su_backend *backend, double *now) {
    struct redis_backend *self = (struct redis_backend *)backend;
    if (!self->current && !self->swapping && !su_timer_is_set(&self->retry))
        swap(self, 0);
    if (!self->current || self->swapping)
        return NULL;
    *now = su_now() + self->clock_offset;
    su_ledger_copy(&self->edited, &self->latest);
    return &self->edited;
}

static bool commit(struct su_backend *backend, bool changed, bool wants_more) {
    struct redis_backend *self = (struct redis_backend *)backend;
    if (self->polling && (changed || wants_more) && !su_timer_is_set(&self->poll))
        su_timer_set(&backend->poller->timers, &self->poll, su_now() + POLL_GAP);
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
    struct redis_backend *self = SU_OWNER(timer, struct redis_backend, retry);
    bool was_commit = self->committing;
    self->committing = false;
    signal_owner(self, was_commit ? SU_BACKEND_REJECTED : SU_BACKEND_CHANGED);
}

static void on_poll(struct su_timer *timer) {
    struct redis_backend *self = SU_OWNER(timer, struct redis_backend, poll);
    if (self->current && !self->swapping)
        swap(self, 0);
}

static void open_backend(struct su_backend *backend, const char *name) {
    struct redis_backend *self = (struct redis_backend *)backend;
    snprintf(self->key, sizeof self->key, "su:gate%d:%s", SU_LEDGER_FORMAT, name);
    su_connection_init(&self->commands, &self->address, backend->poller, REPLY_TIMEOUT);
    su_connection_init(&self->subscription, &self->address, backend->poller, REPLY_TIMEOUT);
    self->subscription.on_message = on_published;
    self->subscription.message_data = self;
}

/* The engine has stopped turning, so this waits for Redis by itself, briefly. If it fails, the lease runs out. */
static void leave_ledger(struct redis_backend *self) {
    double now;
    double give_up_at = su_now() + LEAVE_SECONDS;
    while (self->current && self->commands.socket.connected && su_now() < give_up_at) {
        if (self->swapping) {
            su_socket_wait(&self->commands.socket, give_up_at);
        } else if (begin(&self->backend, &now)) {
            su_gate_dismiss(&self->edited, self->backend.member, now);
            if (commit(&self->backend, su_ledger_seal(&self->edited), false))
                return;
        }
    }
}

static void close_backend(struct su_backend *backend) {
    struct redis_backend *self = (struct redis_backend *)backend;
    self->closing = true;
    leave_ledger(self);
    su_connection_close(&self->commands);
    su_connection_close(&self->subscription);
    if (backend->poller) {
        su_timer_set(&backend->poller->timers, &self->retry, SU_NEVER);
        su_timer_set(&backend->poller->timers, &self->poll, SU_NEVER);
    }
    free(self);
}

struct su_backend *su_redis_backend(const struct su_address *address) {
    struct redis_backend *self = calloc(1, sizeof *self);
    if (!self)
        return NULL;
    self->backend = (struct su_backend){.open = open_backend, .begin = begin, .commit = commit, .close = close_backend};
    self->address = *address;
    self->retry.fire = on_retry;
    self->poll.fire = on_poll;
    su_ledger_init(&self->latest);
    return &self->backend;
}
