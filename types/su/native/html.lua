--- The HTML parser and its tree.
---@meta su.native.html
-- luacheck: no unused args

---An element, or the document. It keeps its page alive, and one element is always the same value.
---@class su.Node
local Node = {}

---Returns the descendants that match, in document order. Raises on a wrong selector.
---@param css string
---@return su.Node[]
function Node:select(css) end

---Returns the first descendant that matches.
---@param css string
---@return su.Node?
function Node:first(css) end

---Returns the text, or an attribute, of the first descendant that matches.
---@param css string
---@param attribute string?
---@return string?
function Node:get(css, attribute) end

---@param css string
---@return boolean
function Node:matches(css) end

---@return su.Node
function Node:document() end

---Returns nil for <html> and for the document.
---@return su.Node?
function Node:parent() end

---Returns the next sibling element, or the nearest later one that matches.
---@param css string?
---@return su.Node?
function Node:next(css) end

---Returns the previous sibling element, or the nearest earlier one that matches.
---@param css string?
---@return su.Node?
function Node:previous(css) end

---Returns this element if it matches, or else its nearest ancestor that does.
---@param css string
---@return su.Node?
function Node:closest(css) end

---Returns the child elements and, as strings, the text between them as it stands.
---@return (su.Node|string)[]
function Node:contents() end

---Returns the child elements.
---@return su.Node[]
function Node:children() end

---Returns nil for the document.
---@return string?
function Node:tag() end

---@param name string
---@return string?
function Node:attr(name) end

---@return table<string, string>
function Node:attrs() end

---Returns the words that a reader sees, with one space between them.
---@return string
function Node:text() end

---Returns the words that are in no child element.
---@return string
function Node:own_text() end

---Returns all text as it stands, scripts included.
---@return string
function Node:raw_text() end

---Returns the markup, with the node's own tags.
---@return string
function Node:html() end

---@return string
function Node:inner_html() end

local native = { Node = Node }

---@param utf8 string
---@return su.Node? document
---@return string? refusal
function native.parse(utf8) end

---All the texts in a node that are not blank, as they stand.
---@param node su.Node
---@param skipped table<string, true> the tags of elements to leave out, with all that they hold
---@return string[] texts
---@return su.Node[] holders the element of each
---@return fun(node: su.Node): integer?, integer? span an element's first and last text, unless it was left out
function native.texts(node, skipped) end

---libcurl's reading of `base`, or of `reference` against it.
---@param base string
---@param reference string?
---@return string?
function native.resolve(base, reference) end

return native
