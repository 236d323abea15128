/* Parsing with limits on time, memory and nesting. */
#ifndef SU_HTML_GUMBO_GUARD_H
#define SU_HTML_GUMBO_GUARD_H

#include "native/html/arena.h"

#include <gumbo.h>

/* Runs gumbo within limits. Returns a document that lives in `arena`, or NULL and the reason in `refusal`. */
const GumboNode *guarded_parse(const char *utf8, size_t length, Arena *arena, const char **refusal);

#endif
