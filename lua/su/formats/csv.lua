-- Writes records as CSV that a spreadsheet opens safely. See docs/files.md.
local json = require "su.json"
local native = require "su.native.csv"

local csv = {}

local BATCH_BYTES = 64 * 1024
local MAX_DEPTH = 16

---A place in the records: `error` or `error.kind`. It is a column once a value has been seen there.
---@class su.csv.Field
---@field name string
---@field depth integer
---@field children table<any, su.csv.Field>
---@field seen? boolean
---@field index? integer

local function is_object(value)
  if type(value) ~= "table" then return false end
  local count = 0
  for _ in pairs(value) do
    count = count + 1
    if value[count] == nil then return true end
  end
  return false
end

---Calls `visit(field, value)` for each value of `object` that fills a cell.
local function walk(parent, object, visit)
  for key, value in pairs(object) do
    local field = parent.children[key]
    if not field then
      local name = tostring(key)
      if parent.depth > 0 then name = parent.name .. "." .. name end
      field = { name = name, depth = parent.depth + 1, children = {} }
      parent.children[key] = field
    end
    if field.depth < MAX_DEPTH and is_object(value) then
      walk(field, value, visit)
    else
      visit(field, value)
    end
  end
end

---Puts an apostrophe before text that a spreadsheet would run.
local function defuse(text)
  local runs = text:find("^[ \n]*[=+@\t\r-]") and not (text:find("^%-%d+$") or text:find("^%-%d+%.%d+$"))
  if runs then return "'" .. text end
  return text
end

---The shortest text that reads back as the same number.
local function format_number(number)
  if number ~= number or math.abs(number) == math.huge then return "" end
  local text = tostring(number)
  if text:find("^%-?%d+$") and tonumber(text) == number then return text end
  if number % 1 == 0 and math.abs(number) < 2 ^ 64 then return ("%.0f"):format(number) end
  for digits = 15, 17 do
    text = ("%." .. digits .. "g"):format(number)
    if tonumber(text) == number then break end
  end
  return text
end

local function format_value(value)
  local kind = type(value)
  if kind == "string" then return defuse(value) end
  if kind == "number" then return format_number(value) end
  if kind == "boolean" then return tostring(value) end
  if value == json.null then return "" end
  local digits = kind == "cdata" and tostring(value):match("^(%-?%d+)U?LL$")
  return digits or json.encode(value)
end

-- Semicolons and tabs are quoted too, since some spreadsheets split at them.
local function quote(text)
  local is_plain = text:match('^[^",;\t\r\n]*()') > #text and text:byte(1) ~= 32 and text:byte(-1) ~= 32
  if is_plain then return text end
  return native.quote(text)
end

local function alphabetically(a, b)
  if a.name:lower() ~= b.name:lower() then return a.name:lower() < b.name:lower() end
  if a.name ~= b.name then return a.name < b.name end
  return a.depth < b.depth
end

---The first pass: the columns in order of appearance, the number of records, and whether all text is ASCII.
local function survey(root, records)
  local columns = {}
  local new = {}
  local count = 0
  local is_ascii = true
  local function visit(field, value)
    if not field.seen then
      field.seen = true
      new[#new + 1] = field
    end
    if is_ascii and type(value) ~= "number" then is_ascii = native.is_ascii(format_value(value)) end
  end
  for record in records() do
    count = count + 1
    walk(root, record, visit)
    table.sort(new, alphabetically)
    for i = 1, #new do
      columns[#columns + 1] = new[i]
      new[i] = nil
    end
  end
  return columns, count, is_ascii
end

---Gives each column its index, and returns the header. Of two columns with one name, the later gets `_2`.
local function arrange(columns, first_columns)
  local owners = {}
  local header = {}
  for _, field in ipairs(columns) do
    owners[defuse(field.name)] = owners[defuse(field.name)] or field
  end
  local function place(field)
    if not field or field.index then return end
    local name = defuse(field.name)
    local copy = 1
    while owners[name] and owners[name] ~= field do
      copy = copy + 1
      name = defuse(field.name .. "_" .. copy)
    end
    field.index = #header + 1
    owners[name] = field
    header[field.index] = name
  end
  for _, name in ipairs(first_columns) do
    place(owners[defuse(name)])
  end
  place(owners.url)
  for _, field in ipairs(columns) do
    place(field)
  end
  return header
end

-- A row of one empty cell is quoted, or readers would skip it as a blank line.
local function join(cells)
  local line = table.concat(cells, ",")
  if line == "" then line = '""' end
  return line .. "\r\n"
end

---@param records fun(): fun(): table? returns a fresh iterator over the same records; it is called twice
---@param write fun(text: string)
---@param first_columns? string[] the columns that lead, if they occur
function csv.write(records, write, first_columns)
  first_columns = first_columns or {}
  local root = { name = "", depth = 0, children = {} } ---@type su.csv.Field
  local columns, count, is_ascii = survey(root, records)
  if count == 0 then
    for i, name in ipairs(first_columns) do
      columns[i] = { name = name }
    end
  end
  local cells = arrange(columns, first_columns)
  if #cells == 0 then return end

  for i, name in ipairs(cells) do
    -- Excel takes a file that starts with a bare ID for another format, SYLK.
    if i == 1 and name:find("^ID") then
      cells[i] = native.quote(name)
    else
      cells[i] = quote(name)
    end
  end
  -- Without a byte-order mark, Excel reads the file in the system's code page.
  local header = join(cells)
  local batch = { header }
  local size = #header
  if not (is_ascii and native.is_ascii(header)) then batch[1] = "\u{FEFF}" .. header end

  local function fill(field, value)
    if not field.index then error(('the records changed between passes: "%s" is new'):format(field.name), 0) end
    cells[field.index] = quote(format_value(value))
  end
  for record in records() do
    if size >= BATCH_BYTES then
      write(table.concat(batch))
      batch, size = {}, 0
    end
    for i = 1, #cells do
      cells[i] = ""
    end
    walk(root, record, fill)
    batch[#batch + 1] = join(cells)
    size = size + #batch[#batch]
  end
  write(table.concat(batch))
end

return csv
