--- Pages whose handlers were stuck when a run was killed. After the second time a page is set aside, so that it does
--- not hold up the rest for ever. Another script, or a retry, gives it a new chance.
local core = require "su.core"
local events = require "su.runtime.events"
local json = require "su.json"

local MOST_STALLS = 2

--- One watchdog serves all the jobs of an engine, since only one handler runs at a time.
---@type table<su.Engine, lightuserdata>
local watchdogs = setmetatable({}, { __mode = "k" })

---@class su.Stalls
---@field private store su.Store
---@field private command string
---@field private counts table<string, integer> By the key of the page.
---@field private path? string The file in which the watchdog names a page. Only a job with a folder has one.
---@field private engine su.Engine
local Stalls = {}
Stalls.__index = Stalls

---@param store su.Store
---@param command? string
---@param retry? boolean
---@return su.Stalls
function Stalls.open(store, command, retry)
  local self = setmetatable({ store = store, command = command or "", counts = {} }, Stalls)
  if not store.folder then
    return self
  end
  self.path, self.engine = store.folder .. "/stuck", events.engine()
  watchdogs[self.engine] = watchdogs[self.engine] or core.new_watchdog(self.engine)
  local noted, file = json.decode(store:note("stalls") or "{}"), io.open(self.path)
  local stuck_on = file and file:read("*a")
  if noted.command == self.command and not retry then
    self.counts = noted.counts
    if stuck_on then
      self.counts[stuck_on] = (self.counts[stuck_on] or 0) + 1
    end
  end
  self:save()
  if file then
    file:close()
    os.remove(self.path)
  end
  return self
end

---@private
function Stalls:save()
  self.store:set_note("stalls", json.encode { command = self.command, counts = self.counts })
end

--- Says whose handler is to blame if the run gets no further.
---@param key? string
function Stalls:watch(key)
  if self.path then
    core.watch_handler(self.engine, watchdogs[self.engine], self.path, key)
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
