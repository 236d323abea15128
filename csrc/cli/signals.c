/* Turns the first signal into a readable descriptor, and quits on a deliberate second one. */
#include "cli/signals.h"

#include "util/base.h"

#include <errno.h>
#include <fcntl.h>
#include <lauxlib.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

enum { EXIT_INTERRUPTED = 130 };

/* `timeout`, npm and service managers pass one signal on by two ways, so one that follows this soon is the same. */
static const double ECHO_SECONDS = 0.3;

static const int SIGNALS[] = {SIGINT, SIGTERM, SIGHUP};

static int interrupt_pipe[2];
static volatile sig_atomic_t signalled;
static double signalled_at; /* for the handler alone */

static bool stop_sending(void) {
    return write(interrupt_pipe[1], "!", 1) == 1;
}

/* Nobody is left at a closed terminal to mean anything by a second SIGHUP. */
static void on_signal(int signal) {
    static const char notice[] = "\nsu-lua: waiting for what is in flight, to keep it; Ctrl-C again quits at once\n";
    if (signalled) {
        if (signal != SIGHUP && su_now() - signalled_at > ECHO_SECONDS)
            _exit(EXIT_INTERRUPTED);
        return;
    }
    int saved = errno;
    signalled = true;
    signalled_at = su_now();
    if (!stop_sending())
        _exit(EXIT_INTERRUPTED);
    if (write(STDERR_FILENO, notice, sizeof notice - 1) < 0)
        errno = saved;
}

int su_catch_interrupts(lua_State *L) {
    if (pipe2(interrupt_pipe, O_CLOEXEC) != 0)
        return luaL_error(L, "cannot make a pipe: %s", strerror(errno));
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART};
    sigemptyset(&action.sa_mask);
    for (size_t i = 0; i < SU_COUNT(SIGNALS); i++)
        sigaddset(&action.sa_mask, SIGNALS[i]);
    for (size_t i = 0; i < SU_COUNT(SIGNALS); i++) {
        struct sigaction before;
        bool under_nohup =
            SIGNALS[i] == SIGHUP && sigaction(SIGHUP, NULL, &before) == 0 && before.sa_handler == SIG_IGN;
        if (!under_nohup)
            sigaction(SIGNALS[i], &action, NULL);
    }
    lua_pushinteger(L, interrupt_pipe[0]);
    return 1;
}

int su_halt(lua_State *L) {
    return luaL_fileresult(L, stop_sending(), NULL);
}

int su_was_signalled(lua_State *L) {
    lua_pushboolean(L, signalled);
    return 1;
}
