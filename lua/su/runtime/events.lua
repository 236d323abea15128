--- The Lua end of the engine: starts it on first use, and hands each event to whoever expects it.
local core = require "su.core"

---@class su.Listener
---@field notify fun(listener: any, ...: any) Must not yield.
---@field id? integer
---@field background? boolean Nothing waits for it, so it does not stand in the way of finding a deadlock.

---@class su.Timer: su.Listener
---@field handle? lightuserdata

local events = {}

--- Called when the engine had no memory for an attempt, which otherwise counts as a failure of the network.
---@type fun()
events.on_no_memory = function() end

---@type su.Engine?
local engine
---@type table<integer, su.Listener>
local listeners = {}
local last_id = 0
local expected = 0

--- A thread does not survive a fork, so each process gets an engine of its own.
---@return su.Engine
function events.engine()
  if not (engine and engine:is_ours()) then
    engine = core.start()
    listeners = {}
    expected = 0
  end
  return engine
end

--- Gives the listener an id, and calls it for each event with that id until it is forgotten.
---@param listener su.Listener
---@return integer id
function events.expect(listener)
  last_id = last_id + 1
  listener.id = last_id
  listeners[last_id] = listener
  expected = expected + (listener.background and 0 or 1)
  return last_id
end

---@param listener su.Listener
function events.forget(listener)
  if listeners[listener.id] then
    listeners[listener.id] = nil
    expected = expected - (listener.background and 0 or 1)
  end
end

--- Whether anything is still to happen.
---@return boolean
function events.expecting()
  return expected > 0
end

---@param seconds number
---@param action fun() Must not yield.
---@param background? boolean
---@return su.Timer
function events.after(seconds, action, background)
  local running = events.engine()
  ---@type su.Timer
  local timer = {
    background = background,
    notify = function(self)
      events.forget(self)
      action()
    end,
  }
  timer.handle = running:set_timer(events.expect(timer), seconds)
  return timer
end

---@param timer? su.Timer
function events.cancel(timer)
  if engine and timer and listeners[timer.id] then
    events.forget(timer)
    engine:clear_timer(timer.handle)
  end
end

---@type fun()[]
local deferred = {}

--- Has `action` called before the next events are delivered. Safe in a finalizer.
---@param action fun()
function events.defer(action)
  deferred[#deferred + 1] = action
end

--- Pages enter Lua about this many bytes at a time, so that each is dealt with and freed before the next. A burst
--- of small ones would be mostly bookkeeping, so each counts for a least size.
local BYTES_PER_TURN, LEAST_EVENT_BYTES = 2 ^ 18, 2 ^ 13

--- The engine's words, and libcurl's.
local NO_MEMORY = { ["out of memory"] = true, ["Out of memory"] = true }

---@param id? integer
---@param content? any
---@return integer? bytes Nil if there was no event.
local function deliver(id, content, ...)
  if not id then
    return nil
  end
  local body = type(content) == "table" and content.body or ""
  if type(content) == "table" and content.kind == "network" and NO_MEMORY[content.message] then
    events.on_no_memory()
  end
  local listener = listeners[id]
  if listener then
    listener:notify(content, ...)
  end
  return #body
end

--- Delivers the events that have come. Never blocks; if it leaves some, the engine's descriptor stays readable.
---@param deadline? number
function events.dispatch(deadline)
  while deferred[1] do
    table.remove(deferred)()
  end
  if not engine then
    return
  end
  local running = events.engine()
  local total = 0
  repeat
    local bytes = deliver(running:next())
    if not bytes then
      return
    end
    total = total + math.max(bytes, LEAST_EVENT_BYTES)
  until total > BYTES_PER_TURN or deadline and core.now() >= deadline
  running:nudge()
end

return events
