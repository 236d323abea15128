/* The one function that a parser provides. The folder gumbo/ has it, and nothing outside knows of gumbo. */
#ifndef SU_HTML_PARSE_H
#define SU_HTML_PARSE_H

#include "native/html/arena.h"
#include "native/html/tree.h"

/* Returns the document, which starts one block of `memory`, or NULL and the reason in `refusal`.
 * The caller frees `scratch` either way. */
const HtmlNode *html_parse(const char *utf8, size_t length, Arena *scratch, HtmlMemory memory, const char **refusal);

#endif
