/* URLs, digests and base64, each one call to libcurl or OpenSSL. */
#include "bind/bind.h"
#include "util/base64.h"
#include "util/digest.h"

#include <curl/curl.h>
#include <openssl/evp.h>
#include <string.h>

/* Pushes and frees a string of libcurl's. */
static void push_owned(lua_State *L, char *text) {
    lua_pushstring(L, text);
    curl_free(text);
}

static int escape(lua_State *L) {
    size_t size;
    const char *text = luaL_checklstring(L, 1, &size);
    char *escaped = size < INT32_MAX ? curl_easy_escape(NULL, size ? text : "", (int)size) : NULL;
    if (!escaped)
        return luaL_error(L, "a parameter is too long");
    push_owned(L, escaped);
    return 1;
}

/* url_parts(url, ...) returns the named parts, decoded, with nil for each that is absent; or nil and what is wrong. */
static int url_parts(lua_State *L) {
    static const char *const names[] = {"url",  "scheme", "user",  "password", "options", "host",
                                        "port", "path",   "query", "fragment", NULL};
    enum { MOST = sizeof names / sizeof *names };
    size_t size;
    const char *text = luaL_checklstring(L, 1, &size);
    int count = MIN(lua_gettop(L) - 1, MOST), wanted[MOST];
    char *parts[MOST] = {0};
    for (int i = 0; i < count; i++)
        wanted[i] = CURLUPART_URL + luaL_checkoption(L, i + 2, NULL, names);

    CURLU *url = curl_url();
    CURLUcode code = strlen(text) != size ? CURLUE_MALFORMED_INPUT : CURLUE_OK;
    if (!code)
        code = curl_url_set(url, CURLUPART_URL, text, CURLU_ALLOW_SPACE | CURLU_NON_SUPPORT_SCHEME | CURLU_PATH_AS_IS);
    for (int i = 0; !code && i < count; i++)
        curl_url_get(url, wanted[i], &parts[i], CURLU_URLDECODE);
    curl_url_cleanup(url);
    if (code) {
        lua_pushnil(L);
        lua_pushstring(L, curl_url_strerror(code));
        return 2;
    }
    for (int i = 0; i < count; i++)
        push_owned(L, parts[i]);
    return count;
}

static int digest(lua_State *L) {
    size_t size;
    const char *text = luaL_checklstring(L, 1, &size);
    struct su_digest digest = su_digest_of(text, size);
    lua_pushlstring(L, digest.hex, SU_DIGEST_LENGTH);
    return 1;
}

static int from_base64(lua_State *L) {
    size_t size;
    const char *text = luaL_checklstring(L, 1, &size);
    char *bytes = lua_newuserdata(L, size);
    int length = su_base64_decode(bytes, text, size);
    luaL_argcheck(L, length >= 0, 1, "not base64");
    lua_pushlstring(L, bytes, length);
    return 1;
}

static int to_base64(lua_State *L) {
    size_t size;
    const char *bytes = luaL_checklstring(L, 1, &size);
    luaL_argcheck(L, size < INT32_MAX / 2, 1, "too long");
    unsigned char *text = lua_newuserdata(L, size / 3 * 4 + 5);
    lua_pushlstring(L, (const char *)text, EVP_EncodeBlock(text, (const unsigned char *)bytes, (int)size));
    return 1;
}

void su_bind_encoding(lua_State *L) {
    static const luaL_Reg functions[] = {{"escape", escape},           {"url_parts", url_parts}, {"digest", digest},
                                         {"from_base64", from_base64}, {"to_base64", to_base64}, {NULL, NULL}};
    luaL_setfuncs(L, functions, 0);
}
