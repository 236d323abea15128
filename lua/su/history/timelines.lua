--- The states that each row of a job has been in, as entries of its store. A row's entry has its present state. Each
--- earlier one has an entry of its own, so that a day costs the same however long the history is.
local Changes = require "su.compare.changes"
local age = require "su.util.age"
local core = require "su.core"
local json = require "su.json"

local BATCH_ENTRIES, BATCH_BYTES = 1000, 2 ^ 20

--- A row has values, or an error, or is gone.
---@class su.RowState
---@field round integer In which it began.
---@field since number When it began.
---@field seen number When it was last found so.
---@field values? table<string, any> Flat, and none of them empty.
---@field copied? table<string, true> Those that are the same in the row of the input.
---@field recipe? string A digest of what made them.
---@field error? { kind: any, message: any }
---@field is_gone? boolean
---@field is_expected? boolean The row's coming or going is the user's own doing, and no news.

--- What a row is known by, and shown with.
---@class su.RowFacts
---@field url? string As its record has it.
---@field page? string The key of the answer that it came from.
---@field page_url? string
---@field columns? table<string, any> Those of the input.
---@field is_listed? boolean The user's list has it.
---@field position integer

---@class su.Timeline: su.RowFacts
---@field id integer
---@field earlier integer How many states it has had before the present one.
---@field now su.RowState

---@class su.Timelines
---@field private store su.Store
---@field private prefix string
---@field private unsaved string[][]
---@field private unsaved_bytes integer
local Timelines = {}
Timelines.__index = Timelines

--- Simulated values are kept apart, since --fresh lets a job go from those to real ones.
---@param store su.Store
---@param realm? string
---@return su.Timelines
function Timelines.open(store, realm)
  local prefix = realm == "the simulator" and "simulated:" or "history:"
  return setmetatable({ store = store, prefix = prefix, unsaved = {}, unsaved_bytes = 0 }, Timelines)
end

---@private
---@param list string
---@param key string|integer
---@return any
function Timelines:get(list, key)
  return json.decode(self.store:entry(self.prefix .. list, tostring(key)) or "false") or nil
end

---@private
---@param list string
---@param key string|integer
---@param value any
function Timelines:put(list, key, value)
  local text = json.encode(value)
  table.insert(self.unsaved, { self.prefix .. list, tostring(key), text })
  self.unsaved_bytes = self.unsaved_bytes + #text
end

function Timelines:save()
  self.store:put_entries(self.unsaved)
  self.unsaved, self.unsaved_bytes = {}, 0
end

--- Something that is noted of all rows together.
---@param name string
---@return any
function Timelines:fact(name)
  return self:get("facts", name)
end

--- It counts from the next `save` on.
---@param name string
---@param value any
function Timelines:set_fact(name, value)
  self:put("facts", name, value)
end

--- Whether no round has been taken in to its end.
---@return boolean
function Timelines:is_empty()
  return self:fact("round") == nil
end

---@param id integer
---@return su.Timeline
function Timelines:row(id)
  return self:get("rows", id)
end

--- In no order.
---@param visit fun(row: su.Timeline, text: string)
function Timelines:each(visit)
  self.store:each_entry(self.prefix .. "rows", function(_, text)
    visit(json.decode(text), text)
  end)
end

--- Visits the rows that pass a test, in the order of the input.
---@param is_wanted fun(row: su.Timeline): any
---@param visit fun(row: su.Timeline)
function Timelines:each_in_order(is_wanted, visit)
  local ids, positions = {}, {}
  self:each(function(row)
    if is_wanted(row) then
      ids[#ids + 1], positions[row.id] = row.id, row.position
    end
  end)
  table.sort(ids, function(a, b)
    return positions[a] < positions[b] or positions[a] == positions[b] and a < b
  end)
  for _, id in ipairs(ids) do
    visit(self:row(id))
  end
end

--- Goes through a row's states, from the present one back.
---@param row su.Timeline
---@return fun(): su.RowState?
function Timelines:states(row)
  local index = row.earlier + 2
  return function()
    index = index - 1
    return index > row.earlier and row.now or index > 0 and self:get("states", row.id .. " " .. index) or nil
  end
end

--- A row's sets of values, the oldest first. A failure between two that are equal does not part them.
---@param row su.Timeline
---@return su.RowState[]
function Timelines:good_states(row)
  local backwards, states = {}, {}
  for state in self:states(row) do
    local is_repeat = state.values and backwards[1] and Timelines.is_same(state, backwards[#backwards])
    backwards[#backwards + (is_repeat and 0 or 1)] = state.values and state or nil
  end
  for index = #backwards, 1, -1 do
    states[#states + 1] = backwards[index]
  end
  return states
end

---@param row su.Timeline
---@return su.RowState?
function Timelines:last_good(row)
  for state in self:states(row) do
    if state.values then
      return state
    end
  end
end

--- The last good values of the row that `fetch` has for a URL.
---@param url string Its identity.
---@return table<string, any>?
function Timelines:last_values(url)
  local id = self:get("urls", core.digest(url))
  local state = id and self:last_good(self:row(id))
  return state and state.values
end

--- Lets `last_values` find the row.
---@param url string Its identity.
---@param id integer
function Timelines:index(url, id)
  self:put("urls", core.digest(url), id)
end

--- A failure of another kind is the same trouble, unless it shows that the page is gone.
---@param old su.RowState
---@param new su.RowState
---@return boolean
function Timelines.is_same(old, new)
  if old.values and new.values then
    return not Changes.differences(old.values, new.values)
  elseif old.error and new.error then
    return new.error.kind ~= "not_found" or old.error.kind == "not_found"
  end
  return old.is_gone == true and new.is_gone == true
end

--- A later run of a round corrects what an earlier one has found, but a failure does not take the place of values.
---@private
---@param row su.Timeline
---@param state su.RowState
function Timelines:advance(row, state)
  local now = row.now ---@type su.RowState?
  if now and now.round == state.round and (state.values or not now.values) and not Timelines.is_same(now, state) then
    state.is_expected = state.is_expected or row.earlier == 0 and now.is_expected or nil
    now = row.earlier > 0 and self:get("states", row.id .. " " .. row.earlier) or nil
    row.earlier = math.max(0, row.earlier - 1)
  end
  if now and now.seen > state.seen + age.CLOCK_SKEW and now.round < state.round then -- the clock was ahead
    now.since, now.seen = math.min(now.since, state.since - 1), state.since - 1
  end
  if now and Timelines.is_same(now, state) then
    state.round, state.since, state.is_expected = now.round, now.since, now.is_expected
    state.error = now.error and now.error.kind == "not_found" and now.error or state.error -- or it is news again
  elseif now then
    row.earlier = row.earlier + 1
    self:put("states", row.id .. " " .. row.earlier, now)
  end
  row.now = state
end

--- Notes the state in which a row was found. It counts from the next `save` on, which may be now.
---@param row su.Timeline
---@param state su.RowState
function Timelines:observe(row, state)
  self:advance(row, state)
  self:put("rows", row.id, row)
  if #self.unsaved >= BATCH_ENTRIES or self.unsaved_bytes >= BATCH_BYTES then
    self:save()
  end
end

return Timelines
