--- What `diff` and `changes` have in common: which values differ, and the counts and columns of their records.
local Columns = require "su.compare.columns"
local cells = require "su.compare.cells"
local json = require "su.json"
local messages = require "su.util.messages"
local options = require "su.util.options"

---@alias su.Change "added"|"removed"|"changed"|"failed"|"recovered"

---@class su.Changes
---@field counts table<su.Change|"unchanged"|"not_found", integer>
---@field private fields su.compare.Columns Those that have changed.
local Changes = {}
Changes.__index = Changes

local KINDS = { added = true, removed = true, changed = true, failed = true, recovered = true }

---@param row table
---@return boolean
function Changes.is_record(row)
  return KINDS[row.change] == true
end

---@return su.Changes
function Changes.new()
  local counts = { added = 0, removed = 0, changed = 0, failed = 0, not_found = 0, recovered = 0, unchanged = 0 }
  return setmetatable({ counts = counts, fields = Columns.new() }, Changes)
end

--- The values that differ, or nothing. One that a row lacks is null.
---@param before table
---@param after table
---@return table? old
---@return table? new
function Changes.differences(before, after)
  local old, new = {}, {}
  for name in pairs(options.merge(before, after)) do
    if before[name] ~= after[name] and not cells.same(before[name], after[name]) then
      old[name] = before[name] == nil and json.null or before[name]
      new[name] = after[name] == nil and json.null or after[name]
    end
  end
  if next(old) then
    return old, new
  end
end

---@param count integer Of rows.
function Changes:add_unchanged(count)
  self.counts.unchanged = self.counts.unchanged + count
end

---@param record table
function Changes:add(record)
  local counts = self.counts
  counts[record.change] = counts[record.change] + 1
  counts.not_found = counts.not_found + (record.error and record.error.kind == "not_found" and 1 or 0)
  for _, name in ipairs(record.change == "changed" and messages.sorted_keys(record.old) or {}) do
    self.fields:add(name)
  end
end

--- The order of a table's columns, with each old value beside the new one.
---@param naming string[] The columns that name a row.
---@param with_percent? boolean
---@return string[]
function Changes:columns(naming, with_percent)
  local columns = table.move(naming, 1, #naming, 2, { "change" })
  for _, name in ipairs(self.fields.list) do
    table.insert(columns, "old." .. name)
    table.insert(columns, "new." .. name)
    columns[#columns + 1] = with_percent and "percent." .. name or nil
  end
  return columns
end

---@return string
function Changes:summary()
  local counts = self.counts
  local parts = { ("%d added, %d removed, %d changed"):format(counts.added, counts.removed, counts.changed) }
  if counts.failed > 0 then
    local not_found = counts.not_found > 0 and (" (%d not found)"):format(counts.not_found) or ""
    table.insert(parts, ("%d failed%s"):format(counts.failed, not_found))
  end
  if counts.recovered > 0 then
    table.insert(parts, ("%d recovered"):format(counts.recovered))
  end
  table.insert(parts, ("%d unchanged"):format(counts.unchanged))
  return table.concat(parts, ", ")
end

return Changes
