/*
 * Lets a task wait where Lua cannot yield to the scheduler: in `require`, in a gsub callback, or in a generator of the
 * user's own. Tasks are resumed on a spare C stack. One that yields leaves the stack free for the next task; one that
 * suspends keeps it, with all its C frames, until it is resumed.
 */
#include "bind/bind.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <ucontext.h>

#ifndef __has_feature
#define __has_feature(name) 0 // NOLINT(bugprone-reserved-identifier): clang has it, and GCC has the macros below
#endif
#if defined(__SANITIZE_ADDRESS__) || __has_feature(address_sanitizer)
#define WITH_ASAN
#include <sanitizer/asan_interface.h>
#elif defined(__SANITIZE_THREAD__) || __has_feature(thread_sanitizer)
#define WITH_TSAN
#include <sanitizer/tsan_interface.h>
#endif

enum { STACK_SIZE = 2 << 20, GUARD_SIZE = 64 << 10 };

struct context {
    ucontext_t registers;
    const void *bottom; /* these three are for the sanitizers */
    size_t size;
    void *fiber;
};

struct stack {
    struct context context;
    struct pool *pool;
    lua_State *coroutine;
    bool suspended;
    char *memory;
    LIST_ENTRY(stack) entry;
};

struct pool {
    struct context scheduler;
    struct stack *running, *spare;
    LIST_HEAD(, stack) stacks;
};

static void finish_switch(void *saved, struct context *from) {
#if defined(WITH_ASAN)
    __sanitizer_finish_switch_fiber(saved, &from->bottom, &from->size);
#endif
    (void)saved, (void)from;
}

static void switch_to(struct context *to, struct context *from) {
    void *saved = NULL;
#if defined(WITH_ASAN)
    __sanitizer_start_switch_fiber(&saved, to->bottom, to->size);
#elif defined(WITH_TSAN)
    from->fiber = __tsan_get_current_fiber();
    to->fiber = to->fiber ? to->fiber : __tsan_create_fiber(0);
    __tsan_switch_to_fiber(to->fiber, 0);
#endif
    /* Not swapcontext(), which makes AddressSanitizer print a warning. */
    volatile bool back = false;
    getcontext(&from->registers);
    if (!back) {
        back = true;
        setcontext(&to->registers);
    }
    finish_switch(saved, to);
}

/* makecontext() passes only ints. */
static void run_coroutines(unsigned high, unsigned low) {
    struct stack *stack = (struct stack *)(uintptr_t)((uint64_t)high << 32 | low); // NOLINT(performance-no-int-to-ptr)
    finish_switch(NULL, &stack->pool->scheduler);
    for (;;) {
        /* Whatever it yields is dropped; a task's body catches its own errors. */
#if LUA_VERSION_NUM == 501
        if (lua_resume(stack->coroutine, 0) == LUA_YIELD)
            lua_settop(stack->coroutine, 0);
#else
        int results;
        if (lua_resume(stack->coroutine, NULL, 0, &results) == LUA_YIELD)
            lua_pop(stack->coroutine, results);
#endif
        switch_to(&stack->pool->scheduler, &stack->context);
    }
}

static void free_stack(struct stack *stack) {
    LIST_REMOVE(stack, entry);
#if defined(WITH_ASAN)
    __asan_unpoison_memory_region(stack->memory, STACK_SIZE);
#elif defined(WITH_TSAN)
    __tsan_destroy_fiber(stack->context.fiber);
#endif
    munmap(stack->memory, STACK_SIZE);
    free(stack);
}

static void prepare(struct stack *stack) {
    ucontext_t *registers = &stack->context.registers;
    uint64_t address = (uintptr_t)stack;
    getcontext(registers);
    registers->uc_stack = (stack_t){.ss_sp = stack->memory, .ss_size = STACK_SIZE};
    makecontext(registers, (void (*)(void))run_coroutines, 2, (unsigned)(address >> 32), (unsigned)address);
}

static struct stack *new_stack(struct pool *pool) {
    struct stack *stack = malloc(sizeof *stack);
    char *memory = mmap(NULL, STACK_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
    if (!stack || memory == MAP_FAILED || mprotect(memory, GUARD_SIZE, PROT_NONE) != 0) {
        if (memory != MAP_FAILED)
            munmap(memory, STACK_SIZE);
        free(stack);
        return NULL;
    }
    *stack = (struct stack){.context = {.bottom = memory, .size = STACK_SIZE}, .pool = pool, .memory = memory};
    prepare(stack);
    LIST_INSERT_HEAD(&pool->stacks, stack, entry);
    return stack;
}

/* resume(coroutine, stack?) returns a stack if the coroutine suspended; pass it to the next call. */
static int resume(lua_State *L) {
    struct pool *pool = lua_touserdata(L, lua_upvalueindex(1));
    struct stack *stack = lua_touserdata(L, 2);
    if (!stack) {
        stack = pool->spare ? pool->spare : new_stack(pool);
        if (!stack)
            return luaL_error(L, "not enough memory for a task's stack");
        pool->spare = NULL;
        stack->coroutine = lua_tothread(L, 1);
    }
    stack->suspended = false;
    pool->running = stack;
    switch_to(&stack->context, &pool->scheduler);
    pool->running = NULL;
    if (stack->suspended) {
        lua_pushlightuserdata(L, stack);
        return 1;
    }
    if (pool->spare)
        free_stack(stack);
    else
        pool->spare = stack;
    return 0;
}

static int suspend(lua_State *L) {
    struct pool *pool = lua_touserdata(L, lua_upvalueindex(1));
    struct stack *stack = pool->running;
    if (!stack)
        return luaL_error(L, "no task is running");
    stack->suspended = true;
    switch_to(&pool->scheduler, &stack->context);
    return 0;
}

/* nginx takes coroutine.isyieldable away. */
static int can_yield(lua_State *L) {
    lua_pushboolean(L, lua_isyieldable(L));
    return 1;
}

/* A task that calls os.exit() may close the state while it runs on its stack. */
static int close_pool(lua_State *L) {
    struct pool *pool = lua_touserdata(L, 1);
    for (struct stack *stack = LIST_FIRST(&pool->stacks), *next; stack; stack = next) {
        next = LIST_NEXT(stack, entry);
        if (stack != pool->running)
            free_stack(stack);
    }
    pool->spare = NULL;
    return 0;
}

void su_bind_stacks(lua_State *L) {
    static const luaL_Reg methods[] = {{"__gc", close_pool}, {NULL, NULL}};
    static const luaL_Reg functions[] = {
        {"resume", resume}, {"suspend", suspend}, {"can_yield", can_yield}, {NULL, NULL}};
    su_define_type(L, "su.stacks", methods);
    su_new_object(L, "su.stacks", sizeof(struct pool));
    luaL_setfuncs(L, functions, 1);
}
