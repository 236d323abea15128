/* su.native.html: the mechanism under su.html. */
#include "native/html/node.h"
#include "native/html/parse.h"
#include "native/html/routine.h"

#include <curl/curl.h>

#define SCRATCH "su.html.Scratch"

/* What a call holds outside Lua's memory. The call frees it, or the collector does if Lua raises first. */
typedef struct {
    Arena arena;
    char *url;
} Scratch;

static void release(Scratch *scratch) {
    arena_free(&scratch->arena);
    curl_free(scratch->url);
    scratch->url = NULL;
}

static int scratch_gc(lua_State *L) {
    release(luaL_checkudata(L, 1, SCRATCH));
    return 0;
}

static int parse(lua_State *L) {
    size_t length;
    const char *utf8 = luaL_checklstring(L, 1, &length);
    const char *refusal;
    Scratch *scratch = su_new_object(L, SCRATCH, sizeof *scratch);
    const HtmlNode *document = html_parse(utf8, length, &scratch->arena, stack_memory(L), &refusal);
    release(scratch);
    if (!document) {
        lua_pushnil(L);
        lua_pushstring(L, refusal);
        return 2;
    }
    node_push_document(L);
    return 1;
}

static void *parse_on_worker(const char *utf8, size_t length, size_t *block_size) {
    return routine_parse(html_parse, utf8, length, block_size);
}

/* Setting a second URL on a handle resolves it against the first. */
static int resolve(lua_State *L) {
    const char *base = luaL_checkstring(L, 1);
    const char *reference = luaL_optstring(L, 2, NULL);
    Scratch *scratch = su_new_object(L, SCRATCH, sizeof *scratch);
    CURLU *url = curl_url();
    if (!url)
        return luaL_error(L, "not enough memory");
    if (curl_url_set(url, CURLUPART_URL, base, CURLU_NON_SUPPORT_SCHEME) == CURLUE_OK &&
        (!reference || curl_url_set(url, CURLUPART_URL, reference, CURLU_NON_SUPPORT_SCHEME) == CURLUE_OK))
        curl_url_get(url, CURLUPART_URL, &scratch->url, CURLU_NO_DEFAULT_PORT);
    curl_url_cleanup(url);
    lua_pushstring(L, scratch->url);
    release(scratch);
    return 1;
}

SU_EXPORT int luaopen_su_native_html(lua_State *L) {
    static const luaL_Reg scratch_methods[] = {{"__gc", scratch_gc}, {NULL, NULL}};
    static const luaL_Reg functions[] = {{"parse", parse}, {"resolve", resolve}, {"texts", node_texts}, {NULL, NULL}};
    static struct su_routine parse_routine = {parse_on_worker, routine_fill, routine_push};
    su_define_type(L, SCRATCH, scratch_methods);
    luaL_newlib(L, functions);
    lua_pushlightuserdata(L, &parse_routine);
    lua_setfield(L, -2, "parse_routine");
    node_open(L);
    lua_setfield(L, -2, "Node");
    return 1;
}
