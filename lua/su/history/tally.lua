--- Counts a round's good rows and their values, to tell whether it has lost most of those of the round before.
local messages = require "su.util.messages"

--- Fewer rows than this may well go on one day, unless they are all.
local FEWEST_LOST = 4

--- A column is missed only if so many of the rows had it.
local NEARLY_ALL = 0.9

local MOST_COLUMNS = 500

---@class su.Tally
---@field rows integer
---@field values integer
---@field listed integer Rows of the user's list, with or without records.
---@field filled table<string, integer> By column.
---@field columns integer How many those are.

local tally = {}

---@return su.Tally
function tally.new()
  return { rows = 0, values = 0, listed = 0, filled = {}, columns = 0 }
end

---@param counts su.Tally
---@param found su.Sighting With values.
function tally.add(counts, found)
  counts.rows = counts.rows + 1
  for name in pairs(found.values) do
    counts.values = counts.values + 1
    if not counts.filled[name] and counts.columns < MOST_COLUMNS then
      counts.filled[name], counts.columns = 0, counts.columns + 1
    end
    counts.filled[name] = counts.filled[name] and counts.filled[name] + 1
  end
end

---@param expected number
---@param count integer
---@return boolean
local function is_mostly_lost(expected, count)
  return count < expected / 2 and (expected - count >= FEWEST_LOST or count == 0)
end

--- A column that is gone while another has come was renamed.
---@param old su.Tally
---@param new su.Tally
---@return string?
local function lost_column(old, new)
  local share = new.rows / old.rows
  for _, name in ipairs(new.values < old.values * share and messages.sorted_keys(old.filled) or {}) do
    local had, has = old.filled[name], new.filled[name] or 0
    if had >= NEARLY_ALL * old.rows and had * share >= FEWEST_LOST and is_mostly_lost(had * share, has) then
      return ("a value for %s in %d of %d rows, and the last had one in %d of %d"):format(
        messages.describe(name), has, new.rows, had, old.rows)
    end
  end
end

--- Says what the new round has, if that is far too little. A list that the user has shortened is allowed for.
---@param old su.Tally
---@param new su.Tally
---@return string?
function tally.loss(old, new)
  local share = new.listed > 0 and math.min(1, new.listed / math.max(1, old.listed)) or 1
  if is_mostly_lost(old.rows * share, new.rows) then
    return ("%s, and the last had %d"):format(messages.counted(new.rows, "good row"), old.rows)
  end
  return old.rows > 0 and lost_column(old, new) or is_mostly_lost(old.values * share, new.values)
    and ("%s, and the last had %d"):format(messages.counted(new.values, "value"), old.values) or nil
end

return tally
