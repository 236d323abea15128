/* su.native.inbox: reads the files in which a killed job of format 3 has its newest answers, for su.job.upgrade. */
#include "util/base.h"
#include "util/lua_api.h"

#include <string.h>

enum { FORMAT = 1, FIRST_ENTRY = 64, HEAD = 5, PARTS = 7 };

static const char *const PART_NAMES[PARTS] = {"label", "kind", "code", "request_id", "message", "head", "body"};

struct header {
    uint64_t checksum; /* of the rest, and of the parts */
    uint64_t serial;   /* each is one more than the last; what follows a gap is left from before */
    uint32_t format;
    int32_t status, rule;
    uint32_t sizes[PARTS];
};

/* Fletcher's sums, by words. */
static void add_to_sums(uint64_t sums[2], const char *bytes, size_t size) {
    for (size_t at = 0; at < size;) {
        uint64_t word = (unsigned char)bytes[at];
        size_t step = at + sizeof word <= size ? sizeof word : 1;
        if (step > 1)
            memcpy(&word, bytes + at, step);
        sums[0] += word;
        sums[1] += sums[0];
        at += step;
    }
}

/* Returns the size of the parts, or -1 if they are torn or damaged. */
static int64_t check_parts(const struct header *header, const char *parts, size_t available) {
    uint64_t sums[2] = {1, 0};
    size_t size = 0;
    add_to_sums(sums, (const char *)header + sizeof header->checksum, sizeof *header - sizeof header->checksum);
    for (int part = 0; part < PARTS; part++) {
        if (header->sizes[part] > available - size)
            return -1;
        add_to_sums(sums, parts + size, header->sizes[part]);
        size += header->sizes[part];
    }
    return header->checksum == (sums[0] ^ (sums[1] << 32 | sums[1] >> 32)) ? (int64_t)size : -1;
}

static void set_integer(lua_State *L, const char *name, lua_Integer value) {
    lua_pushinteger(L, value);
    lua_setfield(L, -2, name);
}

static void push_entry(lua_State *L, const struct header *header, const char *parts) {
    lua_newtable(L);
    for (int part = 0; part < PARTS; part++) {
        if (header->sizes[part] > 0 || part >= HEAD) {
            lua_pushlstring(L, parts, header->sizes[part]);
            lua_setfield(L, -2, PART_NAMES[part]);
        }
        parts += header->sizes[part];
    }
    set_integer(L, "serial", (lua_Integer)header->serial);
    set_integer(L, "status", header->status);
    set_integer(L, "rule", header->rule);
}

/* read(bytes) returns the answers in one file, each with its label. */
static int read_inbox(lua_State *L) {
    size_t size, at = FIRST_ENTRY;
    const char *bytes = luaL_checklstring(L, 1, &size);
    struct header header;
    uint64_t last_serial = 0;
    lua_newtable(L);
    for (int index = 1; at + sizeof header <= size; index++) {
        memcpy(&header, bytes + at, sizeof header);
        at += sizeof header;
        int64_t length = check_parts(&header, bytes + at, size - at);
        if (header.format != FORMAT || length < 0 || (last_serial && header.serial != last_serial + 1))
            break;
        push_entry(L, &header, bytes + at);
        lua_rawseti(L, -2, index);
        last_serial = header.serial;
        at += (size_t)length;
    }
    return 1;
}

SU_EXPORT int luaopen_su_native_inbox(lua_State *L) {
    lua_newtable(L);
    lua_pushcfunction(L, read_inbox);
    lua_setfield(L, -2, "read");
    return 1;
}
