/* Compresses the cache's pages. */
#include "util/lua_api.h"

#include <zstd.h>

enum { FAST = 1, LARGEST = 128 << 20 };

static int pack(lua_State *L) {
    size_t size;
    const char *text = luaL_checklstring(L, 1, &size);
    char *packed = lua_newuserdata(L, ZSTD_compressBound(size));
    size_t length = ZSTD_compress(packed, ZSTD_compressBound(size), text, size, FAST);
    if (ZSTD_isError(length))
        return luaL_error(L, "%s", ZSTD_getErrorName(length));
    lua_pushlstring(L, packed, length);
    return 1;
}

/* Returns nothing if the bytes are damaged. */
static int unpack(lua_State *L) {
    size_t size;
    const char *packed = luaL_checklstring(L, 1, &size);
    unsigned long long length = ZSTD_getFrameContentSize(packed, size);
    if (length > LARGEST)
        return 0;
    char *text = lua_newuserdata(L, length);
    if (ZSTD_decompress(text, length, packed, size) != length)
        return 0;
    lua_pushlstring(L, text, length);
    return 1;
}

SU_EXPORT int luaopen_su_native_zstd(lua_State *L) {
    static const luaL_Reg functions[] = {{"pack", pack}, {"unpack", unpack}, {NULL, NULL}};
    lua_newtable(L);
    luaL_setfuncs(L, functions, 0);
    return 1;
}
