/* Lua knows the size of each block, so small ones need no header, only a free list for each size. */
#include "cli/allocator.h"

#include "util/base.h"

#include <stdlib.h>
#include <string.h>

/* In bytes. */
enum { SIZE_STEP = 8, LARGEST_SMALL = 512, SLAB = 4096 };

struct free_block {
    struct free_block *next;
};

static struct free_block *free_lists[LARGEST_SMALL / SIZE_STEP + 1];

static void add_to_list(void *block, size_t size) {
    struct free_block **list = &free_lists[howmany(size, SIZE_STEP)], *first = block;
    first->next = *list;
    *list = first;
}

static void add_slab(size_t size) {
    size_t count = SLAB / size;
    char *slab = malloc(count * size);
    for (; slab && count > 0; count--)
        add_to_list(slab + (count - 1) * size, size);
}

static void *take(size_t size) {
    if (size > LARGEST_SMALL)
        return malloc(size);
    struct free_block **list = &free_lists[howmany(size, SIZE_STEP)];
    if (!*list)
        add_slab(roundup(size, SIZE_STEP));
    struct free_block *first = *list;
    if (first)
        *list = first->next;
    return first;
}

static void give_back(void *block, size_t size) {
    if (size > LARGEST_SMALL)
        free(block);
    else
        add_to_list(block, size);
}

void *su_allocate(void *unused, void *old, size_t old_size, size_t size) {
    (void)unused;
    if (old && old_size > LARGEST_SMALL && size > LARGEST_SMALL)
        return realloc(old, size);
    void *block = size > 0 ? take(size) : NULL;
    if (old && block)
        memcpy(block, old, MIN(old_size, size));
    if (old && (block || size == 0))
        give_back(old, old_size);
    return block;
}
