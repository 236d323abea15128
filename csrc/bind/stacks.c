/*
 * Lets a task wait where Lua cannot yield to the scheduler: in `require`, in a gsub callback, or in a generator of the
 * user's own. Tasks are resumed on a spare C stack. One that yields leaves the stack free for the next task; one that
 * suspends keeps it, with all its C frames, until it is resumed.
 */
#undef _FORTIFY_SOURCE /* its longjmp() refuses to jump to another stack */

#include "bind/bind.h"

#include <errno.h>
#include <setjmp.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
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

#define STACK_OWNER_TYPE "su.stack_owner"
#define STACK_OWNERS "su.stack_owners"

enum {
    MIN_STACK_SIZE = 8 << 20,
    MAX_STACK_SIZE = 256 << 20,
    GUARD_SIZE = 64 << 10,
    MAX_SPARES = 4,
    MAPPINGS_PER_STACK = 2,
    MAPPINGS_LEFT_FREE = 4096, /* for malloc, threads and libraries */
    DEFAULT_MAX_MAPPINGS = 65530,
    MAX_NESTED_COROUTINES = 1000,
    MAX_LEVELS_SEARCHED = 500, /* finding a level takes time in proportion to its depth */
};

struct context {
    sigjmp_buf registers;
    bool started;
    void *bottom;
    size_t size;
    void *fiber; /* ThreadSanitizer's */
};

struct stack {
    struct context context;
    struct pool *pool;
    lua_State *coroutine;
    enum { LEFT_FREE, SUSPENDED, DISCARDED, LEFT_TO_COLLECTOR } outcome;
    LIST_ENTRY(stack) entry;
};

struct pool {
    struct context scheduler;
    struct stack *running;
    struct stack *spares[MAX_SPARES];
    int spare_count;
    size_t stack_size;
    long max_stacks;
    lua_State *main_thread; /* LuaJIT shows it only to a module that it loads itself */
    LIST_HEAD(, stack) stacks;
};

/* Of all Lua states, since the kernel's limit is for the process. */
static atomic_long stack_count;

/* Switching */

static void finish_switch(void *saved, struct context *from) {
#if defined(WITH_ASAN)
    __sanitizer_finish_switch_fiber(saved, (const void **)&from->bottom, &from->size);
#endif
    (void)saved, (void)from;
}

static void run_coroutines(unsigned high, unsigned low);

/* setcontext() also sets the signal mask and floating-point modes, so `entry` is for use at once. */
static void prepare_entry(ucontext_t *entry, struct context *context) {
    uint64_t address = (uintptr_t)context;
    getcontext(entry);
    entry->uc_link = NULL;
    entry->uc_stack = (stack_t){.ss_sp = context->bottom, .ss_size = context->size};
    makecontext(entry, (void (*)(void))run_coroutines, 2, (unsigned)(address >> 32), (unsigned)address);
}

/* siglongjmp() makes no system call, and leaves the signal mask and floating-point modes as they are. */
static void switch_to(struct context *to, struct context *from) {
    void *saved = NULL;
    if (sigsetjmp(from->registers, 0)) {
        finish_switch(saved, to);
        return;
    }
    ucontext_t entry;
    bool starting = !to->started;
    if (starting)
        prepare_entry(&entry, to);
    to->started = true;
#if defined(WITH_ASAN)
    __sanitizer_start_switch_fiber(from->started ? &saved : NULL, to->bottom, to->size);
#elif defined(WITH_TSAN)
    from->fiber = __tsan_get_current_fiber();
    if (starting)
        to->fiber = __tsan_create_fiber(0);
    __tsan_switch_to_fiber(to->fiber, 0);
#endif
    if (starting)
        setcontext(&entry);
    siglongjmp(to->registers, 1);
}

/* makecontext() passes only ints. They make up the address of a context, which is the first member of its stack. */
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

/* Making and freeing stacks */

