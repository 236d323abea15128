/* Gives Lua accounts and attempts, as plain pointers: the engine owns them, and su.request.account knows how long. */
#include "account/account.h"
#include "account/trouble.h"
#include "bind/bind.h"

#include <string.h>

/* Every transfer has a time limit, which also keeps the run clock ticking while it lasts. */
static const double LONGEST_TIME_LIMIT = 1e6;

/* The table at `index` keeps the string alive. */
static const char *text_field(lua_State *L, int index, const char *name, size_t *size) {
    lua_getfield(L, index, name);
    const char *text = lua_type(L, -1) == LUA_TSTRING ? lua_tolstring(L, -1, size) : NULL;
    lua_pop(L, 1);
    return text;
}

static const char *text_or_empty(lua_State *L, int index, const char *name) {
    const char *text = text_field(L, index, name, NULL);
    return text ? text : "";
}

static double number_field(lua_State *L, int index, const char *name, double absent) {
    lua_getfield(L, index, name);
    double number = lua_isnumber(L, -1) ? lua_tonumber(L, -1) : absent;
    lua_pop(L, 1);
    return number;
}

static bool flag_field(lua_State *L, int index, const char *name) {
    lua_getfield(L, index, name);
    bool flag = lua_toboolean(L, -1);
    lua_pop(L, 1);
    return flag;
}

static double time_limit_field(lua_State *L, int index) {
    double seconds = number_field(L, index, "time_limit", 0);
    return seconds > 0 ? MIN(seconds, LONGEST_TIME_LIMIT) : LONGEST_TIME_LIMIT;
}

static struct su_backend *make_backend(lua_State *L, int index) {
    if (lua_islightuserdata(L, index))
        return lua_touserdata(L, index);
    if (strcmp(luaL_checkstring(L, index), "process") == 0)
        return su_process_backend();
    return su_machine_backend();
}

static enum su_reach reach_field(lua_State *L, int index) {
    if (!flag_field(L, index, "no_api"))
        return SU_ONE_API;
    return flag_field(L, index, "allow_private") ? SU_ANY_SITES : SU_PUBLIC_SITES;
}

/* open_account(engine, setup, backend) */
static int open_account(lua_State *L) {
    enum { ENGINE = 1, SETUP, BACKEND };
    struct su_engine_object *object = su_check_engine(L, ENGINE);
    struct su_account_setup setup = {.id = (int64_t)number_field(L, SETUP, "id", 0),
                                     .api = text_or_empty(L, SETUP, "api"),
                                     .key = text_or_empty(L, SETUP, "key"),
                                     .rules = text_or_empty(L, SETUP, "rules"),
                                     .reach = reach_field(L, SETUP),
                                     .recheck = number_field(L, SETUP, "recheck", 0),
                                     .halted = &object->interrupt.fired};
    setup.backend = make_backend(L, BACKEND);
    struct su_account *account = setup.backend ? su_account_open(object->engine, &setup) : NULL;
    if (!account)
        return luaL_error(L, "the provider's error rules are not valid, or memory ran out");
    lua_pushlightuserdata(L, account);
    return 1;
}

