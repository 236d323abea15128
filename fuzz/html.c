/* Parses any bytes, checks the tree's shape, and writes it out in every form. */
#include "native/html/charset.h"
#include "native/html/parse.h"
#include "native/html/write.h"

#include <stdlib.h>
#include <string.h>

/* gumbo's code gives the fuzzer no coverage, so high bytes stand for the markup that is hardest to parse. */
static const char *const pieces[] = {
    "<table>",    "</table>",  "<tr>",       "<td>",        "</td>",     "<caption>", "<colgroup>",
    "<select>",   "</select>", "<option>",   "<svg>",       "</svg>",    "<math>",    "<foreignObject>",
    "<mi>",       "<title>",   "<template>", "</template>", "<form>",    "</form>",   "<a>",
    "</a>",       "<b>",       "</b>",       "<nobr>",      "<p>",       "</p>",      "<div>",
    "</div>",     "<li>",      "<button>",   "<object>",    "<html>",    "</html>",   "<head>",
    "<body a>",   "</body>",   "<frameset>", "<script>",    "</script>", "<isindex>", "<textarea>",
    "<![CDATA[",  "]]>",       "<!--",       "-->",         "<x-y>",     "</x-y>",    "</>",
    "<!DOCTYPE ", "&amp",      "<noscript>", "<desc>",      "<input>",   "</br>",     "<tbody>",
};
enum { FIRST_PIECE = 0x80, PIECES = sizeof pieces / sizeof *pieces, LONGEST_PIECE = 15 };

static void require(bool condition) {
    if (!condition)
        abort();
}

static void *take(void *owner, size_t size) {
    return *(void **)owner = malloc(size);
}

static void check_utf8(void *target, const char *bytes, size_t length) {
    (void)target;
    require(utf8_census(bytes, length).malformed == 0);
}

static void check_tree(const HtmlNode *document) {
    for (const HtmlNode *node = document + 1; node < html_end(document); node++) {
        require(node->parent < node && html_end(node) <= html_end(node->parent));
        require(node->kind != HTML_ELEMENT || (*node->data && node->among_type.index <= node->among_type.count));
    }
    HtmlSink sink = {check_utf8, NULL};
    html_write_text(document, sink);
    html_write_raw_text(document, sink);
    html_write_inner(document, sink);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char *bytes = malloc(size * LONGEST_PIECE + 1);
    char *end = bytes;
    for (size_t i = 0; i < size; i++) {
        if (data[i] >= FIRST_PIECE && data[i] < FIRST_PIECE + PIECES)
            end = stpcpy(end, pieces[data[i] - FIRST_PIECE]);
        else
            *end++ = (char)data[i];
    }
    static const char *const charsets[] = {"UTF-8", "UTF-8", "CP1252", "CP932", "UTF-16LE"};
    char *utf8 = malloc(UTF8_ROOM(end - bytes) + 1);
    ptrdiff_t length = utf8_convert(charsets[size % (sizeof charsets / sizeof *charsets)], bytes, end - bytes, utf8);
    check_utf8(NULL, utf8, length);

    Arena scratch = {0};
    void *block = NULL;
    const char *refusal;
    const HtmlNode *document = html_parse(utf8, length, &scratch, (HtmlMemory){take, &block}, &refusal);
    arena_free(&scratch);
    if (document)
        check_tree(document);
    free(block);
    free(utf8);
    free(bytes);
    return 0;
}
