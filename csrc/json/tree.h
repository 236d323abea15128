/* JSON from an API as a tree, for the engine's thread. */
#ifndef SU_JSON_TREE_H
#define SU_JSON_TREE_H

#include <jansson.h>

/* Returns NULL unless the text starts with a whole object. `text` has a NUL after its end. */
json_t *su_json_tree(const char *text, size_t size);

/* The value at a path such as "result.error.code", or NULL. A name that has dots of its own is found too. */
json_t *su_json_at(const json_t *tree, const char *path);

#endif