/* As large as the main thread's. Only the pages that a task touches take memory. */
static size_t choose_stack_size(void) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_STACK, &limit) != 0 || limit.rlim_cur < MIN_STACK_SIZE)
        return MIN_STACK_SIZE;
    if (limit.rlim_cur > MAX_STACK_SIZE)
        return MAX_STACK_SIZE;
    return (limit.rlim_cur + GUARD_SIZE - 1) / GUARD_SIZE * GUARD_SIZE;
}

static long choose_max_stacks(void) {
    char line[32];
    long mappings = DEFAULT_MAX_MAPPINGS;
    FILE *file = fopen("/proc/sys/vm/max_map_count", "re");
    if (file) {
        if (fgets(line, sizeof line, file))
            mappings = strtol(line, NULL, 10);
        fclose(file);
    }
    long usable = mappings > 2 * MAPPINGS_LEFT_FREE ? mappings - MAPPINGS_LEFT_FREE : mappings / 2;
    return usable / MAPPINGS_PER_STACK;
}

/* Sets errno if it fails. */
static struct stack *new_stack(struct pool *pool) {
    size_t size = GUARD_SIZE + pool->stack_size;
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK | MAP_NORESERVE;
    char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, flags, -1, 0);
    if (memory == MAP_FAILED)
        return NULL;
    /* A huge page would make the first touch cost 2 MB. */
    madvise(memory, size, MADV_NOHUGEPAGE);
    struct stack *stack = malloc(sizeof *stack);
    if (!stack || mprotect(memory, GUARD_SIZE, PROT_NONE) != 0) {
        munmap(memory, size);
        free(stack);
        return NULL;
    }
    *stack = (struct stack){.context = {.bottom = memory, .size = size}, .pool = pool};
    LIST_INSERT_HEAD(&pool->stacks, stack, entry);
    stack_count++;
    return stack;
}

/* Tells the sanitizers that the frames on a stack will never return. */
static void forget_frames(struct context *context) {
#if defined(WITH_ASAN)
    __asan_unpoison_memory_region(context->bottom, context->size);
#elif defined(WITH_TSAN)
    if (context->fiber)
        __tsan_destroy_fiber(context->fiber);
#endif
    context->fiber = NULL;
}

static void free_stack(struct stack *stack) {
    LIST_REMOVE(stack, entry);
    forget_frames(&stack->context);
    munmap(stack->context.bottom, stack->context.size);
    free(stack);
    stack_count--;
}

/* Raises unless there is a spare stack. A task needs one to suspend, since the others must have one to run on. */
static int reserve_stack(lua_State *L) {
    struct pool *pool = lua_touserdata(L, lua_upvalueindex(1));
    if (pool->spare_count > 0)
        return 0;
    if (!pool->stack_size) {
        pool->stack_size = choose_stack_size();
        pool->max_stacks = choose_max_stacks();
    }
    if (pool->running && stack_count >= pool->max_stacks) {
        lua_pushfstring(L,
                        "su: too many tasks wait inside generators, require or callbacks from C (the limit is %d); "
                        "start fewer at once, or raise vm.max_map_count",
                        (int)pool->max_stacks);
        return lua_error(L);
    }
    struct stack *stack = new_stack(pool);
    if (!stack) {
        lua_pushfstring(L, "su: cannot make a stack for a task (%s); start fewer at once", strerror(errno));
        return lua_error(L);
    }
    pool->spares[pool->spare_count++] = stack;
    return 0;
}

/* A task that calls os.exit() may close the state while it runs on its stack. */
static int close_pool(lua_State *L) {
    struct pool *pool = lua_touserdata(L, 1);
    for (struct stack *stack = LIST_FIRST(&pool->stacks), *next; stack; stack = next) {
        next = LIST_NEXT(stack, entry);
        if (stack != pool->running)
            free_stack(stack);
    }
    pool->spare_count = 0;
    return 0;
}

/* Running tasks */

