/* su.core: the module that every use of su-lua loads. */
#include "bind/bind.h"

#include <openssl/crypto.h>

SU_EXPORT int luaopen_su_core(lua_State *L) {
    /* A script may call os.exit() while the engine is in a handshake, so OpenSSL must not tear itself down then. */
    OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, NULL);
    lua_newtable(L);
    lua_pushliteral(L, SU_VERSION);
    lua_setfield(L, -2, "version");
    su_bind_engine(L);
    su_bind_attempts(L);
    su_bind_watchdog(L);
    su_bind_relay(L);
    su_bind_stacks(L);
    su_bind_encoding(L);
    su_bind_markup(L);
    su_bind_json_decoder(L);
    su_bind_json_encoder(L);
    return 1;
}
