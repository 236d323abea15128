/* Gives Lua a job's inbox, as a plain pointer that the engine owns. */
#include "account/inbox.h"
#include "bind/bind.h"

/* new_inbox(engine) */
static int new_inbox(lua_State *L) {
    struct su_inbox *inbox = su_inbox_new(su_check_engine(L, 1)->engine);
    if (!inbox)
        return luaL_error(L, "not enough memory");
    lua_pushlightuserdata(L, inbox);
    return 1;
}

/* The first two arguments are the engine, which must be running, and the inbox. */
static struct su_inbox *check_inbox(lua_State *L) {
    su_check_engine(L, 1);
    return lua_touserdata(L, 2);
}

/* start_inbox(engine, inbox, path, other_path, first_serial) */
static int start_inbox(lua_State *L) {
    const char *paths[] = {luaL_checkstring(L, 3), luaL_checkstring(L, 4)};
    return luaL_fileresult(L, su_inbox_start(check_inbox(L), paths, (uint64_t)luaL_checknumber(L, 5)), paths[0]);
}

static int stop_inbox(lua_State *L) {
    su_inbox_stop(check_inbox(L));
    return 0;
}

/* release_inbox(engine, inbox, serial) */
static int release_inbox(lua_State *L) {
    su_inbox_release(check_inbox(L), (uint64_t)luaL_checknumber(L, 3));
    return 0;
}

/* watch_handler(engine, inbox, key?) */
static int watch_handler(lua_State *L) {
    su_inbox_watch(check_inbox(L), luaL_optstring(L, 3, ""));
    return 0;
}

static void set_number(lua_State *L, const char *name, lua_Integer value) {
    lua_pushinteger(L, value);
    lua_setfield(L, -2, name);
}

static void push_entry(lua_State *L, const struct su_inbox_entry *entry) {
    static const char *const names[SU_INBOX_PARTS] = {"label", "kind", "code", "request_id", "message", "head", "body"};
    lua_newtable(L);
    for (int part = 0; part < SU_INBOX_PARTS; part++) {
        if (entry->parts[part].size > 0 || part >= SU_INBOX_HEAD) {
            lua_pushlstring(L, entry->parts[part].data, entry->parts[part].size);
            lua_setfield(L, -2, names[part]);
        }
    }
    set_number(L, "serial", (lua_Integer)entry->serial);
    set_number(L, "status", entry->status);
    set_number(L, "rule", entry->rule);
    lua_pushboolean(L, true);
    lua_setfield(L, -2, "sent");
}

/* read_inbox(bytes) returns the answers in one of its files, each with its label, and the key of a stuck handler. */
static int read_inbox(lua_State *L) {
    struct su_span file;
    file.data = luaL_checklstring(L, 1, &file.size);
    struct su_inbox_entry entry = {0};
    size_t offset = 0;
    lua_newtable(L);
    for (int index = 1; su_inbox_next(file, &offset, &entry); index++) {
        push_entry(L, &entry);
        lua_rawseti(L, -2, index);
    }
    struct su_span key = su_inbox_stuck_on(file);
    if (key.size == 0)
        return 1;
    lua_pushlstring(L, key.data, key.size);
    return 2;
}

void su_bind_inbox(lua_State *L) {
    static const luaL_Reg functions[] = {{"new_inbox", new_inbox},
                                         {"start_inbox", start_inbox},
                                         {"stop_inbox", stop_inbox},
                                         {"release_inbox", release_inbox},
                                         {"watch_handler", watch_handler},
                                         {"read_inbox", read_inbox},
                                         {NULL, NULL}};
    luaL_setfuncs(L, functions, 0);
}
