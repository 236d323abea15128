--- A crawl: takes requests from the job's store, keeps the gate fed, runs handlers, and commits what they did.
local Batch = require "su.request.batch"
local Client = require "su.client"
local Feeder = require "su.job.feeder"
local Handlers = require "su.job.handlers"
local Job = require "su.job.job"
local Visit = require "su.job.visit"
local errors = require "su.errors"
local json = require "su.json"
local options = require "su.util.options"
local scheduler = require "su.runtime.scheduler"
local settings = require "su.request.settings"
local counters = require "su.request.counters"
local messages = require "su.util.messages"

---@class su.Recipe: su.JobOptions
---@field start string|su.Link|(string|su.Link)[]|function
---@field handlers table<string, fun(page: su.CrawlPage)> Start URLs go to the one called "start".
---@field on_error? fun(err: su.Error, link: su.Link) May emit a record for a request that failed.
---@field client? su.Client
---@field params? table The vendor's parameters, for every request.
---@field max_depth? integer Start URLs have depth 0.
---@field max_pages? integer
---@field hosts? string[] Links are followed only to these and their subdomains.
---@field columns? string[] The CSV columns that come first.

---@class su.CrawlResult
---@field done integer Pages handled in this run.
---@field failed integer
---@field duplicates integer Start requests that the job had already.
---@field unfinished integer
---@field stopped? string "interrupted", or the kind of the error that stopped the work.

local RECIPE_TYPES = {
  start = "string, table or function", handlers = "table", on_error = "function", client = "table", params = "table",
  max_depth = "count", max_pages = "count", hosts = "table", columns = "table",
  output = "string", store = "string", fresh = "boolean", retry_failed = "boolean",
}

---@class su.Crawl
---@field recipe su.Recipe
---@field job su.Job
---@field batch su.Batch
---@field result su.CrawlResult
---@field feeder su.Feeder
---@field client su.Client
---@field private number integer
---@field private templates table<string, su.Template>
---@field private work su.Work What the next step will commit.
---@field private handlers su.Handlers
---@field private unsaved table<su.Visit, su.Request>
---@field private step su.Step
---@field problem? any
local Crawl = {}
Crawl.__index = Crawl

---@return su.Work
local function no_work()
  return { offers = {}, saves = {}, outcomes = {}, returns = {}, want = 0 }
end

---@private
---@param link su.Link
---@return su.Template
function Crawl:template_for(link)
  local special = link.method or link.body or link.headers
  local name = link.params and (link.endpoint or "fetch") .. json.encode(link.params) or link.endpoint or "fetch"
  local template = not special and self.templates[name]
  if not template then
    template = self.client:prepare(link.endpoint or "fetch", options.merge(self.recipe.params, link.params),
      { method = link.method, body = link.body, headers = link.headers })
    if template.spec then
      template.spec.needs_lease = self.job.store.shared
    end
    self.templates[name] = not special and template or self.templates[name]
  end
  return template
end

--- Raises on a mistake in a link now, while its author can still be told.
---@param link su.Link
function Crawl:check(link)
  if not self.recipe.handlers[link.handler or "start"] then
    options.misuse(messages.unknown("handler", link.handler or "start", self.recipe.handlers))
  end
  self:template_for(link)
end

