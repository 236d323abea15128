/* The simulator that --sim starts. */
#ifndef SU_CLI_SIMULATOR_H
#define SU_CLI_SIMULATOR_H

#include <lua.h>

/* start_simulator(...) runs `su-lua sim ...` until this process ends, and returns the line that it prints first. */
int su_start_simulator(lua_State *L);

#endif
