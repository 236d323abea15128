--- Parks and wakes whoever is waiting: a task, a coroutine of the host's, or, failing both, the whole thread.
---
--- nginx wipes the stack of an aborted request without closing its upvalues. So a closure that may outlive a wait
--- must be made by a function that has returned before the wait begins.
local Queue = require "su.util.queue"
local core = require "su.core"
local events = require "su.runtime.events"
local modules = require "su.runtime.modules"

--- What su needs from an event loop. docs/hosts.md shows how to write one.
---@class su.Host
---@field start? fun(descriptor: integer, step: fun()) Call `step` whenever the descriptor is readable.
---@field stop? fun() Nothing is waiting any more.
---@field waiter? fun(abandon: function): function?, function? Returns `wait` and `wake` for the running coroutine.
---@field check? fun() Raises if the caller is in no position to wait.
---@field can_wait? fun(): boolean Whether the caller is surely a coroutine of the loop's, which can wait.
---@field spawn? fun(body: fun()) Runs a task as a thread of the host's.
---@field report? fun(message: string) Logs a line.

--- Something to wait for. One waiter at a time; wake-ups may be spurious.
---@class su.Condition
---@field waiter? su.Thread|fun()
---@field values? any[]
---@field abandon? fun(condition: any) The waiter will never come back.

---@class su.Thread
---@field coroutine thread
---@field stack? lightuserdata The C stack that it keeps while it waits where Lua cannot yield.
---@field parked? boolean
---@field cancelled? su.Error Once this is set, the thread is stopped if it yields.
---@field on_stop fun(thread: any, stopped: thread) Runs as the thread, in place of the coroutine that was stopped.

local scheduler = {}

---@type su.Host
scheduler.host = {}

--- Set once a program's own loop has called `su.tick`.
scheduler.is_ticked = false

--- Whether a loop of the host's drives us, which must never be blocked.
---@return boolean
function scheduler.has_host()
  return scheduler.is_ticked or next(scheduler.host) ~= nil
end

--- The thread of ours that is running.
---@type su.Thread?
scheduler.current = nil

local ready = Queue.new()
local thread_count = 0
local host_waiter_count = 0
local event_needs = 0
local watching = false
local stepping = false

--- A host's loop watches us only while somebody waits, so that it can end.
local function update_host()
  local host = scheduler.host
  local busy = thread_count + host_waiter_count + event_needs > 0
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
local function replace_coroutine(thread)
  local stopped = thread.coroutine
  thread.coroutine = coroutine.create(function()
    thread:on_stop(stopped)
  end)
end

---@param thread su.Thread
local function resume(thread)
  scheduler.current = thread
  thread.stack = core.resume(thread.coroutine, thread.stack)
  scheduler.current = nil
  if thread.stack then
    return
  elseif coroutine.status(thread.coroutine) == "dead" then
    -- Frames are left only by an error that the thread could not catch, and then nobody would hear of its end.
    if debug.getinfo(thread.coroutine, 0, "l") then
      error(core.close_coroutine(thread.coroutine) or "not enough memory", 0)
    end
    return
  elseif thread.parked then
    return
  elseif thread.cancelled then
    replace_coroutine(thread)
    return resume(thread)
  end
  ready:push(thread) -- a bare coroutine.yield() gives the others a turn
end

--- Does what there is to do, until the deadline if there is one. Never blocks.
---@param deadline? number
function scheduler.step(deadline)
  if scheduler.current then
    return events.dispatch(deadline)
  end
  stepping = true
  local halfway = deadline and (core.now() + deadline) / 2
  events.dispatch(halfway)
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
  thread_count = thread_count + 1
  update_host()
  schedule(thread)
end

function scheduler.retire()
  thread_count = thread_count - 1
end

--- Counts work that needs its events delivered even if nobody waits for it. A host's loop goes on meanwhile.
---@param change integer
function scheduler.need_events(change)
  event_needs = event_needs + change
  update_host()
end

---@return boolean
function scheduler.needs_events()
  return event_needs > 0
end

---@return boolean
function scheduler.busy()
  return thread_count > 0
end

---@param condition su.Condition
function scheduler.wake(condition)
  local waiter = condition.waiter
  condition.waiter = nil
  if type(waiter) == "table" then
    schedule(waiter)
  elseif waiter then
    waiter()
  end
