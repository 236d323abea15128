/* Fuzzes Lua code. SU_CHECK is a file of fuzz/checks, whose function takes the bytes and raises at a fault. */
#include "util/lua_api.h"

#include <lualib.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

/* Short inputs hide work that grows with the square of the size, so some are run again with a slice repeated. */
enum { STRETCH_ONE_IN = 256, LONGEST_SLICE = 24, STRETCHED_BYTES = 40000, MOST_STRETCHED_SECONDS = 3 };

static const char PATHS[] = "package.path = '" SU_BUILD_DIR "/share/lua/5.4/?.lua'\n"
                            "package.cpath = '" SU_BUILD_DIR "/lib/lua/5.4/?.so;' .. package.cpath\n";

/* libFuzzer cannot see inside the interpreter, so each line of Lua that runs is reported as a counter. */
__attribute__((section("__libfuzzer_extra_counters"))) static uint8_t line_counters[1 << 14];

static void count_line(lua_State *L, lua_Debug *frame) {
    lua_getinfo(L, "S", frame);
    line_counters[(frame->srclen * 521 + (size_t)frame->currentline) % sizeof line_counters]++;
}

static void require(bool condition, const char *problem) {
    if (condition)
        return;
    fprintf(stderr, "%s\n", problem);
    abort();
}

static int with_traceback(lua_State *L) {
    luaL_traceback(L, L, luaL_tolstring(L, 1, NULL), 1);
    return 1;
}

/* The stack holds with_traceback, the check, and its argument, which this takes. */
static void run_check(lua_State *L) {
    lua_pushvalue(L, 2);
    lua_insert(L, -2);
    int status = lua_pcall(L, 1, 0, 1);
    require(status == LUA_OK, lua_tostring(L, -1));
}

static lua_State *load_check(void) {
    lua_State *L = luaL_newstate();
    luaL_openlibs(L);
    lua_pushcfunction(L, with_traceback);
    bool failed = luaL_dostring(L, PATHS) || luaL_dofile(L, SU_CHECK);
    require(!failed, lua_tostring(L, -1));
    return L;
}

/* The hash chooses the slice, so that a finding comes again from its file alone. */
static void run_stretched(lua_State *L, const char *bytes, size_t size, size_t hash) {
    size_t start = hash / LONGEST_SLICE % size;
    size_t length = 1 + hash % LONGEST_SLICE % (size - start);
    luaL_Buffer stretched;
    luaL_buffinit(L, &stretched);
    luaL_addlstring(&stretched, bytes, start);
    while (luaL_bufflen(&stretched) < STRETCHED_BYTES)
        luaL_addlstring(&stretched, bytes + start, length);
    luaL_addlstring(&stretched, bytes + start, size - start);
    luaL_pushresult(&stretched);

    lua_sethook(L, NULL, 0, 0);
    clock_t began = clock();
    run_check(L);
    if (clock() - began > MOST_STRETCHED_SECONDS * CLOCKS_PER_SEC) {
        fprintf(stderr, "too slow with \"%.*s\" repeated at byte %zu\n", (int)length, bytes + start, start);
        abort();
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static lua_State *L;
    if (!L)
        L = load_check();
    lua_sethook(L, count_line, LUA_MASKLINE, 0);
    lua_pushlstring(L, (const char *)data, size);
    run_check(L);

    uint32_t hash = 2166136261; /* FNV-1a */
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ data[i]) * 16777619;
    if (size > 0 && hash % STRETCH_ONE_IN == 0)
        run_stretched(L, (const char *)data, size, hash / STRETCH_ONE_IN);
    return 0;
}
