/* Starts the simulator for --sim, as a process of its own. */
#include "cli/simulator.h"

#include <fcntl.h>
#include <lauxlib.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdbool.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MOST_ARGUMENTS = 32, WATCHER_STACK_SIZE = 256 << 10 };

static pid_t child;

/*
 * A simulator that has failed never comes back, and the run would wait for it as for an API in an outage. SIGTERM and
 * SIGHUP are no failure: they reach the whole group, and the run then ends in good order by itself.
 */
static void *quit_if_it_fails(void *unused) {
    static const char notice[] = "su-lua: the simulator has failed\n";
    int status;
    if (waitpid(child, &status, 0) != child || status == 0)
        return unused;
    if (WIFSIGNALED(status) && (WTERMSIG(status) == SIGTERM || WTERMSIG(status) == SIGHUP))
        return unused;
    (void)!write(STDERR_FILENO, notice, sizeof notice - 1);
    _exit(1);
}

/* The watcher takes no signals, which are for the script's thread. */
static bool start_watcher(void) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, WATCHER_STACK_SIZE);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread;
    int error = pthread_create(&thread, &attributes, quit_if_it_fails, NULL);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    return !error;
}

/* The write end of its standard input stays open on purpose: the simulator exits when that closes. */
int su_start_simulator(lua_State *L) {
    char *arguments[MOST_ARGUMENTS + 4] = {"su-lua", "sim", "--until-stdin-closes"};
    luaL_argcheck(L, lua_gettop(L) <= MOST_ARGUMENTS, 1, "too many arguments");
    for (int i = 1; i <= lua_gettop(L); i++)
        arguments[i + 2] = (char *)luaL_checkstring(L, i);

    int input[2], output[2];
    if (pipe2(input, O_CLOEXEC) != 0 || pipe2(output, O_CLOEXEC) != 0)
        return luaL_fileresult(L, 0, "pipe");
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, input[0], STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output[1], STDOUT_FILENO);
    int error = posix_spawn(&child, "/proc/self/exe", &actions, NULL, arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    close(input[0]);
    close(output[1]);

    char line[200];
    ssize_t size = error ? 0 : read(output[0], line, sizeof line);
    close(output[0]);
    lua_pushlstring(L, line, size > 0 && start_watcher() ? (size_t)size : 0);
    return 1;
}
