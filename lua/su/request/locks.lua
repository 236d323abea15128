--- A lock for each key, shared by all who name the same folder. A lock ends with its holder, and no call waits.
local native = require "su.native.os"
local scheduler = require "su.runtime.scheduler"
local shared = require "su.native.shared"

--- The kernel keeps the locks of a file in a list, so thousands in one file are slow.
local FILES = 32

---@class su.KeyLocks
---@field private folder string
---@field private files table<integer, su.Locks> Each is opened when first needed.
---@field private warned? boolean
local Locks = {}
Locks.__index = Locks

---@param folder string
---@return su.KeyLocks
function Locks.new(folder)
  return setmetatable({ folder = folder, files = {} }, Locks)
end

--- A double holds 13 hexadecimal digits exactly.
---@param key string A digest.
---@return integer file
---@return number lock
local function place_of(key)
  local number = assert(tonumber("0x" .. key:sub(1, 13)))
  return number % FILES, number
end

---@private
---@param index integer
---@return su.Locks?
function Locks:open(index)
  native.mkdir(self.folder)
  local file, problem = shared.locks(("%s/%d"):format(self.folder, index))
  if not (file or self.warned) then
    self.warned = true
    scheduler.report("processes that share the cache may buy the same page at the same time: " .. problem)
  end
  self.files[index] = file
  return file
end

--- Returns false only if another holds it.
---@param key string
---@return boolean
function Locks:take(key)
  local index, lock = place_of(key)
  local file = self.files[index] or self:open(index)
  return not file or file:take(lock)
end

---@param key string
function Locks:release(key)
  local index, lock = place_of(key)
  if self.files[index] then
    self.files[index]:release(lock)
  end
end

return Locks
