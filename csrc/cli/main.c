/* su-lua: a Lua state that finds its modules beside itself, and the things that only a whole process may set. */
#include "cli/prompt.h"
#include "cli/signals.h"
#include "cli/simulator.h"
#include "util/lua_api.h"

#include <lauxlib.h>
#include <limits.h>
#include <lualib.h>
#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

static void do_nothing(int signal) {
    (void)signal;
}

static void prepare_process(void) {
    /* A closed pipe or a file size limit becomes an error. Not SIG_IGN, which programs that we start would inherit. */
    struct sigaction ignore = {.sa_handler = do_nothing, .sa_flags = SA_RESTART};
    sigaction(SIGPIPE, &ignore, NULL);
    sigaction(SIGXFSZ, &ignore, NULL);

    struct rlimit descriptors;
    if (getrlimit(RLIMIT_NOFILE, &descriptors) == 0 && descriptors.rlim_cur < 1 << 16) {
        descriptors.rlim_cur = descriptors.rlim_max < 1 << 16 ? descriptors.rlim_max : 1 << 16;
        setrlimit(RLIMIT_NOFILE, &descriptors);
    }

    /* Pages come and go all the time; handing their memory back to the system each time costs more than the rest. */
    mallopt(M_MMAP_THRESHOLD, 32 << 20);
    mallopt(M_TRIM_THRESHOLD, 64 << 20);
}

static void prepend_path(lua_State *L, const char *field, const char *prefix, const char *pattern) {
    lua_getglobal(L, "package");
    lua_getfield(L, -1, field);
    lua_pushfstring(L, "%s/%s;%s", prefix, pattern, lua_tostring(L, -1));
    lua_setfield(L, -3, field);
    lua_pop(L, 2);
}

/* PREFIX/bin/su-lua looks in PREFIX/share/lua and PREFIX/lib/lua: true of a build, an install and a rock tree. */
static void find_modules(lua_State *L) {
    char prefix[PATH_MAX] = "";
    if (readlink("/proc/self/exe", prefix, sizeof prefix - 1) < 0)
        return;
    for (int level = 0; level < 2 && strrchr(prefix, '/'); level++)
        *strrchr(prefix, '/') = '\0';
    prepend_path(L, "path", prefix, "share/lua/5.4/?/init.lua");
    prepend_path(L, "path", prefix, "share/lua/5.4/?.lua");
    prepend_path(L, "cpath", prefix, "lib/lua/5.4/?.so");
}

static int run(lua_State *L) {
    static const luaL_Reg process[] = {{"catch_interrupts", su_catch_interrupts},
                                       {"halt", su_halt},
                                       {"was_signalled", su_was_signalled},
                                       {"hook_interrupts", su_hook_interrupts},
                                       {"take_interrupt", su_take_interrupt},
                                       {"start_simulator", su_start_simulator},
                                       {NULL, NULL}};
    char **arguments = lua_touserdata(L, 1);
    luaL_openlibs(L);
    lua_gc(L, LUA_GCGEN, 0, 0);
    find_modules(L);
    if (luaL_dostring(L, "return (require 'su.cli.main')") != LUA_OK)
        return lua_error(L);
    lua_newtable(L);
    for (int i = 1; arguments[i]; i++) {
        lua_pushstring(L, arguments[i]);
        lua_rawseti(L, -2, i);
    }
    luaL_newlib(L, process);
    lua_call(L, 2, 1);
    return 1;
}

int main(int count, char **arguments) {
    prepare_process();
    lua_State *L = luaL_newstate();
    if (!L || count == 0)
        return 1;
    lua_pushcfunction(L, run);
    lua_pushlightuserdata(L, arguments);
    int status = lua_pcall(L, 1, 1, 0) == LUA_OK ? (int)lua_tointeger(L, -1) : -1;
    if (status < 0)
        fprintf(stderr, "su-lua: %s\n", lua_tostring(L, -1));
    lua_close(L);
    return status < 0 ? 1 : status;
}
