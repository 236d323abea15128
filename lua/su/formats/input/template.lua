-- Makes a row's URL from its cells, by a template such as https://shop.test/p/{item}.
local cell = require "su.formats.input.cell"
local options = require "su.util.options"
local percent = require "su.util.percent"

---@class su.input.Template
---@field names string[] of the placeholders, as typed
---@field private texts string[] what stands before each of them, and after the last
---@field private places ("url"|"host"|"path"|"query")[] where each of them is
local Template = {}
Template.__index = Template

local SHARED_DOMAINS = { ac = true, co = true, com = true, edu = true, gov = true, net = true, org = true }

local function refuse(source, cause)
  options.misuse(('the URL template "%s" %s'):format(cell.excerpt(source), cause))
end

local function place_after(before)
  if before == "" then return "url" end
  if before:find("[?#]") then return "query" end
  return before:find("^%a+://[^/]*$") and "host" or "path"
end

---Whether the rest of a host, after a placeholder, is a site by itself: `.shop.test` is, and `.co.uk` is not.
local function names_site(after)
  local suffix = after:match("^[^/?#]*"):gsub(":%d+$", ""):lower():match("%.([%w-]+%.[%w.-]+)$")
  return suffix ~= nil and not SHARED_DOMAINS[suffix:match("^(%a+)%.%a%a$")]
end

---Raises if a value could choose the site. One may stand for a subdomain, as in https://{country}.shop.test/.
---@param source string
---@return su.input.Template
function Template.new(source)
  local self = setmetatable({ names = {}, texts = {}, places = {} }, Template)
  local example, rest = "", cell.trim(source)
  while rest:find("[{}]") do
    local text, name, after = rest:match("^([^{}]*){([^{}]*)}(.*)")
    if not name or cell.trim(name) == "" then refuse(source, "has a brace without a column's name in it") end
    local index = #self.names + 1
    local place = place_after(example .. text)
    self.names[index], self.texts[index], self.places[index] = cell.trim(name), text:gsub(" ", "%%20"), place
    if place == "host" and not names_site(after) then
      refuse(source, "lets a cell choose the site; put the placeholder after it, or first for a whole URL")
    end
    example, rest = example .. self.texts[index] .. (place == "url" and "https://a.test/" or "a"), after
  end
  self.texts[#self.names + 1] = rest:gsub(" ", "%%20")
  if not self.names[1] then refuse(source, "names no column; write one in braces, as in https://shop.test/p/{item}") end
  local flaw = cell.url_flaw(example .. self.texts[#self.texts])
  if flaw then refuse(source, flaw) end
  return self
end

---@param index integer of a placeholder
---@return boolean
function Template:is_whole_url(index)
  return self.places[index] == "url"
end

---@return string? text
---@return string? flaw
local function fit(value, place)
  if place == "url" then
    local flaw = cell.url_flaw(value)
    return not flaw and value or nil, flaw
  elseif place == "host" then
    return value:find("^[%w-]+$") and value, "cannot be part of a site's name"
  elseif place == "path" and (value:find("^%.%.?$") or ("/" .. value .. "/"):find("[/\\]%.%.[/\\]")) then
    return nil, "would lead to another folder"
  end
  return percent.escape(value, "[^0-9A-Za-z._~-]")
end

---Joins a whole URL and the text after it, which must neither add to the site's name nor start a second query.
local function continued(url, text, is_last)
  if text == "" and is_last then return url end
  if text:find("^[?&]") then
    url = url:match("^[^#]*")
    return url .. (url:find("?", 1, true) and "&" or "?") .. text:sub(2)
  elseif text:find("^/") then
    local start, query = url:match("^([^?#]*)([^#]*)")
    return start:gsub("/$", "") .. text .. (is_last and not text:find("[?#]") and query or "")
  end
  return url .. (url:find("^%a+://[^/?#]*$") and "/" or "") .. text
end

---@param values string[] one for each of `names`
---@return string? url
---@return string? cause
function Template:fill(values)
  local url = self.texts[1]
  for index, place in ipairs(self.places) do
    local value, name, after = values[index], self.names[index], self.texts[index + 1]
    if value == "" then return nil, ('the "%s" cell is empty'):format(name) end
    local text, flaw = fit(value, place)
    if not text then return nil, ('"%s" in "%s" %s'):format(cell.excerpt(value), name, flaw) end
    url = place == "url" and continued(text, after, index == #self.places) or url .. text .. after
  end
  return url
end

return Template
