--- What `run` and `fetch` have in common: the job, progress, the summary and the exit code.
local Job = require "su.job.job"
local Progress = require "su.cli.progress"
local Series = require "su.job.series"
local counters = require "su.request.counters"
local ending = require "su.cli.ending"
local options = require "su.util.options"
local outcome = require "su.cli.outcome"
local scheduler = require "su.runtime.scheduler"
local summary = require "su.cli.summary"
local tasks = require "su.runtime.tasks"
local totals = require "su.request.totals"

local session = {}

--- Closes the run's job, and those of recipes that were still running.
---@param run su.Run
---@param finished boolean
---@return integer? code If one could not be completed.
local function close_jobs(run, finished)
  local code
  for job in pairs(Job.all(run)) do
    local status = outcome.of(function()
      job:close(finished)
    end)
    if status ~= outcome.DONE then
      code = status
    end
  end
  return code
end

--- Says which outputs stay those of an earlier round, the run's own and those that its recipes name.
---@param job su.Job
local function note_holds(job)
  local holds = Series.holds(job.run)
  holds[#holds + 1] = job.hold
  for _, hold in ipairs(holds) do
    job.run:note_stop(hold)
    if hold.message then
      scheduler.report(hold.message)
    end
  end
end

---@param job su.Job
---@param failures su.Failures
---@return integer
local function code_of_finished(job, failures)
  if tasks.unobserved_failures > 0 then
    return outcome.SCRIPT_ERROR
  end
  for _, kind in ipairs { "outage", "input", "mistake", "loss", "outdated" } do
    if job.run.stops[kind] then
      return outcome.STOPPED
    end
  end
  local code = outcome.of_failures(failures)
  if code == outcome.DONE and job.missing > 0 then
    return outcome.SOME_FAILED
  end
  return code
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
  local given = options.merge(run.job_flags)
  if not (given.output or given.store or given.recipe) then
    given.refresh = nil -- it is for the jobs that the script's recipes name
  end
  local job = Job.open(run, given)
  run:set_context(job)
  totals.start()
  local progress = Progress.start(run, args.quiet, args.output ~= nil or args.store ~= nil)
  local code, finished = ending.run(run, process, work)
  progress:stop()
  code = close_jobs(run, finished and tasks.unobserved_failures == 0) or code
  note_holds(job)
  local failures = options.merge(counters.failures, job.report.failures)
  if process.was_signalled() then
    code = outcome.INTERRUPTED
  end
  code = code or code_of_finished(job, failures)

  for _, warning in ipairs(summary.warnings(job, code)) do
    scheduler.report(warning)
  end
  local facts = summary.gather(job, progress, failures, code)
  if not args.quiet then
    io.stderr:write(summary.text(facts))
  end
  if args.report then
    require("su.cli.report").write(args.report, facts, progress.samples, job)
  end
  return code
end

return session
