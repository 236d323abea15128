--- Checks the vendor's parameters before they are sent, since bad requests count toward a ban, and writes the query.
local core = require "su.core"
local json = require "su.json"
local options = require "su.util.options"
local messages = require "su.util.messages"

---@class su.Param
---@field type "boolean"|"integer"|"string"|"country"|"list"|"array"|"object"
---@field min? integer
---@field max? integer For a string, its length.
---@field pattern? string
---@field expected? string What `pattern` means.
---@field one_of? string[]
---@field lower? boolean A country is sent as ISO spells it, in lower case.
---@field also? string A pattern for what is no country code, but goes for a country, in lower case.
---@field default? any Sent unless the request says otherwise.
---@field base64? boolean It is sent in URL-safe base64.
---@field spread? string Each field of an object is sent as a parameter, named like "shots[%s]".
---@field item? su.Param Of a list, which is sent joined by commas.
---@field check? fun(value: table): string?
---@field acts? boolean It does something on the target, so the request must not run twice.
---@field effort? boolean It changes how the page is got, not what comes back.
---@field routing? boolean It says from where the request is made, so a sitemap is asked for with it too.
---@field own? boolean Another provider's parameter of this name is something else.
---@field means? su.Meaning What another provider is asked for in its place. The rest of these fields refine that.
---@field when? string It means that only with this value.
---@field with? table It means that only together with these parameters.
---@field unit? number Of a wait, in milliseconds.
---@field xpath? boolean A selector may be XPath.
---@field renders? boolean It means a browser too.
---@field only_from? boolean The provider has a cheaper parameter for that meaning, which is the one to ask with.

local params = {}

--- Each takes a Lua value or its spelling on a command line, and returns the value, or nil and what was expected.
---@type table<string, fun(value: any, spec: su.Param): any, string?>
local readers = {}

local EXACT = 2 ^ 53
local BOOLEANS = { ["true"] = true, ["false"] = false }

function readers.boolean(value)
  return BOOLEANS[tostring(value):lower()], "true or false"
end

function readers.integer(value, spec)
  local number = tonumber(value)
  if number and number % 1 == 0 and number >= (spec.min or -EXACT) and number <= (spec.max or EXACT) then
    return math.floor(number)
  end
  return nil, "a whole number" .. (spec.min and " from " .. spec.min or "") .. (spec.max and " to " .. spec.max or "")
end

function readers.string(value, spec)
  if type(value) == "number" then
    value = json.encode(value)
  end
  local valid = type(value) == "string" and value ~= "" and #value <= (spec.max or #value)
    and value:find(spec.pattern or "")
  if valid and spec.one_of then
    valid = false
    for _, choice in ipairs(spec.one_of) do
      valid = valid or value == choice
    end
  end
  if valid then
    return value
  end
  if spec.expected then
    return nil, spec.expected
  elseif spec.one_of then
    return nil, "one of " .. table.concat(spec.one_of, ", ")
  elseif spec.max then
    return nil, ("a string of 1 to %d bytes"):format(spec.max)
  end
  return nil, "a string"
end

--- ISO 3166-1, and UK, which is how many write GB.
local COUNTRIES = [[
AD AE AF AG AI AL AM AO AQ AR AS AT AU AW AX AZ BA BB BD BE BF BG BH BI BJ BL BM BN BO BQ BR BS BT BV BW BY BZ
CA CC CD CF CG CH CI CK CL CM CN CO CR CU CV CW CX CY CZ DE DJ DK DM DO DZ EC EE EG EH ER ES ET FI FJ FK FM FO
FR GA GB GD GE GF GG GH GI GL GM GN GP GQ GR GS GT GU GW GY HK HM HN HR HT HU ID IE IL IM IN IO IQ IR IS IT JE
JM JO JP KE KG KH KI KM KN KP KR KW KY KZ LA LB LC LI LK LR LS LT LU LV LY MA MC MD ME MF MG MH MK ML MM MN MO
MP MQ MR MS MT MU MV MW MX MY MZ NA NC NE NF NG NI NL NO NP NR NU NZ OM PA PE PF PG PH PK PL PM PN PR PS PT PW
PY QA RE RO RS RU RW SA SB SC SD SE SG SH SI SJ SK SL SM SN SO SR SS ST SV SX SY SZ TC TD TF TG TH TJ TK TL TM
TN TO TR TT TV TW TZ UA UG UK UM US UY UZ VA VC VE VG VI VN VU WF WS YE YT ZA ZM ZW]]

function readers.country(value, spec)
  if type(value) == "string" and value:find("^%a%a$") and COUNTRIES:find(value:upper(), 1, true) then
    return spec.lower and value:lower():gsub("uk", "gb") or value
  elseif type(value) == "string" and spec.also and value:lower():find(spec.also) then
    return value:lower()
  end
  return nil, "a two-letter ISO country code"
end

