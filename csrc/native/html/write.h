/* Writes a subtree as text or as markup. */
#ifndef SU_HTML_WRITE_H
#define SU_HTML_WRITE_H

#include "native/html/tree.h"

typedef struct {
    void (*write)(void *target, const char *bytes, size_t length);
    void *target;
} HtmlSink;

typedef void HtmlWriter(const HtmlNode *root, HtmlSink sink);

HtmlWriter html_write_text;     /* the words that a reader sees, with one space between them */
HtmlWriter html_write_raw_text; /* the DOM's textContent */
HtmlWriter html_write_outer;    /* the DOM's outerHTML */
HtmlWriter html_write_inner;    /* the DOM's innerHTML */

#endif
