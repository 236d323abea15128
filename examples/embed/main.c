/* Runs a script in several Lua states at once, each on a thread of its own:  embed SCRIPT.lua [STATES] */
#include <lauxlib.h>
#include <lualib.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

enum { MOST_STATES = 16 };

/* Returns NULL if the script ran. Closing the state ends its requests and its network thread. */
static void *run(void *script) {
    lua_State *L = luaL_newstate();
    luaL_openlibs(L);
    int failed = luaL_dofile(L, script);
    if (failed)
        fprintf(stderr, "%s\n", lua_tostring(L, -1));
    lua_close(L);
    return failed ? script : NULL;
}

int main(int count, char **arguments) {
    long states = count > 2 ? strtol(arguments[2], NULL, 10) : 1;
    if (count < 2 || states < 1 || states > MOST_STATES) {
        fprintf(stderr, "usage: %s SCRIPT.lua [STATES, up to %d]\n", arguments[0], MOST_STATES);
        return 2;
    }
    pthread_t threads[MOST_STATES];
    for (long i = 0; i < states; i++)
        if (pthread_create(&threads[i], NULL, run, arguments[1]) != 0)
            return 1;
    int status = 0;
    for (long i = 0; i < states; i++) {
        void *failed;
        pthread_join(threads[i], &failed);
        status |= failed != NULL;
    }
    return status;
}
