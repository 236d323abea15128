/* What processes share without ever waiting for each other: numbers that survive a fork, and numbered locks that end
 * with their holder. */
#include "util/lua_api.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define NUMBER_TYPE "su.shared.number"
#define LOCKS_TYPE "su.shared.locks"

struct number {
    _Atomic double *value;
};

static _Atomic double *check_number(lua_State *L) {
    struct number *number = luaL_checkudata(L, 1, NUMBER_TYPE);
    if (!number->value)
        luaL_error(L, "the number is closed");
    return number->value;
}

static int number_get(lua_State *L) {
    lua_pushnumber(L, atomic_load(check_number(L)));
    return 1;
}

/* add(amount, most?) changes nothing, and returns false, if the sum would be more than `most`. */
static int number_add(lua_State *L) {
    _Atomic double *value = check_number(L);
    double amount = luaL_checknumber(L, 2);
    bool limited = !lua_isnoneornil(L, 3);
    double most = luaL_optnumber(L, 3, 0);
    double seen = atomic_load(value);
    bool fits;
    do
        fits = !limited || seen + amount <= most;
    while (fits && !atomic_compare_exchange_weak(value, &seen, seen + amount));
    lua_pushboolean(L, fits);
    return 1;
}

/* raise(least) */
static int number_raise(lua_State *L) {
    _Atomic double *value = check_number(L);
    double least = luaL_checknumber(L, 2);
    double seen = atomic_load(value);
    while (seen < least && !atomic_compare_exchange_weak(value, &seen, least))
        continue;
    return 0;
}

static int number_close(lua_State *L) {
    struct number *number = luaL_checkudata(L, 1, NUMBER_TYPE);
    void *memory = (void *)number->value;
    number->value = NULL;
    if (memory)
        munmap(memory, sizeof *number->value);
    return 0;
}

static int new_number(lua_State *L) {
    struct number *number = su_new_object(L, NUMBER_TYPE, sizeof *number);
    void *memory = mmap(NULL, sizeof *number->value, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        return luaL_error(L, "cannot get shared memory: %s", strerror(errno));
    number->value = memory;
    return 1;
}

/* Each lock is one byte of an empty file. */
struct locks {
    bool is_open;
    bool by_process; /* otherwise a lock belongs to this object */
    int fd;
};

static struct locks *check_locks(lua_State *L) {
    struct locks *locks = luaL_checkudata(L, 1, LOCKS_TYPE);
    if (!locks->is_open)
        luaL_error(L, "the locks are closed");
    return locks;
}

static struct flock check_byte(lua_State *L, short type) {
    return (struct flock){.l_type = type, .l_whence = SEEK_SET, .l_start = (off_t)luaL_checknumber(L, 2), .l_len = 1};
}

/* Where the file system has no locks, nobody else can hold one either. */
static int set_lock(lua_State *L, short type) {
    struct locks *locks = check_locks(L);
    struct flock byte = check_byte(L, type);
    bool set = fcntl(locks->fd, locks->by_process ? F_SETLK : F_OFD_SETLK, &byte) == 0;
    lua_pushboolean(L, set || (errno != EAGAIN && errno != EACCES));
    return 1;
}

static int locks_take(lua_State *L) {
    return set_lock(L, F_WRLCK);
}

static int locks_share(lua_State *L) {
    return set_lock(L, F_RDLCK);
}

static int locks_release(lua_State *L) {
    return set_lock(L, F_UNLCK);
}

static int locks_other_holds(lua_State *L) {
    struct locks *locks = check_locks(L);
    struct flock byte = check_byte(L, F_WRLCK);
    bool known = fcntl(locks->fd, locks->by_process ? F_GETLK : F_OFD_GETLK, &byte) == 0;
    lua_pushboolean(L, known && byte.l_type != F_UNLCK);
    return 1;
}

static int locks_close(lua_State *L) {
    struct locks *locks = luaL_checkudata(L, 1, LOCKS_TYPE);
    if (locks->is_open) {
        locks->is_open = false;
        close(locks->fd);
    }
    return 0;
}

/* locks(path) is shared by all who open that file, and locks() by this process and those that it forks. */
static int new_locks(lua_State *L) {
    const char *path = luaL_optstring(L, 1, NULL);
    struct locks *locks = su_new_object(L, LOCKS_TYPE, sizeof *locks);
    int fd = path ? open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600) : memfd_create("su-lua-locks", MFD_CLOEXEC);
    if (fd < 0)
        return luaL_fileresult(L, false, path);
    *locks = (struct locks){.is_open = true, .by_process = !path, .fd = fd};
    return 1;
}

SU_EXPORT int luaopen_su_native_shared(lua_State *L) {
    static const luaL_Reg number_methods[] = {
        {"get", number_get}, {"add", number_add}, {"raise", number_raise}, {"__gc", number_close}, {NULL, NULL}};
    static const luaL_Reg locks_methods[] = {{"take", locks_take},       {"share", locks_share},
                                             {"release", locks_release}, {"other_holds", locks_other_holds},
                                             {"__gc", locks_close},      {NULL, NULL}};
    static const luaL_Reg functions[] = {{"number", new_number}, {"locks", new_locks}, {NULL, NULL}};
    su_define_type(L, NUMBER_TYPE, number_methods);
    su_define_type(L, LOCKS_TYPE, locks_methods);
    lua_newtable(L);
    luaL_setfuncs(L, functions, 0);
    return 1;
}
