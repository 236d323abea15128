/* su.native.redis: commands for Lua, answered as events, and the gate's backend. */
#include "bind/bind.h"
#include "native/redis/connection.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* In seconds. A heartbeat must find a dead connection out, and make another, before its lease is over. */
static const double REPLY_TIMEOUT = 10, HEARTBEAT_TIMEOUT = 2;

/* Lasts until its engine stops. */
struct client {
    struct su_service service;
    struct su_order opening;
    struct su_engine *engine;
    struct su_address address;
    struct su_connection connection;
    struct su_connection heartbeat_connection; /* so that no heartbeat waits behind a large command */
    struct su_timer heartbeat_timer;
    struct command *heartbeat;
};

struct command {
    struct su_order order;
    struct su_event event;
    struct client *client;
    double every; /* seconds between heartbeats, or 0 for a command that is sent once */
    redisReply *reply;
    char problem[2 * SU_PROBLEM_SIZE];
    int count;
    const char **words;
    size_t sizes[];
};

static void push_reply(lua_State *L, const redisReply *reply) {
    luaL_checkstack(L, 2, NULL);
    if (reply->type == REDIS_REPLY_ARRAY) {
        lua_createtable(L, (int)reply->elements, 0);
        for (size_t i = 0; i < reply->elements; i++) {
            push_reply(L, reply->element[i]);
            lua_rawseti(L, -2, (int)i + 1);
        }
    } else if (reply->type == REDIS_REPLY_INTEGER) {
        lua_pushinteger(L, (lua_Integer)reply->integer);
    } else if (reply->str) {
        lua_pushlstring(L, reply->str, reply->len);
    } else {
        lua_pushboolean(L, false);
    }
}

/* The reply (false for Redis's nil), or nil and what went wrong. */
static int unpack_reply(struct su_event *event, void *L) {
    const struct command *command = SU_OWNER(event, struct command, event);
    if (command->reply) {
        push_reply(L, command->reply);
        return 1;
    }
    lua_pushnil(L);
    lua_pushstring(L, command->problem);
    return 2;
}

static void release_command(struct su_event *event) {
    struct command *command = SU_OWNER(event, struct command, event);
    freeReplyObject(command->reply);
    free(command);
}

static void on_reply(void *data, redisReply *reply, const char *problem) {
    struct command *command = data;
    command->reply = reply;
    if (!reply)
        snprintf(command->problem, sizeof command->problem, "%s", problem);
    su_engine_emit(command->client->engine, &command->event);
}

static void on_heartbeat_reply(void *data, redisReply *reply, const char *problem) {
    (void)data, (void)problem;
    freeReplyObject(reply);
}

static void send_heartbeat(struct su_timer *timer) {
    struct client *client = SU_OWNER(timer, struct client, heartbeat_timer);
    struct command *command = client->heartbeat;
    if (!su_connection_is_busy(&client->heartbeat_connection))
        su_connection_send(&client->heartbeat_connection, on_heartbeat_reply, NULL, command->count, command->words,
                           command->sizes);
    su_timer_set(&su_engine_poller(client->engine)->timers, timer, su_now() + command->every);
}

static void set_heartbeat(struct client *client, struct command *command) {
    free(client->heartbeat);
    client->heartbeat = command;
    su_timer_set(&su_engine_poller(client->engine)->timers, &client->heartbeat_timer, SU_NEVER);
    if (command && command->count)
        send_heartbeat(&client->heartbeat_timer);
    else
        su_connection_close(&client->heartbeat_connection);
}

static void on_ordered(struct su_order *order) {
    struct command *command = SU_OWNER(order, struct command, order);
    if (command->every > 0)
        set_heartbeat(command->client, command);
    else if (!su_connection_send(&command->client->connection, on_reply, command, command->count, command->words,
                                 command->sizes))
        on_reply(command, NULL, "not enough memory");
}

