/*
 * su.native.log: appends answers to the files answers.N of a job's folder. Each entry is a zstd frame with a checksum,
 * which holds a line of numbers and then the entry's parts. su.store.file.log reads them.
 *
 * The file `reserve` holds enough disk space for the answers that are in flight. When the disk is full it becomes the
 * last of the numbered files, and nothing more is sent.
 *
 * The file `spare` is one whose answers are no longer needed. It becomes the next numbered one, since the kernel takes
 * far less to write over a file than to grow one. Each entry names its file, which tells it from those left over.
 */
#include "account/log.h"
#include "util/buffer.h"
#include "util/lua_api.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zstd.h>

#define LOG_TYPE "su.log"
#define RESERVE "reserve"
#define SPARE "spare"

enum {
    FORMAT = 1,
    OFFSET_BITS = 28, /* a position is a file's number, and then an offset */
    FULL_FILE = 64 << 20,
    FULL_BRIEF_FILE = 4 << 20, /* such files are deleted as the run goes on */
    LARGE_BODY = 4 << 20,      /* one that is larger gets the quick level, since the engine waits for it */
    USUAL_LEVEL = 1,
    QUICK_LEVEL = -4,
    LARGEST_KEPT_BUFFER = 4 << 20,
    FIRST_ENTRY_SIZE = 16 << 10,
    NAME_SIZE = 32,
};

/* A label starts with this if its answer is needed only until its handler has run, and so is not worth compressing. */
static const char BRIEF = '-';

struct log {
    struct su_log interface;
    _Atomic int holders;

    pthread_mutex_t mutex; /* guards the rest */
    int folder, file, reserve;
    int number; /* of `file`, or of the next one while that is not open */
    off_t end, reserved;
    double large_entry; /* a size that few of the recent entries have passed */
    int error;          /* why nothing more may be sent */
    ZSTD_CCtx *packer;
    struct su_buffer plain, packed;
};

static struct log *log_of(struct su_log *interface) {
    return SU_OWNER(interface, struct log, interface);
}

static void close_descriptor(int *descriptor) {
    if (*descriptor >= 0)
        close(*descriptor);
    *descriptor = -1;
}

static void end_file(struct log *log) {
    log->number += log->file >= 0;
    log->end = 0;
    close_descriptor(&log->file);
}

static const char *file_name(const struct log *log, char name[NAME_SIZE]) {
    snprintf(name, NAME_SIZE, "answers.%d", log->number);
    return name;
}

