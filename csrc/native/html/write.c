/* Writes a subtree as the text that a reader sees, as raw text, or as markup. */
#include "native/html/write.h"

#include <stdlib.h>
#include <string.h>

#define NO_BREAK_SPACE "\xC2\xA0"

enum {
    BLOCK = 1,  /* separates words */
    VOID = 2,   /* has no end tag */
    RAW = 4,    /* its content is not escaped */
    HIDDEN = 8, /* its content is not for reading */
};

/* Sorted by name. */
static const struct Tag {
    const char *name;
    unsigned traits;
} tags[] = {
    {"address", BLOCK},
    {"area", VOID},
    {"article", BLOCK},
    {"aside", BLOCK},
    {"base", VOID},
    {"basefont", VOID},
    {"bgsound", VOID},
    {"blockquote", BLOCK},
    {"body", BLOCK},
    {"br", BLOCK | VOID},
    {"button", BLOCK},
    {"caption", BLOCK},
    {"center", BLOCK},
    {"col", VOID},
    {"dd", BLOCK},
    {"details", BLOCK},
    {"dialog", BLOCK},
    {"dir", BLOCK},
    {"div", BLOCK},
    {"dl", BLOCK},
    {"dt", BLOCK},
    {"embed", VOID},
    {"fieldset", BLOCK},
    {"figcaption", BLOCK},
    {"figure", BLOCK},
    {"footer", BLOCK},
    {"form", BLOCK},
    {"frame", VOID},
    {"h1", BLOCK},
    {"h2", BLOCK},
    {"h3", BLOCK},
    {"h4", BLOCK},
    {"h5", BLOCK},
    {"h6", BLOCK},
    {"header", BLOCK},
    {"hgroup", BLOCK},
    {"hr", BLOCK | VOID},
    {"iframe", RAW | HIDDEN},
    {"img", VOID},
    {"input", VOID},
    {"keygen", VOID},
    {"legend", BLOCK},
    {"li", BLOCK},
    {"link", VOID},
    {"listing", BLOCK},
    {"main", BLOCK},
    {"menu", BLOCK},
    {"meta", VOID},
    {"nav", BLOCK},
    {"noembed", RAW | HIDDEN},
    {"noframes", RAW | HIDDEN},
    {"ol", BLOCK},
    {"option", BLOCK},
    {"p", BLOCK},
    {"param", VOID},
    {"plaintext", BLOCK | RAW},
    {"pre", BLOCK},
    {"script", RAW | HIDDEN},
    {"search", BLOCK},
    {"section", BLOCK},
    {"source", VOID},
    {"style", RAW | HIDDEN},
    {"summary", BLOCK},
    {"table", BLOCK},
    {"td", BLOCK},
    {"text", BLOCK},
    {"textarea", BLOCK},
    {"th", BLOCK},
    {"title", BLOCK},
    {"tr", BLOCK},
    {"track", VOID},
    {"ul", BLOCK},
    {"wbr", VOID},
    {"xmp", BLOCK | RAW},
};

static int compare_tag(const void *name, const void *tag) {
    return strcmp(name, ((const struct Tag *)tag)->name);
}

static unsigned traits_of(const HtmlNode *node) {
    if (node->kind != HTML_ELEMENT)
        return 0;
    const struct Tag *tag = bsearch(node->data, tags, sizeof tags / sizeof *tags, sizeof *tags, compare_tag);
    return tag ? tag->traits & ~(node->foreign ? VOID | RAW : 0) : 0;
}

/* Visits each node twice: entering, then leaving. To skip a subtree, set `leaving` on entering it. */
typedef struct {
    const HtmlNode *root, *node;
    bool leaving;
} Walk;

static bool advance(Walk *walk) {
    const HtmlNode *node = walk->node;
    if (!node) {
        walk->node = walk->root;
    } else if (!walk->leaving) {
        walk->leaving = node->size == 1;
        walk->node = walk->leaving ? node : node + 1;
    } else if (node != walk->root) {
        walk->leaving = html_end(node) == html_end(node->parent);
        walk->node = walk->leaving ? node->parent : html_end(node);
    } else {
        return false;
    }
    return true;
}

