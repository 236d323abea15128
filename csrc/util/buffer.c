/* Grows a buffer by doubling it. */
#include "util/buffer.h"

#include <stdlib.h>
#include <string.h>

bool su_buffer_reserve(struct su_buffer *buffer, size_t more) {
    if (buffer->capacity - buffer->size > more)
        return true;
    size_t capacity = MAX(buffer->size + more + 1, buffer->capacity * 2);
    char *data = realloc(buffer->data, capacity);
    if (!data)
        return false;
    buffer->data = data;
    buffer->capacity = capacity;
    return true;
}

bool su_buffer_append(struct su_buffer *buffer, const void *data, size_t size) {
    if (!su_buffer_reserve(buffer, size))
        return false;
    memcpy(buffer->data + buffer->size, data, size);
    buffer->size += size;
    return true;
}

void su_buffer_free(struct su_buffer *buffer) {
    free(buffer->data);
    *buffer = (struct su_buffer){0};
}