/* submit(engine, account, id, spec, url, site, fresh_connection, log, label, then what Request:standing() gives) */
static int submit(lua_State *L) {
    enum { ENGINE = 1, ACCOUNT, ID, SPEC, URL, SITE, FRESH_CONNECTION, LOG, LABEL };
    enum { PATIENT_SINCE = LABEL + 1, VARIANT, REPEATED, FAILED_BEFORE, WORKED_BEFORE };
    su_check_engine(L, ENGINE);
    struct su_attempt_spec spec = {
        .id = luaL_checkinteger(L, ID),
        .url = luaL_checkstring(L, URL),
        .site = luaL_checkstring(L, SITE),
        .fresh_connection = lua_toboolean(L, FRESH_CONNECTION),
        .log = lua_isuserdata(L, LOG) ? *(struct su_log **)lua_touserdata(L, LOG) : NULL,
        .label = luaL_optstring(L, LABEL, ""),
        .method = text_or_empty(L, SPEC, "method"),
        .headers = text_or_empty(L, SPEC, "headers"),
        .cacert = text_field(L, SPEC, "cacert", NULL),
        .mode = text_or_empty(L, SPEC, "mode"),
        .allowed = text_or_empty(L, SPEC, "allowed"),
        .target_status = flag_field(L, SPEC, "target_status"),
        .forward_to = text_field(L, SPEC, "forward_to", NULL),
        .cut_at = (size_t)su_clamp(number_field(L, SPEC, "cut_at", 0), 0, SU_MAX_BODY),
        .http2_above = (int)number_field(L, SPEC, "http2_above", INT32_MAX),
        .takes_slot = flag_field(L, SPEC, "takes_slot"),
        .acts = flag_field(L, SPEC, "acts"),
        .needs_lease = flag_field(L, SPEC, "needs_lease"),
        .terms = {.ceiling = (int)su_clamp(number_field(L, SPEC, "ceiling", 0), 0, SU_MAX_SLOTS),
                  .per_site = (int)su_clamp(number_field(L, SPEC, "per_site", 0), 0, SU_MAX_SLOTS),
                  .delay = MIN(number_field(L, SPEC, "delay", 0), LONGEST_TIME_LIMIT),
                  .patient = lua_isnumber(L, PATIENT_SINCE)},
        .patience = number_field(L, SPEC, "patience", 0),
        .patient_since = lua_tonumber(L, PATIENT_SINCE),
        .variant = (int)lua_tointeger(L, VARIANT),
        .others = (int)su_clamp(number_field(L, SPEC, "others", 0), 0, SU_MAX_SLOTS),
        .repeated = lua_toboolean(L, REPEATED),
        .failed_before = lua_toboolean(L, FAILED_BEFORE),
        .worked_before = lua_toboolean(L, WORKED_BEFORE),
        .may_be_blocked = flag_field(L, SPEC, "may_be_blocked"),
        .max_queue = (int)su_clamp(number_field(L, SPEC, "max_queue", INT32_MAX), 0, INT32_MAX),
        .max_wait = number_field(L, SPEC, "max_wait", SU_NEVER),
        .timeout = number_field(L, SPEC, "timeout", SU_NEVER),
        .time_limit = time_limit_field(L, SPEC),
    };
    spec.payload.data = text_field(L, SPEC, "body", &spec.payload.size);
    struct su_attempt *attempt = su_attempt_new(&spec);
    if (!attempt)
        return luaL_error(L, "not enough memory");
    lua_pushlightuserdata(L, attempt);
    su_account_submit(lua_touserdata(L, ACCOUNT), attempt);
    return 1;
}

/* withdraw(engine, attempt) */
static int withdraw(lua_State *L) {
    su_check_engine(L, 1);
    su_account_withdraw(lua_touserdata(L, 2));
    return 0;
}

static void set_text(lua_State *L, const char *name, const char *text) {
    if (*text) {
        lua_pushstring(L, text);
        lua_setfield(L, -2, name);
    }
}

static void set_integer(lua_State *L, const char *name, lua_Integer value) {
    lua_pushinteger(L, value);
    lua_setfield(L, -2, name);
}

static void set_flag(lua_State *L, const char *name, bool value) {
    lua_pushboolean(L, value);
    lua_setfield(L, -2, name);
}

static void set_pause(lua_State *L, const struct su_error *error) {
    lua_createtable(L, 0, 3);
    set_text(L, "kind", error->kind);
    set_text(L, "message", error->message);
    if (error->status)
        set_integer(L, "status", error->status);
    lua_setfield(L, -2, "pause");
}

void su_push_site_change(lua_State *L, struct su_event *event) {
    const struct su_site_change *change = SU_OWNER(event, struct su_site_change, event);
    lua_createtable(L, 0, 4);
    lua_pushstring(L, change->name);
    lua_setfield(L, -2, "name");
    set_integer(L, "probes", change->state.probes);
    if (change->state.paused)
        set_pause(L, &change->error);
    if (change->state.cap)
        set_integer(L, "cap", change->state.cap);
    if (change->state.paced)
        set_integer(L, "pace_allows", change->state.pace_allows);
}

