--- A row's values as cells, so that the same data is equal in whichever format it was kept.
local Excess = require "su.formats.output.excess"
local json = require "su.json"

local cells = {}

--- Deeper objects are JSON text in a table's cell.
local MAX_DEPTH = 16

--- The UTF-16 units that a workbook's cell holds.
local CELL_UNITS = Excess.CHARACTERS

local TRUTHS = { [true] = true, ["true"] = true, TRUE = true, [false] = false, ["false"] = false, FALSE = false }

---@param value any
---@return boolean
local function is_object(value)
  return type(value) == "table" and value[1] == nil and next(value) ~= nil
end

---@param flat table<string, any>
---@param object table
---@param prefix string
---@param depth integer
local function add_fields(flat, object, prefix, depth)
  local nested
  for name, value in pairs(object) do
    if depth < MAX_DEPTH and is_object(value) then
      nested = nested or {}
      nested[#nested + 1] = name
    else
      name = prefix .. name
      flat[flat[name] == nil and name or name .. "_2"] = value
    end
  end
  if nested then
    table.sort(nested) -- which of two fields with one dotted name is the second must not be left to chance
    for _, name in ipairs(nested) do
      add_fields(flat, object[name], prefix .. name .. ".", depth + 1)
    end
  end
end

--- A new row, with a dotted name for each field of a nested object.
---@param row table
---@return table<string, any>
function cells.flatten(row)
  local flat = {}
  add_fields(flat, row, "", 1)
  return flat
end

--- Values with the same text are the same.
---@param value any
---@return string
function cells.text(value)
  if type(value) == "string" then
    return value
  elseif type(value) == "number" and value % 1 == 0 and math.abs(value) < 2 ^ 53 then
    return ("%d"):format(value)
  end
  return json.encode(value)
end

--- CSV cannot tell the apostrophe that keeps a spreadsheet from running a cell from one that was in the text.
---@param text string
---@return string
function cells.without_guard(text)
  return text:match("^'+([ \n]*[=+@\t\r-].*)") or text
end

--- True or false, also as a spreadsheet spells them, and as SQLite's 1 and 0.
---@param value any
---@return boolean?
function cells.truth(value)
  if value == 1 or value == 0 then
    return value == 1
  end
  return TRUTHS[value]
end

--- Whether a text is as much of another as fits a workbook's cell. The cut does not split a character.
---@param part string
---@param whole string
---@return boolean
local function is_cut_from(part, whole)
  if #part < CELL_UNITS - 1 or #part >= #whole or whole:sub(1, #part) ~= part then
    return false
  end
  local units = select(2, part:gsub("[^\128-\191]", "")) + select(2, part:gsub("[\240-\255]", ""))
  return units == CELL_UNITS or units == CELL_UNITS - 1
end

--- Whole numbers are exact. Others have the 15 digits that a spreadsheet keeps.
---@param a any
---@param b any
---@return boolean
local function is_same_value(a, b)
  local text_a, text_b = cells.text(a), cells.text(b)
  if text_a == text_b or not (tonumber(text_a) and tonumber(text_b) and (text_a .. text_b):find("[.e]")) then
    return text_a == text_b
  end
  return ("%.15g"):format(tonumber(text_a)) == ("%.15g"):format(tonumber(text_b))
end

--- Text is read as a number or a list only to meet one: 12.5 is "12.50", but "12.5" is not, and "007" is no number.
---@param a any
---@param b any
---@return boolean
function cells.same(a, b)
  if a == nil or b == nil then
    return a == b
  end
  local text_a, text_b = cells.without_guard(cells.text(a)), cells.without_guard(cells.text(b))
  if text_a == text_b or is_cut_from(text_a, text_b) or is_cut_from(text_b, text_a) then
    return true
  elseif cells.truth(a) ~= nil and cells.truth(a) == cells.truth(b) then
    return true
  elseif type(b) == "string" then
    a, b = b, a
  end
  if type(b) == "string" then
    return false
  elseif type(a) ~= "string" then
    return is_same_value(a, b)
  end
  local is_json, value = pcall(json.decode, a)
  return is_json and not a:find('^%s*"') and is_same_value(value, b)
end

return cells
