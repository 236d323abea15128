--- The method, body and headers that a request has for its target, in the form in which the provider takes them.
local json = require "su.json"
local messages = require "su.util.messages"
local options = require "su.util.options"

--- How an API takes the headers that are meant for the target. With neither `header` nor `param`, they go as they are.
---@class su.TargetHeaders
---@field switch? string The parameter that makes it pass them on. su-lua sets it.
---@field header? string Each goes under another name, such as "Target-%s".
---@field param? string Each goes as a parameter, such as "headers[%s]".

---@class su.TargetRequest
---@field method string
---@field body? string
---@field lines string The headers to send, each with a newline.
---@field params table Those that carry the headers, or switch them on.

local target = {}

--- Known before the parameters are checked.
---@param asked su.RequestOptions|su.Wish
---@param default? string
---@return string
function target.method(asked, default)
  return (asked.method or asked.body and "POST" or default or "GET"):upper()
end

---@param name string
---@param value string
---@return string
local function line(name, value)
  return value:find("%S") and ("%s: %s\n"):format(name, value) or name .. ";\n"
end

---@param asked su.RequestOptions
---@return { name: string, value: string }[]
local function read_headers(asked)
  local headers, typed = {}, false
  for index, name in ipairs(messages.sorted_keys(asked.headers or {})) do
    local value = tostring(asked.headers[name])
    if not tostring(name):find("^[%w!#$%%&'*+.^_`|~-]+$") or value:find("[%z\r\n]") then
      options.misuse(("the header %s has a character that HTTP does not allow there"):format(messages.describe(name)))
    end
    typed = typed or name:lower() == "content-type"
    headers[index] = { name = name, value = value }
  end
  if type(asked.body) == "table" and not typed then
    table.insert(headers, { name = "Content-Type", value = "application/json" })
  end
  return headers
end

--- Raises on a mistake.
---@param asked su.RequestOptions
---@param endpoint su.Endpoint
---@param owner string
---@return su.TargetRequest
function target.read(asked, endpoint, owner)
  local method, how = target.method(asked, endpoint.method), endpoint.target_headers or {}
  if not endpoint.methods and (asked.method or asked.body or asked.headers) then
    options.misuse(owner .. " passes no method, body or headers to the target")
  elseif endpoint.methods and not endpoint.methods[method] then
    options.misuse(messages.unknown("method", method, endpoint.methods))
  elseif asked.body and method == "GET" then
    options.misuse("a GET has no body")
  end

  local lines, params, is_renamed = {}, {}, how.header or how.param
  for _, header in ipairs(read_headers(asked)) do
    if how.header then
      table.insert(lines, line(how.header:format(header.name), header.value))
    elseif how.param then
      params[how.param:format(header.name)] = header.value
    end
    if not is_renamed or header.name:lower() == "content-type" then -- that one describes our own body too
      table.insert(lines, line(header.name, header.value))
    end
  end
  if how.switch and (next(asked.headers or {}) or is_renamed and lines[1]) then
    params[how.switch] = true
  end
  if not asked.body and method ~= "GET" and not endpoint.params_in_body then
    table.insert(lines, "Content-Length: 0\n")
  end
  local body = type(asked.body) == "table" and json.encode(asked.body) or asked.body --[[@as string?]]
  return { method = method, body = body, lines = table.concat(lines), params = params }
end

--- Whether the target sees every header that we send.
---@param endpoint su.Endpoint
---@param values table
---@return boolean
function target.sees_all_headers(endpoint, values)
  local how = endpoint.target_headers
  return how ~= nil and not (how.header or how.param) and (not how.switch or values[how.switch] == true)
end

return target
