--- Tells what a body is from its start. Its content type is only a hint: one API calls everything text/html.
local set_of = require "su.util.set_of"

local sniff = {}

local HEAD_BYTES = 1024

--- Comments and instructions before the first element are looked through this far.
local MOST_PROLOG_ITEMS = 100

local FEED_ROOTS = set_of "urlset sitemapindex rss feed rdf"

--- What a piece of HTML may start with.
local HTML_TAGS = set_of [[
  a abbr address area article aside audio b base bdi bdo big blockquote body br button canvas caption center cite code
  col colgroup data datalist dd del details dfn dialog div dl dt em embed fieldset figcaption figure font footer form
  frame frameset h1 h2 h3 h4 h5 h6 head header hgroup hr i iframe img input ins kbd label legend li link main map mark
  marquee math menu meta meter nav nobr noscript object ol optgroup option output p picture pre progress q ruby s samp
  script search section select slot small source span strike strong style sub summary sup svg table tbody td template
  textarea tfoot th thead time title tr tt u ul var video wbr
]]

local BINARY_TYPES = set_of "image audio video font model pdf zip gzip x-gzip wasm protobuf x-protobuf octet-stream"

--- The name of the doctype or first element, in lower case and without a prefix, if the text starts with markup.
---@param text string
---@return string?
function sniff.root(text)
  local at = text:match("^\239\187\191()") or 1
  for _ = 1, MOST_PROLOG_ITEMS do
    at = text:match("^%s*()", at)
    local closer = text:find("^<!%-%-", at) and "-->" or text:find("^<%?", at) and ">"
    local found = closer and text:find(closer, at, true)
    if not found then
      break
    end
    at = found + #closer
  end
  local name = text:match("^<![Dd][Oo][Cc][Tt][Yy][Pp][Ee]%s+([%w_:.-]+)", at)
    or text:match("^<([%a_\128-\255][%w_:.\128-\255-]*)", at)
  return name and name:lower():gsub("^.*:", "") or nil
end

--- Whether a body is XML other than XHTML. If only "maybe", it is XML if it is well-formed.
---@param text string
---@param content_type? string
---@return "surely"|"maybe"|nil
function sniff.xml(text, content_type)
  local root = sniff.root(text)
  if not root or root == "html" then
    return nil
  end
  local media = (content_type or ""):lower():match("^[^;%s]*")
  local is_declared = text:sub(1, HEAD_BYTES):find("<?xml ", 1, true) or media:find("xml$") and not media:find("xhtml")
  if FEED_ROOTS[root] or is_declared and not HTML_TAGS[root] then
    return "surely"
  end
  local is_html_tag = HTML_TAGS[root] or root:find("-", 1, true) -- HTML's custom elements have a hyphen
  local has_cdata = text:find("<![CDATA[", 1, true) and not (text:find("<script") or text:find("<style"))
  if has_cdata and (is_declared or not is_html_tag) then
    return "surely"
  end
  return (has_cdata or is_declared or not is_html_tag) and "maybe" or nil
end

--- Whether a body is no text in any charset. The bytes are those of https://mimesniff.spec.whatwg.org/#binary-data-byte
---@param bytes string
---@param content_type? string
---@return boolean
function sniff.is_binary(bytes, content_type)
  local head, media = bytes:sub(1, HEAD_BYTES), (content_type or ""):lower()
  local group, kind = media:match("^(%a*)/?([^;%s]*)")
  if sniff.root(head) then
    return false
  elseif BINARY_TYPES[kind] or BINARY_TYPES[group] and kind ~= "svg+xml" or head:find("^%%PDF%-") then
    return true
  elseif head:find("^\255\254") or head:find("^\254\255") or media:find("utf%-?16") then
    return not (group == "text" or kind:find("json") or kind:find("xml") or head:find("^..%z?[<{[]"))
  end
  return head:find("[%z\1-\8\11\14-\26\28-\31]") ~= nil
end

return sniff
