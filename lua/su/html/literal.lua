-- Reads a value out of a script. What is not quite JSON is respelled as JSON, token by token, for su.json to decode.
local json = require "su.json"

local literal = {}

local WORDS = { undefined = "null", ["!0"] = "true", ["!1"] = "false" }
local DEPTH_CHANGES = { ["{"] = 1, ["["] = 1, ["}"] = -1, ["]"] = -1 }
local STRING_STOPS = { ['"'] = '[\\"]', ["'"] = "[\\']", ["`"] = "[\\`]" }

---The JSON for what follows a backslash. An unknown escape keeps its backslash.
local ESCAPES = { ["'"] = "'", ["`"] = "`", ["\n"] = "", v = "\\u000b" }
for letter in ('"\\/bfnrt'):gmatch(".") do
  ESCAPES[letter] = "\\" .. letter
end

---@param character string
---@return string
local function escape(character)
  return ("\\u%04x"):format(character:byte())
end

---Sites forget to escape the quote in `"12" pan"`. One that does end its string has punctuation or a new line after it.
---@param source string
---@param at integer just past the quote
---@return boolean
local function ends_string(source, at)
  local following = source:match("^[ \t]*(.?.?)", at)
  return following == "" or following:find("^[,:;)}%]\r\n]") ~= nil or following:find("^/[/*]") ~= nil
end

---@param source string
---@param at integer the opening quote
---@param mends boolean?
---@return string? json the same characters, as a JSON string
---@return integer after
local function respell_string(source, at, mends)
  local quote = source:sub(at, at)
  local parts = {}
  at = at + 1
  while true do
    local stop = source:find(STRING_STOPS[quote], at)
    if not stop then
      return nil, #source + 1
    end
    parts[#parts + 1] = source:sub(at, stop - 1):gsub('[%c"]', escape)
    at = stop + 1
    if source:sub(stop, stop) ~= quote then
      local code = source:match("^u%x%x%x%x", at) or source:match("^x%x%x", at)
      local known = code and "\\" .. code:gsub("^x", "u00") or ESCAPES[source:sub(at, at)]
      parts[#parts + 1] = known or "\\\\"
      at = at + (code and #code or known and 1 or 0)
    elseif not mends or ends_string(source, at) then
      local text = table.concat(parts)
      return not (quote == "`" and text:find("${", 1, true)) and '"' .. text .. '"' or nil, at
    else
      parts[#parts + 1] = escape(quote)
    end
  end
end

---@param source string
---@param closer string
---@param at integer
---@return integer
local function past(source, closer, at)
  return (select(2, source:find(closer, at, true)) or #source) + 1
end

---Skips white space, comments, and the marks that hide a script from HTML and XML parsers.
---@param source string
---@param at integer
---@return integer
function literal.skip(source, at)
  while true do
    at = source:find("%S", at) or #source + 1
    local after = source:match("^/?/?%s*<!%[CDATA%[()", at)
      or source:match("^%]%]>()", at)
      or source:match("^%-%->()", at)
      or source:match("^<!%-%-%s*()[{[]", at)
      or source:match("^\239\187\191()", at)
      or source:match("^\194\160()", at)
      or source:find("^//", at) and past(source, "\n", at)
      or source:find("^/%*", at) and past(source, "*/", at + 2)
      or source:find("^<!%-%-", at) and past(source, "-->", at)
    if not after then
      return at
    end
    at = after --[[@as integer]]
  end
end

---@param source string
---@param at integer
---@param mends boolean?
---@return string? json
---@return integer after
local function next_token(source, at, mends)
  if not source:find('^[%w"{}[%],:]', at) then
    at = literal.skip(source, at)
  end
  local first = source:sub(at, at)
  if STRING_STOPS[first] then
    return respell_string(source, at, mends)
  elseif DEPTH_CHANGES[first] or first == "," or first == ":" then
    return first, at + 1
  end
  local word, after = source:match("^([%w_$.!+-]+)()", at)
  if not word then
    return nil, math.min(at, #source) + 1
  elseif source:find("^%s*:", after) then
    return '"' .. word .. '"', after
  end
  return WORDS[word] or word:gsub("^(%-?)%.", "%10."), after
end

---Commas are dropped and put back between values, so that spare ones go.
---@param source string
---@param at integer
---@param mends boolean?
---@return string? json
---@return integer after
local function respell(source, at, mends)
  local parts, depth, after_value, comma = {}, 0, false, false
  repeat
    local token
    token, at = next_token(source, at, mends)
    if not token then
      return nil, at
    elseif token ~= "," then
      local change = DEPTH_CHANGES[token] or 0
      if after_value and change >= 0 and token ~= ":" then
        if not (comma or mends) then
          return nil, at
        end
        parts[#parts + 1] = ","
      end
      parts[#parts + 1] = token
      depth, after_value = depth + change, change <= 0 and token ~= ":"
    end
    comma = token == ","
  until depth <= 0
  return table.concat(parts), at
end

---Returns the value that starts at `at`, or nil if it is not data, and where reading stopped.
---@param source string
---@param at integer
---@param mends boolean? whether to mend bare quotes and missing commas, which in JavaScript mean code
---@return any
---@return integer after
function literal.read(source, at, mends)
  -- Counting brackets is quick, and was right if what it found is JSON.
  local text = source:match("^%b{}", at) or source:match("^%b[]", at)
  if text then
    local fine, value = pcall(json.decode, text)
    if fine then
      return value, at + #text
    end
  end
  local respelled, after = respell(source, at, mends)
  local fine, value = pcall(json.decode, respelled)
  if not fine then
    return nil, after
  end
  return value, after
end

return literal
