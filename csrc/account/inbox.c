/*
 * Entries go one after another into one file while the other's wait to be released; then the files change places. So
 * the same few pages of the kernel's cache are used again and again. A file starts with the key of a stuck handler.
 */
#include "account/inbox.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

enum { FORMAT = 1, SMALLEST_TURN = 256 << 10, CHECKS_UNTIL_STUCK = 5 };

static const double CHECK_SECONDS = 0.1;

struct header {
    uint64_t checksum; /* of the rest, and of the parts */
    uint64_t serial;   /* each is one more than the last, so what an earlier turn has left is not read */
    uint32_t format;
    int32_t status, rule;
    uint32_t sizes[SU_INBOX_PARTS];
};

struct file {
    int fd;
    off_t end;
    uint64_t last_serial;
};

struct su_inbox {
    struct su_service service;
    struct su_order opening, checking;
    struct su_timer check;
    struct su_engine *engine;

    pthread_mutex_t mutex; /* guards the rest */
    struct file files[2];
    int current;
    uint64_t next_serial, released;
    char watched[SU_INBOX_KEY_SIZE];
    int checks; /* since it last changed */
    bool is_checking;
};

/* Fletcher's sums, by words. They find a torn write, or bytes that never reached the disk, at the speed of memory. */
static void add_to_sums(uint64_t sums[2], const char *bytes, size_t size) {
    uint64_t sum = sums[0], sum_of_sums = sums[1];
    size_t at = 0;
#pragma GCC unroll 4
    for (uint64_t word; at + sizeof word <= size; at += sizeof word) {
        memcpy(&word, bytes + at, sizeof word);
        sum += word;
        sum_of_sums += sum;
    }
    for (; at < size; at++) {
        sum += (unsigned char)bytes[at];
        sum_of_sums += sum;
    }
    sums[0] = sum;
    sums[1] = sum_of_sums;
}

static uint64_t checksum(const struct header *header, const struct su_span parts[SU_INBOX_PARTS]) {
    uint64_t sums[2] = {1, 0};
    add_to_sums(sums, (const char *)header + sizeof header->checksum, sizeof *header - sizeof header->checksum);
    for (int part = 0; part < SU_INBOX_PARTS; part++)
        add_to_sums(sums, parts[part].data, parts[part].size);
    return sums[0] ^ (sums[1] << 32 | sums[1] >> 32);
}

static struct file *file_to_write(struct su_inbox *inbox) {
    struct file *other = &inbox->files[!inbox->current];
    if (inbox->files[inbox->current].end >= SMALLEST_TURN && other->last_serial <= inbox->released) {
        inbox->current = !inbox->current;
        other->end = SU_INBOX_KEY_SIZE;
    }
    return &inbox->files[inbox->current];
}

uint64_t su_inbox_write(struct su_inbox *inbox, const struct su_inbox_entry *entry) {
    struct header header = {.format = FORMAT, .status = entry->status, .rule = entry->rule};
    struct iovec pieces[1 + SU_INBOX_PARTS] = {{&header, sizeof header}};
    ssize_t size = sizeof header;
    for (int part = 0; part < SU_INBOX_PARTS; part++) {
        header.sizes[part] = (uint32_t)entry->parts[part].size;
        pieces[1 + part] = (struct iovec){(void *)entry->parts[part].data, entry->parts[part].size};
        size += (ssize_t)entry->parts[part].size;
    }

    pthread_mutex_lock(&inbox->mutex);
    struct file *file = file_to_write(inbox);
    header.serial = inbox->next_serial;
    header.checksum = checksum(&header, entry->parts);
    bool written = file->fd >= 0 && pwritev(file->fd, pieces, SU_COUNT(pieces), file->end) == size;
    if (written) {
        file->end += size;
        file->last_serial = inbox->next_serial++;
    }
    pthread_mutex_unlock(&inbox->mutex);
    return written ? header.serial : 0;
}

bool su_inbox_next(struct su_span file, size_t *offset, struct su_inbox_entry *entry) {
    struct header header;
    size_t at = MAX(*offset, SU_INBOX_KEY_SIZE);
    if (file.size < at + sizeof header)
        return false;
    memcpy(&header, file.data + at, sizeof header);
    at += sizeof header;
    if (header.format != FORMAT || (entry->serial && header.serial != entry->serial + 1))
        return false;
    for (int part = 0; part < SU_INBOX_PARTS; part++) {
        if (header.sizes[part] > file.size - at)
            return false;
        entry->parts[part] = (struct su_span){file.data + at, header.sizes[part]};
        at += header.sizes[part];
    }
    entry->serial = header.serial;
    entry->status = header.status;
    entry->rule = header.rule;
    *offset = at;
    return header.checksum == checksum(&header, entry->parts);
}

