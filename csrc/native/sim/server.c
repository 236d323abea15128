/* The listening socket, the event loop and its timers. */
#include "native/sim/sim.h"

#include <errno.h>
#include <event2/event.h>
#include <event2/listener.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <signal.h>
#include <stdbool.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#define SERVER "su.sim.server"

enum { BACKLOG = 65535, MAX_HEADER_BYTES = 1 << 20, MAX_BODY_BYTES = 16 << 20 };

/* Where run() keeps its arguments, for the callbacks to find. */
enum { HANDLER_INDEX = 2, UNTIL_STDIN_INDEX = 3 };

typedef struct {
    struct event_base *base;
    struct evhttp *http;
    struct evhttp_bound_socket *socket; /* NULL while connections are refused */
    uint16_t port;
    lua_State *L; /* the caller of run(), while it runs */
    bool failed;  /* a callback raised, and its error is on top of L */
    bool interrupted;
} Server;

/* A userdata, pinned in the registry until it fires. */
typedef struct {
    Server *server;
    int self, callback;
} Timer;

static Server *check_server(lua_State *L) {
    Server *server = luaL_checkudata(L, 1, SERVER);
    luaL_argcheck(L, server->http, 1, "the server is closed");
    return server;
}

/* An error must not unwind through libevent, so it ends the loop and run() raises it. */
static void call(Server *server, int argument_count) {
    if (lua_pcall(server->L, argument_count, 0, 0) != LUA_OK) {
        server->failed = true;
        event_base_loopbreak(server->base);
    }
}

static void on_request(struct evhttp_request *request, void *context) {
    Server *server = context;
    if (server->failed)
        return;
    lua_pushvalue(server->L, HANDLER_INDEX);
    sim_push_responder(server->L, request);
    call(server, 2);
}

static void on_timer(evutil_socket_t fd, short events, void *context) {
    (void)fd, (void)events;
    Timer timer = *(Timer *)context;
    lua_State *L = timer.server->L;
    lua_rawgeti(L, LUA_REGISTRYINDEX, timer.callback);
    luaL_unref(L, LUA_REGISTRYINDEX, timer.callback);
    luaL_unref(L, LUA_REGISTRYINDEX, timer.self);
    call(timer.server, 0);
}

static void on_interrupt(evutil_socket_t number, short events, void *context) {
    (void)number, (void)events;
    Server *server = context;
    server->interrupted = true;
    event_base_loopbreak(server->base);
}

static void on_stdin(evutil_socket_t fd, short events, void *context) {
    (void)events;
    Server *server = context;
    char ignored[4096];
    if (read(fd, ignored, sizeof ignored) <= 0)
        event_base_loopbreak(server->base);
}

/* epoll refuses files and /dev/null, whose end is there from the start. */
static bool stdin_can_wait(void) {
    struct stat info;
    return isatty(STDIN_FILENO) ||
           (fstat(STDIN_FILENO, &info) == 0 && (S_ISFIFO(info.st_mode) || S_ISSOCK(info.st_mode)));
}

static int server_run(lua_State *L) {
    Server *server = check_server(L);
    luaL_checktype(L, HANDLER_INDEX, LUA_TFUNCTION);
    bool until_stdin = lua_toboolean(L, UNTIL_STDIN_INDEX);
    if (until_stdin && !stdin_can_wait())
        return 0;

    struct event *stop = until_stdin ? event_new(server->base, STDIN_FILENO, EV_READ | EV_PERSIST, on_stdin, server)
                                     : evsignal_new(server->base, SIGINT, on_interrupt, server);
    if (!stop)
        return luaL_error(L, "not enough memory");
    /* Ctrl-C reaches a parent and its child alike, and the parent may still want its answers. */
    if (until_stdin)
        signal(SIGINT, SIG_IGN);
    signal(SIGPIPE, SIG_IGN);
    event_add(stop, NULL);
    server->L = L;
    event_base_dispatch(server->base);
    server->L = NULL;
    event_free(stop);
    if (server->failed)
        return lua_error(L);
    lua_pushboolean(L, server->interrupted);
    return 1;
}

