--- su.crawl: checks a recipe, and runs it in the run's job or in one of its own.
local Client = require "su.client"
local Job = require "su.job.job"
local Series = require "su.job.series"
local options = require "su.util.options"
local scheduler = require "su.runtime.scheduler"
local settings = require "su.request.settings"
local tasks = require "su.runtime.tasks"

---@class su.Recipe
---@field start string|su.Link|(string|su.Link)[]|function
---@field handlers table<string, fun(page: su.CrawlPage)> Start URLs go to the one called "start".
---@field on_error? fun(err: su.Error, link: su.Link) May emit a record for a request or a handler that failed.
---@field client? su.Client
---@field params? table The vendor's parameters, for every request.
---@field routes? su.Routes|false In place of the client's, as is the next.
---@field expect? su.Expect|false
---@field max_depth? integer Start URLs have depth 0.
---@field max_pages? integer
---@field hosts? string[] Links are followed only to these sites and their subdomains.
---@field allow? string|string[] Lua patterns, of which a link must have one to be followed.
---@field deny? string|string[] Lua patterns, of which it must have none.
---@field canonical? fun(url: string): string? URLs for which it returns the same are one page.
---@field columns? string[] Those that come first in a table. "*" stands for `url` and the input's.
---@field name? string Tells it from the job's other crawls, in place of its first rows.
---@field keep_pages? boolean False keeps a page only until its handler has succeeded.
---@field rerun? boolean False runs no handler again that has succeeded, but for a replay.
---@field adapt? fun(line: string, old: su.Link, new: su.Link): string Only `fetch` has it: a record for an edited row.
---@field output? string
---@field store? string
---@field fresh? boolean
---@field replay? boolean
---@field refresh? string|number An age after which a finished job starts a new round, such as "20h".
---@field keep_going? boolean Although a handler fails on its first pages, or a round has lost most of its records.
---@field retry_failed? boolean
---@field refetch_failed? boolean

---@class su.CrawlResult
---@field done integer Pages handled in this run, kept ones too.
---@field failed integer
---@field duplicates integer Start rows with the request of an earlier one.
---@field unfinished integer
---@field stopped? string "interrupted", "mistake", "loss", or the kind of the error that stopped the work.

local RECIPE_TYPES = {
  start = "string, table or function", handlers = "table", on_error = "function", client = "table", params = "table",
  max_depth = "count", max_pages = "count", hosts = "table", canonical = "function", columns = "table",
  allow = "string or table", deny = "string or table", routes = "string, table or boolean",
  expect = "string, function or boolean",
  name = "string", keep_pages = "boolean", rerun = "boolean", output = "string", store = "string",
  fresh = "boolean", replay = "boolean", retry_failed = "boolean", refetch_failed = "boolean",
  refresh = "string or number", keep_going = "boolean",
}

local recipes = {}

---@param run su.Run
---@param recipe su.Recipe
---@param client su.Client
---@return su.CrawlResult
local function run_in_own_job(run, recipe, client)
  local series = Series.of(run, recipe)
  local job = Job.open(run, series:options_for(recipe, run.job_flags or {}))
  local fine, result = pcall(job.crawl, job, recipe, client)
  local task = tasks.running()
  if job.answers and not (task and task:is_done()) then -- a cancelled task cannot wait
    pcall(job.answers.await, job.answers)
  end
  job:close(fine)
  series:add(recipe, job)
  if not fine then
    error(result, 0)
  end
  if job.hold and job.hold.kind == "loss" and not job.rounds.awaits_crawls then
    result.stopped = result.stopped or "loss"
    if not run.job_flags then -- the command says it when the script has ended
      scheduler.report(job.hold.message --[[@as string]])
    end
  end
  return result
end

--- Runs a recipe that needs no check.
---@param run su.Run
---@param recipe su.Recipe
---@return su.CrawlResult
function recipes.run(run, recipe)
  local flags = run.job_flags or {}
  if run.max_pages or flags.keep_going then
    local most = run.max_pages and math.min(run.max_pages, recipe.max_pages or run.max_pages)
    recipe = options.merge(recipe, { max_pages = most, keep_going = flags.keep_going })
  end
  local gate = not run.defaults.gate and settings.gate_for(flags.store or recipe.store) or nil
  local client = recipe.client or Client.new(run, { gate = gate, routes = recipe.routes })
  local problem = client:prepare("fetch", recipe.params, { routes = recipe.routes, expect = recipe.expect }).problem
  if problem then
    options.misuse(problem)
  elseif run.crawler then
    return run.crawler(recipe, client)
  elseif not flags.command or (recipe.output or recipe.store) and not (flags.output or flags.store) then
    return run_in_own_job(run, recipe, client)
  elseif recipe.refresh and not flags.refresh then
    options.misuse("the job is the command line's, so give --refresh there, and not in the recipe")
  end
  return (run.context --[[@as su.Job]]):crawl(recipe, client)
end

---@param run su.Run
---@param recipe su.Recipe
---@return su.CrawlResult
function recipes.check_and_run(run, recipe)
  options.check("su.crawl", recipe, RECIPE_TYPES)
  if not (recipe and recipe.start and recipe.handlers) then
    options.misuse("su.crawl needs start and handlers")
  end
  return recipes.run(run, recipe)
end

return recipes
