--- Whether a job keeps a history, and which of its runs may write to it.
local Recorder = require "su.history.recorder"
local Rounds = require "su.job.rounds"
local Timelines = require "su.history.timelines"
local json = require "su.json"

---@class su.JobHistory
---@field timelines su.Timelines
---@field recorder? su.Recorder A run has none if a later round than its own is under way.
---@field private store su.Store
---@field private rounds su.Rounds
---@field private options su.JobOptions
local History = {}
History.__index = History

--- A history costs little beside the parsing that `fetch` does for its fields. Any other job may be run only once, so
--- its history begins with --refresh, or with a --fresh that would delete a script's values.
---@param job { store: su.Store, rounds: su.Rounds, options: su.JobOptions, output: su.Output }
---@param realm string
---@return su.JobHistory?
function History.open(job, realm)
  local store, rounds, given, file = job.store, job.rounds, job.options, job.output.file
  local timelines = Timelines.open(store, realm)
  local is_empty, current = timelines:is_empty(), Rounds.decode(store:job_note("rounds")).current
  local is_worth_it = given.recipe and given.recipe[2] or not given.recipe and given.fresh and current
  if is_empty and not (given.refresh or store.folder and is_worth_it) then
    return nil
  end
  if is_empty and file and current and store:note("realm", current.number) == realm then
    require("su.job.earlier_outputs").take_in(timelines, store, current, file)
  end
  local terms = { round = rounds.round.number, words = given.recipe, command = given.command }
  local recorder = not rounds.is_superseded and Recorder.open(timelines, terms) or nil
  return setmetatable({ timelines = timelines, recorder = recorder, store = store, rounds = rounds, options = given },
    History)
end

--- What a script's new round has, if it has lost too much to replace the last one unasked.
---@return string?
function History:loss()
  return self.rounds.role == "refresh" and not self.options.keep_going and self.recorder and self.recorder:loss() or nil
end

--- Each worker of a fleet ends with all its records, and only the first writes them down.
---@private
---@param status? su.JobStatus
---@return boolean
function History:is_first_to_finish(status)
  local counts, recipe = status or {}, self.options.recipe or self.options.command
  local mark = json.encode { self.rounds.round.number, counts.done or 0, counts.failed or 0, recipe }
  local seen = self.store:job_note("recorded")
  return mark ~= seen and self.store:swap_job_note("recorded", mark, seen or false)
end

--- An output that stays for a fault of the run's shows that rows are missing from the run, and not from their sites.
---@param report su.JobReport
---@param is_whole boolean
---@param is_published? boolean
function History:finish(report, is_whole, is_published)
  local recorder, role = self.recorder, self.rounds.role
  if recorder and role ~= "fresh" and (self.store.folder or is_whole and self:is_first_to_finish(report.status)) then
    recorder:update(is_whole and not (self.rounds.awaits_crawls or report.old_output_stays and role == "current"))
    if is_whole or is_published then
      recorder:announce()
    end
  end
end

function History:close()
  if self.recorder then
    self.recorder:close()
  end
end

return History