/* account_state(engine, account) */
static int account_state(lua_State *L) {
    su_check_engine(L, 1);
    struct su_account_state state = su_account_state(lua_touserdata(L, 2));
    lua_createtable(L, 0, 6);
    set_integer(L, "in_flight", state.in_flight);
    set_integer(L, "queued", state.queued);
    set_integer(L, "limit", state.limit);
    set_integer(L, "share", state.share);
    set_flag(L, "closed", state.closed);
    set_text(L, "trouble", state.trouble);
    if (state.paused)
        set_pause(L, &state.pause_error);
    return 1;
}

static void set_failure(lua_State *L, const struct su_verdict *verdict) {
    set_text(L, "kind", verdict->error.kind);
    set_text(L, "code", verdict->error.code);
    set_text(L, "message", verdict->error.message);
    set_text(L, "request_id", verdict->error.request_id);
    set_integer(L, "rule", verdict->error.rule);
    set_flag(L, "lost", verdict->outcome == SU_LOST);
    if (verdict->retry_after >= 0) {
        lua_pushnumber(L, verdict->retry_after);
        lua_setfield(L, -2, "retry_after");
    }
}

void su_push_answer(lua_State *L, struct su_event *event) {
    const struct su_attempt *attempt = SU_OWNER(event, struct su_attempt, event);
    const struct su_transfer *transfer = &attempt->transfer;
    lua_createtable(L, 0, 12);
    if (attempt->verdict.error.status)
        set_integer(L, "status", attempt->verdict.error.status);
    if (attempt->verdict.error.kind[0])
        set_failure(L, &attempt->verdict);
    if (attempt->in_pause)
        set_flag(L, "in_pause", true);
    if (attempt->outage)
        set_text(L, "outage", attempt->outage);
    if (attempt->ended_at)
        set_integer(L, "fetched", attempt->ended_at);
    if (attempt->logged.size > 0) {
        set_integer(L, "log_position", attempt->logged.position);
        set_integer(L, "log_size", attempt->logged.size);
    }
    if (attempt->verdict.announced >= 0)
        set_integer(L, "concurrency_limit", attempt->verdict.announced);
    if (attempt->verdict.remaining >= 0)
        set_integer(L, "concurrency_remaining", attempt->verdict.remaining);
    set_flag(L, "sent", transfer->sent);
    lua_pushnumber(L, attempt->seconds);
    lua_setfield(L, -2, "seconds");
    lua_pushlstring(L, su_buffer_text(&transfer->head), transfer->head.size);
    lua_setfield(L, -2, "head");
    lua_pushlstring(L, su_buffer_text(&transfer->body), transfer->body.size);
    lua_setfield(L, -2, "body");
}

/* header(head, name?) */
static int header(lua_State *L) {
    const char *head = luaL_checkstring(L, 1);
    const char *name = luaL_optstring(L, 2, NULL);
    struct su_span value = name ? su_header(head, name) : (struct su_span){0};
    if (value.data)
        lua_pushlstring(L, value.data, value.size);
    else
        lua_pushnil(L);
    return 1;
}

/* location(head, url) */
static int location(lua_State *L) {
    char *target = su_location(luaL_checkstring(L, 1), luaL_checkstring(L, 2));
    lua_pushstring(L, target);
    curl_free(target);
    return 1;
}

void su_bind_attempts(lua_State *L) {
    static const luaL_Reg functions[] = {{"open_account", open_account},
                                         {"submit", submit},
                                         {"withdraw", withdraw},
                                         {"account_state", account_state},
                                         {"header", header},
                                         {"location", location},
                                         {NULL, NULL}};
    luaL_setfuncs(L, functions, 0);
    set_integer(L, "FAILURES_TO_PAUSE", SU_FAILURES_TO_PAUSE);
}
