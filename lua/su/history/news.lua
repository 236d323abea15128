--- What has happened to a row since a moment, as records like those of `diff`. See docs/changes.md.
local Changes = require "su.compare.changes"
local Timelines = require "su.history.timelines"
local amounts = require "su.history.amounts"
local dates = require "su.util.feed_dates"
local options = require "su.util.options"
local set_of = require "su.util.set_of"

local OWN_FIELDS = set_of "change url name old new percent error fetched_at old_fetched_at"

local LONGEST_LABEL = 100

---@class su.News
---@field private timelines su.Timelines
---@field private is_known fun(state: su.RowState): boolean Whether it began before that moment.
---@field private ignored string[]
---@field private selectors table<string, table<string, string>|false> By the digest of a recipe.
local News = {}
News.__index = News

---@param timelines su.Timelines
---@param is_known fun(state: su.RowState): boolean
---@param ignored? string[] Fields to leave out.
---@return su.News
function News.new(timelines, is_known, ignored)
  return setmetatable({ timelines = timelines, is_known = is_known, ignored = ignored or {}, selectors = {} }, News)
end

--- Whether a field is the one that is named, or a part of it.
---@param field string
---@param name string
---@return boolean
function News.is_within(field, name)
  return (field .. "."):sub(1, #name + 1) == name .. "."
end

--- That of the last round that a run has told of. Nil while a later one is under way.
---@param timelines su.Timelines
---@param newest integer The number of the newest round.
---@param ignored? string[]
---@return su.News?
function News.of_last_round(timelines, newest, ignored)
  local told = timelines:fact("news")
  return told and told.round == newest and News.new(timelines, function(state)
    return state.round <= told.since
  end, ignored) or nil
end

--- What made each field of a state of `fetch`, with "" for all that have no selector. False for a script.
---@private
---@param state su.RowState
---@return table<string, string>|false
function News:selectors_of(state)
  if self.selectors[state.recipe] == nil then
    local words, selectors = self.timelines:fact("recipe " .. state.recipe), {}
    for index = 3, words and #words or 0, 2 do
      selectors[words[index]:match("^%s*(.-)%s*=") or ""] = words[index]
    end
    self.selectors[state.recipe] = words and #words > 1 and selectors or false
  end
  return self.selectors[state.recipe]
end

---@private
---@param name string Of a field, perhaps a nested one.
---@return boolean
function News:is_ignored(name)
  for _, ignored in ipairs(self.ignored) do
    if News.is_within(name, ignored) then
      return true
    end
  end
  return false
end

--- A field says nothing of its site if the user has changed what makes it, or if it is only the input's.
---@private
---@param name string
---@param old su.RowState
---@param new su.RowState
---@return boolean
function News:is_comparable(name, old, new)
  local function is_copied(state)
    return state.values[name] == nil or (state.copied or {})[name]
  end
  if self:is_ignored(name) or is_copied(old) and is_copied(new) then
    return false
  elseif old.recipe == new.recipe then
    return true
  end
  local before, after = self:selectors_of(old), self:selectors_of(new)
  if before and after then
    return (before[name] or before[""]) == (after[name] or after[""])
  end
  return old.values[name] ~= nil and new.values[name] ~= nil
end

---@param row su.Timeline
---@param change su.Change
---@param state su.RowState Which has brought it.
---@param named_by? su.RowState
---@return table
local function new_record(row, change, state, named_by)
  local values = named_by and named_by.values or {}
  local record = { change = change, url = row.url or row.page_url, name = values.name }
  for name, value in pairs(row.columns or {}) do
    record[OWN_FIELDS[name] and (name ~= "name" or values.name) and "input_" .. name or name] = value
  end
  for _, name in ipairs { "id", "sku", "title" } do
    record[name] = record[name] or not (row.url and values.name) and values[name] or nil
  end
  record.fetched_at = dates.format(state.since)
  return record
end

--- A script's row has no key, so its short values that have stayed must say which one it is.
---@private
---@param record table Of a change.
---@param values table<string, any>
function News:add_labels(record, values)
  for name, value in pairs(values) do
    local is_short = type(value) ~= "table" and #tostring(value) <= LONGEST_LABEL
    local is_free = record[name] == nil and not OWN_FIELDS[name:match("^[^.]*")]
    if is_short and is_free and record.old[name] == nil and not self:is_ignored(name) then
      record[name] = value
    end
  end
end

--- An amount that was missing, as while a product was sold out, has moved if it comes back as another.
---@private
---@param row su.Timeline
---@param name string
---@param before su.RowState
---@param after su.RowState
---@return su.RowState from The one that has the field's old value.
function News:origin_of(row, name, before, after)
  if before.values[name] == nil and amounts.of(name, after.values[name]) then
    for state in self.timelines:states(row) do
      if state.round < before.round and state.values and state.values[name] ~= nil then
        local has_moved = (amounts.percent(name, state.values, after.values) or 0) ~= 0
        return has_moved and self:is_comparable(name, state, after) and state or before
      end
    end
  end
  return before
end

---@private
---@param row su.Timeline
---@param before su.RowState
---@param after su.RowState
---@return table?
function News:record_of_difference(row, before, after)
  local old, new = Changes.differences(before.values, after.values)
  local percent, seen = {}, before.seen
  for name in pairs(old or {}) do
    if old and self:is_comparable(name, before, after) then
      local from = self:origin_of(row, name, before, after)
      local exact = amounts.percent(name, from.values, after.values)
      old[name], seen = from ~= before and from.values[name] or old[name], math.min(seen, from.seen)
      percent[name] = exact and tonumber((("%.2f"):format(exact):gsub("%.?0*$", "")))
    elseif old and new then
      old[name], new[name] = nil, nil
    end
  end
  local record = old and next(old) and options.merge(new_record(row, "changed", after, after), {
    old = old, new = new, percent = next(percent) and percent, old_fetched_at = dates.format(seen),
  })
  if record and not self.timelines:fact("recipe " .. after.recipe) then
    self:add_labels(record, after.values)
  end
  return record or nil
end

--- A row that the user has added is measured from its first values.
---@private
---@param row su.Timeline
---@return su.RowState? known Its state at that moment.
---@return su.RowState? base Its last good one until then.
---@return su.RowState? latest Its last good one.
function News:look_back(row)
  local known, latest
  for state in self.timelines:states(row) do
    latest = latest or state.values and state
    if self.is_known(state) or state.values and state.is_expected then
      known = known or state
      if state.values then
        return known, state, latest
      end
    end
  end
  return known, nil, latest
end

---@param row su.Timeline
---@param known? su.RowState
---@param base? su.RowState
---@return su.Change?
local function change_of_state(row, known, base)
  local now = row.now
  if now.error then
    return not (known and Timelines.is_same(known, now)) and "failed" or nil
  elseif now.is_gone then
    return base and known and not (known.is_gone or now.is_expected) and "removed" or nil
  elseif known and known.error then
    return "recovered"
  end
  return not (known and known.values or row.is_listed) and "added" or nil
end

---@param row su.Timeline
---@return boolean
function News:may_have(row)
  return not self.is_known(row.now)
end

--- A row whose values have changed and which has then failed or gone has two.
---@param row su.Timeline
---@return table[] records
function News:records(row)
  local known, base, latest = self:look_back(row)
  local records = { base and latest and latest ~= base and self:record_of_difference(row, base, latest) or nil }
  local change = not (records[1] and row.now.values) and change_of_state(row, known, base)
  if change then
    local record, values = new_record(row, change, row.now, latest), latest and next(latest.values) and latest.values
    record.error = row.now.error and next(row.now.error) and row.now.error
    if row.now.values then
      record.new = values
    elseif latest then
      record.old, record.old_fetched_at = values, dates.format(latest.seen)
    end
    table.insert(records, record)
  end
  return records
end

return News
