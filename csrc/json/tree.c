/* yajl reads the text, since jansson is slow and refuses a whole page for one bad byte or half a surrogate pair. */
#include "json/tree.h"

#include "json/screen.h"

#include <stdlib.h>
#include <string.h>
#include <yajl/yajl_parse.h>

/* What lies deeper is left out, since jansson frees a tree by recursion. */
enum { MOST_LEVELS = 32 };

struct builder {
    json_t *root, *name; /* the name of the next value, in an object */
    json_t *levels[MOST_LEVELS];
    size_t depth;
};

static int add(struct builder *self, json_t *value) {
    if (self->depth == 0) {
        self->root = value;
        return value != NULL;
    }
    if (self->depth > MOST_LEVELS) {
        json_decref(value);
        return true;
    }
    json_t *parent = self->levels[self->depth - 1];
    if (json_is_array(parent))
        return json_array_append_new(parent, value) == 0;
    return json_object_set_new_nocheck(parent, json_string_value(self->name), value) == 0;
}

static int on_null(void *self) {
    return add(self, json_null());
}

static int on_boolean(void *self, int value) {
    return add(self, json_boolean(value));
}

static int on_number(void *self, const char *digits, size_t size) {
    json_t *number = json_loadb(digits, size, JSON_DECODE_ANY, NULL);
    return add(self, number ? number : json_null());
}

static int on_string(void *self, const unsigned char *text, size_t size) {
    return add(self, json_stringn_nocheck((const char *)text, size));
}

static int on_name(void *pointer, const unsigned char *text, size_t size) {
    struct builder *self = pointer;
    return json_string_setn_nocheck(self->name, (const char *)text, size) == 0;
}

static int open_level(struct builder *self, json_t *level) {
    if (!add(self, level))
        return false;
    if (self->depth < MOST_LEVELS)
        self->levels[self->depth] = level;
    self->depth++;
    return true;
}

static int on_object(void *self) {
    return open_level(self, json_object());
}

static int on_array(void *self) {
    return open_level(self, json_array());
}

static int on_close(void *pointer) {
    struct builder *self = pointer;
    self->depth--;
    return true;
}

static const yajl_callbacks callbacks = {
    .yajl_null = on_null,
    .yajl_boolean = on_boolean,
    .yajl_number = on_number,
    .yajl_string = on_string,
    .yajl_start_map = on_object,
    .yajl_map_key = on_name,
    .yajl_end_map = on_close,
    .yajl_start_array = on_array,
    .yajl_end_array = on_close,
};

json_t *su_json_tree(const char *text, size_t size) {
    if (text[strspn(text, SU_JSON_SPACE)] != '{')
        return NULL;
    char *mended = NULL;
    su_json_screen(text, size, &mended);
    struct builder builder = {.name = json_string("")};
    yajl_handle parser = yajl_alloc(&callbacks, NULL, &builder);
    yajl_config(parser, yajl_dont_validate_strings, true);
    yajl_status status = yajl_parse(parser, (const unsigned char *)(mended ? mended : text), size);
    yajl_free(parser);
    free(mended);
    json_decref(builder.name);
    if (status == yajl_status_ok && builder.depth == 0)
        return builder.root;
    json_decref(builder.root);
    return NULL;
}

json_t *su_json_at(const json_t *tree, const char *path) {
    json_t *value = json_object_get(tree, path);
    for (const char *dot; tree && !value && (dot = strchr(path, '.'));) {
        tree = json_object_getn(tree, path, dot - path);
        path = dot + 1;
        value = json_object_get(tree, path);
    }
    return value;
}
