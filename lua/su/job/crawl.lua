--- A crawl's loop: it claims visits from the job, keeps the gate fed, runs handlers, and commits what they did.
local Batch = require "su.request.batch"
local Feeder = require "su.job.feeder"
local Handlers = require "su.job.handlers"
local Kept = require "su.job.kept"
local Links = require "su.job.links"
local Templates = require "su.job.templates"
local Visit = require "su.job.visit"
local beginning = require "su.job.crawl_beginning"
local counters = require "su.request.counters"
local ending = require "su.job.crawl_ending"
local errors = require "su.errors"
local messages = require "su.util.messages"
local options = require "su.util.options"
local scheduler = require "su.runtime.scheduler"
local tasks = require "su.runtime.tasks"
local traceback = require "su.util.traceback"

local MOST_REPLAYS, REPLAY_BYTES = 32, 8 * 2 ^ 20

---@class su.Crawl
---@field recipe su.Recipe
---@field job su.Job
---@field client su.Client
---@field links su.Links
---@field handlers su.Handlers
---@field result su.CrawlResult
---@field private batch su.Batch
---@field feeder su.Feeder
---@field intake su.Intake
---@field note su.CrawlNote
---@field private templates su.Templates
---@field step su.Step The store's last word.
---@field keeps_pages boolean
---@field reruns boolean All its handlers run again.
---@field private replaying integer Visits with kept answers that are not finished.
---@field sites_given_up table<string, true> Their outages have outlasted the patience.
---@field mistakes? su.Mistakes
---@field private has_synced? boolean
---@field private problem? any
local Crawl = {}
Crawl.__index = Crawl

--- Raises on a mistake in a link now, while its author can still be told.
---@param link su.Link
function Crawl:check(link)
  if not self.recipe.handlers[link.handler or "start"] then
    options.misuse(messages.unknown("handler", link.handler or "start", self.recipe.handlers))
  end
  self.templates:number_check(link)
  self.templates:of(link)
end

function Crawl:wake()
  scheduler.wake(self.batch)
end

--- Whether kept pages are still to be handled, which may follow links. Until its earlier rows are back, they wait.
---@return boolean
function Crawl:is_replaying()
  return self.replaying + self.step.replays > 0 and not self.intake:is_catching_up()
end

--- How many pages it still has to do, if that can be told.
---@return number?
function Crawl:pages_left()
  local unread = self.feeder:rows_left()
  return unread and unread + self.result.unfinished + (self.intake and self.intake.passed.size or 0)
end

---@private
---@param kind string
function Crawl:stop_for(kind)
  if not self.result.stopped then
    self.result.stopped = kind
    self.batch:end_back_offs()
  end
end

--- Counts a page on which something may be wrong, and stops the buying if that is so on the first ones.
---@param suspect su.Suspect
---@param problem? string
function Crawl:watch_for_mistake(suspect, problem)
  if self.mistakes and self.mistakes:count(suspect, problem) then
    self.batch:stop_buying()
    self:stop_for("mistake")
  end
end

--- A visit that was interrupted commits nothing.
---@param visit su.Visit
function Crawl:conclude(visit)
  local work = self.job:work_of(self.note.number)
  visit:close()
  self.replaying = self.replaying - (visit.is_replay and 1 or 0)
  if not visit.interrupted then
    local counter = visit.err and "failed" or "done"
    self.result[counter] = self.result[counter] + 1
    self.links:note_followed(visit.links)
    if self.mistakes and self.mistakes:is_sample(visit, self.reruns) then
      self:watch_for_mistake(self.mistakes:handler(visit.link.handler or "start"), visit.err and visit.err.message)
    end
    table.insert(work.outcomes, visit)
  elseif visit.interrupted == "site" then
    self.sites_given_up[Links.site_of(visit.link)] = true
    table.insert(work.returns, visit.ticket)
  elseif visit.interrupted ~= "cancelled" then
    self:stop_for(visit.interrupted)
  elseif self.job.is_shared and not self.job.run.interrupted then
    table.insert(work.returns, visit.ticket) -- this worker was out of touch
  else
    self.job.stopped = true
  end
  self:wake()
end

