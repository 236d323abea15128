--- Tasks: functions that run side by side, each until it waits.
local core = require "su.core"
local errors = require "su.errors"
local events = require "su.runtime.events"
local garbage = require "su.runtime.garbage"
local modules = require "su.runtime.modules"
local scheduler = require "su.runtime.scheduler"
local messages = require "su.util.messages"
local traceback = require "su.util.traceback"

local unpack = table.unpack or unpack ---@diagnostic disable-line: deprecated

--- How long a cancelled thread of the host's is held up each time that it tries to wait again.
local HOST_THREAD_PAUSE_SECONDS = 0.1

local HAS_CLOSE_VARIABLES = _VERSION ~= "Lua 5.1"

--- The tasks that one `su.run` waits for.
---@class su.Group: su.Condition
---@field size integer Tasks that have no outcome yet.
---@field closing integer Cancelled tasks that have yet to close their variables.
---@field parent? su.Group

---@class su.Task: su.Thread
---@field package group su.Group
---@field package on_finish su.Condition[] One for each call of `wait`.
---@field package parked_on? su.Condition
---@field package held? table<su.Condition, true>
---@field package outcome? table What xpcall returned.
---@field package cancelled_in? su.Group The group of whoever cancelled it, until it has closed its variables.
---@field package unwinding? boolean
---@field package unobserved? boolean
---@field context? any Passed on to the tasks that it spawns.
local Task = {}
Task.__index = Task

local tasks = {}

--- How many tasks have failed without anybody asking for their result.
tasks.unobserved_failures = 0

---@type su.Group
local all_tasks = { size = 0, closing = 0 }

---@type table<thread, su.Task>
local host_tasks = setmetatable({}, { __mode = "k" })

local function pack(...)
  return { n = select("#", ...), ... }
end

---@return su.Task?
function tasks.running()
  return scheduler.current --[[@as su.Task?]] or host_tasks[coroutine.running()]
end

--- Changes a count of the group and of those around it.
---@param group? su.Group
---@param count "size"|"closing"
---@param change integer
local function add_to_groups(group, count, change)
  while group do
    group[count] = group[count] + change
    if group[count] == 0 then
      scheduler.wake(group)
    end
    group = group.parent
  end
end

--- The task will run no further.
---@param task su.Task
local function retire(task)
  if task.coroutine then
    scheduler.retire()
  end
  if task.cancelled_in then
    add_to_groups(task.group, "closing", -1)
    add_to_groups(task.cancelled_in, "closing", -1)
    task.cancelled_in = nil
  end
end

--- Only the host can stop a thread of its own, so all that we can do is keep it from spinning.
---@param task su.Task
local function pause_host_thread(task)
  retire(task)
  scheduler.check()
  local condition = {}
  events.after(HOST_THREAD_PAUSE_SECONDS, scheduler.waker(condition))
  scheduler.park(condition)
end

--- A cancelled task is unwound by an error. If it catches that and waits again, it is stopped there.
---@param task su.Task
local function unwind(task)
  if task.unwinding and task.coroutine then
    scheduler.stop()
  elseif task.unwinding then
    pause_host_thread(task)
  end
  task.unwinding = true
  error(task.cancelled)
end

--- Call before starting anything that will be waited for.
function tasks.check()
  local task = tasks.running()
  if task and task.cancelled then
    unwind(task)
  end
  scheduler.check()
end

--- Waits until `scheduler.wake(condition)`. A cancel abandons the condition.
---@param condition su.Condition
function tasks.park(condition)
  local task = tasks.running()
  if not task then
    return scheduler.park(condition)
  end
  if not task.cancelled then
    task.parked_on = condition
    scheduler.park(condition)
    task.parked_on = nil
  end
  if task.cancelled then
    unwind(task)
  end
end

modules.wait_with(tasks.park, scheduler.wake)

--- Has the condition abandoned if the running task is cancelled, even while that waits somewhere else.
---@param condition su.Condition
function tasks.hold(condition)
  local task = tasks.running()
  if task then
    task.held = task.held or setmetatable({}, { __mode = "k" })
    task.held[condition] = true
  end
end

---@param task su.Task
---@param outcome table
local function finish(task, outcome)
  task.outcome = outcome
  for _, condition in ipairs(task.on_finish) do
    scheduler.wake(condition)
  end
  add_to_groups(task.group, "size", -1)
end

---@param task su.Task
---@return boolean
local function is_awaited(task)
  for _, condition in ipairs(task.on_finish) do
    if condition.waiter then
      return true
    end
  end
  return false
end

---@param task su.Task
---@param text string
local function report_failure(task, text)
  if not task.unobserved then
    task.unobserved = true
    tasks.unobserved_failures = tasks.unobserved_failures + 1
  end
  scheduler.report("error in a task: " .. messages.printable_lines(text))
end

--- For the scheduler. If a `__close` method waits, the task is stopped once more, and the next call closes the rest.
---@package
---@param stopped thread
function Task:on_stop(stopped)
  for _, problem in ipairs { core.close_coroutine(stopped) } do
    if problem ~= self.cancelled then
      local _, text = pcall(tostring, problem)
      report_failure(self, tostring(text))
    end
  end
  retire(self)
end

