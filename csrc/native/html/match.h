/* Matches compiled selectors against elements. */
#ifndef SU_HTML_MATCH_H
#define SU_HTML_MATCH_H

#include "native/html/selector.h"

typedef struct {
    const Test *test;
    const HtmlNode *node;
    uint32_t answer;
} MatchNote;

/* The state of one query. Set the first three fields, and leave the rest zero. */
typedef struct {
    const HtmlNode *document;
    const HtmlNode *scope;
    HtmlMemory memory;
    MatchNote *notes; /* a hash table of the searches made so far */
    size_t note_count, capacity;
} Matcher;

bool selector_matches(Matcher *matcher, const Test *selector, const HtmlNode *element);

#endif
