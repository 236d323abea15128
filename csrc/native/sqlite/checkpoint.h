/* Moves a database's log into its file on a thread, since that waits for the disk. */
#ifndef SU_CHECKPOINT_H
#define SU_CHECKPOINT_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/types.h>

/* All zeros to begin with. */
struct su_checkpoint {
    pid_t process; /* that has a thread to join, or 0 */
    pthread_t thread;
    atomic_bool running;
    const char *path;
};

/* Returns false if the last one still runs, or no thread can be had. The path must last until su_checkpoint_finish. */
bool su_checkpoint_start(struct su_checkpoint *checkpoint, const char *path);

/* Waits for the thread, if there is one. */
void su_checkpoint_finish(struct su_checkpoint *checkpoint);

#endif