static int create(const struct log *log, const char *name) {
    return openat(log->folder, name, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
}

/* A file system that cannot reserve space is used without. */
static bool grow_reserve(struct log *log, off_t size) {
    if (log->reserve < 0)
        log->reserve = create(log, RESERVE);
    if (log->reserve < 0 || (fallocate(log->reserve, 0, 0, size) != 0 && errno != EOPNOTSUPP && errno != EINTR))
        return false;
    log->reserved = size;
    return true;
}

static bool has_room(struct su_log *interface, int attempts) {
    struct log *log = log_of(interface);
    pthread_mutex_lock(&log->mutex);
    off_t needed = (off_t)(log->large_entry * (attempts + 1));
    if (log->folder >= 0 && !log->error && needed > log->reserved && !grow_reserve(log, needed + needed / 4))
        log->error = errno;
    bool is_fine = !log->error;
    pthread_mutex_unlock(&log->mutex);
    return is_fine;
}

static bool join_parts(struct su_buffer *plain, int number, const struct su_log_entry *entry) {
    const struct su_span *parts = entry->parts;
    char line[256];
    int length = snprintf(line, sizeof line, "%d %d %lld %d %d %d %d %zu %zu %zu %zu %zu %zu\n", FORMAT, number,
                          (long long)entry->time, entry->status, entry->rule, entry->announced, entry->remaining,
                          parts[SU_LOG_LABEL].size, parts[SU_LOG_KIND].size, parts[SU_LOG_CODE].size,
                          parts[SU_LOG_REQUEST_ID].size, parts[SU_LOG_MESSAGE].size, parts[SU_LOG_HEAD].size);
    plain->size = 0;
    bool is_fine = su_buffer_append(plain, line, (size_t)length);
    for (int part = 0; is_fine && part < SU_LOG_PARTS; part++)
        is_fine = parts[part].size == 0 || su_buffer_append(plain, parts[part].data, parts[part].size);
    return is_fine;
}

/* Leaves the entry's frame in `packed`. */
static bool pack(struct log *log, const struct su_log_entry *entry, bool is_brief) {
    log->packed.size = 0;
    if (!join_parts(&log->plain, log->number, entry) ||
        !su_buffer_reserve(&log->packed, ZSTD_compressBound(log->plain.size)))
        return false;
    int level = log->plain.size > LARGE_BODY ? QUICK_LEVEL : USUAL_LEVEL;
    ZSTD_CCtx_setParameter(log->packer, ZSTD_c_compressionLevel, is_brief ? ZSTD_minCLevel() : level);
    size_t size = ZSTD_compress2(log->packer, log->packed.data, log->packed.capacity, log->plain.data, log->plain.size);
    log->packed.size = ZSTD_isError(size) ? 0 : size;
    return log->packed.size > 0;
}

static bool write_packed(struct log *log) {
    char name[NAME_SIZE];
    if (log->file < 0) {
        renameat(log->folder, SPARE, log->folder, file_name(log, name));
        log->file = create(log, name);
    }
    for (size_t done = 0; done < log->packed.size;) {
        ssize_t size =
            log->file < 0 ? -1
                          : pwrite(log->file, log->packed.data + done, log->packed.size - done, log->end + (off_t)done);
        if (size < 0)
            return false;
        done += (size_t)size;
    }
    return true;
}

/* Goes on in the space that was reserved. */
static bool use_reserve(struct log *log) {
    char name[NAME_SIZE];
    log->error = errno;
    if (log->reserve < 0)
        return false;
    end_file(log);
    renameat(log->folder, RESERVE, log->folder, file_name(log, name));
    log->file = log->reserve;
    log->reserve = -1;
    return true;
}

static struct su_log_place append(struct su_log *interface, const struct su_log_entry *entry) {
    struct log *log = log_of(interface);
    struct su_log_place place = {0};
    bool is_brief = entry->parts[SU_LOG_LABEL].data[0] == BRIEF;
    pthread_mutex_lock(&log->mutex);
    if (log->end >= (is_brief && !log->error ? FULL_BRIEF_FILE : FULL_FILE))
        end_file(log);
    if (log->folder >= 0 && pack(log, entry, is_brief) &&
        (write_packed(log) || (use_reserve(log) && pack(log, entry, is_brief) && write_packed(log)))) {
        place.position = ((int64_t)log->number << OFFSET_BITS) + log->end;
        place.size = (int64_t)log->packed.size;
        log->end += place.size;
        log->large_entry +=
            ((double)place.size - log->large_entry) * ((double)place.size > log->large_entry ? 0.5 : 0.01);
    }
    if (log->plain.capacity > LARGEST_KEPT_BUFFER) {
        su_buffer_free(&log->plain);
        su_buffer_free(&log->packed);
    }
    pthread_mutex_unlock(&log->mutex);
    return place;
}

static void hold(struct su_log *interface) {
    log_of(interface)->holders++;
}

static void let_go(struct su_log *interface) {
    struct log *log = log_of(interface);
    if (atomic_fetch_sub(&log->holders, 1) > 1)
        return;
    close_descriptor(&log->file);
    close_descriptor(&log->reserve);
    close_descriptor(&log->folder);
    ZSTD_freeCCtx(log->packer);
    su_buffer_free(&log->plain);
    su_buffer_free(&log->packed);
    pthread_mutex_destroy(&log->mutex);
    free(log);
}

/* The userdata holds a pointer to the interface, which is all that the core knows of it. */
static struct su_log **check_slot(lua_State *L) {
    return luaL_checkudata(L, 1, LOG_TYPE);
}

static int log_collect(lua_State *L) {
    struct su_log **slot = check_slot(L);
    if (*slot)
        let_go(*slot);
    *slot = NULL;
    return 0;
}

/* close() ends the writing. Answers that still come are not written. */
static int log_close(lua_State *L) {
    struct log *log = log_of(*check_slot(L));
    pthread_mutex_lock(&log->mutex);
    if (log->folder >= 0)
        unlinkat(log->folder, RESERVE, 0);
    close_descriptor(&log->file);
    close_descriptor(&log->reserve);
    close_descriptor(&log->folder);
    pthread_mutex_unlock(&log->mutex);
    return 0;
}

/* problem() says why nothing more may be sent, if that is so. */
static int log_problem(lua_State *L) {
    struct log *log = log_of(*check_slot(L));
    pthread_mutex_lock(&log->mutex);
    int error = log->error;
    pthread_mutex_unlock(&log->mutex);
    if (!error)
        return 0;
    lua_pushstring(L, strerror(error));
    return 1;
}

/* open(folder, first_number) */
static int open_log(lua_State *L) {
    const char *folder = luaL_checkstring(L, 1);
    int number = (int)luaL_checkinteger(L, 2);
    struct su_log **slot = su_new_object(L, LOG_TYPE, sizeof(struct su_log *));
    struct log *log = malloc(sizeof *log);
    if (!log)
        return luaL_error(L, "not enough memory");
    *log = (struct log){
        .interface = {.has_room = has_room, .append = append, .hold = hold, .let_go = let_go},
        .holders = 1,
        .mutex = PTHREAD_MUTEX_INITIALIZER,
        .packer = ZSTD_createCCtx(),
        .folder = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC),
        .file = -1,
        .reserve = -1,
        .number = number,
        .large_entry = FIRST_ENTRY_SIZE,
    };
    *slot = &log->interface;
    if (log->folder < 0 || !log->packer)
        return luaL_fileresult(L, false, folder);
    ZSTD_CCtx_setParameter(log->packer, ZSTD_c_checksumFlag, 1);
    return 1;
}

SU_EXPORT int luaopen_su_native_log(lua_State *L) {
    static const luaL_Reg methods[] = {
        {"problem", log_problem}, {"close", log_close}, {"__gc", log_collect}, {NULL, NULL}};
    su_define_type(L, LOG_TYPE, methods);
    lua_newtable(L);
    lua_pushcfunction(L, open_log);
    lua_setfield(L, -2, "open");
    lua_pushinteger(L, 1 << OFFSET_BITS);
    lua_setfield(L, -2, "FILE_SPAN");
    return 1;
}
