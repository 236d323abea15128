/* su.native.sim: the module's table, and the few library functions that plain Lua lacks. */
#include "native/sim/sim.h"

#include <errno.h>
#include <iconv.h>
#include <limits.h>
#include <openssl/evp.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define ZLIB_CONST
#include <zlib.h>

static int push_time(lua_State *L, clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    lua_pushnumber(L, (double)now.tv_sec + (double)now.tv_nsec / 1e9);
    return 1;
}

static int sim_monotonic(lua_State *L) {
    return push_time(L, CLOCK_MONOTONIC);
}

static int sim_unix_time(lua_State *L) {
    return push_time(L, CLOCK_REALTIME);
}

static int sim_unescape(lua_State *L) {
    size_t size;
    char *text = evhttp_uridecode(luaL_checkstring(L, 1), lua_toboolean(L, 2), &size);
    if (!text)
        return luaL_error(L, "not enough memory");
    lua_pushlstring(L, text, size);
    free(text);
    return 1;
}

static int sim_realpath(lua_State *L) {
    char resolved[PATH_MAX];
    lua_pushstring(L, realpath(luaL_checkstring(L, 1), resolved));
    return 1;
}

static int sim_crc32(lua_State *L) {
    size_t size;
    const char *text = luaL_checklstring(L, 1, &size);
    lua_pushinteger(L, (lua_Integer)crc32_z(0, (const Bytef *)text, size));
    return 1;
}

static int sim_compress(lua_State *L) {
    static const char *const formats[] = {"zlib", "gzip", NULL};
    enum { GZIP_WINDOW = 16, GZIP_FRAME = 18, MEMORY_LEVEL = 8 };
    size_t size;
    const char *text = luaL_checklstring(L, 1, &size);
    int window = MAX_WBITS + GZIP_WINDOW * luaL_checkoption(L, 2, NULL, formats);
    luaL_argcheck(L, size <= INT_MAX, 1, "too long");

    uInt room = (uInt)compressBound(size) + GZIP_FRAME;
    Bytef *output = lua_newuserdata(L, room);
    z_stream stream = {.next_in = (const Bytef *)text, .avail_in = (uInt)size, .next_out = output, .avail_out = room};
    if (deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, window, MEMORY_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK)
        return luaL_error(L, "not enough memory");
    int status = deflate(&stream, Z_FINISH);
    deflateEnd(&stream);
    if (status != Z_STREAM_END)
        return luaL_error(L, "cannot compress: %s", zError(status));
    lua_pushlstring(L, (const char *)output, stream.total_out);
    return 1;
}

static int sim_to_base64(lua_State *L) {
    size_t size;
    const char *bytes = luaL_checklstring(L, 1, &size);
    luaL_argcheck(L, size <= INT_MAX / 2, 1, "too long");
    unsigned char *text = lua_newuserdata(L, size / 3 * 4 + 5);
    int length = EVP_EncodeBlock(text, (const unsigned char *)bytes, (int)size);
    lua_pushlstring(L, (const char *)text, length);
    return 1;
}

static int sim_from_base64(lua_State *L) {
    size_t size;
    const char *text = luaL_checklstring(L, 1, &size);
    luaL_argcheck(L, size <= INT_MAX, 1, "too long");
    unsigned char *bytes = lua_newuserdata(L, size / 4 * 3 + 3);
    int length = EVP_DecodeBlock(bytes, (const unsigned char *)text, (int)size);
    size_t digits = strcspn(text, "=");
    if (length < 0 || size - digits > 2 || (size_t)length < size - digits)
        return 0;
    lua_pushlstring(L, (const char *)bytes, length - (size - digits));
    return 1;
}

static int sim_to_utf8(lua_State *L) {
    static const char replacement[] = "\xEF\xBF\xBD";
    enum { MOST_GROWTH = 4 };
    size_t left;
    char *input = (char *)luaL_checklstring(L, 1, &left);
    const char *charset = luaL_checkstring(L, 2);
    size_t room = left * MOST_GROWTH;
    char *start = lua_newuserdata(L, room), *output = start;
    iconv_t converter = iconv_open("UTF-8", charset);
    if ((intptr_t)converter == -1)
        return 0;
    while (iconv(converter, &input, &left, &output, &room) == (size_t)-1 && errno != E2BIG && left > 0 &&
           room >= sizeof replacement - 1) {
        memcpy(output, replacement, sizeof replacement - 1);
        output += sizeof replacement - 1, room -= sizeof replacement - 1;
        input++, left--;
    }
    iconv_close(converter);
    lua_pushlstring(L, start, output - start);
    return 1;
}

SU_EXPORT int luaopen_su_native_sim(lua_State *L) {
    static const luaL_Reg functions[] = {
        {"listen", sim_listen},
        {"monotonic", sim_monotonic},
        {"unix_time", sim_unix_time},
        {"unescape", sim_unescape},
        {"realpath", sim_realpath},
        {"crc32", sim_crc32},
        {"compress", sim_compress},
        {"to_base64", sim_to_base64},
        {"from_base64", sim_from_base64},
        {"to_utf8", sim_to_utf8},
        {NULL, NULL},
    };
    sim_define_server(L);
    sim_define_responder(L);
    luaL_newlib(L, functions);
    return 1;
}