/* resume(coroutine, stack?) returns a stack if the coroutine suspended; pass it to the next call. */
static int resume(lua_State *L) {
    struct pool *pool = lua_touserdata(L, lua_upvalueindex(1));
    struct stack *stack = lua_touserdata(L, 2);
    if (!stack) {
        reserve_stack(L);
        stack = pool->spares[--pool->spare_count];
        stack->coroutine = lua_tothread(L, 1);
    }
    stack->outcome = LEFT_FREE;
    pool->running = stack;
    switch_to(&stack->context, &pool->scheduler);
    pool->running = NULL;
    if (stack->outcome == SUSPENDED) {
        lua_pushlightuserdata(L, stack);
        return 1;
    }
    if (stack->outcome == LEFT_TO_COLLECTOR)
        return 0;
    if (stack->outcome == DISCARDED)
        forget_frames(&stack->context);
    if (pool->spare_count < MAX_SPARES)
        pool->spares[pool->spare_count++] = stack;
    else
        free_stack(stack);
    return 0;
}

static struct stack *running_stack(lua_State *L) {
    struct pool *pool = lua_touserdata(L, lua_upvalueindex(1));
    if (!pool->running)
        luaL_error(L, "no task is running");
    return pool->running;
}

static int suspend(lua_State *L) {
    struct stack *stack = running_stack(L);
    stack->outcome = SUSPENDED;
    switch_to(&stack->pool->scheduler, &stack->context);
    return 0;
}

/* nginx takes coroutine.isyieldable away. */
static int can_yield(lua_State *L) {
    lua_pushboolean(L, lua_isyieldable(L));
    return 1;
}

/* Looking into a task's coroutines */

/* The coroutine that `outer` is resuming: the upvalue of a coroutine.wrap function, or coroutine.resume's argument. */
static lua_State *resumed_by(lua_State *outer) {
    lua_Debug call;
    if (lua_status(outer) == LUA_YIELD || !lua_getstack(outer, 0, &call) || !lua_checkstack(outer, 3))
        return NULL;
    int top = lua_gettop(outer);
    lua_State *inner = top > 0 ? lua_tothread(outer, 1) : NULL;
    lua_getinfo(outer, "f", &call);
    if (lua_getupvalue(outer, -1, 1) && lua_isthread(outer, -1))
        inner = lua_tothread(outer, -1);
    lua_settop(outer, top);
    return inner && inner != outer && lua_status(inner) != LUA_YIELD ? inner : NULL;
}

/* Pushes on L the first argument of each call of `function` in `thread`, unless that is itself calling `exception`. */
static void push_arguments(lua_State *L, lua_State *thread, const void *function, const void *exception) {
    lua_Debug call;
    const void *callee = NULL;
    for (int level = 0; level < MAX_LEVELS_SEARCHED && lua_getstack(thread, level, &call); level++) {
        if (!lua_checkstack(thread, 1) || !lua_checkstack(L, 1))
            return;
        lua_getinfo(thread, "f", &call);
        const void *called = lua_topointer(thread, -1);
        lua_pop(thread, 1);
        if (called == function && (!exception || callee != exception) && lua_getlocal(thread, &call, 1) && thread != L)
            lua_xmove(thread, L, 1);
        callee = called;
    }
}

/*
 * find_calls(function, exception?) returns the first argument of each call of `function` that is under way in the
 * running task or, outside a task, in the main thread; their generators included.
 */
static int find_calls(lua_State *L) {
    struct pool *pool = lua_touserdata(L, lua_upvalueindex(1));
    const void *function = lua_topointer(L, 1);
    const void *exception = lua_topointer(L, 2);
    int top = lua_gettop(L);
    lua_State *thread = pool->running ? pool->running->coroutine : pool->main_thread;
    for (int depth = 0; thread && thread != L && depth < MAX_NESTED_COROUTINES; depth++) {
        push_arguments(L, thread, function, exception);
        thread = resumed_by(thread);
    }
    push_arguments(L, L, function, exception);
    return lua_gettop(L) - top;
}

/* Stopping a task */

static int free_owned_stack(lua_State *L) {
    free_stack(*(struct stack **)lua_touserdata(L, 1));
    return 0;
}

