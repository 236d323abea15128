/* Starts the simulator for --sim, as a process of its own. */
#include "cli/simulator.h"

#include <fcntl.h>
#include <lauxlib.h>
#include <spawn.h>
#include <unistd.h>

enum { MOST_ARGUMENTS = 32 };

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
    pid_t child;
    int error = posix_spawn(&child, "/proc/self/exe", &actions, NULL, arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    close(input[0]);
    close(output[1]);

    char line[200];
    ssize_t size = error ? 0 : read(output[0], line, sizeof line);
    close(output[0]);
    lua_pushlstring(L, line, size > 0 ? (size_t)size : 0);
    return 1;
}
