--- Finds a crawl in its job, and gives it what depends on that.
local Intake = require "su.job.intake"
local Mistakes = require "su.job.mistakes"
local json = require "su.json"
local options = require "su.util.options"

local beginning = {}

--- A crawl is known by its first rows, so it begins once there are some.
---@param crawl su.Crawl
---@param batch su.Batch Its own.
---@return boolean begun
function beginning.find_in_job(crawl, batch)
  local job, recipe, feeder = crawl.job, crawl.recipe, crawl.feeder
  batch:room() -- from here on an interrupt wakes it
  while not (feeder.rows[1] or feeder.done or job.options.is_fetch or job.run.interrupted) do
    batch:wait()
  end
  if job.run.interrupted or feeder.problem and not feeder.rows[1] then
    return false
  end
  local settings = crawl.client.settings
  crawl.note, crawl.reruns = job:begin_crawl({
    name = recipe.name,
    is_only = job.options.is_fetch,
    params = json.encode(options.merge(settings.params, recipe.params)),
    base = options.merge(settings.own, { params = options.merge(settings.own.params, recipe.params) }),
    input = feeder.path,
    rows = feeder.rows,
    links = crawl.links,
  }, recipe.keep_pages ~= false, recipe.rerun ~= false)
  crawl.keeps_pages = job.kept.keep_all and recipe.keep_pages ~= false
  crawl.links:resume(crawl.note, job.is_shared)
  local watches = not (recipe.keep_going or job.options.replay)
  crawl.mistakes = watches and Mistakes.open(job.store, crawl.note.number) or nil
  crawl.intake = Intake.new(crawl, crawl.note.number)
  job.destination.columns = recipe.columns
  if crawl.client.budget and job.is_shared then
    crawl.client.budget.allowance = (job.store --[[@as su.RedisStore]]):allowance()
  end
  return true
end

return beginning
