/* The methods of su.Node.
 *
 * A page's nodes share one table, as their user value. It holds the tree at index 0, which keeps it alive, and each
 * node made so far under its place in the tree, so that one element is always the same Lua value. */
#include "native/html/node.h"

#include "native/html/match.h"
#include "native/html/write.h"

#include <string.h>

#if LUA_VERSION_NUM == 501
#define lua_getuservalue lua_getfenv
#define lua_setuservalue lua_setfenv
#endif

#define NODE "su.Node"
#define SELECTOR_CACHE "su.Node.selectors"

typedef struct {
    const HtmlNode *document, *node;
} Handle;

static void *push_block(void *L, size_t size) {
    luaL_checkstack(L, LUA_MINSTACK, NULL);
    return lua_newuserdata(L, size);
}

HtmlMemory stack_memory(lua_State *L) {
    return (HtmlMemory){push_block, L};
}

/* Pushes a node, or nil for NULL. `page` is the stack index of the shared table. */
static void push_node(lua_State *L, int page, const HtmlNode *document, const HtmlNode *node) {
    if (!node) {
        lua_pushnil(L);
        return;
    }
    int place = (int)(node - document) + 1;
    lua_rawgeti(L, page, place);
    if (!lua_isnil(L, -1))
        return;
    lua_pop(L, 1);
    *(Handle *)lua_newuserdata(L, sizeof(Handle)) = (Handle){document, node};
    luaL_setmetatable(L, NODE);
    lua_pushvalue(L, page);
    lua_setuservalue(L, -2);
    lua_pushvalue(L, -1);
    lua_rawseti(L, page, place);
}

void node_push_document(lua_State *L) {
    const HtmlNode *document = lua_touserdata(L, -1);
    lua_newtable(L);
    lua_insert(L, -2);
    lua_rawseti(L, -2, 0);
    push_node(L, lua_gettop(L), document, document);
}

static Handle check_self(lua_State *L) {
    return *(Handle *)luaL_checkudata(L, 1, NODE);
}

static int push_page(lua_State *L) {
    lua_getuservalue(L, 1);
    return lua_gettop(L);
}

/* Selecting */

/* Shows the selector on one line, with a caret under the place. */
static int selector_error(lua_State *L, const char *css, size_t length, SelectorError error) {
    luaL_Buffer lines;
    luaL_buffinit(L, &lines);
    for (size_t i = 0; i < length; i++)
        luaL_addchar(&lines, (unsigned char)css[i] < ' ' ? ' ' : css[i]);
    luaL_addstring(&lines, "\n  ");
    for (size_t i = 0; i < error.offset; i++)
        if ((css[i] & 0xC0) != 0x80)
            luaL_addchar(&lines, ' ');
    luaL_pushresult(&lines);
    return luaL_error(L, "bad selector: %s\n  %s^", error.message, lua_tostring(L, -1));
}

/* Compiles argument 2, and leaves its block on the stack. A weak cache spares a loop from compiling it again. */
static const Test *check_selector(lua_State *L) {
    size_t length;
    const char *css = luaL_checklstring(L, 2, &length);
    lua_getfield(L, LUA_REGISTRYINDEX, SELECTOR_CACHE);
    int cache = lua_gettop(L);
    lua_pushvalue(L, 2);
    lua_rawget(L, cache);
    if (lua_isnil(L, -1)) {
        SelectorError error;
        if (!selector_compile(css, length, stack_memory(L), &error))
            selector_error(L, css, length, error);
        lua_pushvalue(L, 2);
        lua_pushvalue(L, -2);
        lua_rawset(L, cache);
    }
    return lua_touserdata(L, -1);
}

static Matcher new_matcher(lua_State *L, Handle self) {
    return (Matcher){.document = self.document, .scope = self.node, .memory = stack_memory(L)};
}

static const HtmlNode *next_match(Matcher *matcher, const Test *selector, const HtmlNode *node) {
    do
        node = html_following(node, matcher->scope);
    while (node && !selector_matches(matcher, selector, node));
    return node;
}

static int node_select(lua_State *L) {
    Handle self = check_self(L);
    const Test *selector = check_selector(L);
    Matcher matcher = new_matcher(L, self);
    int page = push_page(L);
    int list = page + 1;
    int count = 0;
    lua_newtable(L);
    for (const HtmlNode *node = self.node; (node = next_match(&matcher, selector, node));) {
        push_node(L, page, self.document, node);
        lua_rawseti(L, list, ++count);
    }
    lua_settop(L, list);
    return 1;
}

