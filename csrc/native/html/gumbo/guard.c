/* Runs gumbo within limits.
 *
 * gumbo has no limits and no way to stop. It is quadratic in nesting and in attributes, and it aborts the process on
 * some short pages, such as <table><svg><desc><![CDATA[x]]>y.
 *
 * So it is linked statically, and the linker's --wrap sends a few of its calls here, where a page is refused by
 * longjmp. That leaks nothing, since all that gumbo owns is in the arena. */
#include "native/html/gumbo/guard.h"

#include <setjmp.h>
#include <time.h>

#define MAX_LIST 2048
#define QUOTE(text) #text
#define DIGITS(number) QUOTE(number)

enum {
    BASE_MEMORY = 64 << 20,
    MEMORY_PER_BYTE = 64,
    BASE_SECONDS = 1,
    BYTES_PER_SECOND = 1 << 20,
    BLOCKS_PER_CLOCK_CHECK = 4096,
};

typedef struct {
    Arena *arena;
    size_t max_memory;
    double deadline;
    unsigned blocks;
    const char **refusal;
    jmp_buf escape;
} Guard;

/* A failed assertion comes with no context of ours. */
static _Thread_local Guard *running;

static _Noreturn void refuse(const char *reason) {
    *running->refusal = reason;
    longjmp(running->escape, 1);
}

static double cpu_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/* The budgets catch pages that stay under the other limits and multiply them together. */
static void *allocate(void *context, size_t size) {
    Guard *guard = context;
    if (guard->arena->held + size > guard->max_memory)
        refuse("it needs too much memory for its size");
    if (++guard->blocks % BLOCKS_PER_CLOCK_CHECK == 0 && cpu_seconds() > guard->deadline)
        refuse("it needs too much time for its size");
    void *block = arena_take(guard->arena, size);
    if (!block)
        refuse("not enough memory");
    return block;
}

static void leave_in_arena(void *context, void *block) {
    (void)context;
    (void)block;
}

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker chooses these names. */
void __real_gumbo_vector_add(void *parser, void *item, GumboVector *list);

/* Every list but a node's children is searched from end to end: open elements, formatting elements, attributes. */
void __wrap_gumbo_vector_add(void *parser, void *item, GumboVector *list) {
    if (list->length >= MAX_LIST) {
        const GumboNode *node = item;
        /* An attribute starts with a zero where a node has its type, and then has a name where a node has a parent. */
        if (node->type == GUMBO_NODE_DOCUMENT && node->parent)
            refuse("an element has more than " DIGITS(MAX_LIST) " attributes");
        if (!node->parent || list != &node->parent->v.element.children)
            refuse("its elements nest more than " DIGITS(MAX_LIST) " deep");
    }
    __real_gumbo_vector_add(parser, item, list);
}

_Noreturn void __wrap___assert_fail(void) {
    refuse("its markup is tangled in a way that the parser cannot follow");
}
/* NOLINTEND(bugprone-reserved-identifier) */

const GumboNode *guarded_parse(const char *utf8, size_t length, Arena *arena, const char **refusal) {
    Guard guard = {
        .arena = arena,
        .max_memory = BASE_MEMORY + MEMORY_PER_BYTE * length,
        .deadline = cpu_seconds() + BASE_SECONDS + (double)length / BYTES_PER_SECOND,
        .refusal = refusal,
    };
    GumboOptions options = kGumboDefaultOptions;
    options.allocator = allocate;
    options.deallocator = leave_in_arena;
    options.userdata = &guard;

    const GumboNode *volatile document = NULL;
    running = &guard;
    if (setjmp(guard.escape) == 0)
        document = gumbo_parse_with_options(&options, utf8, length)->document;
    running = NULL;
    return document;
}