struct su_span su_inbox_stuck_on(struct su_span file) {
    return (struct su_span){file.data, strnlen(file.data, MIN(file.size, SU_INBOX_KEY_SIZE))};
}

/* If this fails, a page that hangs is only tried once more. */
static bool write_watched(const struct su_inbox *inbox) {
    return pwrite(inbox->files[0].fd, inbox->watched, strlen(inbox->watched) + 1, 0) > 0;
}

static void on_check(struct su_timer *timer) {
    struct su_inbox *inbox = SU_OWNER(timer, struct su_inbox, check);
    pthread_mutex_lock(&inbox->mutex);
    if (++inbox->checks == CHECKS_UNTIL_STUCK && inbox->watched[0])
        write_watched(inbox);
    inbox->is_checking = inbox->checks < CHECKS_UNTIL_STUCK;
    if (inbox->is_checking)
        su_poller_set_timeout(su_engine_poller(inbox->engine), timer, CHECK_SECONDS);
    pthread_mutex_unlock(&inbox->mutex);
}

static void on_checking(struct su_order *order) {
    struct su_inbox *inbox = SU_OWNER(order, struct su_inbox, checking);
    su_poller_set_timeout(su_engine_poller(inbox->engine), &inbox->check, CHECK_SECONDS);
}

void su_inbox_watch(struct su_inbox *inbox, const char *key) {
    pthread_mutex_lock(&inbox->mutex);
    bool must_start = false;
    if (strcmp(key, inbox->watched) != 0) {
        if (inbox->watched[0] && inbox->checks >= CHECKS_UNTIL_STUCK) {
            inbox->watched[0] = '\0';
            write_watched(inbox);
        }
        *(char *)mempcpy(inbox->watched, key, strnlen(key, sizeof inbox->watched - 1)) = '\0';
        inbox->checks = 0;
        must_start = !inbox->is_checking;
        inbox->is_checking = true;
    }
    pthread_mutex_unlock(&inbox->mutex);
    if (must_start)
        su_engine_order(inbox->engine, &inbox->checking, NULL);
}

void su_inbox_release(struct su_inbox *inbox, uint64_t serial) {
    pthread_mutex_lock(&inbox->mutex);
    inbox->released = serial;
    pthread_mutex_unlock(&inbox->mutex);
}

void su_inbox_stop(struct su_inbox *inbox) {
    pthread_mutex_lock(&inbox->mutex);
    for (size_t i = 0; i < SU_COUNT(inbox->files); i++) {
        if (inbox->files[i].fd >= 0)
            close(inbox->files[i].fd);
        inbox->files[i].fd = -1;
    }
    inbox->watched[0] = '\0';
    pthread_mutex_unlock(&inbox->mutex);
}

bool su_inbox_start(struct su_inbox *inbox, const char *const paths[2], uint64_t first_serial) {
    int error = 0;
    pthread_mutex_lock(&inbox->mutex);
    for (size_t i = 0; i < SU_COUNT(inbox->files); i++) {
        inbox->files[i] = (struct file){.fd = open(paths[i], O_WRONLY | O_CLOEXEC), .end = SU_INBOX_KEY_SIZE};
        if (inbox->files[i].fd < 0)
            error = errno;
    }
    inbox->next_serial = first_serial;
    inbox->released = 0;
    pthread_mutex_unlock(&inbox->mutex);
    errno = error;
    return error == 0;
}

static void on_opening(struct su_order *order) {
    struct su_inbox *inbox = SU_OWNER(order, struct su_inbox, opening);
    su_engine_serve(inbox->engine, &inbox->service);
}

static void close_inbox(struct su_service *service) {
    struct su_inbox *inbox = SU_OWNER(service, struct su_inbox, service);
    su_inbox_stop(inbox);
    su_poller_set_timeout(su_engine_poller(inbox->engine), &inbox->check, SU_NEVER);
    pthread_mutex_destroy(&inbox->mutex);
    free(inbox);
}

struct su_inbox *su_inbox_new(struct su_engine *engine) {
    struct su_inbox *inbox = malloc(sizeof *inbox);
    if (!inbox)
        return NULL;
    *inbox = (struct su_inbox){
        .service.close = close_inbox,
        .opening.run = on_opening,
        .checking.run = on_checking,
        .check.fire = on_check,
        .engine = engine,
        .mutex = PTHREAD_MUTEX_INITIALIZER,
        .files = {{.fd = -1}, {.fd = -1}},
    };
    su_engine_order(engine, &inbox->opening, NULL);
    return inbox;
}
