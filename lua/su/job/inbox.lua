--- Two files beside a job, in which the engine writes each answer before it frees the slot. So kill -9, a crash or a
--- handler that hangs loses only what was really in flight. The first file is also the job's lock.
local Journal = require "su.formats.journal"
local core = require "su.core"
local events = require "su.runtime.events"
local native = require "su.native.os"

---@class su.Inbox
---@field handle? lightuserdata
---@field private paths string[]
---@field private files su.Journal[]
---@field private engine su.Engine
local Inbox = {}
Inbox.__index = Inbox

--- The engine frees its part only when it stops, so a closed one is used again.
---@type table<su.Engine, lightuserdata[]>
local spare_handles = setmetatable({}, { __mode = "k" })

--- Raises if another run has the job.
---@param store_path string
---@return su.Inbox
function Inbox.lock(store_path)
  local self = setmetatable({ paths = { store_path .. "-inbox", store_path .. "-inbox2" }, files = {} }, Inbox)
  for index, path in ipairs(self.paths) do
    self.files[index] = Journal.open(path, store_path, true)
  end
  return self
end

--- What a killed run left: its answers in the order they came, and the key of the page that its handler was stuck on.
---@return su.Answer[]
---@return string? stuck_on
function Inbox:read()
  local entries, stuck_on = {}, nil
  for _, file in ipairs(self.files) do
    local found, key = core.read_inbox(file:read(0, file.size))
    stuck_on = stuck_on or key
    table.move(found, 1, #found, #entries + 1, entries)
  end
  table.sort(entries, function(a, b)
    return a.serial < b.serial
  end)
  return entries, stuck_on
end

function Inbox:clear()
  for _, file in ipairs(self.files) do
    file:truncate(0)
  end
end

--- The first serial number cannot be guessed, so no page that is left in a file can pass for an entry.
---@param released number The last one that the store has dealt with.
function Inbox:start(released)
  self:clear()
  self.engine = events.engine()
  spare_handles[self.engine] = spare_handles[self.engine] or {}
  self.handle = table.remove(spare_handles[self.engine]) or core.new_inbox(self.engine)
  local first = released + 1 + tonumber(native.random_hex(7), 16)
  assert(core.start_inbox(self.engine, self.handle, self.paths[1], self.paths[2], first))
end

--- The answers up to this one may be overwritten.
---@param serial number
function Inbox:release(serial)
  core.release_inbox(self.engine, self.handle, serial)
end

--- Says whose handler runs now. If that does not change for a while, the engine writes it down.
---@param key? string
function Inbox:watch(key)
  if self.handle then
    core.watch_handler(self.engine, self.handle, key)
  end
end

---@param needless boolean
function Inbox:close(needless)
  if self.handle then
    core.stop_inbox(self.engine, self.handle)
    table.insert(spare_handles[self.engine], self.handle)
    self.handle = nil
  end
  for index = #self.files, 1, -1 do
    if needless then
      os.remove(self.paths[index])
    end
    self.files[index]:close()
  end
end

return Inbox
