/* Memory for a Lua state that makes and drops the same small objects over and over. */
#ifndef SU_ALLOCATOR_H
#define SU_ALLOCATOR_H

#include <stddef.h>

/* A lua_Alloc for one thread. A small block is only ever used again for one of its own size. */
void *su_allocate(void *unused, void *old, size_t old_size, size_t size);

#endif
