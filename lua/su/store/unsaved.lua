--- The answers that have come since a store's last commit. Those that their handlers make needless are never saved.
local kept = require "su.store.kept"

--- Outside a crawl nothing else commits. Each answer counts for at least the size of its bookkeeping.
local MOST_BYTES, LEAST_ANSWER_BYTES = 4 * 2 ^ 20, 8192

---@class su.Unsaved
---@field private by_key table<string, su.KeptAnswer>
---@field private list su.KeptAnswer[] In the order in which they came, with some that have gone.
---@field private bytes integer
local Unsaved = {}
Unsaved.__index = Unsaved

---@return su.Unsaved
function Unsaved.new()
  return setmetatable({ by_key = {}, list = {}, bytes = 0 }, Unsaved)
end

---@param answer su.KeptAnswer
function Unsaved:add(answer)
  if kept.is_paid(answer) or not kept.is_paid(self.by_key[answer.key]) then
    self.by_key[answer.key], self.list[#self.list + 1] = answer, answer
    self.bytes = self.bytes + math.max(#(answer.result and answer.result.answer.body or ""), LEAST_ANSWER_BYTES)
  end
end

---@param key string
---@return su.KeptAnswer?
function Unsaved:get(key)
  return self.by_key[key]
end

--- Returns whether it had one.
---@param key string
---@return boolean
function Unsaved:remove(key)
  local had = self.by_key[key] ~= nil
  self.by_key[key] = nil
  return had
end

---@return boolean
function Unsaved:is_empty()
  return next(self.by_key) == nil
end

---@return boolean
function Unsaved:is_full()
  return self.bytes > MOST_BYTES
end

--- They stay until `saved` is told of them.
---@return su.KeptAnswer[]
function Unsaved:all()
  local all = {}
  for _, answer in ipairs(self.list) do
    all[#all + 1] = self.by_key[answer.key] == answer and answer or nil
  end
  return all
end

---@param answers su.KeptAnswer[] From `all`. Others may have come since.
function Unsaved:saved(answers)
  for _, answer in ipairs(answers) do
    if self.by_key[answer.key] == answer then
      self.by_key[answer.key] = nil
    end
  end
  self.list, self.bytes = self:all(), 0
end

return Unsaved
