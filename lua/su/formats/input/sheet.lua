-- Rows of a CSV or TSV table.
local cell = require "su.formats.input.cell"
local limits = require "su.formats.input.limits"
local native = require "su.native.csv"

local sheet = {}

local trim = cell.trim

---@class su.input.Record
---@field [integer] string the trimmed cells
---@field filled integer how many of them are not empty
---@field first integer its first line
---@field last integer its last line

---Finds the line that closes the quote that line `first` leaves open, and returns the text of the whole record.
local function join_quoted(lines, splitter, first, is_row)
  local parts = { lines.get(first) }
  local size = #parts[1]
  for number = first + 1, first + limits.row_lines - 1 do
    local line = lines.get(number)
    if not line or is_row and is_row(line, splitter:split(line)) then return nil, "a quote is not closed" end
    parts[#parts + 1] = line
    size = size + 1 + #line
    if size > limits.row_bytes then return nil, ("a quote is not closed within %d bytes"):format(limits.row_bytes) end
    local closed, bad_quote = splitter:split('"' .. line, true)
    if closed then return number, table.concat(parts, "\n") end
    if bad_quote == "stray" then return nil, "a quote is not closed" end
  end
  return nil, ("a quote is not closed within %d lines"):format(limits.row_lines)
end

---Returns a function that reads the record that starts on a given line.
---@param lines su.input.Lines
---@param separator string
---@param is_row? fun(line: string, cells: string[]?): boolean tells a row that an unclosed quote must not swallow
---@return fun(first: integer): su.input.Record?, string?
function sheet.records(lines, separator, is_row)
  local splitter = native.splitter(separator)
  return function(first)
    local line = lines.get(first) or ""
    if cell.is_comment(line) then line = "" end
    local cells = splitter:split(line)
    local last = first
    if not cells then
      local closing, text = join_quoted(lines, splitter, first, is_row)
      if not closing then return nil, text end
      cells = splitter:split(text)
      last = closing
      if not cells then return nil, "a quote is not closed" end
    end
    local filled = 0
    for i = 1, #cells do
      local text = trim(cells[i])
      cells[i] = text
      if text ~= "" then filled = filled + 1 end
    end
    local record = cells --[[@as su.input.Record]]
    record.filled = filled
    record.first = first
    record.last = last
    return record
  end
end

---Returns a function that gives each column a name of its own: the header's, `price_2` or `column_3`.
---@param header string[]
---@return fun(index: integer): string
function sheet.namer(header)
  local names, taken, copies = {}, {}, {}
  for index, name in ipairs(header) do
    if name ~= "" and not taken[name] then
      names[index] = name
      taken[name] = true
    end
  end
  return function(index)
    if names[index] then return names[index] end
    local base = header[index] or ""
    if base == "" then base = "column_" .. index end
    local name = base
    while taken[name] do
      copies[base] = (copies[base] or 1) + 1
      name = base .. "_" .. copies[base]
    end
    names[index] = name
    taken[name] = true
    return name
  end
end

---@param lines su.input.Lines
---@param layout su.input.Layout
---@return su.input.Reader read
---@return string[] columns
function sheet.reader(lines, layout)
  local header = layout.header or {}
  local url_index = layout.url_index
  local name_of = sheet.namer(header)
  local columns = {}
  local names = {}
  local width = #header

  -- A URL after a quote does not count: that line may be the end of a cell, and the rest of its own row.
  local record_at = sheet.records(lines, layout.separator, function(line, cells)
    if not cells or #cells < #(layout.header or layout.sample) then return false end
    local url = trim(cells[url_index] or "")
    return cell.is_url(url) and line:match('^[^"]*'):find(url, 1, true) ~= nil
  end)

  -- A column without a name counts from its first value, so trailing separators add none.
  local function add_columns(cells)
    width = math.max(width, #cells)
    local count = 0
    for index = 1, width do
      if index ~= url_index and (names[index] or (cells[index] or "") ~= "") then
        count = count + 1
        names[index] = name_of(index)
        columns[count] = names[index]
      end
    end
  end
  add_columns(header)

  local function data_of(record)
    local data
    for index = 1, math.max(#record, width) do
      local value = record[index] or ""
      if index ~= url_index and (value ~= "" or (header[index] or "") ~= "") then
        if not names[index] then add_columns(record) end
        data = data or {}
        data[names[index]] = value
      end
    end
    return data
  end

  return function(number)
    local record, cause = record_at(number)
    if not record then return number, nil, nil, cause end
    if record.filled == 0 or #record == 1 and record[1]:find("^#") then return record.last end
    if #record > limits.columns then
      return record.last, nil, nil, ("the row has more than %d columns"):format(limits.columns)
    end
    return record.last, record[url_index] or "", data_of(record)
  end, columns
end

return sheet
