/*
 * A ledger in a file that all processes of one user share. A lock on byte 0 guards an edit, and each member locks
 * the byte at its own number for as long as it lives. Every member keeps the last good copy, so a damaged or deleted
 * file is simply written again; and while no file can be had, that copy keeps this process within the limit.
 */
#include "gate/backend.h"
#include "gate/gate.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { NAME_SIZE = 64, EDIT_LOCK_BYTE = 0, FIRST_MEMBER_BYTE = 1 };

/* In seconds. */
static const double LOCK_RETRY = 0.0005, LOCK_TIMEOUT = 1, MEMBERS_CHECK_GAP = 0.2, REOPEN_GAP = 1;

struct machine_backend {
    struct su_backend backend;
    char name[NAME_SIZE], path[SU_FOLDER_SIZE + NAME_SIZE];
    int file, monitor;       /* descriptors, or -1 */
    int following;           /* the monitor's watch on the file, or -1 */
    bool must_write;         /* the file holds no good ledger */
    double locked_out_since; /* 0 unless another member held the lock at the last try */
    double members_check_at, open_at;
    struct su_watch watch;
    struct su_timer retry;
    struct su_ledger ledger;
    char bytes[sizeof(struct su_ledger)];
};

/* Not $XDG_RUNTIME_DIR or $TMPDIR: cron and a login shell must find the same place. */
int su_user_folder(char path[SU_FOLDER_SIZE]) {
    snprintf(path, SU_FOLDER_SIZE, "/dev/shm/su-lua-%u", (unsigned)geteuid());
    mkdir(path, 0700);
    int folder = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (folder < 0)
        return -1;
    struct stat status;
    bool ours = fstat(folder, &status) == 0 && status.st_uid == geteuid();
    if (ours && ((status.st_mode & 0777) == 0700 || fchmod(folder, 0700) == 0))
        return folder;
    close(folder);
    errno = EPERM;
    return -1;
}

static struct flock byte_at(uint64_t offset, short type) {
    return (struct flock){.l_type = type, .l_whence = SEEK_SET, .l_start = (off_t)offset, .l_len = 1};
}

static bool set_lock(int file, uint64_t offset, short type) {
    struct flock lock = byte_at(offset, type);
    return fcntl(file, F_OFD_SETLK, &lock) == 0;
}

static bool is_alive(const struct machine_backend *self, uint64_t member) {
    if (member == self->backend.member)
        return true;
    struct flock lock = byte_at(member, F_WRLCK);
    return fcntl(self->file, F_OFD_GETLK, &lock) != 0 || lock.l_type != F_UNLCK;
}

static void note_trouble(struct machine_backend *self) {
    snprintf(self->backend.trouble, sizeof self->backend.trouble,
             "the limit is not shared with other processes: %.80s: %s", self->path, strerror(errno));
}

/* Starts or ends the signals for other members' writes. */
static void follow(struct machine_backend *self, bool wanted) {
    if (wanted && self->monitor < 0) {
        self->monitor = su_file_monitor_open();
        if (self->monitor >= 0)
            su_poller_watch(self->backend.poller, self->monitor, SU_READ, &self->watch);
    }
    bool followed = self->following >= 0;
    if (self->monitor >= 0 && wanted != followed)
        su_file_monitor_follow(self->monitor, &self->following, wanted ? self->path : NULL);
}

static void drop_file(struct machine_backend *self) {
    follow(self, false);
    if (self->file >= 0)
        close(self->file);
    self->file = -1;
    self->locked_out_since = 0;
}

