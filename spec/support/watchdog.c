/*
 * Runs a test program, and ends it if one test takes too long. Being a process of its own, it also catches a test that
 * is blocked in C or in compiled code. Every process that the program has started ends with it.
 *
 * Usage: watchdog SECONDS COMMAND...
 * The program writes the name of each test, as that begins, over the file that SU_TEST_NAME_FILE names.
 */
#include <dirent.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { LATE = 124, BROKEN = 125, SIGNALLED = 128 };

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static pid_t parent_of(pid_t process) {
    char path[64], line[512] = "";
    snprintf(path, sizeof path, "/proc/%d/stat", process);
    FILE *file = fopen(path, "r");
    if (!file)
        return 0;
    /* The line reads "PID (NAME) STATE PARENT", and a name may hold brackets. */
    const char *name_end = fgets(line, sizeof line, file) ? strrchr(line, ')') : NULL;
    fclose(file);
    return name_end ? (pid_t)strtol(name_end + strlen(") S"), NULL, 10) : 0;
}

/* The orphans of each child that dies become children of this process, so the rounds reach all descendants. */
static void end_descendants(void) {
    do {
        DIR *processes = opendir("/proc");
        if (!processes)
            return;
        for (struct dirent *entry; (entry = readdir(processes));) {
            pid_t process = (pid_t)strtol(entry->d_name, NULL, 10);
            if (process > 0 && parent_of(process) == getpid())
                kill(process, SIGKILL);
        }
        closedir(processes);
    } while (wait(NULL) > 0);
}

/* Returns the program's exit code as a shell would give it, or LATE. */
static int watch(pid_t program, int name_file, double limit, const sigset_t *signals) {
    struct stat last = {0}, latest;
    for (double began = now(); now() - began < limit;) {
        int signal = sigtimedwait(signals, NULL, &(struct timespec){.tv_nsec = 250000000});
        if (signal > 0 && signal != SIGCHLD)
            return SIGNALLED + signal;
        int status;
        for (pid_t ended; (ended = waitpid(-1, &status, WNOHANG)) > 0;)
            if (ended == program)
                return WIFEXITED(status) ? WEXITSTATUS(status) : SIGNALLED + WTERMSIG(status);
        if (fstat(name_file, &latest) == 0 &&
            (latest.st_mtim.tv_sec != last.st_mtim.tv_sec || latest.st_mtim.tv_nsec != last.st_mtim.tv_nsec)) {
            last = latest;
            began = now();
        }
    }
    return LATE;
}

int main(int count, char **arguments) {
    double limit = count > 2 ? strtod(arguments[1], NULL) : 0;
    if (limit <= 0) {
        fputs("usage: watchdog SECONDS COMMAND...\n", stderr);
        return BROKEN;
    }
    sigset_t signals, before;
    sigemptyset(&signals);
    const int watched[] = {SIGCHLD, SIGINT, SIGTERM, SIGHUP};
    for (size_t i = 0; i < sizeof watched / sizeof *watched; i++)
        sigaddset(&signals, watched[i]);
    sigprocmask(SIG_BLOCK, &signals, &before);

    char path[] = "/tmp/su-test-name-XXXXXX";
    int name_file = mkstemp(path);
    pid_t program = name_file < 0 || prctl(PR_SET_CHILD_SUBREAPER, 1) != 0 ? -1 : fork();
    if (program < 0) {
        perror("watchdog");
        return BROKEN;
    }
    if (program == 0) {
        close(name_file);
        setenv("SU_TEST_NAME_FILE", path, 1);
        sigprocmask(SIG_SETMASK, &before, NULL);
        execvp(arguments[2], arguments + 2);
        perror(arguments[2]);
        _exit(BROKEN);
    }

    int code = watch(program, name_file, limit, &signals);
    end_descendants();
    if (code == LATE) {
        char name[1000] = "";
        const char *test = read(name_file, name, sizeof name - 1) > 0 ? name : "before the first test";
        printf("\nnot ok - %s\n# It took over %g s, so the rest of this file did not run.\n", test, limit);
    }
    unlink(path);
    return code;
}
