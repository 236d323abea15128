/* What ends a run from outside: Ctrl-C, SIGTERM and a closed terminal. The first of them only stops the sending. */
#ifndef SU_CLI_SIGNALS_H
#define SU_CLI_SIGNALS_H

#include <lua.h>

/* catch_interrupts() returns a descriptor that the first signal makes readable. */
int su_catch_interrupts(lua_State *L);

/* halt() makes it readable too. */
int su_halt(lua_State *L);

int su_was_signalled(lua_State *L);

#endif