/* One block holds the command, its sizes, its pointers and its words. */
static void order_command(lua_State *L, int64_t id, double every) {
    enum { ENGINE = 1, CLIENT = 2, WORDS = 4 };
    struct su_engine *engine = su_check_engine(L, ENGINE)->engine;
    int count = (int)lua_rawlen(L, WORDS);
    size_t total = 0;
    for (int i = 1; i <= count; i++) {
        lua_rawgeti(L, WORDS, i);
        luaL_checktype(L, -1, LUA_TSTRING);
        total += lua_rawlen(L, -1);
        lua_pop(L, 1);
    }
    struct command *command = malloc(sizeof *command + count * (sizeof(size_t) + sizeof(char *)) + total);
    if (!command) {
        luaL_error(L, "not enough memory");
        return;
    }
    *command = (struct command){
        .order.run = on_ordered,
        .event = {.type = SU_FOREIGN, .id = id, .release = release_command, .unpack = unpack_reply},
        .client = lua_touserdata(L, CLIENT),
        .every = every,
        .count = count,
        .words = (const char **)(command->sizes + count),
    };
    char *space = (char *)(command->words + count);
    for (int i = 0; i < count; i++) {
        lua_rawgeti(L, WORDS, i + 1);
        size_t size;
        const char *word = lua_tolstring(L, -1, &size);
        command->words[i] = space;
        command->sizes[i] = size;
        space = mempcpy(space, word, size);
        lua_pop(L, 1);
    }
    su_engine_order(engine, &command->order, NULL);
}

/* send(engine, client, id, words) */
static int send_command(lua_State *L) {
    order_command(L, luaL_checkinteger(L, 3), 0);
    return 0;
}

/* heartbeat(engine, client, seconds, words) repeats a command however busy the script is. No words end it. */
static int heartbeat(lua_State *L) {
    order_command(L, 0, luaL_checknumber(L, 3));
    return 0;
}

static void copy_field(lua_State *L, const char *name, char *to, size_t size) {
    lua_getfield(L, -1, name);
    if (snprintf(to, size, "%s", luaL_optstring(L, -1, "")) >= (int)size)
        luaL_error(L, "the Redis %s is too long", name);
    lua_pop(L, 1);
}

/* From the table on top. */
static struct su_address check_address(lua_State *L) {
    struct su_address address;
    copy_field(L, "host", address.endpoint.server, sizeof address.endpoint.server);
    copy_field(L, "cacert", address.endpoint.cacert, sizeof address.endpoint.cacert);
    copy_field(L, "user", address.user, sizeof address.user);
    copy_field(L, "password", address.password, sizeof address.password);
    lua_getfield(L, -1, "port");
    lua_getfield(L, -2, "database");
    lua_getfield(L, -3, "tls");
    address.endpoint.port = (int)lua_tointeger(L, -3);
    address.database = (int)lua_tointeger(L, -2);
    address.endpoint.tls = lua_toboolean(L, -1);
    return address;
}

static void close_client(struct su_service *service) {
    struct client *client = SU_OWNER(service, struct client, service);
    set_heartbeat(client, NULL);
    su_connection_close(&client->connection);
    free(client);
}

static void on_opening(struct su_order *order) {
    struct client *client = SU_OWNER(order, struct client, opening);
    su_engine_serve(client->engine, &client->service);
}

/* connect(engine, address) */
static int connect_to(lua_State *L) {
    struct su_engine *engine = su_check_engine(L, 1)->engine;
    struct su_address address = check_address(L);
    struct client *client = malloc(sizeof *client);
    if (!client)
        return luaL_error(L, "not enough memory");
    *client = (struct client){
        .service.close = close_client,
        .opening.run = on_opening,
        .heartbeat_timer.fire = send_heartbeat,
        .engine = engine,
        .address = address,
    };
    su_connection_init(&client->connection, &client->address, su_engine_poller(engine), REPLY_TIMEOUT);
    su_connection_init(&client->heartbeat_connection, &client->address, su_engine_poller(engine), HEARTBEAT_TIMEOUT);
    su_engine_order(engine, &client->opening, NULL);
    lua_pushlightuserdata(L, client);
    return 1;
}

/* gate_backend(address) returns a backend, which must go to su.core.open_account at once. */
static int gate_backend(lua_State *L) {
    struct su_address address = check_address(L);
    lua_pushlightuserdata(L, su_redis_backend(&address));
    return 1;
}

SU_EXPORT int luaopen_su_native_redis(lua_State *L) {
    static const luaL_Reg functions[] = {{"connect", connect_to},
                                         {"send", send_command},
                                         {"heartbeat", heartbeat},
                                         {"gate_backend", gate_backend},
                                         {NULL, NULL}};
    if (curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK)
        return luaL_error(L, "cannot start libcurl");
    lua_newtable(L);
    luaL_setfuncs(L, functions, 0);
    return 1;
}
