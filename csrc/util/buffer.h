/* Growable bytes. A zeroed buffer is empty; a filled one always has room for a closing NUL. */
#ifndef SU_BUFFER_H
#define SU_BUFFER_H

#include "util/base.h"

struct su_buffer {
    char *data;
    size_t size, capacity;
};

/* These return false when memory runs out, and leave the buffer as it was. */
bool su_buffer_reserve(struct su_buffer *buffer, size_t more);
bool su_buffer_append(struct su_buffer *buffer, const void *data, size_t size);

void su_buffer_free(struct su_buffer *buffer);

/* The content as a C string. */
static inline const char *su_buffer_text(const struct su_buffer *buffer) {
    if (!buffer->data)
        return "";
    buffer->data[buffer->size] = '\0';
    return buffer->data;
}

#endif
