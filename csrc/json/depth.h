/* How deep JSON may be nested. It is read and written by recursion, on a thread whose stack the host chose. */
#ifndef SU_JSON_DEPTH_H
#define SU_JSON_DEPTH_H

#include "util/base.h"

/* Also jansson's own limit. */
enum { SU_JSON_MAX_DEPTH = 2048 };

/* SU_JSON_MAX_DEPTH, or less if the calling thread's stack has no room for that. */
int su_json_depth_limit(void);

/* Whether the text, which need not be valid, ever has more than `limit` brackets open. */
bool su_json_is_deeper(const char *text, size_t size, int limit);

#endif
