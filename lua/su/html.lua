-- Parses HTML into the tree that a browser builds. Selecting and reading are native; links and JSON-LD are added here.
local charset = require "su.html.charset"
local json = require "su.json"
local native = require "su.native.html"
local resolve = require("su.html.url").resolve

---@class su.html
local html = { resolve = resolve }

local MAX_MEGABYTES = 64

---What each document's relative links are resolved against.
---@type table<su.Node, string?>
local base_urls = setmetatable({}, { __mode = "k" })

---@class su.html.Options
---@field url string? the page's address, for links
---@field content_type string? the HTTP header, which may name a charset

---Returns the document. Raises if the page is past a limit.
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

  local document, refusal = native.parse(charset.to_utf8(text, options.content_type))
  if not document then
    error("cannot parse the page: " .. refusal, 2)
  end
  local base = document:first("base[href]")
  base_urls[document] = base and resolve(options.url, base:attr("href") or "") or options.url
  return document
end

---@class su.Node
local Node = native.Node

---Returns the absolute URL in an attribute, or nil if there is none.
---@param attribute string? by default href, or else src
---@return string?
function Node:link(attribute)
  local reference
  if attribute then
    reference = self:attr(attribute)
  else
    reference = self:attr("href") or self:attr("src")
  end
  if not reference then
    return nil
  end
  return resolve(base_urls[self:document()], reference) or nil
end

---Returns the absolute http and https links of the matching elements, in document order.
---@param css string? by default, every <a> and <area>
---@return string[]
function Node:links(css)
  local links = {}
  for _, node in ipairs(self:select(css or "a, area")) do
    local link = node:link()
    if link and link:find("^https?:") then
      links[#links + 1] = link
    end
  end
  return links
end

---Lists and bare @graph wrappers only group objects, so they are opened.
---@param value any
---@param objects table[]
local function collect_objects(value, objects)
  if type(value) ~= "table" or next(value) == nil then
    return
  elseif value[1] ~= nil then
    for _, item in ipairs(value) do
      collect_objects(item, objects)
    end
  elseif value["@graph"] and not value["@type"] then
    collect_objects(value["@graph"], objects)
  else
    objects[#objects + 1] = value
  end
end

---Returns the objects in the JSON-LD scripts. A script that is not JSON is the site's mistake, and is skipped.
---@return table[]
function Node:json_ld()
  local objects = {}
  for _, script in ipairs(self:select('script[type*="application/ld+json"]')) do
    -- Sites often leave line breaks inside strings, which JSON forbids.
    local ok, value = pcall(json.decode, (script:raw_text():gsub("[\t\n\r]", " ")))
    collect_objects(ok and value, objects)
  end
  return objects
end

return html