static int node_first(lua_State *L) {
    Handle self = check_self(L);
    Matcher matcher = new_matcher(L, self);
    const HtmlNode *found = next_match(&matcher, check_selector(L), self.node);
    push_node(L, push_page(L), self.document, found);
    return 1;
}

static int node_matches(lua_State *L) {
    Handle self = check_self(L);
    const Test *selector = check_selector(L);
    Matcher matcher = new_matcher(L, self);
    lua_pushboolean(L, self.node->kind == HTML_ELEMENT && selector_matches(&matcher, selector, self.node));
    return 1;
}

/* Moving about */

static int node_document(lua_State *L) {
    Handle self = check_self(L);
    push_node(L, push_page(L), self.document, self.document);
    return 1;
}

static int node_parent(lua_State *L) {
    Handle self = check_self(L);
    push_node(L, push_page(L), self.document, html_parent_element(self.node));
    return 1;
}

static const HtmlNode *next_sibling(const HtmlNode *node) {
    return node->next;
}

static const HtmlNode *previous_sibling(const HtmlNode *node) {
    return node->previous;
}

/* Pushes the first element that matches argument 2, of `node` and those that `step` leads to from there. */
static int push_nearest(lua_State *L, const HtmlNode *node, const HtmlNode *(*step)(const HtmlNode *)) {
    Handle self = check_self(L);
    if (!lua_isnoneornil(L, 2)) {
        const Test *selector = check_selector(L);
        Matcher matcher = new_matcher(L, self);
        while (node && !selector_matches(&matcher, selector, node))
            node = step(node);
    }
    push_node(L, push_page(L), self.document, node);
    return 1;
}

static int node_next(lua_State *L) {
    return push_nearest(L, check_self(L).node->next, next_sibling);
}

static int node_previous(lua_State *L) {
    return push_nearest(L, check_self(L).node->previous, previous_sibling);
}

static int node_closest(lua_State *L) {
    const HtmlNode *node = check_self(L).node;
    luaL_checkstring(L, 2);
    return push_nearest(L, node->kind == HTML_ELEMENT ? node : NULL, html_parent_element);
}

static int node_children(lua_State *L) {
    Handle self = check_self(L);
    int page = push_page(L);
    int count = 0;
    lua_newtable(L);
    for (const HtmlNode *child = html_first_child(self.node); child; child = child->next) {
        push_node(L, page, self.document, child);
        lua_rawseti(L, -2, ++count);
    }
    return 1;
}

static int node_contents(lua_State *L) {
    Handle self = check_self(L);
    int page = push_page(L);
    int count = 0;
    lua_newtable(L);
    const HtmlNode *end = self.node->inert ? self.node : html_end(self.node);
    for (const HtmlNode *child = self.node + 1; child < end; child = html_end(child)) {
        if (child->kind == HTML_ELEMENT)
            push_node(L, page, self.document, child);
        else if (child->kind == HTML_TEXT)
            lua_pushstring(L, child->data);
        else
            continue;
        lua_rawseti(L, -2, ++count);
    }
    return 1;
}

/* Reading */

static int node_tag(lua_State *L) {
    const HtmlNode *node = check_self(L).node;
    lua_pushstring(L, node->kind == HTML_ELEMENT ? node->data : NULL);
    return 1;
}

static int node_attr(lua_State *L) {
    const HtmlNode *node = check_self(L).node;
    lua_pushstring(L, html_attribute(node, luaL_checkstring(L, 2)));
    return 1;
}

static int node_attrs(lua_State *L) {
    const HtmlNode *node = check_self(L).node;
    lua_createtable(L, 0, (int)node->attribute_count);
    for (uint32_t i = 0; i < node->attribute_count; i++) {
        lua_pushstring(L, node->attributes[i].value);
        lua_setfield(L, -2, node->attributes[i].name);
    }
    return 1;
}

static void add_to_buffer(void *buffer, const char *bytes, size_t length) {
    luaL_addlstring(buffer, bytes, length);
}

static int push_written(lua_State *L, const HtmlNode *node, HtmlWriter *writer) {
    luaL_Buffer buffer;
    luaL_buffinit(L, &buffer);
    writer(node, (HtmlSink){add_to_buffer, &buffer});
    luaL_pushresult(&buffer);
    return 1;
}

static int node_text(lua_State *L) {
    return push_written(L, check_self(L).node, html_write_text);
}

static int node_own_text(lua_State *L) {
    return push_written(L, check_self(L).node, html_write_own_text);
}

static int node_raw_text(lua_State *L) {
    return push_written(L, check_self(L).node, html_write_raw_text);
}

