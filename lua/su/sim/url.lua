-- URLs and their queries.

local native = require "su.native.sim"

---@class su.sim.Url
---@field text string
---@field site string lower case, with no port
---@field origin string the text before the path
---@field page string the site, path and query: the same whatever the scheme and port
---@field path string
---@field query string

local url = {}

---@param text string
---@return su.sim.Url? # nil unless it is an http or https URL
function url.parse(text)
  local scheme, authority, path, query = text:match("^(%a+)://([^/?#]+)([^?#]*)%??([^#]*)")
  if not scheme or not scheme:lower():find("^https?$") or not text:find("^%C*$") then return nil end
  local site = authority:gsub("^.*@", ""):gsub(":%d*$", ""):lower()
  if not site:find("^%S+$") then return nil end
  path = path == "" and "/" or path
  return {
    text = text, site = site, path = path, query = query,
    origin = scheme .. "://" .. authority, page = site .. path .. "?" .. query,
  }
end

local function fields(query)
  local next_field = query:gmatch("([^&=]+)=?([^&]*)")
  return function()
    local name, value = next_field()
    if name then return native.unescape(name, true), native.unescape(value, true) end
  end
end

---@param query string
---@return table<string, string> # the last value of each name
function url.params(query)
  local params = {}
  for name, value in fields(query) do params[name] = value end
  return params
end

---@param query string
---@return table<string, string|string[]> # a list where a name is repeated
function url.all_params(query)
  local params = {}
  for name, value in fields(query) do
    params[name] = params[name] or {}
    table.insert(params[name], value)
  end
  for name, values in pairs(params) do
    if #values == 1 then params[name] = values[1] end
  end
  return params
end

---@param request su.sim.Request
---@param ignored? string a parameter that makes no difference
---@return string # the same whatever the order of the parameters
function url.identity(request, ignored)
  local parts = {}
  for part in request.query:gmatch("[^&]+") do
    if part:match("^[^=]*") ~= ignored then parts[#parts + 1] = part end
  end
  table.sort(parts)
  return request.method .. request.path .. "?" .. table.concat(parts, "&") .. " " .. request.body
end

---@param call su.sim.Call
---@return table # the request as the API saw it, and what it passed on
function url.describe(call)
  local dialect = call.dialect or {}
  return {
    method = call.method,
    path = call.path,
    query = call.query,
    params = url.all_params(call.query),
    headers = call.headers,
    body = call.body,
    provider = dialect.name,
    country = call.country,
    target_headers = dialect.target_headers and dialect.target_headers(call),
  }
end

return url
