/* Scratch memory that is handed out in order and freed all at once. */
#ifndef SU_HTML_ARENA_H
#define SU_HTML_ARENA_H

#include <stddef.h>

/* Starts zeroed. */
typedef struct {
    struct ArenaChunk *chunks;
    char *spare;
    size_t room;
    size_t held; /* bytes taken from the system */
} Arena;

/* Returns NULL when the system has no memory left. */
void *arena_take(Arena *arena, size_t size);
void arena_free(Arena *arena);

#endif
