/* Answers one request. evhttp keeps a request alive until it is answered, even if its connection dies. */
#include "native/sim/sim.h"

#include <errno.h>
#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/http_struct.h>
#include <event2/keyvalq_struct.h>
#include <sys/socket.h>

#define RESPONDER "su.sim.responder"

enum { WRITE_BYTES = 4 << 20 };

typedef struct {
    struct evhttp_request *request; /* NULL once answered */
} Responder;

static struct evhttp_request *check_request(lua_State *L) {
    Responder *responder = luaL_checkudata(L, 1, RESPONDER);
    luaL_argcheck(L, responder->request, 1, "already answered");
    return responder->request;
}

/* For the calls after which evhttp frees the request. */
static struct evhttp_request *take_request(lua_State *L) {
    struct evhttp_request *request = check_request(L);
    ((Responder *)lua_touserdata(L, 1))->request = NULL;
    return request;
}

/* NULL once the connection has died. */
static struct bufferevent *stream_of(struct evhttp_request *request) {
    struct evhttp_connection *connection = evhttp_request_get_connection(request);
    return connection ? evhttp_connection_get_bufferevent(connection) : NULL;
}

static void add_headers(lua_State *L, struct evhttp_request *request, int index) {
    luaL_checktype(L, index, LUA_TTABLE);
    for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1)) {
        luaL_argcheck(L, lua_type(L, -2) == LUA_TSTRING && lua_isstring(L, -1), index, "headers must be text");
        evhttp_add_header(evhttp_request_get_output_headers(request), lua_tostring(L, -2), lua_tostring(L, -1));
    }
}

static int responder_reply(lua_State *L) {
    struct evhttp_request *request = check_request(L);
    int status = (int)luaL_checkinteger(L, 2);
    size_t size;
    const char *body = luaL_checklstring(L, 4, &size);
    const char *reason = luaL_optstring(L, 5, NULL);
    add_headers(L, request, 3);
    if (evhttp_request_get_command(request) != EVHTTP_REQ_HEAD) /* evhttp would send the body all the same */
        evbuffer_add(evhttp_request_get_output_buffer(request), body, size);
    evhttp_send_reply(take_request(L), status, reason, NULL);
    return 0;
}

static int responder_start(lua_State *L) {
    struct evhttp_request *request = check_request(L);
    int status = (int)luaL_checkinteger(L, 2);
    add_headers(L, request, 3);
    if (stream_of(request))
        evhttp_send_reply_start(request, status, NULL);
    return 0;
}

static int responder_write(lua_State *L) {
    struct evhttp_request *request = check_request(L);
    size_t size;
    const char *text = luaL_checklstring(L, 2, &size);
    struct evbuffer *chunk = evbuffer_new();
    if (!chunk)
        return luaL_error(L, "not enough memory");
    evbuffer_add(chunk, text, size);
    evhttp_send_reply_chunk(request, chunk);
    evbuffer_free(chunk);
    return 0;
}

static int responder_finish(lua_State *L) {
    evhttp_send_reply_end(take_request(L));
    return 0;
}

/* The reply cannot be written, so evhttp frees the connection in its own time. */
static int responder_drop(lua_State *L) {
    struct evhttp_request *request = take_request(L);
    struct bufferevent *stream = stream_of(request);
    if (stream)
        shutdown(bufferevent_getfd(stream), SHUT_RDWR);
    evhttp_send_reply(request, HTTP_INTERNAL, NULL, NULL);
    return 0;
}

static int responder_unsent(lua_State *L) {
    struct bufferevent *stream = stream_of(check_request(L));
    lua_pushinteger(L, stream ? (lua_Integer)evbuffer_get_length(bufferevent_get_output(stream)) : 0);
    return 1;
}

/* evhttp does not read while an answer is due, so only the socket knows. */
static int responder_abandoned(lua_State *L) {
    struct bufferevent *stream = stream_of(check_request(L));
    ssize_t count = stream ? recv(bufferevent_getfd(stream), &(char){0}, 1, MSG_PEEK | MSG_DONTWAIT) : 0;
    lua_pushboolean(L, count == 0 || (count < 0 && errno != EAGAIN));
    return 1;
}

static const char *method_name(enum evhttp_cmd_type method) {
    switch (method) {
    case EVHTTP_REQ_GET:
        return "GET";
    case EVHTTP_REQ_POST:
        return "POST";
    case EVHTTP_REQ_PUT:
        return "PUT";
    case EVHTTP_REQ_DELETE:
        return "DELETE";
    case EVHTTP_REQ_HEAD:
        return "HEAD";
    case EVHTTP_REQ_OPTIONS:
        return "OPTIONS";
    default:
        return "PATCH";
    }
}

static void set_text(lua_State *L, const char *name, const char *text) {
    lua_pushstring(L, text ? text : "");
    lua_setfield(L, -2, name);
}

static void push_headers(lua_State *L, struct evkeyvalq *headers) {
    lua_createtable(L, 0, 8);
    for (struct evkeyval *header = headers->tqh_first; header; header = header->next.tqe_next) {
        for (char *c = header->key; *c; c++)
            if (*c >= 'A' && *c <= 'Z')
                *c += 'a' - 'A';
        set_text(L, header->key, header->value);
    }
}

void sim_push_responder(lua_State *L, struct evhttp_request *request) {
    Responder *responder = su_new_object(L, RESPONDER, sizeof *responder);
    responder->request = request;
    /* As a proxy, evhttp would close the connection after each answer without saying so. */
    request->flags &= ~EVHTTP_PROXY_REQUEST;

    const struct evhttp_uri *uri = evhttp_request_get_evhttp_uri(request);
    struct evbuffer *body = evhttp_request_get_input_buffer(request);
    lua_createtable(L, 0, 8);
    set_text(L, "method", method_name(evhttp_request_get_command(request)));
    set_text(L, "uri", evhttp_request_get_uri(request));
    set_text(L, "path", evhttp_uri_get_path(uri));
    set_text(L, "query", evhttp_uri_get_query(uri));
    push_headers(L, evhttp_request_get_input_headers(request));
    lua_setfield(L, -2, "headers");
    lua_pushlstring(L, (const char *)evbuffer_pullup(body, -1), evbuffer_get_length(body));
    lua_setfield(L, -2, "body");

    /* libevent writes 16 KB a turn unless told otherwise. The raised size also marks a connection as used. */
    struct bufferevent *stream = stream_of(request);
    lua_pushboolean(L, bufferevent_get_max_single_write(stream) == WRITE_BYTES);
    lua_setfield(L, -2, "reused");
    bufferevent_set_max_single_write(stream, WRITE_BYTES);
}

void sim_define_responder(lua_State *L) {
    static const luaL_Reg methods[] = {
        {"reply", responder_reply},         {"start", responder_start},
        {"write", responder_write},         {"finish", responder_finish},
        {"drop", responder_drop},           {"unsent", responder_unsent},
        {"abandoned", responder_abandoned}, {NULL, NULL},
    };
    su_define_type(L, RESPONDER, methods);
}