static int server_after(lua_State *L) {
    Server *server = check_server(L);
    double seconds = luaL_checknumber(L, 2);
    luaL_argcheck(L, seconds >= 0 && seconds < 1e9, 2, "out of range");
    luaL_checktype(L, 3, LUA_TFUNCTION);
    lua_settop(L, 3);

    Timer *timer = lua_newuserdata(L, sizeof *timer);
    timer->server = server;
    timer->self = luaL_ref(L, LUA_REGISTRYINDEX);
    timer->callback = luaL_ref(L, LUA_REGISTRYINDEX);
    long long micros = (long long)(seconds * 1e6);
    struct timeval delay = {.tv_sec = micros / 1000000, .tv_usec = micros % 1000000};
    if (event_base_once(server->base, -1, EV_TIMEOUT, on_timer, timer, &delay) != 0)
        return luaL_error(L, "not enough memory");
    return 0;
}

static int server_gc(lua_State *L) {
    Server *server = luaL_checkudata(L, 1, SERVER);
    if (server->http)
        evhttp_free(server->http);
    if (server->base)
        event_base_free(server->base);
    *server = (Server){0};
    return 0;
}

static struct event_base *new_base(void) {
    struct event_config *config = event_config_new();
    if (!config)
        return NULL;
    /* The default clock is coarse and cached, which bends a latency by several milliseconds. */
    event_config_set_flag(config, EVENT_BASE_FLAG_PRECISE_TIMER | EVENT_BASE_FLAG_NO_CACHE_TIME |
                                      EVENT_BASE_FLAG_EPOLL_USE_CHANGELIST);
    struct event_base *base = event_base_new_with_config(config);
    event_config_free(config);
    return base;
}

static void raise_descriptor_limit(void) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

/* Returns the port that was bound, or -1 with errno set. */
static int bind_loopback(Server *server, uint16_t port) {
    struct sockaddr_in address = {
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof address;
    unsigned flags = LEV_OPT_REUSEABLE | LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC;
    struct evconnlistener *listener =
        evconnlistener_new_bind(server->base, NULL, NULL, flags, BACKLOG, (struct sockaddr *)&address, (int)size);
    if (!listener)
        return -1;
    server->socket = evhttp_bind_listener(server->http, listener);
    if (!server->socket) {
        evconnlistener_free(listener);
        return -1;
    }
    int fd = evconnlistener_get_fd(listener);
    /* Accepted sockets inherit this. */
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    return getsockname(fd, (struct sockaddr *)&address, &size) == 0 ? ntohs(address.sin_port) : -1;
}

static int server_set_listening(lua_State *L) {
    Server *server = check_server(L);
    bool listening = lua_toboolean(L, 2);
    if (listening && !server->socket) {
        bind_loopback(server, server->port);
    } else if (!listening && server->socket) {
        evhttp_del_accept_socket(server->http, server->socket);
        server->socket = NULL;
    }
    lua_pushboolean(L, listening == (server->socket != NULL));
    return 1;
}

int sim_listen(lua_State *L) {
    lua_Integer wanted = luaL_checkinteger(L, 1);
    luaL_argcheck(L, wanted >= 0 && wanted <= UINT16_MAX, 1, "not a port");
    raise_descriptor_limit();

    Server *server = su_new_object(L, SERVER, sizeof *server);
    server->base = new_base();
    server->http = server->base ? evhttp_new(server->base) : NULL;
    int port = server->http ? bind_loopback(server, (uint16_t)wanted) : -1;
    if (port < 0) {
        const char *reason = strerror(errno);
        lua_pushnil(L);
        lua_pushstring(L, reason);
        return 2;
    }
    server->port = (uint16_t)port;
    evhttp_set_max_headers_size(server->http, MAX_HEADER_BYTES);
    evhttp_set_max_body_size(server->http, MAX_BODY_BYTES);
    evhttp_set_allowed_methods(server->http, EVHTTP_REQ_GET | EVHTTP_REQ_POST | EVHTTP_REQ_PUT | EVHTTP_REQ_DELETE |
                                                 EVHTTP_REQ_PATCH | EVHTTP_REQ_HEAD | EVHTTP_REQ_OPTIONS);
    evhttp_set_gencb(server->http, on_request, server);
    lua_pushinteger(L, port);
    return 2;
}

void sim_define_server(lua_State *L) {
    static const luaL_Reg methods[] = {{"run", server_run},
                                       {"after", server_after},
                                       {"set_listening", server_set_listening},
                                       {"__gc", server_gc},
                                       {NULL, NULL}};
    su_define_type(L, SERVER, methods);
}