---@private
---@param visit su.Visit
---@param err su.Error
function Crawl:fail(visit, err)
  local stops = errors.stops_work(err.kind)
  if err.outage == "site" and self.job.options.refresh then
    counters.fail(err) -- or one dead site would keep every round from ending
  elseif err.kind == "cancelled" or err.outage or stops and self.job.is_shared then
    visit:interrupt(err) -- in a fleet, a worker that can still send gets it
    return self:conclude(visit)
  elseif stops then
    self:stop_for(err.kind)
  end
  -- The next run checks an unexpected page again, which costs nothing.
  visit:fail(err, Kept.class_of(err) == "passing" or err.kind == "unexpected")
  self.handlers:add(visit)
end

---@private
---@param visit su.Visit
---@param page su.Page
function Crawl:receive(visit, page)
  if visit:receive(page) then
    self.handlers:add(visit)
  else
    self:conclude(visit)
  end
end

--- The page of an earlier row of `fetch`, from that row's record.
---@param record table
---@param url string
---@return su.Page
local function page_from(record, url)
  return options.merge(record, { url = url, final_url = record.final_url or url })
end

---@private
---@param claim su.Claim
---@param keep boolean
function Crawl:begin(claim, keep)
  local visit = Visit.new(self, claim, keep)
  local link, job = visit.link, self.job
  visit.is_kept = claim.is_replay or claim.stored and true
  self.replaying = self.replaying + (visit.is_replay and 1 or 0)
  if link.problem then
    scheduler.report(messages.printable(link.problem))
    local err = errors.new { kind = "invalid_request", message = link.problem, url = link.url, attempts = 0 }
    counters.fail(err)
    return self:fail(visit, err)
  elseif claim.written then
    return self:receive(visit, page_from(job.destination:read(claim.written[1], claim.written[2]), link.url))
  end
  local template = self.templates:of(link)
  ---@type su.KeptRef
  local ref = {
    kept = job.kept,
    key = claim.page,
    plain = self.links.canonical and select(2, self.links:page_keys(link)),
    asked = template:digest(),
    changed = self.note.params ~= self.note.first_params or nil,
    stored = claim.stored,
    lastmod = link.once and link.data and link.data.lastmod or nil,
  }
  if link.never_buy and not job.kept:has(ref) then
    job.rows_without_page = job.rows_without_page + 1
    return self:conclude(visit)
  end
  visit:use(ref)
  self.batch:add(template, link.url, ref, visit)
end

--- Whether it takes on nothing more.
---@return boolean
function Crawl:is_halted()
  return self.job.run.interrupted or self.problem ~= nil or self.result.stopped ~= nil and not self.reruns
end

--- After a stop for money, the kept pages are still handled, so that the output has all that was paid for.
---@private
---@return integer new
---@return integer replays
function Crawl:wanted()
  if self:is_halted() then
    return 0, 0
  end
  local room = self.batch:room() - self.handlers.unfinished
  local most = math.max(1, math.min(MOST_REPLAYS, math.floor(REPLAY_BYTES / self.batch.page_bytes)))
  local replays = math.max(0, math.min(most, most + room))
  local kept_come_first = self.recipe.max_pages and self.replaying > 0
    or self.mistakes and self.mistakes.is_expected and (self.replaying + self.step.replays > 0 or not self.has_synced)
  if self.result.stopped or self.job.options.replay or kept_come_first then
    return 0, replays
  end
  return math.max(0, room), replays
end

--- How many visits each site may get, and how many any other. Nil is no limit.
---@return table<string, integer>?
---@return integer?
function Crawl:site_rooms()
  local rooms, others = self.batch:site_room()
  for site in pairs(self.sites_given_up) do
    rooms = rooms or {}
    rooms[site] = 0
  end
  return rooms, others
end

--- Commits what has happened, offers rows, and starts what there is room for.
---@private
---@param only_offer? boolean
function Crawl:sync(only_offer)
  local job, intake = self.job, self.intake
  local work = job:work_of(self.note.number)
  local want, want_replays = self:wanted()
  local rows_may_come = not (intake:is_exhausted() or job.output.holds_pages)
  work.site_room, work.other_site_room = self:site_rooms()
  intake:offer(work, want)
  work.max_pages = self.recipe.max_pages
  work.want = only_offer and 0 or want
  work.want_replays = job.resumed and (only_offer and 0 or want_replays) or nil
  self.step = job:sync(self.note.number)
  self.has_synced = true
  self:stand_still_if_closed()
  intake.rows:resolve(work.offers, self.step.conflicts)
  self.result.duplicates = intake.rows.repeats
  self.result.unfinished = self.step.unfinished
  for _, claim in ipairs(self.step.claims) do
    self:begin(claim, self.keeps_pages or rows_may_come or claim.is_shared == true)
  end