---@param task su.Task
---@param fn function
---@param arguments table
local function run_body(task, fn, arguments)
  if task.cancelled then
    return retire(task)
  end
  local trace
  local outcome = pack(xpcall(fn, function(problem)
    if problem ~= task.cancelled then
      trace = traceback.of(problem)
      traceback.keep(problem)
    end
    return problem
  end, unpack(arguments, 1, arguments.n)))
  if not (outcome[1] or trace) and outcome[2] ~= task.cancelled then
    trace = tostring(outcome[2]) -- Lua calls no handler when memory runs out
  end
  if trace and not is_awaited(task) then
    report_failure(task, trace)
  end
  if not task.outcome then
    finish(task, outcome)
  end
  retire(task)
end

---@param group su.Group
---@param fn function
---@return su.Task
local function start(group, fn, ...)
  if type(fn) ~= "function" then
    error("a task must be a function, not " .. type(fn), 3)
  end
  local parent = tasks.running()
  local arguments = pack(...)
  local task = setmetatable({ group = group, on_finish = {}, context = parent and parent.context }, Task)
  if not (scheduler.host.spawn or scheduler.current) then
    core.reserve_stack() -- here, where there is a caller to raise to
  end
  add_to_groups(group, "size", 1)
  if scheduler.host.spawn then
    scheduler.host.spawn(function()
      host_tasks[coroutine.running()] = task
      run_body(task, fn, arguments)
    end)
  else
    task.coroutine = coroutine.create(function()
      run_body(task, fn, arguments)
    end)
    scheduler.launch(task)
  end
  return task
end

---@return su.Group
local function current_group()
  local task = tasks.running()
  return task and task.group or all_tasks
end

--- Runs `fn(...)` as a task. It starts when the caller next waits.
---@param fn function
---@return su.Task
function tasks.spawn(fn, ...)
  return (start(current_group(), fn, ...))
end

--- Returns what the task returned, raises what it raised, or gives `nil, err` if it was cancelled.
---@return any ...
function Task:wait()
  if not self.outcome then
    if self == tasks.running() then
      error("a task cannot wait for itself", 2)
    end
    tasks.check()
    local condition = {}
    self.on_finish[#self.on_finish + 1] = condition
    repeat
      tasks.park(condition)
    until self.outcome
  end
  local outcome = assert(self.outcome)
  if outcome[1] then
    return unpack(outcome, 2, outcome.n)
  end
  if self.unobserved then
    self.unobserved = false
    tasks.unobserved_failures = tasks.unobserved_failures - 1
  end
  error(outcome[2], 0)
end

--- Makes `su.run` wait until the task has closed its variables, both in its own group and in the caller's.
---@param task su.Task
local function count_as_closing(task)
  local caller = tasks.running()
  task.cancelled_in = caller and caller.cancelled_in or current_group()
  add_to_groups(task.group, "closing", 1)
  add_to_groups(task.cancelled_in, "closing", 1)
end

--- Stops the task where it waits. A request that it has sent keeps its slot until the answer ends.
function Task:cancel()
  if self.outcome then
    return
  end
  self.cancelled = errors.new { kind = "cancelled", message = "the task was cancelled" }
  -- Not needlessly: nginx may kill the thread before it unwinds, and the count would never come down.
  if self.coroutine or HAS_CLOSE_VARIABLES then
    count_as_closing(self)
  end
  finish(self, { n = 3, true, nil, self.cancelled })
  for condition in pairs(self.held or {}) do
    scheduler.abandon(condition)
  end
  if self == tasks.running() then
    unwind(self)
  elseif self.parked_on then
    scheduler.abandon(self.parked_on)
  end
end

---@return boolean
function Task:is_done()
  return self.outcome ~= nil
end

--- Runs `fn(...)` and every task that it spawns to the end, and returns its results. Without `fn`, runs all tasks.
---@param fn? function
---@return any ...
function tasks.run(fn, ...)
  tasks.check()
  local group = all_tasks
  local outcome = { n = 1, true }
  if fn then
    group = { size = 0, closing = 0, parent = current_group() }
    outcome = pack(pcall(Task.wait, start(group, fn, ...)))
  elseif tasks.running() then
    error("su.run() without a function waits for all tasks, so a task cannot call it", 2)
  end
  local fine = outcome[1]
  local caller = tasks.running()
  if caller and caller.cancelled and not fine then
    error(outcome[2], 0)
  end
  -- An error does not wait for the tasks that are still at work.
  while group.closing > 0 or (fine and group.size > 0) do
    tasks.park(group)
  end
  if not fine then
    error(outcome[2], 0)
  end
  return unpack(outcome, 2, outcome.n)
end

---@param condition { timer: su.Timer }
local function stop_sleeping(condition)
  events.cancel(condition.timer)
end

---@param seconds number
function tasks.sleep(seconds)
  if type(seconds) ~= "number" or seconds ~= seconds then
    error("su.sleep takes a number of seconds, not " .. messages.describe(seconds), 2)
  end
  tasks.check()
  local condition = { abandon = stop_sleeping }
  condition.timer = events.after(seconds, scheduler.waker(condition))
  tasks.park(condition)
end

--- For a host with frames: runs tasks for at most `seconds` (default 0.001), and never blocks.
---@param seconds? number
---@return boolean busy Whether any task is unfinished.
function tasks.tick(seconds)
  if scheduler.current then
    error("su.tick is for the host's loop; inside a task use su.sleep", 2)
  end
  scheduler.is_ticked = true
  local deadline, kilobytes = core.now() + (seconds or 0.001), collectgarbage("count")
  scheduler.step(deadline)
  garbage.catch_up(collectgarbage("count") - kilobytes, deadline)
  return scheduler.busy()
end

return tasks
