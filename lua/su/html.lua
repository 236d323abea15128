-- Parses HTML into the tree that a browser builds. Selecting and reading are native; su/html/ adds the rest.
local charset = require "su.html.charset"
local links = require "su.html.links"
local native = require "su.native.html"
local resolve = require("su.html.url").resolve
local workers = require "su.runtime.workers"
require "su.html.data"

---@class su.html
local html = { resolve = resolve }

local MAX_MEGABYTES = 64

---@class su.Node
local Node = native.Node

---Returns the product that the page is about, or nil if it is not about one.
---@return su.Product?
function Node:product()
  return require("su.extract.product").read(self:document())
end

---@class su.html.Options
---@field url string? the page's address, for links
---@field content_type string? the HTTP header, which may name a charset

---Returns the document. Raises if the page is past a limit. Other tasks may run while a large page is parsed.
---@param text string
---@param options su.html.Options?
---@return su.Node
function html.parse(text, options)
  if type(text) ~= "string" then
    error("html.parse takes the page as a string, not " .. type(text), 2)
  elseif options ~= nil and type(options) ~= "table" then
    error("html.parse takes its options as a table, such as { url = ... }", 2)
  elseif #text > MAX_MEGABYTES * 2 ^ 20 then
    error(("cannot parse the page: it is larger than %d MiB"):format(MAX_MEGABYTES), 2)
  end
  options = options or {}
  for name, value in pairs(options) do
    if (name ~= "url" and name ~= "content_type") or type(value) ~= "string" then
      error(("bad option '%s': html.parse takes the strings url and content_type"):format(name), 2)
    end
  end

  local utf8, read_as = charset.to_utf8(text, options.content_type)
  local document, refusal = workers.run(native.parse, native.parse_routine, utf8)
  if not document then
    error("cannot parse the page: " .. refusal, 2)
  end
  links.set_base(document, options.url, options.content_type, read_as)
  return document
end

return html
