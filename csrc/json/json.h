/* The native half of su.json. Each of these adds its function to the table on top of the stack. */
#ifndef SU_JSON_H
#define SU_JSON_H

#include "util/lua_api.h"

void su_bind_json_decoder(lua_State *L);
void su_bind_json_encoder(lua_State *L);

#endif
