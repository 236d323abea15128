--- Takes a record apart into what names its row, the input's columns, and its values or its failure.
local bookkeeping = require "su.compare.bookkeeping"
local cells = require "su.compare.cells"
local core = require "su.core"
local dates = require "su.util.feed_dates"
local json = require "su.json"

--- A longer text is a page rather than a value, and only its digest is kept.
local LONGEST_VALUE = 16384

--- What one run has found of one row.
---@class su.Sighting: su.RowFacts
---@field time? number
---@field values? table<string, any>
---@field copied? table<string, true>
---@field error? { kind: any, message: any }

local sighting = {}

--- `fetch` puts "input_" before a column of the input that would hide one of its own.
---@param record table It loses them.
---@param input table<string, any> By their names.
---@return table<string, any>?
local function take_columns(record, input)
  local columns = {}
  for name in pairs(input) do
    while record["input_" .. name] ~= nil and input["input_" .. name] == nil do
      name = "input_" .. name
    end
    columns[name], record[name], record[name .. "_encoding"] = record[name], nil, nil
  end
  return next(columns) and columns or nil
end

---@param row table<string, any>
---@param is_of_fetch? boolean
---@return table<string, any>
local function values_of(row, is_of_fetch)
  row.url, row.fetched_at = nil, nil
  if bookkeeping.is_of_fetch(row) then
    bookkeeping.remove(row, {})
  end
  if is_of_fetch then
    row.route, row.body_encoding = nil, nil
  end
  for name, value in pairs(row) do
    if type(value) == "string" and (#value > LONGEST_VALUE or is_of_fetch and name == "body") then
      row[name] = ("%d bytes with the digest %s"):format(#value, core.digest(value):sub(1, 16))
    end
  end
  return row
end

---@param record table It is used up.
---@param input? table<string, any> The columns of the input's row that it came from.
---@param is_of_fetch? boolean
---@return su.Sighting
function sighting.of(record, input, is_of_fetch)
  local found = { position = 0, columns = input and is_of_fetch and take_columns(record, input) or nil }
  local row = cells.flatten(record)
  for name, value in pairs(row) do
    if value == "" or value == json.null then
      row[name] = nil
    end
  end
  found.url = type(row.url) == "string" and row.url or nil
  found.time = type(row.fetched_at) == "number" and row.fetched_at
    or type(row.fetched_at) == "string" and dates.span(row.fetched_at) or nil
  if bookkeeping.is_failure(row) or row["error.kind"] and row["error.message"] then
    found.error = bookkeeping.error_of(row) or {}
    return found
  end
  found.values = values_of(row, is_of_fetch)
  if input and not is_of_fetch then
    found.columns = input
    for name, value in pairs(input) do
      if cells.same(value, row[name]) then
        found.copied = found.copied or {}
        found.copied[name] = true
      end
    end
  end
  return found
end

return sighting
