--- A run in which clients need no key and reach nothing, and `su.crawl` only hands over its recipe.
local Run = require "su.runtime.run"
local options = require "su.util.options"
local tasks = require "su.runtime.tasks"
local traceback = require "su.util.traceback"

local NO_ACCOUNT = { key = "never-sent", gate = "process", cache = false }

---@class su.Offline
---@field recipe? su.Recipe That of the crawl which was wanted, once the script has come to it.
---@field client? su.Client
---@field private wanted integer|string
---@field private count integer
---@field private script? su.Task
local Offline = {}
Offline.__index = Offline

--- Runs `work` as a task, and raises its error with the traceback in the message, where a test runner shows it.
---@param context su.Context
---@param work function
function Offline.call(context, work)
  local trace
  tasks.spawn(function()
    local task = assert(tasks.running())
    task.context = context
    xpcall(work, function(problem)
      trace = not task.cancelled and traceback.of(problem) or nil
    end)
  end):wait()
  if trace then
    error(trace, 0)
  end
end

--- The crawls before the wanted one end at once, and what follows that one does not run.
---@package
---@param recipe su.Recipe
---@param client su.Client
---@return su.CrawlResult
function Offline:take_crawl(recipe, client)
  self.count = self.count + 1
  if self.recipe then
    options.misuse("su.test runs one handler, and no crawl inside it")
  elseif self.count == self.wanted or recipe.name == self.wanted then
    self.recipe, self.client = recipe, client
    self.script:cancel()
    assert(tasks.running()):cancel()
  end
  return { done = 0, failed = 0, duplicates = 0, unfinished = 0 }
end

--- Runs a script up to the wanted crawl.
---@param context su.Context
---@param script function
function Offline:find_crawl(context, script)
  Offline.call(context, function()
    self.script = tasks.running()
    script()
  end)
end

--- Has such a run current while `work` runs.
---@param given { provider?: string, crawl?: integer|string }
---@param context su.Context
---@param work fun(offline: su.Offline)
function Offline.within(given, context, work)
  local self, outer, path = setmetatable({ wanted = given.crawl or 1, count = 0 }, Offline), Run.current(), package.path
  local run = Run.new {
    defaults = { provider = given.provider },
    overrides = NO_ACCOUNT,
    crawler = function(recipe, client)
      return self:take_crawl(recipe, client)
    end,
  }
  run:set_context(context)
  run:enter()
  local fine, problem = traceback.pcall(work, self)
  outer:enter()
  package.path = path
  if not fine then
    error(problem, 0)
  end
end

return Offline
