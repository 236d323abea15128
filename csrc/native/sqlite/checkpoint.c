/* Moves a database's log into its file on a thread, since that waits for the disk. */
#include "native/sqlite/checkpoint.h"

#include <signal.h>
#include <sqlite3.h>
#include <unistd.h>

enum { BUSY_MILLISECONDS = 250 };

/* The first pass does most of the work and holds nobody up. The second keeps writers out for the rest, or a log that
 * is always being written would never start anew. */
#define CHECKPOINT_SQL "PRAGMA wal_checkpoint(PASSIVE); PRAGMA wal_checkpoint(RESTART)"

/* The first write to a new log waits for the disk too, so this thread makes one that changes nothing. */
static void start_new_log(sqlite3 *database) {
    sqlite3_stmt *query = NULL;
    char *write = NULL;
    sqlite3_exec(database, "BEGIN IMMEDIATE", NULL, NULL, NULL);
    sqlite3_prepare_v2(database, "PRAGMA user_version", -1, &query, NULL);
    if (!sqlite3_get_autocommit(database) && sqlite3_step(query) == SQLITE_ROW)
        write = sqlite3_mprintf("PRAGMA user_version = %d; COMMIT", sqlite3_column_int(query, 0));
    sqlite3_finalize(query);
    if (write)
        sqlite3_exec(database, write, NULL, NULL, NULL);
    sqlite3_free(write);
}

/* A failure only leaves the log for the next time. */
static void *run(void *argument) {
    struct su_checkpoint *checkpoint = argument;
    sqlite3 *database = NULL;
    if (sqlite3_open_v2(checkpoint->path, &database, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL) == SQLITE_OK) {
        sqlite3_busy_timeout(database, BUSY_MILLISECONDS);
        if (sqlite3_exec(database, "PRAGMA synchronous = NORMAL; " CHECKPOINT_SQL, NULL, NULL, NULL) == SQLITE_OK)
            start_new_log(database);
    }
    sqlite3_close(database);
    atomic_store(&checkpoint->running, false);
    return NULL;
}

bool su_checkpoint_start(struct su_checkpoint *checkpoint, const char *path) {
    if (atomic_load(&checkpoint->running))
        return false;
    su_checkpoint_finish(checkpoint);
    checkpoint->path = path;
    atomic_store(&checkpoint->running, true);

    /* Signals are for the host's threads. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    bool started = pthread_create(&checkpoint->thread, NULL, run, checkpoint) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (started)
        checkpoint->process = getpid();
    else
        atomic_store(&checkpoint->running, false);
    return started;
}

void su_checkpoint_finish(struct su_checkpoint *checkpoint) {
    if (checkpoint->process == getpid())
        pthread_join(checkpoint->thread, NULL);
    checkpoint->process = 0;
}
