/* For a host that can wait only on sockets of its own, such as nginx: it connects to us, and the engine wakes it. */
#include "bind/bind.h"
#include "gate/backend.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

static int fail(lua_State *L) {
    lua_pushnil(L);
    lua_pushstring(L, strerror(errno));
    return 2;
}

/* Returns the path to connect to. Cosockets refuse abstract names, so it lies in the user's private folder. */
static int relay_listen(lua_State *L) {
    struct su_engine_object *object = su_check_engine(L, 1);
    char folder_path[SU_FOLDER_SIZE];
    int folder = su_user_folder(folder_path);
    if (folder < 0)
        return fail(L);
    close(folder);
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s/relay-%d-%.0f", folder_path, (int)object->pid,
             su_now() * 1e6);
    if (object->listener >= 0)
        close(object->listener);
    object->listener = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (object->listener < 0 || bind(object->listener, (struct sockaddr *)&address, sizeof address) != 0 ||
        listen(object->listener, 1) != 0)
        return fail(L);
    lua_pushstring(L, address.sun_path);
    return 1;
}

/* relay_accept(engine, path): takes the host's connection, and removes the path either way. */
static int relay_accept(lua_State *L) {
    struct su_engine_object *object = su_check_engine(L, 1);
    unlink(luaL_checkstring(L, 2));
    int socket = accept4(object->listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (socket < 0)
        return fail(L);
    close(object->listener);
    object->listener = -1;
    su_engine_relay(object->engine, socket);
    lua_pushboolean(L, true);
    return 1;
}

void su_bind_relay(lua_State *L) {
    static const luaL_Reg functions[] = {{"relay_listen", relay_listen}, {"relay_accept", relay_accept}, {NULL, NULL}};
    luaL_setfuncs(L, functions, 0);
}
