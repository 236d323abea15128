/* Takes the place of a native module whose library was not found: loading it raises an error that names the package. */
#include "util/lua_api.h"

#include <string.h>

/* su_module() defines all three. These are for tools that read the file alone. */
#ifndef SU_OPEN
#define SU_OPEN luaopen_su_stand_in
#define SU_PART "a part"
#define SU_NEEDS "a library"
#endif

/* LuaJIT marks each module that it is loading, and leaves the marks after an error. The next require of any of those
 * would say only "loop or previous error". Lua 5.4 sets no mark. */
static void clear_loading_marks(lua_State *L, const char *name) {
    lua_getfield(L, LUA_REGISTRYINDEX, "_LOADED");
    int loaded = lua_gettop(L);
    lua_getfield(L, loaded, name);
    int mark = lua_gettop(L);
    for (lua_pushnil(L); lua_next(L, loaded); lua_pop(L, 1)) {
        int is_ours = lua_type(L, -2) == LUA_TSTRING && strncmp(lua_tostring(L, -2), "su.", 3) == 0;
        if (is_ours && lua_rawequal(L, -1, mark)) {
            lua_pushvalue(L, -2);
            lua_pushnil(L);
            lua_rawset(L, loaded);
        }
    }
}

SU_EXPORT int SU_OPEN(lua_State *L) {
    clear_loading_marks(L, luaL_optstring(L, 1, ""));
    lua_pushliteral(L, "su: this build lacks " SU_PART ": it needs " SU_NEEDS "; install that, and build su-lua again");
    return lua_error(L);
}
