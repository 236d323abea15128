--- Writes the replies that a provider's file says its API gives, and reads recorded ones.
local core = require "su.core"
local json = require "su.json"
local options = require "su.util.options"

---@class su.contract.Reply
---@field status integer
---@field headers table<string, string|number>
---@field body string

local replies = {}

---@param tree table
---@param path string
---@param value any
local function put(tree, path, value)
  for name in path:gmatch("([^.]+)%.") do
    tree[name] = tree[name] or {}
    tree = tree[name]
  end
  tree[path:match("[^.]*$")] = value
end

--- The first of a list, or of one; a star stands for any text.
---@param choice string|string[]
---@return string
local function example_of(choice)
  return ((type(choice) == "table" and choice[1] or choice --[[@as string]]):gsub("%*$", "x"))
end

--- The reply with a page. `how` says in which of its envelope's formats, if not as text.
---@param source su.Provider
---@param body string
---@param how? "base64"|"link"
---@param more? table<string, any> Further fields of the envelope, by their paths.
---@return su.contract.Reply
function replies.page(source, body, how, more)
  local envelope = source.envelope
  if not envelope then
    return { status = 200, headers = {}, body = body }
  end
  local tree = {}
  local is_encoded = how == "base64" or envelope.base64 == true and not how
  put(tree, envelope.body, is_encoded and core.to_base64(body) or body)
  if how and type(envelope[how]) == "table" then
    put(tree, envelope.format, envelope[how][1])
  end
  for path, value in pairs(more or {}) do
    put(tree, path, value)
  end
  return { status = 200, headers = { ["Content-Type"] = "application/json" }, body = json.encode(tree) }
end

--- Says what a reply has cost, if the API does.
---@param source su.Provider
---@param reply su.contract.Reply
---@param credits number
---@return su.contract.Reply
function replies.costing(source, reply, credits)
  if source.headers.credits then
    reply.headers[example_of(source.headers.credits)] = ("%.14g"):format(credits)
  end
  return reply
end

--- A reply that meets a rule's conditions and no others.
---@param source su.Provider
---@param rule su.Rule
---@param status integer
---@param origin? integer
---@return su.contract.Reply
function replies.for_rule(source, rule, status, origin)
  local names, headers, fields = source.headers, {}, {}
  if names.origin_status and (origin or rule.target) then
    headers[names.origin_status] = origin or status
  end
  if rule.header then
    headers[rule.header] = rule.value and example_of(rule.value) or headers[rule.header] or "1"
  end
  if rule.code and names.error_code then
    headers[names.error_code] = example_of(rule.code)
  elseif rule.code then
    fields[(source.error_fields or {}).code or "code"] = example_of(rule.code)
  end
  if rule.field then
    fields[rule.field] = rule.equals
  end
  local text = (rule.starts or "") .. " " .. (rule.contains or "")
  if status < 300 and source.envelope then
    local reply = replies.page(source, text, nil, fields)
    return { status = status, headers = options.merge(reply.headers, headers), body = reply.body }
  end
  local tree = {}
  for path, value in pairs(fields) do
    put(tree, path, value)
  end
  if next(tree) and rule.contains and not json.encode(tree):find(rule.contains, 1, true) then
    tree.message = rule.contains
  end
  return { status = status, headers = headers, body = next(tree) and json.encode(tree) or text }
end

--- These describe the bytes as they first came, and curl has undone that.
local OF_THE_TRANSFER = { ["content-length"] = true, ["content-encoding"] = true, ["transfer-encoding"] = true }

--- Reads what `curl -i` has written.
---@param bytes string
---@return su.contract.Reply?
function replies.recorded(bytes)
  local status, head, body = bytes:match("^HTTP/[%d.]+ (%d%d%d)(.-)\r?\n\r?\n(.*)$")
  if not status then
    return nil
  elseif body:find("^HTTP/[%d.]+ %d%d%d") and (status == "100" or not head:find("\n")) then
    return replies.recorded(body) -- that was a proxy's answer, or a request to go on
  end
  local headers = {}
  for name, value in head:gmatch("\n([^:\r\n]+):[ \t]*([^\r\n]*)") do
    headers[name] = not OF_THE_TRANSFER[name:lower()] and value or nil
  end
  return { status = tonumber(status), headers = headers, body = body }
end

return replies
