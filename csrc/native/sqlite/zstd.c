/* su.native.zstd: compresses the pages of jobs and of the cache, each with a checksum. */
#include "util/lua_api.h"

#include <stdlib.h>
#include <zstd.h>

#define WORKSPACE_TYPE "su.zstd"

enum { LEVEL = 1, LARGEST = 1 << 30, LARGEST_KEPT_BUFFER = 4 << 20 };

/* Making a context or a large buffer costs more than compressing a small page, so they are kept. */
struct workspace {
    ZSTD_CCtx *packer;
    ZSTD_DCtx *unpacker;
    char *buffer;
    size_t capacity;
};

static void free_buffer(struct workspace *workspace) {
    free(workspace->buffer);
    workspace->buffer = NULL;
    workspace->capacity = 0;
}

static int close_workspace(lua_State *L) {
    struct workspace *workspace = lua_touserdata(L, 1);
    ZSTD_freeCCtx(workspace->packer);
    ZSTD_freeDCtx(workspace->unpacker);
    free_buffer(workspace);
    *workspace = (struct workspace){0};
    return 0;
}

/* Returns the workspace, with a buffer of at least `size` bytes. */
static struct workspace *prepare(lua_State *L, size_t size) {
    struct workspace *workspace = lua_touserdata(L, lua_upvalueindex(1));
    if (!workspace->packer)
        workspace->packer = ZSTD_createCCtx();
    if (!workspace->unpacker)
        workspace->unpacker = ZSTD_createDCtx();
    if (workspace->capacity <= size) {
        free_buffer(workspace);
        workspace->buffer = malloc(size + 1);
        workspace->capacity = workspace->buffer ? size + 1 : 0;
    }
    if (!workspace->packer || !workspace->unpacker || !workspace->buffer)
        luaL_error(L, "not enough memory");
    return workspace;
}

static int push_buffer(lua_State *L, struct workspace *workspace, size_t size) {
    lua_pushlstring(L, workspace->buffer, size);
    if (workspace->capacity > LARGEST_KEPT_BUFFER)
        free_buffer(workspace);
    return 1;
}

static int pack(lua_State *L) {
    size_t size;
    const char *text = luaL_checklstring(L, 1, &size);
    struct workspace *workspace = prepare(L, ZSTD_compressBound(size));
    ZSTD_CCtx_setParameter(workspace->packer, ZSTD_c_compressionLevel, LEVEL);
    ZSTD_CCtx_setParameter(workspace->packer, ZSTD_c_checksumFlag, 1);
    size_t length = ZSTD_compress2(workspace->packer, workspace->buffer, workspace->capacity, text, size);
    if (ZSTD_isError(length))
        return luaL_error(L, "%s", ZSTD_getErrorName(length));
    return push_buffer(L, workspace, length);
}

/* Returns nothing if the bytes are damaged. */
static int unpack(lua_State *L) {
    size_t size;
    const char *packed = luaL_checklstring(L, 1, &size);
    unsigned long long length = ZSTD_getFrameContentSize(packed, size);
    if (length > LARGEST)
        return 0;
    struct workspace *workspace = prepare(L, length);
    if (ZSTD_decompressDCtx(workspace->unpacker, workspace->buffer, length, packed, size) != length)
        return 0;
    return push_buffer(L, workspace, length);
}

/* frame_size(bytes, offset) returns the size of the frame that starts there, or nothing if there is no whole one. */
static int frame_size(lua_State *L) {
    size_t size;
    const char *bytes = luaL_checklstring(L, 1, &size);
    size_t offset = (size_t)luaL_checkinteger(L, 2);
    size_t length = offset < size ? ZSTD_findFrameCompressedSize(bytes + offset, size - offset) : 0;
    if (length == 0 || ZSTD_isError(length))
        return 0;
    lua_pushinteger(L, (lua_Integer)length);
    return 1;
}

SU_EXPORT int luaopen_su_native_zstd(lua_State *L) {
    static const luaL_Reg methods[] = {{"__gc", close_workspace}, {NULL, NULL}};
    static const luaL_Reg functions[] = {{"pack", pack}, {"unpack", unpack}, {"frame_size", frame_size}, {NULL, NULL}};
    su_define_type(L, WORKSPACE_TYPE, methods);
    lua_newtable(L);
    su_new_object(L, WORKSPACE_TYPE, sizeof(struct workspace));
    luaL_setfuncs(L, functions, 1);
    return 1;
}
