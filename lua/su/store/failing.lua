--- The requests of a job whose last tries ended in free failures. When they fail again, that is no sign of an outage.
local json = require "su.json"

local NOTE = "failing"

local MOST_KEYS = 100000

--- A request that so many rounds have not asked for is forgotten.
local MOST_ROUNDS = 30

---@class su.Failing
---@field private store su.Store
---@field private round integer
---@field private known table<string, integer> The round of each failure; negative if it was left with tries to spare.
---@field private news table<string, integer|false> Of this run; false for a request that has worked again.
---@field private count integer Of those.
local Failing = {}
Failing.__index = Failing

---@param store su.Store
---@return table<string, integer>
local function read(store)
  return json.decode(store:job_note(NOTE) or "{}")
end

---@param store su.Store
---@param round integer
---@return su.Failing
function Failing.open(store, round)
  return setmetatable({ store = store, round = round, known = read(store), news = {}, count = 0 }, Failing)
end

---@param key string
---@return "in this round"|"before"|nil
function Failing:when(key)
  return self.known[key] and (self.known[key] == self.round and "in this round" or "before")
end

---@param key string
---@param is_final boolean It has had all its tries.
function Failing:add(key, is_final)
  if self.count < MOST_KEYS then
    self.news[key], self.count = is_final and self.round or -self.round, self.count + 1
  end
end

---@param key string
function Failing:remove(key)
  if self.known[key] or self.news[key] then
    self.news[key] = false
  end
end

--- Other workers may have saved theirs meanwhile.
function Failing:save()
  if next(self.news) == nil then
    return
  end
  local all, count = {}, 0
  for _, rounds in ipairs { self.news, read(self.store) } do
    for key, round in pairs(rounds) do
      local is_wanted = round and self.news[key] ~= false and math.abs(round) > self.round - MOST_ROUNDS
      if is_wanted and not all[key] and count < MOST_KEYS then
        all[key], count = round, count + 1
      end
    end
  end
  self.store:swap_job_note(NOTE, count > 0 and json.encode(all) or nil)
end

return Failing
