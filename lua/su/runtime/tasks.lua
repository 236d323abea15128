--- Tasks: functions that run side by side, each until it waits.
local core = require "su.core"
local errors = require "su.errors"
local events = require "su.runtime.events"
local scheduler = require "su.runtime.scheduler"
local messages = require "su.util.messages"

local unpack = table.unpack or unpack ---@diagnostic disable-line: deprecated

--- The tasks that one `su.run` waits for.
---@class su.Group: su.Condition
---@field size integer
---@field parent? su.Group

---@class su.Task: su.Thread
---@field package group su.Group
---@field package on_finish su.Condition[] One for each call of `wait`.
---@field package parked_on? su.Condition
---@field package held? table<su.Condition, true>
---@field package outcome? table What xpcall returned.
---@field package cancelled? su.Error
---@field package unwinding? boolean
---@field package unobserved? boolean
---@field context? any Passed on to the tasks that it spawns.
local Task = {}
Task.__index = Task

local tasks = {}

--- How many tasks have failed without anybody asking for their result.
tasks.unobserved_failures = 0

---@type su.Group
local all_tasks = { size = 0 }

---@type table<thread, su.Task>
local host_tasks = setmetatable({}, { __mode = "k" })

local function pack(...)
  return { n = select("#", ...), ... }
end

---@return su.Task?
function tasks.running()
  return scheduler.current --[[@as su.Task?]] or host_tasks[coroutine.running()]
end

--- A cancelled task is unwound by an error. If it catches that and waits again, it is never woken.
---@param task su.Task
local function unwind(task)
  while task.unwinding do
    scheduler.park({})
  end
  task.unwinding = true
  error(task.cancelled)
end

--- Call before starting anything that will be waited for.
function tasks.check()
  local task = tasks.running()
  if task and task.cancelled then
    unwind(task)
  elseif scheduler.host.check then
    scheduler.host.check()
  end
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
  if task.coroutine then
    scheduler.retire()
  end
  for _, condition in ipairs(task.on_finish) do
    scheduler.wake(condition)
  end
  ---@type su.Group?
  local group = task.group
  while group do
    group.size = group.size - 1
    if group.size == 0 then
      scheduler.wake(group)
    end
    group = group.parent
  end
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
---@param fn function
---@param arguments table
local function run_body(task, fn, arguments)
  if task.cancelled then
    return
  end
  local traceback
  local outcome = pack(xpcall(fn, function(problem)
    if problem ~= task.cancelled then
      traceback = debug.traceback(tostring(problem), 2)
    end
    return problem
  end, unpack(arguments, 1, arguments.n)))
  if traceback and not is_awaited(task) then
    task.unobserved = true
    tasks.unobserved_failures = tasks.unobserved_failures + 1
    scheduler.report("error in a task: " .. messages.printable_lines(traceback))
  end
  if not task.outcome then
    finish(task, outcome)
  end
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
  ---@type su.Group?
  local counted = group
  while counted do
    counted.size = counted.size + 1
    counted = counted.parent
  end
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

--- Stops the task where it waits. A request that it has sent keeps its slot until the answer ends.
function Task:cancel()
  if self.outcome then
    return
  end
  self.cancelled = errors.new { kind = "cancelled", message = "the task was cancelled" }
  finish(self, { n = 3, true, nil, self.cancelled })
  for condition in pairs(self.held or {}) do
    scheduler.abandon(condition)
  end
  if self.parked_on then
    scheduler.abandon(self.parked_on)
  elseif self == tasks.running() then
    unwind(self)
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
  local results = { n = 0 }
  if fn then
    group = { size = 0, parent = current_group() }
    results = pack(start(group, fn, ...):wait())
  elseif tasks.running() then
    error("su.run() without a function waits for all tasks, so a task cannot call it", 2)
  end
  while group.size > 0 do
    tasks.park(group)
  end
  return unpack(results, 1, results.n)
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
  scheduler.step(core.now() + (seconds or 0.001))
  return scheduler.busy()
end

return tasks
