--- The crawls of one run that name the same output. Each opens and closes the job, so that the output is there when it
--- returns, and the series tells it what it must know of the ones before.
local Feeder = require "su.crawl.feeder"
local options = require "su.util.options"

--- A crawl that begins so soon after another belongs to its round, however old that has grown meanwhile.
local LONGEST_GAP = 300

---@class su.Series
---@field private names table<string, true> Of its crawls in this round.
---@field private count integer How many those are.
---@field private round? integer
---@field private ended number When its last crawl did.
---@field private is_started_anew? boolean By --fresh, which does that once and not for each crawl.
---@field private hold? su.Stop Why its last crawl has left an earlier round's output in place.
local Series = {}
Series.__index = Series

---@type table<su.Run, table<string, su.Series>>
local by_run = setmetatable({}, { __mode = "k" })

---@param run su.Run
---@param recipe su.Recipe
---@return su.Series
function Series.of(run, recipe)
  local place = recipe.store or recipe.output or ""
  by_run[run] = by_run[run] or {}
  by_run[run][place] = by_run[run][place] or setmetatable({ names = {}, count = 0, ended = 0 }, Series)
  return by_run[run][place]
end

--- A later crawl may bring the rows that an earlier one lacked, so these count only when the run has ended.
---@param run su.Run
---@return su.Stop[]
function Series.holds(run)
  local holds = {}
  for _, series in pairs(by_run[run] or {}) do
    holds[#holds + 1] = series.hold
  end
  return holds
end

---@param recipe su.Recipe
---@return string
local function name_of(recipe)
  return recipe.name or Feeder.name_of(recipe.start)
end

--- The options of the job for its next crawl.
---@param recipe su.Recipe
---@param flags su.JobOptions Those of the command line.
---@return su.JobOptions
function Series:options_for(recipe, flags)
  local given = { output = recipe.output, store = recipe.store, keep_pages = flags.keep_pages }
  given.refresh = recipe.refresh and require("su.util.age").read(recipe.refresh, "refresh") or flags.refresh
  for _, name in ipairs { "replay", "retry_failed", "refetch_failed", "keep_going" } do
    given[name] = recipe[name] or flags[name]
  end
  given.fresh = recipe.fresh or flags.fresh and not self.is_started_anew
  local is_new = not self.names[name_of(recipe)]
  given.turn = {
    round = self.round,
    number = self.count + (is_new and 1 or 0),
    joins = is_new and math.abs(os.time() - self.ended) < LONGEST_GAP,
  }
  return given
end

--- A crawl has ended, and its job is closed.
---@param recipe su.Recipe
---@param job su.Job
function Series:add(recipe, job)
  local rounds, name = job.rounds, name_of(recipe)
  if not (rounds and job.store.lasts) then
    return
  elseif rounds.round.number ~= self.round then
    self.round, self.names, self.count = rounds.round.number, {}, 0
  end
  self.count, self.names[name], self.ended = self.count + (self.names[name] and 0 or 1), true, os.time()
  self.is_started_anew = self.is_started_anew or job.options.fresh and rounds.role == "current"
  self.hold = job.hold and options.merge({
    message = ("%s stays as it was, since its new round has no page or is not whole"):format(
      job.output.path or "the output"),
  }, job.hold)
end

return Series
