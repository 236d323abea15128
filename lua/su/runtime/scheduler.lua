--- Parks and wakes whoever is waiting: a task, a coroutine of the host's, or, failing both, the whole thread.
---
--- nginx wipes the stack of an aborted request without closing its upvalues. So a closure that may outlive a wait
--- must be made by a function that has returned before the wait begins.
local Queue = require "su.util.queue"
local core = require "su.core"
local events = require "su.runtime.events"

--- What su needs from an event loop. docs/hosts.md shows how to write one.
---@class su.Host
---@field start? fun(descriptor: integer, step: fun()) Call `step` whenever the descriptor is readable.
---@field stop? fun() Nothing is waiting any more.
---@field waiter? fun(abandon: function): function?, function? Returns `wait` and `wake` for the running coroutine.
---@field check? fun() Raises if the caller is in no position to wait.
---@field spawn? fun(body: fun()) Runs a task as a thread of the host's.
---@field report? fun(message: string) Logs a line.

--- A place to wait. One sleeper at a time; wake-ups may be spurious.
---@class su.Spot
---@field sleeper? su.Thread|fun()
---@field news? any[]
---@field abandon? fun(spot: any) The sleeper will never come back.

---@class su.Thread
---@field coroutine thread
---@field stack? lightuserdata The C stack that it keeps while it waits where Lua cannot yield.
---@field parked? boolean

local scheduler = {}

---@type su.Host
scheduler.host = {}

--- The thread of ours that is running.
---@type su.Thread?
scheduler.current = nil

local ready = Queue.new()
local threads, host_waiters, watching, stepping = 0, 0, false, false

--- A host's loop watches us only while somebody waits, so that it can end.
local function update_host()
  local host, busy = scheduler.host, threads + host_waiters > 0
  if busy == watching or not host.start then
    return
  end
  watching = busy
  if busy then
    host.start(events.engine():descriptor(), scheduler.step)
  elseif host.stop then
    host.stop()
  end
end

---@param thread su.Thread
local function schedule(thread)
  thread.parked = false
  ready:push(thread)
  if watching and not stepping then
    events.engine():nudge()
  end
end

---@param thread su.Thread
local function resume(thread)
  scheduler.current = thread
  thread.stack = core.resume(thread.coroutine, thread.stack)
  scheduler.current = nil
  if not thread.stack and not thread.parked and coroutine.status(thread.coroutine) == "suspended" then
    ready:push(thread) -- a bare coroutine.yield() gives the others a turn
  end
end

--- Does what there is to do, until the deadline if there is one. Never blocks.
---@param deadline? number
function scheduler.step(deadline)
  if scheduler.current then
    return events.dispatch(deadline)
  end
  stepping = true
  events.dispatch(deadline and (core.now() + deadline) / 2)
  for _ = 1, ready.size do
    resume(ready:pop())
    if deadline and core.now() >= deadline then
      break
    end
  end
  stepping = false
  update_host()
  if watching and ready.size > 0 then
    events.engine():nudge()
  end
end

--- Starts a thread, which must catch its own errors and call `scheduler.retire` once.
---@param thread su.Thread
function scheduler.launch(thread)
  threads = threads + 1
  update_host()
  schedule(thread)
end

function scheduler.retire()
  threads = threads - 1
end

---@return boolean
function scheduler.busy()
  return threads > 0
end

---@param spot su.Spot
function scheduler.wake(spot)
  local sleeper = spot.sleeper
  spot.sleeper = nil
  if type(sleeper) == "table" then
    schedule(sleeper)
  elseif sleeper then
    sleeper()
  end
end

---@param spot su.Spot
function scheduler.abandon(spot)
  if spot.abandon then
    spot:abandon()
  end
  scheduler.wake(spot)
end

---@param thread su.Thread
---@param spot su.Spot
local function park_thread(thread, spot)
  spot.sleeper, thread.parked = thread, true
  if coroutine.running() == thread.coroutine and coroutine.isyieldable() then
    coroutine.yield()
  else
    core.suspend()
  end
end

---@param spot su.Spot
---@return function? wait
local function host_waiter(spot)
  local wait, wake = scheduler.host.waiter(function()
    scheduler.abandon(spot)
  end)
  if wait and wake then
    spot.sleeper = function()
      host_waiters = host_waiters - 1
      wake()
    end
    host_waiters = host_waiters + 1
    update_host()
  end
  return wait
end

local function do_nothing() end

---@param spot su.Spot
local function block(spot)
  spot.sleeper = do_nothing
  scheduler.step()
  while spot.sleeper do
    if ready.size == 0 then
      if not events.expecting() then
        spot.sleeper = nil
        error("deadlock: every task is waiting for another", 0)
      end
      events.engine():wait()
    end
    scheduler.step()
  end
end

--- Returns once the spot has been woken.
---@param spot su.Spot
function scheduler.park(spot)
  if scheduler.current then
    return park_thread(scheduler.current, spot)
  end
  local wait = scheduler.host.waiter and host_waiter(spot)
  if wait then
    wait()
  else
    block(spot)
  end
end

--- A callback that wakes the spot, leaving its arguments in `spot.news`.
---@param spot su.Spot
---@return function
function scheduler.waker(spot)
  return function(...)
    spot.news = { ... }
    scheduler.wake(spot)
  end
end

---@param host su.Host
function scheduler.attach(host)
  if watching and scheduler.host.stop then
    scheduler.host.stop()
  end
  scheduler.host, watching = host, false
  update_host()
  if watching then
    events.engine():nudge()
  end
end

--- Tells the user of something that no caller is there to hear.
---@param message string
function scheduler.report(message)
  if scheduler.host.report then
    scheduler.host.report(message)
  else
    io.stderr:write("su-lua: ", message, "\n")
  end
end

return scheduler
