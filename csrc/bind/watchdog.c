/* Notes in a file whose handler has stopped making progress, since a script that hangs cannot say so itself. */
#include "bind/bind.h"

#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { KEY_SIZE = 64, CHECKS_UNTIL_STUCK = 5 };

static const double CHECK_SECONDS = 0.1;

/* A watchdog lasts until its engine stops. */
struct watchdog {
    struct su_service service;
    struct su_order opening, checking;
    struct su_timer check;
    struct su_engine *engine;

    pthread_mutex_t mutex; /* guards the rest */
    char path[PATH_MAX], key[KEY_SIZE];
    int checks; /* since the key last changed */
    bool is_checking;
};

/* If this fails, a page that hangs is only tried once more. */
static bool write_key(const struct watchdog *dog) {
    int file = open(dog->path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    bool is_written = file >= 0 && write(file, dog->key, strlen(dog->key)) > 0;
    if (file >= 0)
        close(file);
    return is_written;
}

static void on_check(struct su_timer *timer) {
    struct watchdog *dog = SU_OWNER(timer, struct watchdog, check);
    pthread_mutex_lock(&dog->mutex);
    if (++dog->checks == CHECKS_UNTIL_STUCK && dog->key[0])
        write_key(dog);
    dog->is_checking = dog->checks < CHECKS_UNTIL_STUCK;
    if (dog->is_checking)
        su_poller_set_timeout(su_engine_poller(dog->engine), timer, CHECK_SECONDS);
    pthread_mutex_unlock(&dog->mutex);
}

static void on_checking(struct su_order *order) {
    struct watchdog *dog = SU_OWNER(order, struct watchdog, checking);
    su_poller_set_timeout(su_engine_poller(dog->engine), &dog->check, CHECK_SECONDS);
}

static void on_opening(struct su_order *order) {
    struct watchdog *dog = SU_OWNER(order, struct watchdog, opening);
    su_engine_serve(dog->engine, &dog->service);
}

static void close_watchdog(struct su_service *service) {
    struct watchdog *dog = SU_OWNER(service, struct watchdog, service);
    su_poller_set_timeout(su_engine_poller(dog->engine), &dog->check, SU_NEVER);
    pthread_mutex_destroy(&dog->mutex);
    free(dog);
}

/* new_watchdog(engine) */
static int new_watchdog(lua_State *L) {
    struct su_engine *engine = su_check_engine(L, 1)->engine;
    struct watchdog *dog = malloc(sizeof *dog);
    if (!dog)
        return luaL_error(L, "not enough memory");
    *dog = (struct watchdog){
        .service.close = close_watchdog,
        .opening.run = on_opening,
        .checking.run = on_checking,
        .check.fire = on_check,
        .engine = engine,
        .mutex = PTHREAD_MUTEX_INITIALIZER,
    };
    su_engine_order(engine, &dog->opening, NULL);
    lua_pushlightuserdata(L, dog);
    return 1;
}

static void copy_text(char *to, size_t room, const char *text) {
    size_t size = strnlen(text, room - 1);
    memcpy(to, text, size);
    to[size] = '\0';
}

/* watch_handler(engine, watchdog, path, key?) says whose handler runs now. The file is there while that is stuck. */
static int watch_handler(lua_State *L) {
    su_check_engine(L, 1);
    struct watchdog *dog = lua_touserdata(L, 2);
    const char *path = luaL_checkstring(L, 3), *key = luaL_optstring(L, 4, "");
    bool must_start = false;
    pthread_mutex_lock(&dog->mutex);
    if (strcmp(key, dog->key) != 0) {
        if (dog->key[0] && dog->checks >= CHECKS_UNTIL_STUCK)
            unlink(dog->path);
        copy_text(dog->path, sizeof dog->path, path);
        copy_text(dog->key, sizeof dog->key, key);
        dog->checks = 0;
        must_start = !dog->is_checking;
        dog->is_checking = true;
    }
    pthread_mutex_unlock(&dog->mutex);
    if (must_start)
        su_engine_order(dog->engine, &dog->checking, NULL);
    return 0;
}

void su_bind_watchdog(lua_State *L) {
    static const luaL_Reg functions[] = {
        {"new_watchdog", new_watchdog}, {"watch_handler", watch_handler}, {NULL, NULL}};
    luaL_setfuncs(L, functions, 0);
}
