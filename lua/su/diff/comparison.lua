--- Compares two files, and makes a record of each difference. See docs/diff.md.
local Changes = require "su.compare.changes"
local Ledger = require "su.diff.ledger"
local Side = require "su.diff.side"
local messages = require "su.util.messages"
local names = require "su.formats.input.names"
local options = require "su.util.options"

---@class su.diff.Wish
---@field keys string[]
---@field ignored string[]
---@field sheet? string

local OWN_FIELDS = { change = true, old = true, new = true, error = true }

---@class su.diff.Comparison
---@field old su.diff.Side
---@field new su.diff.Side
---@field key_fields string[] The names of the keys in the records.
---@field changes su.Changes
---@field warnings string[] What makes the result less sure than it looks.
---@field private unmatched_failures integer Of NEW, with no row in OLD.
---@field private ledger su.diff.Ledger
local Comparison = {}
Comparison.__index = Comparison

---@private
---@param format string
function Comparison:warn(format, ...)
  table.insert(self.warnings, format:format(...))
end

--- Files with no good rows need have no columns, and a day on which every page fails is no wrong usage.
---@private
---@param wish su.diff.Wish
function Comparison:check_columns(wish)
  local old, new = self.old, self.new
  local has_rows = old.good_rows + new.good_rows > 0
  for index, typed in ipairs(wish.keys) do
    local name = new.key_columns[index] or old.key_columns[index]
    if not name and has_rows then
      local known = messages.sorted_keys(options.merge(old.columns.has, new.columns.has))
      options.misuse(("neither file has a column %s; give --key one of %s"):format(
        messages.describe(typed), names.listed(known)))
    end
    name = name or typed
    self.key_fields[index] = OWN_FIELDS[name:match("^[^.]*")] and "key_" .. name or name
  end
  for _, typed in ipairs(wish.ignored) do
    if has_rows and not (old.columns:find_with_fields(typed)[1] or new.columns:find_with_fields(typed)[1]) then
      self:warn("neither file has a column %s to ignore", messages.describe(typed))
    end
  end
end

---@private
---@param side su.diff.Side
function Comparison:check_keys(side)
  local repeats, example = self.ledger:repeated_keys(side.is_new)
  if example then
    local key = table.concat(side:key_of(self.ledger:get(example).row) or {}, ", ")
    self:warn("%s: the key is repeated in %d of %d rows, as is %s; a second --key can tell them apart",
      side.path, repeats, side.good_rows, messages.describe(key))
  end
  if side.empty_keys > 0 then
    self:warn("%s: the key is empty in %d of %d rows, which are matched by their url or else as a whole",
      side.path, side.empty_keys, side.good_rows)
  end
end

--- Reads both files, and raises if they cannot be compared.
---@param old_path string
---@param new_path string
---@param wish su.diff.Wish
---@return su.diff.Comparison
function Comparison.open(old_path, new_path, wish)
  local ledger = Ledger.open()
  local self = setmetatable({
    ledger = ledger,
    key_fields = {},
    warnings = {},
    changes = Changes.new(),
    unmatched_failures = 0,
  }, Comparison)
  self.old = Side.read(ledger, old_path, false, wish)
  self.new = Side.read(ledger, new_path, true, wish)
  self:check_columns(wish)
  self.old:meet(self.new)
  self.new:meet(self.old)
  for _, side in ipairs { self.old, self.new } do
    side:label_rows()
    self:check_keys(side)
  end
  self.changes:add_unchanged(ledger:pair(#wish.keys == 1 and self.new.key_columns[1] == self.new.url_column))
  return self
end

--- The order of a table's columns. Ask after `each`.
---@return string[]
function Comparison:first_columns()
  return self.changes:columns(table.move({ "url", "name" }, 1, 2, #self.key_fields + 1, options.merge(self.key_fields)))
end

--- Puts what names a row into its record.
---@private
---@param record table
---@param side su.diff.Side
---@param entry? su.diff.Entry
function Comparison:name(record, side, entry)
  if not entry then
    return
  end
  local row = entry.row
  record.url = row.url or row[side.url_column] or record.url
  record.name = row[side.name_column] or record.name
  for index, name in ipairs(side.key_columns) do
    if row[name] ~= nil then
      record[self.key_fields[index]] = row[name]
    end
  end
end

---@param values? table
---@return table?
local function unless_empty(values)
  return values and next(values) and values or nil
end

---@param old? su.diff.Entry
---@param new? su.diff.Entry
---@return su.Change
local function change_of(old, new)
  if not new then
    return "removed"
  elseif new.error then
    return "failed"
  elseif not old then
    return "added"
  end
  return old.error and "recovered" or "changed"
end

--- The record of a pair, or nil if nothing differs.
---@private
---@param old? su.diff.Entry
---@param new? su.diff.Entry
---@return table?
function Comparison:record_of(old, new)
  local before = old and not old.error and self.old:data_of(old) or nil
  local after = new and not new.error and self.new:data_of(new) or nil
  if before and after then
    before, after = Changes.differences(before, after)
    if not before then
      return nil
    end
  end
  local record = {
    change = change_of(old, new),
    old = unless_empty(before),
    new = unless_empty(after),
    error = unless_empty(new and new.error),
  }
  self:name(record, self.old, old)
  self:name(record, self.new, new)
  return record
end

--- A row of OLD may also be missing from NEW because its page was never reached.
---@private
function Comparison:check_removals()
  local status = self.new.job_status
  if self.changes.counts.removed == 0 then
    return
  elseif status and status.unfinished > 0 then
    self:warn("the job of %s has %d pages still to do, so removed rows may only be missing", self.new.path,
      status.unfinished)
  elseif self.unmatched_failures > 0 then
    self:warn("%s: %d of the failed pages match no row by its url; removed rows may have come from them", self.new.path,
      self.unmatched_failures)
  end
end

--- Visits the records in NEW's order, and then those of removed rows.
---@param visit fun(record: table)
function Comparison:each(visit)
  self.ledger:each_pair(function(old, new)
    local record = self:record_of(old, new)
    if not record then
      return self.changes:add_unchanged(1)
    end
    self.changes:add(record)
    self.unmatched_failures = self.unmatched_failures + (record.change == "failed" and not old and 1 or 0)
    visit(record)
  end)
  self:check_removals()
end

function Comparison:close()
  self.ledger:close()
end

return Comparison
