/* su.Node: the tree as Lua sees it. */
#ifndef SU_HTML_NODE_H
#define SU_HTML_NODE_H

#include "native/html/tree.h"
#include "util/lua_api.h"

/* Blocks that are pushed on the stack as userdata, so they last as long as they are there or are stored. */
HtmlMemory stack_memory(lua_State *L);

/* Registers the type and pushes its table of methods. */
void node_open(lua_State *L);

/* Pushes the document whose tree is the block on top of the stack. */
void node_push_document(lua_State *L);

/* texts(node, skipped_tags), which types/su/native/html.lua describes. */
int node_texts(lua_State *L);

#endif
