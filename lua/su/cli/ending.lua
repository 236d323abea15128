--- Runs a script to its ending, whichever that is, and then waits for the answers that a job or a cache can keep.
local Account = require "su.request.account"
local Job = require "su.job.job"
local Progress = require "su.cli.progress"
local core = require "su.core"
local events = require "su.runtime.events"
local last_answers = require "su.request.last_answers"
local outcome = require "su.cli.outcome"
local scheduler = require "su.runtime.scheduler"
local tasks = require "su.runtime.tasks"

local ending = {}

local CHECK_SECONDS = 0.1

--- After an interrupt, handlers that wait get this long once nothing is in flight, if the job has their pages.
local GRACE_SECONDS = 1

--- The engine learns of the interrupt directly, so sending stops even while the script is busy.
---@param run su.Run
---@param process su.Process
---@param main su.Condition
local function watch_for_interrupt(run, process, main)
  local listener = { background = true }
  function listener.notify()
    run:interrupt()
    for _, account in pairs(Account.all) do
      account:notify()
    end
    scheduler.wake(main)
  end
  events.engine():await_interrupt(process.catch_interrupts(), events.expect(listener))
end

---@param run su.Run
---@param idle_for number
---@return boolean
local function must_wait_for_crawl(run, idle_for)
  for crawl in pairs(Job.running_crawls(run)) do
    if idle_for < GRACE_SECONDS or not crawl.job.store.lasts then
      return true
    end
  end
  return false
end

--- After an interrupt, the script still gets what was in flight.
---@param run su.Run
---@param is_over fun(): boolean
local function wind_down(run, is_over)
  local busy_at = core.now()
  while not is_over() do
    local in_flight = Progress.slots()
    if in_flight > 0 then
      busy_at = core.now()
    end
    local idle = in_flight == 0 and not must_wait_for_crawl(run, core.now() - busy_at)
    tasks.sleep(CHECK_SECONDS)
    if idle then
      return
    end
  end
end

--- Returns the exit code if the work chose one, or raised.
---@param run su.Run
---@param process su.Process
---@param work fun()
---@return integer? code
---@return boolean finished Whether the script came to its end with nothing left running.
function ending.run(run, process, work)
  local main = {}
  local code, over
  local function stop(chosen)
    code = code or chosen
    over = true
    scheduler.wake(main)
  end
  rawset(os, "exit", function(status)
    stop(status == false and 1 or tonumber(status) or 0)
    tasks.park {}
  end)
  watch_for_interrupt(run, process, main)
  -- Trying again would look like an outage, and the run would sit out its whole patience.
  events.on_no_memory = function() ---@diagnostic disable-line: duplicate-set-field
    if not over then
      stop(outcome.SCRIPT_ERROR)
      scheduler.report("not enough memory")
    end
  end
  tasks.spawn(function()
    local fine, problem = pcall(tasks.run, function()
      local status = outcome.of(work)
      return status ~= outcome.DONE and stop(status)
    end)
    stop(not fine and outcome.SCRIPT_ERROR or nil) -- even reporting an error takes memory
    assert(fine, problem)
  end)
  local status = outcome.of(function()
    while not over and not run.interrupted do
      tasks.park(main)
    end
    wind_down(run, function()
      return over
    end)
  end)
  if status ~= outcome.DONE then
    code = code or status
  end
  local ran_to_end = over and not run.interrupted and not next(Job.running_crawls(run))
  outcome.of(function()
    process.halt()
    last_answers.await(Account.all, not process.was_signalled() and "; Ctrl-C twice quits")
  end)
  return code, ran_to_end and (code == nil or code == outcome.DONE or code == outcome.SOME_FAILED) or false
end

return ending
