/* The few file calls that Lua's io library lacks. Failures return nil and a message. */
#include "util/lua_api.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <lualib.h>
#include <poll.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

enum { READ_SIZE = 64 << 10, PIECES_PER_WRITE = 256, SKIMMED_SIZE = 64 };

/* Both Luas keep the FILE first in a file's userdata. */
static FILE *check_file(lua_State *L) {
    return *(FILE **)luaL_checkudata(L, 1, LUA_FILEHANDLE);
}

static int descriptor(lua_State *L) {
    lua_pushinteger(L, fileno(check_file(L)));
    return 1;
}

/* The lock ends with the process, and is not passed on to programs that it starts. */
static int lock(lua_State *L) {
    int fd = fileno(check_file(L));
    fcntl(fd, F_SETFD, FD_CLOEXEC);
    lua_pushboolean(L, flock(fd, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK);
    return 1;
}

/* Makes the file, for its user alone, unless it exists. Whoever opens it next reports any failure. */
static int create_private(lua_State *L) {
    int fd = open(luaL_checkstring(L, 1), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd >= 0)
        close(fd);
    return 0;
}

static int make_private(lua_State *L) {
    const char *path = luaL_checkstring(L, 1);
    struct stat status;
    if (stat(path, &status) == 0 && S_ISREG(status.st_mode))
        chmod(path, 0600);
    return 0;
}

/* copy_mode(to, from), both open files. */
static int copy_mode(lua_State *L) {
    FILE *from = *(FILE **)luaL_checkudata(L, 2, LUA_FILEHANDLE);
    struct stat status;
    if (fstat(fileno(from), &status) == 0)
        fchmod(fileno(check_file(L)), status.st_mode & 0777);
    return 0;
}

/* The path with its symbolic links followed, or nothing. */
static int real_path(lua_State *L) {
    char path[PATH_MAX];
    if (!realpath(luaL_checkstring(L, 1), path))
        return 0;
    lua_pushstring(L, path);
    return 1;
}

/* random_hex(digits), up to 32 of them. */
static int random_hex(lua_State *L) {
    unsigned char bytes[32];
    lua_Integer count = luaL_checkinteger(L, 1);
    luaL_argcheck(L, count > 0 && (size_t)count <= sizeof bytes, 1, "out of range");
    if (getentropy(bytes, sizeof bytes) != 0)
        return luaL_error(L, "the system has no random numbers");
    for (size_t i = 0; i < sizeof bytes; i++)
        bytes[i] = (unsigned char)"0123456789abcdef"[bytes[i] % 16];
    lua_pushlstring(L, (const char *)bytes, (size_t)count);
    return 1;
}

static int cut(lua_State *L) {
    return luaL_fileresult(L, ftruncate(fileno(check_file(L)), (off_t)luaL_checknumber(L, 2)) == 0, NULL);
}

static bool write_all(int fd, struct iovec *pieces, int count) {
    while (count > 0) {
        ssize_t written = writev(fd, pieces, count);
        if (written < 0 && errno != EINTR && errno != EAGAIN)
            return false;
        if (written < 0)
            poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, -1);
        for (; count > 0 && written >= (ssize_t)pieces->iov_len; count--)
            written -= (ssize_t)pieces++->iov_len;
        if (count > 0 && written > 0)
            *pieces = (struct iovec){(char *)pieces->iov_base + written, pieces->iov_len - written};
    }
    return true;
}

/* write(file, strings) sends them straight to the system, with no copy. */
static int write_list(lua_State *L) {
    FILE *file = check_file(L);
    struct iovec pieces[PIECES_PER_WRITE];
    int total = (int)lua_rawlen(L, 2), count = 0;
    bool fine = fflush(file) == 0;
    for (int index = 1; fine && index <= total; index++) {
        lua_rawgeti(L, 2, index);
        luaL_checktype(L, -1, LUA_TSTRING);
        pieces[count].iov_base = (void *)lua_tolstring(L, -1, &pieces[count].iov_len);
        lua_pop(L, 1);
        if (++count == PIECES_PER_WRITE || index == total) {
            fine = write_all(fileno(file), pieces, count);
            count = 0;
        }
    }
    return luaL_fileresult(L, fine, NULL);
}

/* Unlike io's read, returns as soon as there is anything; "" at the end. */
static int read_some(lua_State *L) {
    char bytes[READ_SIZE];
    ssize_t size = read(fileno(check_file(L)), bytes, sizeof bytes);
    if (size < 0)
        return luaL_fileresult(L, false, NULL);
    lua_pushlstring(L, bytes, size);
    return 1;
}

/* skim_line(file) returns the start of the next line, and its length with the newline. A torn line counts as the end.
 */
