--- Pages whose handlers were stuck when a run was killed. After the second time a page is set aside, so that it does
--- not hold up the rest for ever. Another script, or a retry, gives it a new chance.
local json = require "su.json"

local MOST_STALLS = 2

---@class su.Stalls
---@field private store su.Store
---@field private command string
---@field private counts table<string, integer> By the key of the page.
local Stalls = {}
Stalls.__index = Stalls

---@param store su.Store
---@param command? string
---@param stuck_on? string The page that the last run was stuck on.
---@param retry? boolean
---@return su.Stalls
function Stalls.open(store, command, stuck_on, retry)
  local self = setmetatable({ store = store, command = command or "", counts = {} }, Stalls)
  if store.shared then
    return self
  end
  local before = store:note("stalls")
  local noted = before and json.decode(before)
  if noted and noted.command == self.command and not retry then
    self.counts = noted.counts
    if stuck_on then
      self.counts[stuck_on] = (self.counts[stuck_on] or 0) + 1
    end
  end
  self:save(before)
  return self
end

---@private
---@param before? string
function Stalls:save(before)
  local note = json.encode { command = self.command, counts = self.counts }
  if note ~= before then
    self.store:set_note("stalls", note)
  end
end

---@param key string
---@return boolean
function Stalls:is_set_aside(key)
  return (self.counts[key] or 0) >= MOST_STALLS
end

--- The page's handler has succeeded.
---@param key string
function Stalls:forget(key)
  if self.counts[key] then
    self.counts[key] = nil
    self:save()
  end
end

return Stalls
