--- The files of a job on this machine: its store and its inbox, locked, and with whatever a killed run left settled.
local Database = require "su.util.database"
local Inbox = require "su.job.inbox"
local SqliteStore = require "su.job.sqlite_store"
local native = require "su.native.os"

---@class su.JobFiles
---@field path string Of the store.
---@field inbox su.Inbox
---@field entries su.Answer[] What a killed run left in the inbox.
---@field stuck_on? string The page that its handler was stuck on.
---@field is_on_trial? boolean A fresh job, which the old one replaces again unless a page comes.
---@field private old_path string Where the old one waits meanwhile. It is empty if there was only an output.
local Files = {}
Files.__index = Files

---@param entries su.Answer[]
---@return boolean
local function has_page(entries)
  for _, entry in ipairs(entries) do
    if not entry.kind then
      return true
    end
  end
  return false
end

--- Raises if another run has the job.
---@param path string
---@param destination su.Destination
---@return su.JobFiles
function Files.lock(path, destination)
  local self = setmetatable({ path = path, old_path = path .. "-old", inbox = Inbox.lock(path) }, Files)
  self.entries, self.stuck_on = self.inbox:read()
  if native.stat(self.old_path) and has_page(self.entries) then
    if destination.path then
      destination.journal:truncate(0)
    end
    self:confirm_fresh()
  elseif native.stat(self.old_path) then
    self.inbox:clear()
    self.entries = {}
    self:undo_fresh()
  end
  return self
end

---@return boolean
function Files:exist()
  return native.stat(self.path) ~= nil
end

---@return su.SqliteStore
function Files:open_store()
  return SqliteStore.open(self.path)
end

--- The store must be closed, and must have all that the inbox had.
function Files:begin_fresh()
  if self:exist() then
    Database.move(self.path, self.old_path)
  else
    native.create_private(self.old_path)
  end
  self.is_on_trial = true
end

function Files:confirm_fresh()
  Database.remove(self.old_path)
  self.is_on_trial = nil
end

---@private
function Files:undo_fresh()
  local _, size = native.stat(self.old_path)
  if size == 0 then
    Database.remove(self.path)
    os.remove(self.old_path)
  else
    Database.move(self.old_path, self.path)
  end
end

--- The store must be closed.
---@param all_saved boolean Otherwise the inbox stays for the next run.
---@param needless boolean The job was made for nothing.
function Files:close(all_saved, needless)
  if self.is_on_trial and all_saved then
    self:undo_fresh()
  elseif needless then
    Database.remove(self.path)
  end
  self.inbox:close(all_saved)
end

return Files