static void open_file(struct machine_backend *self, double now) {
    int folder = su_user_folder(self->path);
    if (folder >= 0) {
        self->file = openat(folder, self->name, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
        /* Something else in the file's place is damage like any other. */
        if (self->file < 0 && (errno == EACCES || errno == ELOOP || errno == EISDIR))
            unlinkat(folder, self->name, errno == EISDIR ? AT_REMOVEDIR : 0);
        size_t length = strlen(self->path);
        snprintf(self->path + length, sizeof self->path - length, "/%s", self->name);
    }
    self->backend.trouble[0] = '\0';
    if (self->file < 0 || !set_lock(self->file, self->backend.member, F_RDLCK)) {
        note_trouble(self);
        drop_file(self);
        self->open_at = now + REOPEN_GAP;
    }
    if (folder >= 0)
        close(folder);
}

/* Returns false while another member holds the lock; true with the lock, or with no file at all. */
static bool lock_file(struct machine_backend *self, double now) {
    if (self->file < 0 && now >= self->open_at)
        open_file(self, now);
    if (self->file < 0)
        return true;
    bool locked = set_lock(self->file, EDIT_LOCK_BYTE, F_WRLCK);
    struct stat status;
    if (fstat(self->file, &status) != 0 || status.st_nlink == 0) {
        drop_file(self);
        return false;
    }
    if (locked) {
        self->locked_out_since = 0;
        return true;
    }
    if (self->locked_out_since == 0)
        self->locked_out_since = now;
    /* The holder was stopped in mid-edit. Deleting the file moves everybody else to a new one. */
    if (now - self->locked_out_since > LOCK_TIMEOUT)
        unlink(self->path);
    return false;
}

static void dismiss_dead_members(struct machine_backend *self, double now) {
    struct su_ledger *ledger = &self->ledger;
    for (uint32_t i = ledger->row_count; i-- > 0;)
        if (!ledger->rows[i].lost && !is_alive(self, ledger->rows[i].member))
            su_gate_dismiss(ledger, ledger->rows[i].member, now);
    if (ledger->health.trust == SU_CLOSED && !is_alive(self, ledger->health.closed_by))
        su_gate_dismiss(ledger, ledger->health.closed_by, now);
}

static struct su_ledger *begin(struct su_backend *backend, double *now) {
    struct machine_backend *self = (struct machine_backend *)backend;
    if (!lock_file(self, su_now())) {
        su_timer_set(&backend->poller->timers, &self->retry, su_now() + LOCK_RETRY);
        return NULL;
    }
    *now = su_now();
    if (self->file < 0)
        return &self->ledger;
    ssize_t size = pread(self->file, self->bytes, sizeof self->bytes, 0);
    self->must_write = size < 0 || !su_ledger_load(&self->ledger, self->bytes, (size_t)size);
    if (self->must_write) {
        /* The others need a moment to find the new file and show that they live. */
        self->members_check_at = *now + 2 * SU_HEARTBEAT;
    } else if (*now >= self->members_check_at) {
        dismiss_dead_members(self, *now);
        self->members_check_at = *now + MEMBERS_CHECK_GAP;
    }
    return &self->ledger;
}

static bool commit(struct su_backend *backend, bool changed, bool wants_more) {
    struct machine_backend *self = (struct machine_backend *)backend;
    if (self->file < 0)
        return true;
    if ((changed || self->must_write) && pwrite(self->file, &self->ledger, su_ledger_size(&self->ledger), 0) < 0)
        note_trouble(self);
    /* Still under the lock, so that no edit is missed. */
    if (wants_more && su_ledger_totals(&self->ledger).members > 1)
        follow(self, true);
    else if (!su_ledger_find(&self->ledger, backend->member))
        follow(self, false);
    set_lock(self->file, EDIT_LOCK_BYTE, F_UNLCK);
    return true;
}

static void on_write(struct su_watch *watch, int fd, int events) {
    struct machine_backend *self = SU_OWNER(watch, struct machine_backend, watch);
    (void)events;
    su_wakeup_clear(fd);
    self->backend.signal(self->backend.owner, SU_BACKEND_CHANGED);
}

static void on_retry(struct su_timer *timer) {
    struct machine_backend *self = SU_OWNER(timer, struct machine_backend, retry);
    self->backend.signal(self->backend.owner, SU_BACKEND_CHANGED);
}

static void open_backend(struct su_backend *backend, const char *name) {
    struct machine_backend *self = (struct machine_backend *)backend;
    snprintf(self->name, sizeof self->name, "gate%d-%s", SU_LEDGER_FORMAT, name);
}

static bool is_last_member(const struct machine_backend *self) {
    struct flock anyone = {.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = FIRST_MEMBER_BYTE};
    return fcntl(self->file, F_OFD_GETLK, &anyone) == 0 && anyone.l_type == F_UNLCK;
}

/* If the lock is taken, the others notice when they next check for dead members. */
static void close_backend(struct su_backend *backend) {
    struct machine_backend *self = (struct machine_backend *)backend;
    double now;
    if (self->file >= 0 && begin(backend, &now)) {
        su_gate_dismiss(&self->ledger, backend->member, now);
        if (self->ledger.row_count == 0 && is_last_member(self))
            unlink(self->path);
        commit(backend, su_ledger_seal(&self->ledger), false);
    }
    drop_file(self);
    if (self->monitor >= 0) {
        su_poller_watch(backend->poller, self->monitor, 0, NULL);
        close(self->monitor);
    }
    if (backend->poller)
        su_timer_set(&backend->poller->timers, &self->retry, SU_NEVER);
    free(self);
}

struct su_backend *su_machine_backend(void) {
    struct machine_backend *self = calloc(1, sizeof *self);
    if (!self)
        return NULL;
    self->backend = (struct su_backend){.open = open_backend, .begin = begin, .commit = commit, .close = close_backend};
    self->file = -1;
    self->monitor = -1;
    self->following = -1;
    self->watch.ready = on_write;
    self->retry.fire = on_retry;
    su_ledger_init(&self->ledger);
    return &self->backend;
}