static int node_html(lua_State *L) {
    return push_written(L, check_self(L).node, html_write_outer);
}

static int node_inner_html(lua_State *L) {
    return push_written(L, check_self(L).node, html_write_inner);
}

static int node_get(lua_State *L) {
    Handle self = check_self(L);
    const char *attribute = luaL_optstring(L, 3, NULL);
    Matcher matcher = new_matcher(L, self);
    const HtmlNode *found = next_match(&matcher, check_selector(L), self.node);
    if (found && !attribute)
        return push_written(L, found, html_write_text);
    lua_pushstring(L, found ? html_attribute(found, attribute) : NULL);
    return 1;
}

/* All the texts at once */

/* For each node of a page, and for its end. */
typedef struct {
    uint32_t texts_before;
    bool is_read;
} Position;

static bool is_blank(const char *text) {
    return !text[strspn(text, " \t\n\v\f\r")] || strcmp(text, "\xC2\xA0") == 0;
}

/* Its upvalues are the node that was read, and the positions. */
static int span_of(lua_State *L) {
    Handle self = check_self(L);
    const Handle *root = lua_touserdata(L, lua_upvalueindex(1));
    const Position *positions = lua_touserdata(L, lua_upvalueindex(2));
    if (self.document != root->document || !positions[self.node - self.document].is_read)
        return 0;
    lua_pushinteger(L, (lua_Integer)positions[self.node - self.document].texts_before + 1);
    lua_pushinteger(L, positions[html_end(self.node) - self.document].texts_before);
    return 2;
}

static bool is_among(lua_State *L, int set, const char *tag) {
    lua_getfield(L, set, tag);
    bool found = lua_toboolean(L, -1);
    lua_pop(L, 1);
    return found;
}

int node_texts(lua_State *L) {
    enum { SELF = 1, SKIPPED, PAGE, TEXTS, HOLDERS };
    Handle self = check_self(L);
    luaL_checktype(L, SKIPPED, LUA_TTABLE);
    lua_settop(L, SKIPPED);
    push_page(L);
    lua_newtable(L);
    lua_newtable(L);
    lua_pushvalue(L, SELF);
    Position *positions = lua_newuserdata(L, ((size_t)self.document->size + 1) * sizeof *positions);
    uint32_t count = 0;
    const HtmlNode *read_from = self.node;
    for (const HtmlNode *node = self.document; node < html_end(self.document); node++) {
        bool is_read = node >= read_from && node < html_end(self.node);
        if (is_read && node != self.node && node->kind == HTML_ELEMENT && is_among(L, SKIPPED, node->data)) {
            is_read = false;
            read_from = html_end(node);
        }
        positions[node - self.document] = (Position){count, is_read};
        if (is_read && node->inert) {
            read_from = html_end(node);
        } else if (is_read && node->kind == HTML_TEXT && !is_blank(node->data)) {
            lua_pushstring(L, node->data);
            lua_rawseti(L, TEXTS, (int)++count);
            push_node(L, PAGE, self.document, node->parent);
            lua_rawseti(L, HOLDERS, (int)count);
        }
    }
    positions[self.document->size] = (Position){count, false};
    lua_pushcclosure(L, span_of, 2);
    return 3;
}

static int node_tostring(lua_State *L) {
    const HtmlNode *node = check_self(L).node;
    lua_pushfstring(L, NODE " <%s>", node->kind == HTML_ELEMENT ? node->data : "#document");
    return 1;
}

void node_open(lua_State *L) {
    static const luaL_Reg methods[] = {
        {"select", node_select},
        {"first", node_first},
        {"get", node_get},
        {"matches", node_matches},
        {"document", node_document},
        {"parent", node_parent},
        {"next", node_next},
        {"previous", node_previous},
        {"closest", node_closest},
        {"children", node_children},
        {"contents", node_contents},
        {"tag", node_tag},
        {"attr", node_attr},
        {"attrs", node_attrs},
        {"text", node_text},
        {"own_text", node_own_text},
        {"raw_text", node_raw_text},
        {"html", node_html},
        {"inner_html", node_inner_html},
        {"__tostring", node_tostring},
        {NULL, NULL},
    };
    lua_newtable(L);
    lua_newtable(L);
    lua_pushliteral(L, "v");
    lua_setfield(L, -2, "__mode");
    lua_setmetatable(L, -2);
    lua_setfield(L, LUA_REGISTRYINDEX, SELECTOR_CACHE);

    su_define_type(L, NODE, methods);
    luaL_getmetatable(L, NODE);
}
