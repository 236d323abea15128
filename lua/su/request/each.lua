--- The loop behind `client:each`: it keeps a batch topped up from a source of URLs, and hands out what has finished.
--- When the source or a policy raises, the requests under way are handed out first, since they are being paid for.
local SetAside = require "su.request.set_aside"
local core = require "su.core"
local events = require "su.runtime.events"
local messages = require "su.util.messages"
local options = require "su.util.options"
local scheduler = require "su.runtime.scheduler"
local tasks = require "su.runtime.tasks"
local traceback = require "su.util.traceback"

--- A source that takes longer than this over one URL is slow.
local SLOW_SECONDS = 0.005

---@class su.Each: su.Condition
---@field private batch su.Batch
---@field private source? string[]|fun(): string? Nil once an iterator has ended.
---@field private add fun(url: string)
---@field private set_aside su.SetAside
---@field private taken integer
---@field private slow boolean The iterator was slow when last called, or has not been called yet.
---@field private reader? su.Task Calls a slow iterator, so that pages are handed out while it waits.
---@field private failure? { problem: any } Raised once the batch is empty.
local Each = {}
Each.__index = Each

---@param batch su.Batch
---@param source string[]|fun(): string?
---@param add fun(url: string) Adds the request for a URL to the batch.
---@return su.Each
function Each.new(batch, source, add)
  local slow = type(source) == "function"
  local each = { batch = batch, source = source, add = add, set_aside = SetAside.new(batch), taken = 0, slow = slow }
  return setmetatable(each, Each)
end

--- Gives up every request, and the reading.
function Each:abandon()
  self.batch:abandon()
  if self.reader then
    self.reader:cancel()
  end
end

---@return boolean
function Each:is_busy()
  return self.batch.size > 0 or self.reader ~= nil
end

---@private
---@return any
function Each:read()
  local source = assert(self.source)
  if type(source) == "table" then
    return source[self.taken + 1]
  end
  local started = core.now()
  local url = source()
  self.slow = core.now() - started > SLOW_SECONDS
  if url == nil then
    self.source = nil
  end
  return url
end

---@private
---@return boolean
function Each:has_room()
  return not (self.failure or self.batch.closed) and self.batch:room() > 0
end

---@private
---@return boolean
function Each:wants_more()
  return self.source ~= nil and not self.set_aside:is_full() and self:has_room()
end

--- Adds the URLs that were set aside, as far as their sites have room now.
---@private
function Each:take_back()
  while self:has_room() do
    local url = self.set_aside:take()
    if not url then
      return
    end
    self.add(url)
  end
end

--- Takes URLs while there is room, but only one from a slow source.
---@private
function Each:fill()
  while self:wants_more() do
    local url = self:read()
    if url == nil or self.batch.closed then
      break
    elseif type(url) ~= "string" then
      options.misuse(("URL %d is not a string but %s"):format(self.taken + 1, messages.describe(url)))
    end
    local run = self.batch.client.run
    if self.taken == run.max_pages then
      self.source = nil
      run:note_stop { kind = "max_pages" }
      break
    end
    self.taken = self.taken + 1
    if not self.set_aside:keep(url) then
      self.add(url)
    end
    if self.slow then
      return events.dispatch() -- a source that blocks has kept the answers out
    end
  end
end

--- Calls a method. What it raises is put off, unless that is the cancel of the running task.
---@private
---@param method function
---@param object any
---@return any result
---@return boolean fine
function Each:try(method, object)
  local fine, result = traceback.pcall(method, object)
  if fine then
    return result, true
  end
  local task = tasks.running()
  if task and task.cancelled then
    error(result, 0)
  end
  self.failure = self.failure or { problem = result }
  return nil, false
end

---@private
function Each:run_reader()
  self:try(self.fill, self)
  self.reader = nil
  scheduler.wake(self.batch)
end

--- Asks a slow source for more, and returns when there may be something new.
---@private
function Each:read_slowly()
  -- In a host's coroutine the source may wait in the host's own way, which a task cannot.
  if scheduler.host.spawn or scheduler.host.waiter and not scheduler.current then
    self:try(self.fill, self)
  else
    self.reader = tasks.spawn(self.run_reader, self)
    self.batch:wait()
  end
end

--- The next finished request, or nil at the end.
---@return su.Request?
function Each:next()
  local batch, run = self.batch, self.batch.client.run
  tasks.hold(self)
  while not batch.closed do
    local finished, polled = self:try(batch.poll, batch)
    if self.set_aside.size > 0 then
      self:try(self.take_back, self)
    end
    if not (self.slow or self.reader) then
      self:try(self.fill, self)
    end
    if finished then
      if not (run.interrupted and finished.err and finished.err.kind == "cancelled") then
        return finished
      end
    elseif self.slow and not self.reader and self:wants_more() then
      self:read_slowly()
    elseif batch.size == 0 and (not self.reader or self.failure or run.interrupted) then
      break
    elseif polled then
      batch:wait()
    end
  end
  local failure = self.failure
  self.failure = nil
  if self.reader then
    self:abandon()
  end
  if failure then
    error(failure.problem, 0)
  end
end

return Each