static void put(HtmlSink sink, const char *text) {
    sink.write(sink.target, text, strlen(text));
}

/* Text */

typedef struct {
    HtmlSink sink;
    bool started, space_owed;
} Words;

static bool at_no_break_space(const char *text) {
    return text[0] == NO_BREAK_SPACE[0] && text[1] == NO_BREAK_SPACE[1];
}

static size_t space_length(const char *text) {
    return at_no_break_space(text) ? 2 : html_is_space(*text);
}

static void put_words(Words *words, const char *text) {
    while (*text) {
        const char *start = text;
        while (*text && !space_length(text))
            text++;
        if (text == start) {
            words->space_owed = true;
            text += space_length(text);
            continue;
        }
        if (words->started && words->space_owed)
            put(words->sink, " ");
        words->sink.write(words->sink.target, start, (size_t)(text - start));
        words->started = true;
        words->space_owed = false;
    }
}

void html_write_text(const HtmlNode *root, HtmlSink sink) {
    Words words = {.sink = sink};
    for (Walk walk = {.root = root}; advance(&walk);) {
        unsigned traits = walk.node == root ? 0 : traits_of(walk.node);
        if (traits & HIDDEN || walk.node->inert)
            walk.leaving = true;
        else if (traits & BLOCK)
            words.space_owed = true;
        else if (walk.node->kind == HTML_TEXT && !walk.leaving)
            put_words(&words, walk.node->data);
    }
}

void html_write_raw_text(const HtmlNode *root, HtmlSink sink) {
    for (const HtmlNode *node = root; node < html_end(root); node += node->inert ? node->size : 1)
        if (node->kind == HTML_TEXT)
            put(sink, node->data);
}

/* Markup: https://html.spec.whatwg.org/#serialising-html-fragments */

static const char *entity_for(const char *text, bool in_quotes) {
    switch (*text) {
    case '&':
        return "&amp;";
    case '<':
        return "&lt;";
    case '>':
        return "&gt;";
    case '"':
        return in_quotes ? "&quot;" : NULL;
    default:
        return at_no_break_space(text) ? "&nbsp;" : NULL;
    }
}

static void put_escaped(HtmlSink sink, const char *text, bool in_quotes) {
    for (const char *at = text; *at; at++) {
        const char *entity = entity_for(at, in_quotes);
        if (entity) {
            sink.write(sink.target, text, (size_t)(at - text));
            put(sink, entity);
            at += at_no_break_space(at);
            text = at + 1;
        }
    }
    put(sink, text);
}

static void put_between(HtmlSink sink, const char *before, const char *text, const char *after) {
    put(sink, before);
    put(sink, text);
    put(sink, after);
}

static void put_start(HtmlSink sink, const HtmlNode *node) {
    switch (node->kind) {
    case HTML_DOCUMENT:
        break;
    case HTML_DOCTYPE:
        put_between(sink, "<!DOCTYPE ", node->data, ">");
        break;
    case HTML_COMMENT:
        put_between(sink, "<!--", node->data, "-->");
        break;
    case HTML_TEXT:
        if (traits_of(node->parent) & RAW)
            put(sink, node->data);
        else
            put_escaped(sink, node->data, false);
        break;
    case HTML_ELEMENT:
        put(sink, "<");
        put(sink, node->data);
        for (uint32_t i = 0; i < node->attribute_count; i++) {
            put_between(sink, " ", node->attributes[i].name, "=\"");
            put_escaped(sink, node->attributes[i].value, true);
            put(sink, "\"");
        }
        put(sink, ">");
    }
}

void html_write_outer(const HtmlNode *root, HtmlSink sink) {
    for (Walk walk = {.root = root}; advance(&walk);) {
        if (!walk.leaving)
            put_start(sink, walk.node);
        else if (walk.node->kind == HTML_ELEMENT && !(traits_of(walk.node) & VOID))
            put_between(sink, "</", walk.node->data, ">");
    }
}

void html_write_inner(const HtmlNode *root, HtmlSink sink) {
    for (const HtmlNode *child = root + 1; child < html_end(root); child = html_end(child))
        html_write_outer(child, sink);
}
