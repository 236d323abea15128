--- Exact JSON. lua-cjson rounds numbers and confuses [] with {}, so it gives `null` and the core does the rest.
local cjson = require "cjson"
local core = require "su.core"

local json = { null = cjson.null }

--- OpenResty's cjson has a mark for arrays, and sharing it lets tables pass between the two.
local ARRAY = cjson.array_mt or {}

--- LuaJIT's numbers hold 53 bits; it has 64-bit integers beside them.
---@type (fun(high: integer, low: integer): any)?
local make_int64
if rawget(_G, "jit") then
  local int64 = require("ffi").typeof("int64_t")
  make_int64 = function(high, low)
    return int64(high) * 2 ^ 32 + low
  end
end

--- Marks a table as an array, so that it is written as [] even when empty.
---@generic T: table
---@param list? T
---@return T
function json.array(list)
  return setmetatable(list or {}, ARRAY)
end

--- Keys are sorted, and bytes that are not UTF-8 become U+FFFD.
---@param value any
---@return string
function json.encode(value)
  return core.json_encode(value, ARRAY)
end

--- One line of JSON Lines. A field that is not UTF-8 becomes base64, beside `"<name>_encoding":"base64"`.
---@param record any
---@return string
function json.line(record)
  return core.json_encode(record, ARRAY, true)
end

--- The bytes of a field of a decoded line.
---@param record table
---@param name string
---@return any
function json.bytes(record, name)
  return record[name .. "_encoding"] == "base64" and core.from_base64(record[name]) or record[name]
end

---@param sign string
---@param digits string
---@param rest string
---@return string?
local function quote_huge_integer(sign, digits, rest)
  local limit = sign == "-" and "9223372036854775808" or "9223372036854775807"
  if rest == "" and (sign == "" or sign == "-") and (#digits > #limit or (#digits == #limit and digits > limit)) then
    return '"' .. sign .. digits .. '"'
  end
end

--- Rewrites the two things that are valid JSON but have no Lua value: half a surrogate pair becomes U+FFFD, and an
--- integer beyond 64 bits becomes the string of its digits.
---@param source string
---@return string
local function within_reach(source)
  source = source:gsub('\\[\\"]', { ["\\\\"] = "\\u005c", ['\\"'] = "\\u0022" })
  source = source:gsub("\\u([dD][89abAB]%x%x)\\u([dD][c-fC-F]%x%x)", "\\U%1\\U%2")
  source = source:gsub("\\u[dD][89a-fA-F]%x%x", "\\ufffd"):gsub("\\U([dD])", "\\u%1")
  return (source:gsub('([^"]*)("?[^"]*"?)', function(between, quoted)
    return between:gsub("(%-?)(%d+)([%d.eE+-]*)", quote_huge_integer) .. quoted
  end))
end

--- Raises on text that is not JSON.
---@param source string
---@return any
function json.decode(source)
  if type(source) == "string" and source:sub(1, 3) == "\239\187\191" then
    source = source:sub(4)
  end
  local value, problem = core.json_decode(source, ARRAY, make_int64)
  if problem and (problem:find("^too big") or problem:find("^invalid Unicode")) then
    value, problem = core.json_decode(within_reach(source), ARRAY, make_int64)
  end
  if problem then
    error("not valid JSON: " .. problem, 2)
  end
  return value
end

return json