---@param visit su.Visit
function Crawl:conclude(visit)
  local counter = visit.outcome.error and "failed" or "done"
  visit.over, self.result[counter] = true, self.result[counter] + 1
  if not visit.outcome.error then
    self.unsaved[visit] = nil
  end
  self.work.outcomes[#self.work.outcomes + 1] = visit.outcome
  scheduler.wake(self.batch)
end

---@private
---@param visit su.Visit
---@param err su.Error
function Crawl:fail(visit, err)
  local stops = errors.stops_work(err.kind)
  self.result.stopped = self.result.stopped or stops and err.kind or nil
  if err.kind == "cancelled" then
    self.work.returns[#self.work.returns + 1] = not self.job.run.interrupted and visit.outcome.ticket or nil
  elseif not (stops and self.job.store.shared) then -- otherwise it goes to a worker that can still send
    visit.err = err
    visit:fail(err, stops)
    self.handlers:add(visit)
  end
end

---@private
---@param visit su.Visit
function Crawl:begin(visit)
  local link = visit.link
  if visit.page then
    self.handlers:add(visit)
  elseif link.problem then
    scheduler.report(messages.printable(link.problem))
    local err = errors.new { kind = "invalid_request", message = link.problem, url = link.url, attempts = 0 }
    counters.fail(err)
    self:fail(visit, err)
  else
    self.batch:add(self:template_for(link), link.url, visit)
  end
end

---@private
---@return boolean
function Crawl:is_stopping()
  return self.job.run.interrupted or self.problem ~= nil or (self.result.stopped ~= nil and self.job.store.shared)
end

---@private
---@return integer
function Crawl:room()
  return self:is_stopping() and 0 or math.max(0, self.batch:room() - self.handlers.unfinished)
end

--- Commits what has happened, and starts what there is room for.
---@private
function Crawl:sync()
  local work = self.work
  self.work = no_work()
  for visit, request in pairs(self.unsaved) do
    work.saves[#work.saves + 1], self.unsaved[visit] = visit:save(request), nil
  end
  work.want, work.max_pages = self:room(), self.recipe.max_pages
  if self.step.waiting < work.want and not self.step.full then
    work.offers = self.feeder:take()
  end
  self.step = self.job:sync(self.number, work)
  self.result.duplicates = self.result.duplicates + self.step.duplicates
  self.result.unfinished = self.step.unfinished
  for _, claim in ipairs(self.step.claims) do
    self:begin(Visit.new(self, claim))
  end
end

--- A policy's error stops the crawl, but only after what is in flight has been kept.
---@private
function Crawl:collect()
  while true do
    local fine, request = pcall(self.batch.poll, self.batch)
    if not fine then
      self.problem = self.problem or request
    elseif not request then
      return
    elseif request.err then
      self:fail(request.tag, request.err)
    else
      request.tag.page, self.unsaved[request.tag] = request.page, request
      self.handlers:add(request.tag)
    end
  end
end

---@private
---@return boolean
function Crawl:has_work()
  local work, feedable = self.work, self.feeder.entries[1] and not self.step.full
  return (work.outcomes[1] or work.returns[1] or next(self.unsaved)
    or self:room() > 0 and (self.step.waiting > 0 or feedable)) and true or false
end

function Crawl:loop()
  local on_change = scheduler.waker(self.batch)
  self:sync()
  while true do
    self:collect()
    -- Saving every page first would double the writing, so it is done only where a crash could cost much.
    if self.handlers.slow and next(self.unsaved) then
      self:sync()
    end
    if self.handlers.arrived.size > 0 then
      self.handlers:take_turn()
    end
    if self.batch.values or self:has_work() then
      self.batch.values = nil
      self:sync()
    end
    if self.handlers.arrived.size == 0 and not self:has_work() then
      local fed = self.step.full or self.feeder.done and not self.feeder.entries[1]
      local idle = self.batch.size + self.handlers.unfinished == 0
      if idle and (self:is_stopping() or fed and self.step.unfinished == 0) then
        return
      elseif self:room() > 0 then
        self.job.store:watch(self.number, on_change)
      end
      if not self.batch.values then
        self.batch:wait()
      end
    end
  end
end

---@param recipe su.Recipe
---@param client su.Client
---@param job su.Job
---@return su.CrawlResult
function Crawl.run_in(recipe, client, job)
  local self = setmetatable({
    recipe = recipe,
    client = client,
    job = job,
    number = job:begin_crawl(options.merge(client.settings.params, recipe.params)),
    batch = Batch.new(client),
    templates = setmetatable({}, { __mode = "v" }),
    work = no_work(),
    unsaved = {},
    step = { claims = {}, waiting = 0, unfinished = 0, duplicates = 0, full = false },
    result = { done = 0, failed = 0, duplicates = 0, unfinished = 0 },
  }, Crawl)
  if client.budget and job.store.shared then
    client.budget.allowance = (job.store --[[@as su.RedisStore]]):allowance()
  end
  self.handlers = Handlers.new(recipe, function(visit)
    self:conclude(visit)
  end)
  self.feeder = Feeder.start(self)
  job.run.latest_crawl = self
  job.run.crawls[self] = true
  local fine, problem = pcall(self.loop, self)
  job.run.crawls[self] = nil
  self.batch:abandon()
  self.feeder.task:cancel()
  job.destination.columns = recipe.columns or self.feeder:leading_columns()
  problem = not fine and problem or self.problem or self.feeder.problem
  if problem then
    error(problem, 0)
  end
  self.result.stopped = self.job.run.interrupted and "interrupted" or self.result.stopped
  return self.result
end

---@param run su.Run
---@param recipe su.Recipe
---@return su.CrawlResult
function Crawl.run(run, recipe)
  options.check("su.crawl", recipe, RECIPE_TYPES)
  if not (recipe and recipe.start and recipe.handlers) then
    options.misuse("su.crawl needs start and handlers")
  end
  local given = run.job and run.job.options or {}
  local gate = not run.defaults.gate and settings.gate_for(given.store or recipe.store) or nil
  local client = recipe.client or Client.new(run, { gate = gate })
  local problem = client:prepare("fetch", recipe.params).problem
  if problem then
    options.misuse(problem)
  end
  if run.job and (given.output or given.store or not (recipe.output or recipe.store)) then
    return Crawl.run_in(recipe, client, run.job)
  end
  local job = Job.open(run, {
    output = recipe.output, store = recipe.store,
    fresh = recipe.fresh or given.fresh, retry_failed = recipe.retry_failed or given.retry_failed,
  })
  local fine, result = pcall(Crawl.run_in, recipe, client, job)
  job:close()
  return fine and result or error(result, 0)
end

return Crawl
