/* The arena: a list of chunks, each handed out from its start. */
#include "native/html/arena.h"

#include <stdlib.h>

enum { CHUNK_SIZE = 64 * 1024 };

typedef struct ArenaChunk {
    struct ArenaChunk *older;
    char bytes[];
} ArenaChunk;

static char *add_chunk(Arena *arena, size_t size) {
    ArenaChunk *chunk = malloc(sizeof *chunk + size);
    if (!chunk)
        return NULL;
    chunk->older = arena->chunks;
    arena->chunks = chunk;
    arena->held += size;
    return chunk->bytes;
}

void *arena_take(Arena *arena, size_t size) {
    size = (size + sizeof(void *) - 1) & ~(sizeof(void *) - 1);
    if (size > arena->room) {
        if (size > CHUNK_SIZE / 8)
            return add_chunk(arena, size);
        char *fresh = add_chunk(arena, CHUNK_SIZE);
        if (!fresh)
            return NULL;
        arena->spare = fresh;
        arena->room = CHUNK_SIZE;
    }
    char *block = arena->spare;
    arena->spare += size;
    arena->room -= size;
    return block;
}

void arena_free(Arena *arena) {
    while (arena->chunks) {
        ArenaChunk *chunk = arena->chunks;
        arena->chunks = chunk->older;
        free(chunk);
    }
    *arena = (Arena){0};
}
