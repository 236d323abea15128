--- A page's methods: the ways to read its body. They load what they need on first use.
local json = require "su.json"

---@class su.Page
local Page = {}

local MAX_UNPACKED_MEGABYTES = 64

---@param page su.Page
---@return string
local function unpacked(page)
  local bytes, problem = require("su.util.gzip").unpack(page.body, MAX_UNPACKED_MEGABYTES)
  return bytes or error("cannot read the page: " .. problem, 3)
end

---@param bytes string
---@param page su.Page
---@return string
local function to_utf8(bytes, page)
  return (require("su.html.charset").to_utf8(bytes, page.content_type))
end

--- The body as UTF-8.
---@return string
function Page:text()
  return to_utf8(unpacked(self), self)
end

--- The body, decoded. Raises if it is not JSON.
---@return any
function Page:json()
  return (json.decode_lenient(to_utf8(unpacked(self), self)))
end

--- The body as a tree of XML. Raises if it is not XML.
---@return su.Node
function Page:xml()
  local document, refusal = require("su.xml").parse(to_utf8(unpacked(self), self), self.final_url)
  return document or error("cannot parse the XML: " .. refusal, 2)
end

---@param page su.Page
---@param bytes string
---@return su.Node
local function parse(page, bytes)
  local start = bytes:find("^.?.?.?%z") and to_utf8(bytes, page) or bytes -- UTF-16 hides its first element
  local is_xml = require("su.html.sniff").xml(start, page.content_type)
  if is_xml then
    local document, refusal = require("su.xml").parse(to_utf8(bytes, page), page.final_url)
    if document or is_xml == "surely" then
      return document or error("cannot parse the XML: " .. refusal, 3)
    end
  end
  return require("su.html").parse(bytes, { url = page.final_url, content_type = page.content_type })
end

--- A page's last tree, until that is collected, and what it was made from, since a script may change its page.
local documents, sources = setmetatable({}, { __mode = "kv" }), setmetatable({}, { __mode = "k" })

--- The body as the browser's tree. That is a tree of XML for a feed or the like, of which HTML's rules would drop much.
---@return su.Node
function Page:html()
  local source, document = sources[self], documents[self]
  if not (document and source[1] == self.body and source[2] == self.content_type and source[3] == self.final_url) then
    source = { self.body, self.content_type, self.final_url }
    document = parse(self, unpacked(self))
    documents[self], sources[self] = document, source
  end
  return document
end

return Page
