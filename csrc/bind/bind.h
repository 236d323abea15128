/* The parts of su.core. Each adds its functions to the table on top of the stack. None of them yields. */
#ifndef SU_BIND_H
#define SU_BIND_H

#include "loop/fd_watch.h"
#include "util/lua_api.h"
#include "json/json.h"

#include <sys/types.h>

#define SU_ENGINE_TYPE "su.engine"

/* The userdata that owns an engine. */
struct su_engine_object {
    struct su_engine *engine;
    pid_t pid;               /* of the process that started it */
    struct su_timers timers; /* the script's, run on its own thread */
    double alarm_at;
    struct su_fd_watch input, interrupt;
    int listener;           /* for the relay's connection, or -1 */
    struct su_event *event; /* being unpacked; kept here so that a Lua error cannot leak it */
};

static inline struct su_engine_object *su_check_engine(lua_State *L, int index) {
    struct su_engine_object *object = luaL_checkudata(L, index, SU_ENGINE_TYPE);
    if (!object->engine)
        luaL_error(L, "su-lua has been shut down");
    return object;
}

void su_bind_engine(lua_State *L);
void su_bind_attempts(lua_State *L);
void su_bind_watchdog(lua_State *L);
void su_bind_relay(lua_State *L);
void su_bind_stacks(lua_State *L);
void su_bind_encoding(lua_State *L);
void su_bind_markup(lua_State *L);

/* Pushes the table that describes a finished attempt. */
void su_push_answer(lua_State *L, struct su_event *event);

/* Pushes the table that says what holds a site back. */
void su_push_site_change(lua_State *L, struct su_event *event);

#endif