/* Makes the stack live as long as any coroutine on it: a weak table maps each to the stack's owner, a userdata. */
static void leave_to_collector(lua_State *L, struct stack *stack) {
    lua_settop(L, 0);
    lua_getfield(L, LUA_REGISTRYINDEX, STACK_OWNERS);
    *(struct stack **)su_new_object(L, STACK_OWNER_TYPE, sizeof(void *)) = stack;
    stack->outcome = LEFT_TO_COLLECTOR;
    lua_State *thread = stack->coroutine;
    for (int depth = 0; thread && depth < MAX_NESTED_COROUTINES && lua_checkstack(thread, 1); depth++) {
        lua_pushthread(thread);
        lua_xmove(thread, L, 1);
        lua_pushvalue(L, 2);
        lua_rawset(L, 1);
        thread = thread == L ? NULL : resumed_by(thread);
    }
    lua_settop(L, 0);
}

/*
 * discard_stack(keep_frames?) never returns. The coroutines that were running stay in a state in which Lua refuses to
 * resume them. With `keep_frames`, their C frames can be read until they are collected.
 */
static int discard_stack(lua_State *L) {
    struct stack *stack = running_stack(L);
    if (lua_toboolean(L, 1))
        leave_to_collector(L, stack);
    else
        stack->outcome = DISCARDED;
    stack->context.started = false;
    switch_to(&stack->pool->scheduler, &stack->context);
    return 0;
}

/*
 * close_coroutine(coroutine) is coroutine.close for one that may have lost its stack, and for the generators that it
 * was running, innermost first. It returns what their __close methods raised. LuaJIT has nothing to close.
 */
static int close_coroutine(lua_State *L) {
    luaL_checktype(L, 1, LUA_TTHREAD);
    lua_settop(L, 1);
#if LUA_VERSION_NUM != 501
    struct pool *pool = lua_touserdata(L, lua_upvalueindex(1));
    lua_State *nested[MAX_NESTED_COROUTINES];
    int count = 0;
    for (lua_State *thread = lua_tothread(L, 1); thread && thread != pool->main_thread && count < MAX_NESTED_COROUTINES;
         thread = resumed_by(thread))
        nested[count++] = thread;
    luaL_checkstack(L, count, NULL);
    while (count > 0) {
        lua_State *thread = nested[--count];
        if (lua_resetthread(thread) != LUA_OK)
            lua_xmove(thread, L, 1);
    }
#endif
    return lua_gettop(L) - 1;
}

static lua_State *find_main_thread(lua_State *L) {
#if LUA_VERSION_NUM == 501
    lua_State *thread = lua_pushthread(L) ? L : NULL;
#else
    lua_rawgeti(L, LUA_REGISTRYINDEX, LUA_RIDX_MAINTHREAD);
    lua_State *thread = lua_tothread(L, -1);
#endif
    lua_pop(L, 1);
    return thread;
}

static void define_stack_owners(lua_State *L) {
    static const luaL_Reg methods[] = {{"__gc", free_owned_stack}, {NULL, NULL}};
    su_define_type(L, STACK_OWNER_TYPE, methods);
    if (luaL_newmetatable(L, STACK_OWNERS)) {
        lua_pushliteral(L, "k");
        lua_setfield(L, -2, "__mode");
        lua_pushvalue(L, -1);
        lua_setmetatable(L, -2);
    }
    lua_pop(L, 1);
}

void su_bind_stacks(lua_State *L) {
    static const luaL_Reg methods[] = {{"__gc", close_pool}, {NULL, NULL}};
    static const luaL_Reg functions[] = {{"reserve_stack", reserve_stack},
                                         {"resume", resume},
                                         {"suspend", suspend},
                                         {"discard_stack", discard_stack},
                                         {"can_yield", can_yield},
                                         {"find_calls", find_calls},
                                         {"close_coroutine", close_coroutine},
                                         {NULL, NULL}};
    define_stack_owners(L);
    su_define_type(L, "su.stacks", methods);
    struct pool *pool = su_new_object(L, "su.stacks", sizeof *pool);
    pool->scheduler.started = true;
    pool->main_thread = find_main_thread(L);
    luaL_setfuncs(L, functions, 1);
}