function readers.list(value, spec)
  local items = {}
  if type(value) == "table" then
    items = options.merge(value)
  else
    for item in tostring(value):gmatch("[^,%s]+") do
      items[#items + 1] = item
    end
  end
  for index = 1, math.max(1, #items) do
    local item, expected = readers[spec.item.type](items[index], spec.item)
    if item == nil then
      return nil, "a list, each item " .. expected
    end
    items[index] = item
  end
  return items
end

--- JSON text is sent as it was given, which is how to fix the order of an object's keys.
function readers.array(value, spec)
  local encodable, source = true, value
  if type(value) ~= "string" then
    encodable, source = pcall(json.encode, value)
  end
  local valid, decoded = pcall(json.decode, encodable and source)
  if not (valid and source:find(spec.type == "array" and "^%s*%[" or "^%s*{") and next(decoded)) then
    return nil, (spec.type == "array" and "a list" or "a table of names") .. " that is not empty, or its JSON text"
  end
  return source
end

readers.object = readers.array

--- A name that is not known is the caller's mistake and raises. A wrong value may come from data, so it is returned.
---@param given table
---@param specs? table<string, su.Param>
---@param owner string
---@return table? checked
---@return string? problem
---@return string? name
function params.check(given, specs, owner)
  local checked = {}
  for _, name in ipairs(messages.sorted_keys(given)) do
    local value, spec = given[name], specs and specs[name]
    if specs and not spec then
      options.misuse(messages.unknown(owner .. " parameter", name, specs)
        .. " To send it unchecked, use the option extra = { name = value }, or --extra.")
    elseif value ~= json.null and not spec then
      checked[name] = value
    elseif value ~= json.null and spec then
      local read, expected = readers[spec.type](value, spec)
      if read == nil then
        return nil, ("%s must be %s, not %s"):format(name, expected, messages.describe(value)), name
      end
      local problem = spec.check and spec.check(json.decode(read))
      if problem then
        return nil, name .. ": " .. problem, name
      end
      checked[name] = read
    end
  end
  return checked
end

---@param checked table
---@param specs? table<string, su.Param>
function params.add_defaults(checked, specs)
  for name, spec in pairs(specs or {}) do
    if checked[name] == nil then
      checked[name] = spec.default
    end
  end
end

--- The checked parameters and the unchecked ones together, as the API is likely to read them.
---@param checked table
---@param extra table
---@param specs? table<string, su.Param>
---@return table understood
---@return boolean all_known
function params.with_extra(checked, extra, specs)
  if not next(extra) then
    return checked, true
  end
  local understood, all_known = options.merge(checked, extra), true
  for name, value in pairs(extra) do
    local spec, read = specs and specs[name], nil
    if spec then
      read = readers[spec.type](value, spec)
    end
    if read ~= nil then
      understood[name] = read
    end
    all_known = all_known and (read ~= nil or not specs)
  end
  return understood, all_known
end

---@param value any
---@return string
local function spell(value)
  if type(value) == "number" and value % 1 == 0 and math.abs(value) < EXACT then
    return ("%d"):format(value)
  end
  return type(value) == "string" and value or json.encode(value)
end

--- The checked parameters under the names, and in the encodings, in which they are sent.
---@param checked table
---@param specs? table<string, su.Param>
---@return table
function params.spell_out(checked, specs)
  local sent = {}
  for name, value in pairs(checked) do
    local spec = specs and specs[name] or {}
    if spec.spread then
      for field, item in pairs(json.decode(value)) do
        sent[spec.spread:format(field)] = item
      end
    elseif spec.base64 then
      sent[name] = core.to_base64(value):gsub("[+/]", { ["+"] = "-", ["/"] = "_" })
    else
      sent[name] = value
    end
  end
  return sent
end

--- The query, with "&" before each pair. A list of plain values repeats its name, unless its spec joins it.
---@param values table
---@param specs? table<string, su.Param>
---@return string
function params.query(values, specs)
  local parts = {}
  for _, name in ipairs(messages.sorted_keys(values)) do
    local value = values[name]
    local spellings = {}
    local is_list = type(value) == "table" and value[1] ~= nil and type(value[1]) ~= "table"
    for index, item in ipairs(is_list and value or { value }) do
      spellings[index] = spell(item)
    end
    if specs and specs[name] then
      spellings = { table.concat(spellings, ",") }
    end
    for _, spelling in ipairs(spellings) do
      parts[#parts + 1] = "&" .. core.escape(name) .. "=" .. core.escape(spelling)
    end
  end
  return table.concat(parts)
end

--- A value that asks for nothing, such as false, is as good as none.
---@param value any
---@return boolean
function params.is_set(value)
  return value and value ~= json.null and value ~= "false"
end

--- The first of these parameters that asks for something, which a wait of 0 does not.
---@param values table
---@param names string[]
---@return string?
function params.first_set(values, names)
  for _, name in ipairs(names) do
    if values[name] and values[name] ~= 0 then
      return name
    end
  end
end

return params