end

---@param condition su.Condition
function scheduler.abandon(condition)
  if condition.abandon then
    condition:abandon()
  end
  scheduler.wake(condition)
end

--- Whether a yield would reach the scheduler.
---@param thread su.Thread
---@return boolean
local function can_yield(thread)
  return coroutine.running() == thread.coroutine and core.can_yield()
end

--- Raises if the caller is in no position to wait.
function scheduler.check()
  if scheduler.current and not can_yield(scheduler.current) then
    core.reserve_stack()
  end
  if scheduler.host.check then
    scheduler.host.check()
  end
end

--- Whether the caller can let others run by a plain yield. For waits that are a choice, which must never be an error.
---@return boolean
function scheduler.can_give_way()
  if scheduler.current then
    return can_yield(scheduler.current)
  end
  return scheduler.host.can_wait ~= nil and scheduler.host.can_wait()
end

--- LuaJIT's debug library reads the C frames of a coroutine that is inside an error handler. Nothing tells for sure
--- whether one is, but it takes an `xpcall` besides the one in which a thread catches its errors.
---@return boolean
local function may_need_frames()
  return _VERSION == "Lua 5.1" and select("#", core.find_calls(xpcall)) > 1
end

--- Stops the running thread, which must have been cancelled. Never returns.
function scheduler.stop()
  if can_yield(scheduler.current) then
    coroutine.yield()
  else
    core.discard_stack(may_need_frames())
  end
end

---@param thread su.Thread
---@param condition su.Condition
local function yield_thread(thread, condition)
  condition.waiter = thread
  thread.parked = true
  coroutine.yield()
end

---@param thread su.Thread
---@param condition su.Condition
local function suspend_thread(thread, condition)
  core.reserve_stack()
  local load = modules.pause(condition)
  condition.waiter = thread
  thread.parked = true
  core.suspend()
  if load then
    modules.resume(load, thread.cancelled ~= nil)
  end
end

---@param condition su.Condition
---@return function? wait
local function host_waiter(condition)
  local wait, wake = scheduler.host.waiter(function()
    scheduler.abandon(condition)
  end)
  if wait and wake then
    condition.waiter = function()
      host_waiter_count = host_waiter_count - 1
      wake()
    end
    host_waiter_count = host_waiter_count + 1
    update_host()
  end
  return wait
end

local function do_nothing() end

---@param condition su.Condition
local function step_until_woken(condition)
  condition.waiter = do_nothing
  scheduler.step()
  while condition.waiter do
    if ready.size == 0 then
      if not events.expecting() then
        condition.waiter = nil
        error("deadlock: every task is waiting for another", 0)
      end
      events.engine():wait()
    end
    scheduler.step()
  end
end

---@param condition su.Condition
local function block(condition)
  local load = modules.pause(condition)
  if not load then
    return step_until_woken(condition)
  end
  local fine, problem = pcall(step_until_woken, condition)
  modules.resume(load)
  if not fine then
    error(problem, 0)
  end
end

--- Returns once the condition has been woken.
---@param condition su.Condition
function scheduler.park(condition)
  local thread = scheduler.current
  if thread and can_yield(thread) then
    return yield_thread(thread, condition)
  elseif thread then
    return suspend_thread(thread, condition)
  end
  local wait = scheduler.host.waiter and host_waiter(condition)
  if wait then
    wait()
  else
    block(condition)
  end
end

--- A callback that wakes the condition, leaving its arguments in `condition.values`.
---@param condition su.Condition
---@return function
function scheduler.waker(condition)
  return function(...)
    condition.values = { ... }
    scheduler.wake(condition)
  end
end

---@param host su.Host
function scheduler.attach(host)
  if watching and scheduler.host.stop then
    scheduler.host.stop()
  end
  scheduler.host = host
  watching = false
  update_host()
  if watching then
    events.engine():nudge()
  end
end

--- Logs a problem that has no caller to be returned to.
---@param message string
function scheduler.report(message)
  if scheduler.host.report then
    scheduler.host.report(message)
  else
    io.stderr:write("su-lua: ", message, "\n")
  end
end

return scheduler
