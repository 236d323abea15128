--- What `run` and `fetch` have in common: the output, progress, Ctrl-C, the summary and the exit code.
local Account = require "su.request.account"
local Job = require "su.job.job"
local Progress = require "su.cli.progress"
local events = require "su.runtime.events"
local options = require "su.util.options"
local outcome = require "su.cli.outcome"
local scheduler = require "su.runtime.scheduler"
local summary = require "su.cli.summary"
local counters = require "su.request.counters"
local tasks = require "su.runtime.tasks"

local session = {}

local DRAIN_CHECK_SECONDS = 0.1

--- The engine learns of the interrupt directly, so sending stops even while the script is busy.
---@param run su.Run
---@param process su.Process
---@param main su.Condition
local function watch_for_interrupt(run, process, main)
  local listener = { background = true }
  function listener.notify()
    run.interrupted = true
    for _, account in pairs(Account.all) do
      account:notify()
    end
    scheduler.wake(main)
  end
  events.engine():await_interrupt(process.catch_interrupts(), events.expect(listener))
end

---@param run su.Run
---@return boolean
local function has_work_in_hand(run)
  return next(run.crawls) ~= nil or Progress.slots() > 0
end

--- Runs the work and its tasks to the end or, after Ctrl-C, until all that was in flight has been dealt with.
---@param run su.Run
---@param work fun()
---@param process su.Process
---@return integer? exit_code If the work chose one, or raised.
local function run_work(run, work, process)
  local main, code, over = {}, nil, false
  local function stop(chosen)
    code, over = code or chosen, true
    scheduler.wake(main)
  end
  -- The output must be completed however the script ends.
  rawset(os, "exit", function(status)
    stop(status == false and 1 or tonumber(status) or 0)
    tasks.park {}
  end)
  watch_for_interrupt(run, process, main)
  tasks.spawn(function()
    tasks.run(function()
      local status = outcome.of(work)
      return status ~= outcome.DONE and stop(status)
    end)
    stop()
  end)
  local status = outcome.of(function()
    while not over and not run.interrupted do
      tasks.park(main)
    end
    while not over do
      local idle = not has_work_in_hand(run)
      tasks.sleep(DRAIN_CHECK_SECONDS)
      over = over or idle
    end
  end)
  return code or status ~= outcome.DONE and status or nil
end

---@param job su.Job
---@return su.Failures
local function failures_of(job)
  return options.merge(counters.failures, job.failures)
end

---@param run su.Run
---@param args table
---@param process su.Process
---@param work fun()
---@return integer exit_code
function session.run(run, args, process, work)
  if args.report then
    options.open(args.report, "a", "cannot write"):close()
  end
  local job =
    Job.open(run, { output = args.output, store = args.store, fresh = args.fresh, retry_failed = args.retry_failed })
  run.job = job
  local progress = Progress.start(run, args.quiet, args.output ~= nil or args.store ~= nil)
  local code = run_work(run, work, process)
  progress:stop()
  local closing = outcome.of(function()
    job:close()
  end)
  local failures = failures_of(job)
  code = run.interrupted and outcome.INTERRUPTED or closing ~= outcome.DONE and closing or code
    or tasks.unobserved_failures > 0 and outcome.SCRIPT_ERROR or outcome.of_failures(failures)

  local facts = summary.gather(job, progress, failures, code)
  if not args.quiet then
    io.stderr:write(summary.text(facts))
  end
  if args.report then
    require("su.cli.report").write(args.report, facts, progress.samples)
  end
  return code
end

return session
