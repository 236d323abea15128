/* The Lua C API as every module here uses it: one source for Lua 5.4 and LuaJIT. */
#ifndef SU_LUA_API_H
#define SU_LUA_API_H

#include <lauxlib.h>
#include <lua.h>

#define SU_EXPORT __attribute__((visibility("default")))

#if LUA_VERSION_NUM == 501
#define lua_rawlen lua_objlen
#define lua_getuservalue lua_getfenv
#define lua_setuservalue lua_setfenv
#define lua_absindex(L, index) ((index) < 0 && (index) > LUA_REGISTRYINDEX ? lua_gettop(L) + (index) + 1 : (index))
#endif

/* Registers a userdata type whose methods and metamethods share one table. */
static inline void su_define_type(lua_State *L, const char *name, const luaL_Reg *methods) {
    luaL_newmetatable(L, name);
    luaL_setfuncs(L, methods, 0);
    lua_pushvalue(L, -1);
    lua_setfield(L, -2, "__index");
    lua_pop(L, 1);
}

/* Pushes a zeroed userdata with its finalizer already set, so an error halfway leaks nothing. */
static inline void *su_new_object(lua_State *L, const char *name, size_t size) {
    unsigned char *object = lua_newuserdata(L, size);
    for (size_t i = 0; i < size; i++)
        object[i] = 0;
    luaL_setmetatable(L, name);
    return object;
}

#endif
