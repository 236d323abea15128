/* Turns jansson's tree into Lua values, keeping integers, floats, empty arrays and null apart. */
#include "json/depth.h"
#include "json/json.h"

#include <float.h>
#include <jansson.h>

/* Places on the Lua stack. */
enum { TREE = 1, ARRAY_MARK, MAKE_INT64 };

enum { LUA_SLOTS_PER_LEVEL = 4 };

/* On LuaJIT, an integer that no double can hold is made by make_int64(high, low). */
static void push_integer(lua_State *L, json_int_t value) {
    const json_int_t exact = (json_int_t)1 << DBL_MANT_DIG;
    if (lua_isnoneornil(L, MAKE_INT64) || (value >= -exact && value <= exact)) {
        lua_pushinteger(L, (lua_Integer)value);
        return;
    }
    lua_pushvalue(L, MAKE_INT64);
    lua_pushinteger(L, (lua_Integer)(value >> 32));
    lua_pushinteger(L, (lua_Integer)(value & 0xffffffff));
    lua_call(L, 2, 1);
}

static void push_value(lua_State *L, json_t *value) {
    const char *key;
    size_t index;
    json_t *item;
    luaL_checkstack(L, LUA_SLOTS_PER_LEVEL, "JSON is nested too deeply");
    switch (json_typeof(value)) {
    case JSON_OBJECT:
        lua_createtable(L, 0, (int)json_object_size(value));
        json_object_foreach(value, key, item) {
            push_value(L, item);
            lua_setfield(L, -2, key);
        }
        break;
    case JSON_ARRAY:
        lua_createtable(L, (int)json_array_size(value), 0);
        json_array_foreach(value, index, item) {
            push_value(L, item);
            lua_rawseti(L, -2, (int)index + 1);
        }
        lua_pushvalue(L, ARRAY_MARK);
        lua_setmetatable(L, -2);
        break;
    case JSON_STRING:
        lua_pushlstring(L, json_string_value(value), json_string_length(value));
        break;
    case JSON_INTEGER:
        push_integer(L, json_integer_value(value));
        break;
    case JSON_REAL:
        lua_pushnumber(L, json_real_value(value));
        break;
    case JSON_NULL:
        lua_pushlightuserdata(L, NULL); /* cjson.null */
        break;
    default:
        lua_pushboolean(L, json_is_true(value));
    }
}

static int push_tree(lua_State *L) {
    push_value(L, lua_touserdata(L, TREE));
    return 1;
}

/* json_decode(text, array_mark, make_int64?) returns the value, or nil and a message. */
static int decode(lua_State *L) {
    size_t size;
    const char *text = luaL_checklstring(L, 1, &size);
    int limit = su_json_depth_limit();
    if (limit < SU_JSON_MAX_DEPTH && su_json_is_deeper(text, size, limit)) {
        lua_pushnil(L);
        lua_pushfstring(L, "it is nested over %d deep, for which this thread's stack is too small", limit);
        return 2;
    }
    lua_settop(L, MAKE_INT64);
    lua_pushcfunction(L, push_tree);
    json_error_t error;
    json_t *tree = json_loadb(text, size, JSON_DECODE_ANY | JSON_ALLOW_NUL, &error);
    if (!tree) {
        lua_pushnil(L);
        lua_pushfstring(L, "%s (line %d, column %d)", error.text, error.line, error.column);
        return 2;
    }
    lua_pushlightuserdata(L, tree);
    lua_pushvalue(L, ARRAY_MARK);
    lua_pushvalue(L, MAKE_INT64);
    int failed = lua_pcall(L, MAKE_INT64, 1, 0);
    json_decref(tree);
    return failed ? lua_error(L) : 1;
}

void su_bind_json_decoder(lua_State *L) {
    lua_pushcfunction(L, decode);
    lua_setfield(L, -2, "json_decode");
}
