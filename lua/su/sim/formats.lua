-- The output formats that several APIs offer. Each returns a content type and a body.

local html = require "su.sim.html"
local json = require "su.sim.json"
local native = require "su.native.sim"

local formats = {}

---@param page su.sim.Page
---@return string, string
function formats.markdown(page)
  return "text/markdown; charset=utf-8", html.markdown(page.body)
end

---@param page su.sim.Page
---@return string, string
function formats.text(page)
  return "text/plain; charset=utf-8", html.text(page.body)
end

---What a parser would find.
---@param page su.sim.Page
---@return string, string
function formats.json(page)
  return json.TYPE, json.encode(page.data or { title = html.title(page.body) })
end

---Selectors are not matched: each name gets the page's title.
---@param page su.sim.Page
---@param selectors string a JSON object
---@return string, string
function formats.extracted(page, selectors)
  local result = {}
  for name in pairs(json.decode_object(selectors) or {}) do result[name] = html.title(page.body) end
  return json.TYPE, json.encode(result)
end

---@param content_type string
---@return boolean
function formats.is_text(content_type)
  return (content_type:find("^text/") or content_type:find("json") or content_type:find("xml")) ~= nil
end

---Converts by the charset that the page names, and leaves that name in it. Bytes that make no sense become U+FFFD.
---@param body string
---@return string
function formats.to_utf8(body)
  if utf8.len(body) then return body end
  local charset = body:sub(1, 1024):lower():match("charset=[\"']?([%w_-]+)")
  return charset and native.to_utf8(body, charset) or native.to_utf8(body, "utf-8") --[[@as string]]
end

return formats