end

--- The script has ended in another task, and the process is about to.
---@private
function Crawl:stand_still_if_closed()
  while self.job.closed do
    tasks.park {}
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
      self:receive(request.tag, request.page)
      request.page, request.result = nil, nil -- the request is old by now, and only a full collection would free these
    end
  end
end

---@private
---@return boolean
function Crawl:has_work()
  local job, step = self.job, self.step
  local work = job:work_of(self.note.number)
  if work.outcomes[1] or work.returns[1] or job.is_shared and job.kept.unsaved:has_any() then
    return true
  end
  local want, want_replays = self:wanted()
  return want > 0 and step.waiting > 0 or want_replays > 0 and step.replays > 0 or self.intake:has_news(want)
end

--- Asked when there is nothing to do at this moment.
---@private
---@return boolean
function Crawl:is_over()
  if self.batch.size + self.handlers.unfinished > 0 then
    return false
  elseif self:is_halted() then
    return true
  elseif self.intake:is_waiting((self:wanted())) then
    return false
  elseif not self.job.is_shared then
    return true
  end
  local rows_may_come = self.step.input == "being read" and not self.feeder.problem
  return self.step.unfinished == 0 and not rows_may_come or next(self.sites_given_up) ~= nil
end

---@private
function Crawl:loop()
  local batch, handlers, job = self.batch, self.handlers, self.job
  local on_change = scheduler.waker(batch)
  local site_changed = false
  function batch.on_site_change()
    site_changed = true
  end
  while self.intake:is_catching_up() and self.feeder.rows[1] and not self:is_halted() do
    self:sync(true)
    Handlers.give_way()
  end
  self:sync()
  while true do
    self:stand_still_if_closed()
    self:collect()
    -- Redis has no inbox. Saving every page first would double the writing, so only slow handlers wait for that.
    if job.is_shared and handlers.slow and job.kept.unsaved:has_any() then
      self:sync()
    end
    if handlers.arrived.size > 0 then
      handlers:take_turn()
      self:stand_still_if_closed()
    end
    -- A request that backs off leaves room at its site, with no outcome that would make the store look.
    if batch.values or site_changed and batch.failing > 0 or self:has_work() then
      batch.values, site_changed = nil, false
      self:sync()
    end
    if handlers.arrived.size == 0 and not self:has_work() then
      if self:is_over() then
        return
      elseif self:wanted() > 0 then
        job.store:watch(self.note.number, on_change)
      end
      if not batch.values then
        handlers:watch_the_last(batch.size == 0 and self.feeder.done == true)
        batch:wait()
      end
    end
  end
end

---@private
function Crawl:complete()
  if beginning.find_in_job(self, self.batch) then
    self:loop()
    ending.after_loop(self)
  end
end

---@param recipe su.Recipe
---@param client su.Client
---@param job su.Job
---@return su.CrawlResult
function Crawl.run(recipe, client, job)
  local self = setmetatable({
    recipe = recipe,
    client = client,
    job = job,
    links = Links.new(recipe),
    batch = Batch.new(client, true),
    templates = Templates.new(recipe, client, job),
    step = { claims = {}, conflicts = {}, waiting = 0, replays = 0, unfinished = 0, full = false },
    result = { done = 0, failed = 0, duplicates = 0, unfinished = 0 },
    replaying = 0,
    sites_given_up = {},
  }, Crawl)
  self.batch.on_page = Visit.label
  self.handlers = Handlers.new(self)
  self.feeder = Feeder.new(self, self.batch)
  local run = job.run
  run.latest_crawl = self
  run.crawls[self] = true
  local fine, problem = traceback.pcall(self.complete, self)
  run.crawls[self] = nil
  self.batch:abandon()
  self.feeder.task:cancel()
  self.handlers:cancel()
  self.handlers:watch(nil)
  if fine then
    problem = self.problem or not self.feeder.interruption and self.feeder.problem or nil
  end
  ending.at_last(self, problem ~= nil)
  if problem then
    error(problem, 0)
  end
  return self.result
end

return Crawl