static int skim_line(lua_State *L) {
    FILE *file = check_file(L);
    char *line = NULL, start[SKIMMED_SIZE];
    size_t capacity = 0;
    ssize_t size = getline(&line, &capacity, file);
    bool is_whole = size > 0 && line[size - 1] == '\n';
    if (is_whole)
        memcpy(start, line, MIN(size, SKIMMED_SIZE));
    free(line);
    if (!is_whole)
        return feof(file) ? 0 : luaL_error(L, "cannot read a file: %s", strerror(errno));
    lua_pushlstring(L, start, MIN(size, SKIMMED_SIZE));
    lua_pushinteger(L, size);
    return 2;
}

/* read_at(file, offset, size) passes the file's buffer by. The bytes arrive in an upvalue, which grows as needed. */
static int read_at(lua_State *L) {
    int fd = fileno(check_file(L));
    off_t offset = (off_t)luaL_checknumber(L, 2);
    size_t wanted = (size_t)luaL_checkinteger(L, 3);
    if (lua_rawlen(L, lua_upvalueindex(1)) < wanted) {
        lua_newuserdata(L, wanted);
        lua_replace(L, lua_upvalueindex(1));
    }
    char *bytes = lua_touserdata(L, lua_upvalueindex(1));
    ssize_t size = pread(fd, bytes, wanted, offset);
    if (size < 0)
        return luaL_fileresult(L, false, NULL);
    lua_pushlstring(L, bytes, size);
    return 1;
}

/* Returns "file", "folder" or "other", the size, a string that is equal for the same file, and its last change. */
static int examine(lua_State *L) {
    struct stat status;
    if ((lua_isstring(L, 1) ? stat(lua_tostring(L, 1), &status) : fstat(fileno(check_file(L)), &status)) != 0)
        return luaL_fileresult(L, false, NULL);
    char identity[48];
    snprintf(identity, sizeof identity, "%llu:%llu", (unsigned long long)status.st_dev,
             (unsigned long long)status.st_ino);
    lua_pushstring(L, S_ISREG(status.st_mode) ? "file" : S_ISDIR(status.st_mode) ? "folder" : "other");
    lua_pushinteger(L, (lua_Integer)status.st_size);
    lua_pushstring(L, identity);
    lua_pushinteger(L, (lua_Integer)status.st_mtime);
    return 4;
}

/* mkdir(path, is_private?) makes those above it too, and those are never private. */
static int make_folder(lua_State *L) {
    size_t size;
    const char *path = luaL_checklstring(L, 1, &size);
    mode_t mode = lua_toboolean(L, 2) ? 0700 : 0777;
    for (size_t end = 1; end <= size; end++) {
        if (end < size && path[end] != '/')
            continue;
        lua_settop(L, 1);
        lua_pushlstring(L, path, end);
        if (mkdir(lua_tostring(L, 2), end == size ? mode : 0777) != 0 && errno != EEXIST)
            return luaL_fileresult(L, false, lua_tostring(L, 2));
    }
    return luaL_fileresult(L, true, NULL);
}

/* The names in a folder, with "." and ".."; none if it cannot be read. */
static int list_folder(lua_State *L) {
    struct dirent **entries = NULL;
    const char *path = luaL_checkstring(L, 1);
    lua_newtable(L);
    int count = scandir(path, &entries, NULL, NULL);
    for (int index = 0; index < count; index++) {
        lua_pushstring(L, entries[index]->d_name);
        lua_rawseti(L, -2, index + 1);
        free(entries[index]);
    }
    free((void *)entries);
    return 1;
}

/* may(path, "read" or "write") */
static int may(lua_State *L) {
    int mode = luaL_checkstring(L, 2)[0] == 'w' ? W_OK : R_OK;
    lua_pushboolean(L, access(luaL_checkstring(L, 1), mode) == 0);
    return 1;
}

/* The width of the terminal, or nil if the file is none. */
static int terminal_width(lua_State *L) {
    struct winsize size;
    if (ioctl(fileno(check_file(L)), TIOCGWINSZ, &size) != 0)
        return 0;
    lua_pushinteger(L, size.ws_col ? size.ws_col : 80);
    return 1;
}

SU_EXPORT int luaopen_su_native_os(lua_State *L) {
    static const luaL_Reg functions[] = {{"descriptor", descriptor},
                                         {"lock", lock},
                                         {"create_private", create_private},
                                         {"make_private", make_private},
                                         {"copy_mode", copy_mode},
                                         {"real_path", real_path},
                                         {"random_hex", random_hex},
                                         {"truncate", cut},
                                         {"write", write_list},
                                         {"read", read_some},
                                         {"skim_line", skim_line},
                                         {"stat", examine},
                                         {"mkdir", make_folder},
                                         {"list", list_folder},
                                         {"may", may},
                                         {"terminal_width", terminal_width},
                                         {NULL, NULL}};
    lua_newtable(L);
    luaL_setfuncs(L, functions, 0);
    lua_newuserdata(L, 1);
    lua_pushcclosure(L, read_at, 1);
    lua_setfield(L, -2, "read_at");
    return 1;
}
