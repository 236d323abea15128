--- A crawl's loop: it claims visits from its frontier, keeps the gate fed, runs handlers, and commits what they did.
local Batch = require "su.request.batch"
local Feeder = require "su.crawl.feeder"
local Handlers = require "su.crawl.handlers"
local Intake = require "su.crawl.intake"
local Links = require "su.crawl.links"
local Mistakes = require "su.crawl.mistakes"
local Templates = require "su.crawl.templates"
local Visit = require "su.crawl.visit"
local Walls = require "su.crawl.walls"
local counters = require "su.request.counters"
local errors = require "su.errors"
local kept = require "su.store.kept"
local messages = require "su.util.messages"
local scheduler = require "su.runtime.scheduler"
local stores = require "su.store.store"
local tasks = require "su.runtime.tasks"
local totals = require "su.request.totals"
local traceback = require "su.util.traceback"

local MOST_REPLAYS, REPLAY_BYTES = 32, 8 * 2 ^ 20

local FIRST_STEP = { claims = {}, waiting = 0, replays = 0, unfinished = 0, full = false, repeats = 0 }

---@class su.Crawl: su.VisitHost
---@field job su.Job
---@field client su.Client
---@field feeder su.Feeder
---@field step su.Step The frontier's last word.
---@field stop? su.Stop Why it buys nothing more.
---@field keeps_pages boolean
---@field private result su.CrawlResult
---@field private batch su.Batch
---@field private handlers su.Handlers
---@field private intake su.Intake
---@field private frontier su.Frontier
---@field private work su.Work What the next step will commit.
---@field private reruns boolean All its handlers run again.
---@field private replaying integer Visits that need nothing bought, and are not finished.
---@field private sites_given_up table<string, su.Stop> Their outages have outlasted the patience.
---@field private mistakes? su.Mistakes
---@field private on_verdict su.Verdict
---@field private problem? any
local Crawl = {}
Crawl.__index = Crawl

---@param recipe su.Recipe
---@param client su.Client
---@param job su.Job
---@return su.Crawl
function Crawl.new(recipe, client, job)
  local self = setmetatable({
    recipe = recipe,
    client = client,
    job = job,
    links = Links.new(recipe),
    batch = Batch.new(client, true),
    step = FIRST_STEP,
    work = stores.no_work(),
    result = { done = 0, failed = 0, duplicates = 0, unfinished = 0 },
    walls = Walls.new(job.store),
    replaying = 0,
    sites_given_up = {},
    keeps_pages = job:keeps_pages(recipe),
  }, Crawl)
  self.reruns = job:reruns(recipe)
  self.templates = Templates.new(recipe, client, { is_stored = not self.reruns, needs_lease = job.store.needs_lease })
  self.handlers = Handlers.new(self)
  self.batch.on_page = Visit.label
  function self.on_verdict(visit, is_wall)
    self:decide(visit, is_wall)
  end
  return self
end

function Crawl:line(record)
  return self.frontier:line(record)
end

function Crawl:scope(visit, name)
  return self.job:scope(visit, name, self.links.canonical)
end

function Crawl:outer_context()
  return self.job
end

function Crawl:on_requests(visit, are_open)
  self.job.stalls:watch(not are_open and visit.key or nil)
  self:wake()
end

function Crawl:wake()
  scheduler.wake(self.batch)
end

--- For a source of rows, whose own request has failed.
function Crawl:count_failure()
  self.result.failed = self.result.failed + 1
end

--- Whether kept pages are still to be handled, which may follow links. Until its earlier rows are back, they wait.
---@return boolean
function Crawl:is_replaying()
  return self.replaying + self.step.replays > 0 and not self.intake:is_catching_up()
end

--- How many pages it still has to do, if that can be told.
---@return number?
function Crawl:pages_left()
  local unread = self.feeder and self.feeder:rows_left()
  return unread and unread + self.step.unfinished
end

--- Whether it takes on nothing more. After a mere stop, it still handles the pages that are paid for.
---@return boolean
function Crawl:is_halted()
  return self.job.run.interrupted or self.problem ~= nil
end

---@private
---@param stop su.Stop
function Crawl:stop_for(stop)
  if not self.stop then
    self.stop = stop
    self.batch:end_back_offs()
  end
end

--- Counts a page on which something may be wrong, and stops the buying if that is so on the first ones.
---@param suspect su.Suspect
---@param problem? string
function Crawl:watch_for_mistake(suspect, problem)
  local mistake = self.mistakes and self.mistakes:count(suspect, problem)
  if mistake then
    self.batch:stop_buying()
    self:stop_for { kind = "mistake", message = mistake }
  end
end

--- A visit that was left undone goes back to the frontier. In a replay it stays undone, as a page that is lacking.
---@private
---@param visit su.Visit
---@param stop su.Stop
function Crawl:give_back(visit, stop)
  if stop.err and stop.err.outage == "site" then
    self.sites_given_up[Links.site_of(visit.link)] = stop
  elseif stop.kind ~= "cancelled" then
    self:stop_for(stop)
  elseif self.job.options.replay then
    return
  end
  table.insert(self.work.returns, visit.claim)
end

--- The verdict on a visit that was held. One that a stop has left open is for the next run.
---@package
---@param visit su.Visit
---@param is_wall boolean
function Crawl:decide(visit, is_wall)
  local wall = visit:take_wall()
  local stop = self:is_halted() and { kind = "cancelled" } or self.stop
  self.replaying = self.replaying + (visit.claim.is_replay and 1 or 0)
  if is_wall then
    counters.add(self.client.counters, "pages", -1)
    counters.fail(wall.err, self.client.counters)
    totals.refuse_page(wall.err)
    self.job:count_wall()
    return self:fail(visit, wall.err)
  elseif stop and stop.kind ~= "mistake" then
    visit:stop(stop)
  end
  self:conclude(visit)
end

--- Whether no further page can show what the held ones are.
---@private
---@return boolean
function Crawl:has_seen_all()
  return self.batch.size + self.handlers.unfinished == 0
    and (not self.feeder.is_finite or self:is_halted() or not self.intake:is_waiting((self:wanted())))
end

--- For its handlers too.
---@param visit su.Visit
function Crawl:conclude(visit)
  if visit.wall and not visit.err then
    self.replaying = self.replaying - (visit.claim.is_replay and 1 or 0)
    visit:hold()
    self:wake()
    return self.walls:hold(visit, self.on_verdict)
  end
  visit:close()
  self.replaying = self.replaying - (visit.claim.is_replay and 1 or 0)
  self:wake()
  if visit.left_for then
    return self:give_back(visit, visit.left_for)
  end
  self.links:note_followed(visit.links)
  table.insert(self.work.outcomes, visit)
  if visit.claim.earlier then
    return
  end
  local counter, mistakes = visit.err and "failed" or "done", self.mistakes
  self.result[counter] = self.result[counter] + 1
  self.job:count_handled(visit.err and 0 or 1)
  if mistakes and mistakes:is_sample(visit, self.reruns) then
    self:watch_for_mistake(mistakes:handler(visit.link.handler or "start"), visit.err and visit.err.message)
  end
  if mistakes and visit.fate == "drop" and mistakes:has_doubt() then
    visit:spare_pages()
  end
end

---@private
---@param visit su.Visit
---@param err su.Error
---@param ref? su.Ref
function Crawl:fail(visit, err, ref)
  if err.kind == "cancelled" or err.outage and errors.interrupts(err, ref) then
    visit:stop(errors.stop_of(err))
    return self:conclude(visit)
  elseif errors.stops_work(err.kind) then
    self:stop_for(errors.stop_of(err))
  end
  -- The next run checks an unexpected page again, which costs nothing.
  visit:fail(err, kept.class_of(err) == "passing" or err.kind == "unexpected")
  self.handlers:add(visit)
end

---@private
---@param claim su.Claim
---@param rows_may_come boolean A page must stay until no row can come for it.
function Crawl:begin(claim, rows_may_come)
  local fate = self.keeps_pages and "keep" or (rows_may_come or claim.is_shared) and "spare" or "drop"
  local visit = Visit.new(self, claim, fate)
  local link = visit.link
  self.replaying = self.replaying + (claim.is_replay and 1 or 0)
  if claim.earlier then
    self.job:count_edited(visit:restore(claim.earlier) and 0 or 1)
    return self:conclude(visit)
  elseif link.problem then
    scheduler.report(messages.printable(link.problem))
    local err = errors.new { kind = "invalid_request", message = link.problem, url = link.url, attempts = 0 }
    counters.fail(err)
    return self:fail(visit, err)
  end
  local template = self.templates:of(link)
  self.batch:add(template, link.url, visit:own_ref(self.job.answers, template), visit)
end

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
  local kept_come_first = self.recipe.max_pages and self.replaying > 0 or self.mistakes and self.mistakes.is_expected
    and (self.replaying + self.step.replays > 0 or self.step == FIRST_STEP)
  return (self.stop or kept_come_first) and 0 or math.max(0, room), replays
end

--- Commits what has happened, and has the frontier take the step.
---@private
---@param work su.Work
function Crawl:take_step(work)
  self.work = stores.no_work()
  work.max_pages = self.recipe.max_pages
  self.job:before_step()
  self.step = self.frontier:step(work)
  self.result.duplicates, self.result.unfinished = self.step.repeats, self.step.unfinished
end

--- For its job, which is being closed while the crawl is still under way.
function Crawl:commit()
  if self.work.outcomes[1] then
    self.intake:tell_input(self.work)
    self:take_step(self.work)
  end
end

--- The script has ended in another task, and the process is about to.
---@private
function Crawl:stand_still_if_closed()
  while self.job.is_closed do
    tasks.park {}
  end
end

--- Commits what has happened, offers rows, and starts what there is room for.
---@private
---@param only_offer? boolean
function Crawl:sync(only_offer)
  local work, want, want_replays = self.work, self:wanted()
  local rows_may_come = not self.feeder:has_ended() -- a source that has raised may give more in the next run
  work.site_room, work.other_site_room = self.batch:site_room()
  for site in pairs(self.sites_given_up) do
    work.site_room = work.site_room or {}
    work.site_room[site] = 0
  end
  self.intake:offer(work, want)
  if not only_offer then
    work.want, work.want_replays = want, want_replays
  end
  self:take_step(work)
  self:stand_still_if_closed()
  for _, claim in ipairs(self.step.claims) do
    self:begin(claim, rows_may_come)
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
    else
      local visit, page, err = request.tag, request:take_result()
      if err then
        self:fail(visit, err, request.ref)
      elseif visit:receive(page) then
        self.handlers:add(visit)
      else
        self:conclude(visit)
      end
    end
  end
end

---@private
---@return boolean
function Crawl:has_work()
  if self.work.outcomes[1] or self.work.returns[1] or self.job.store:is_at_risk() then
    return true
  end
  local want, want_replays = self:wanted()
  return want > 0 and (self.step.waiting > 0 or self.step.has_postponed) or want_replays > 0 and self.step.replays > 0
    or self.intake:has_news(want)
end

--- Asked when there is nothing to do at this moment.
---@private
---@return boolean
function Crawl:is_over()
  if self.batch.size + self.handlers.unfinished > 0 then
    return false
  elseif self:is_halted() then
    return true
  end
  return not self.intake:is_waiting((self:wanted()))
    and (not self.step.awaits_others or self.stop ~= nil or next(self.sites_given_up) ~= nil)
end

---@private
function Crawl:loop()
  local batch, handlers = self.batch, self.handlers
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
    -- To save every page before its handler runs would double the writing, so only slow handlers wait for that.
    if handlers.slow and self.job.store:is_at_risk() then
      self:sync()
    end
    if handlers.arrived.size > 0 then
      handlers:take_turn()
      self:stand_still_if_closed()
    end
    -- A request that backs off leaves room at its site, with no outcome that would make the frontier look.
    if batch.values or site_changed and batch.failing > 0 or self:has_work() then
      batch.values, site_changed = nil, false
      self:sync()
    end
    if handlers.arrived.size == 0 and not self:has_work()
      and not (self:has_seen_all() and self.walls:release(self.on_verdict)) then
      if self:is_over() then
        return
      elseif self:wanted() > 0 then
        self.frontier:watch(on_change)
      end
      if not batch.values then
        handlers:watch_the_last(batch.size == 0 and self.feeder.done == true)
        batch:wait()
      end
    end
  end
end

--- Its loop has come to its end. A mistake has stopped nothing if nothing was left to buy.
---@private
function Crawl:wind_up()
  local job, step, mistakes = self.job, self.step, self.mistakes
  local is_done = step.unfinished == 0 and self.intake:is_complete()
  if mistakes and not job.run.interrupted then
    local is_mistake = self.stop ~= nil and self.stop.kind == "mistake"
    self.stop = not (is_mistake and is_done) and self.stop or nil
    mistakes:close(is_mistake and not is_done)
  end
  self.stop = self.stop or select(2, next(self.sites_given_up)) or step.lacks_input and { kind = "input" } or nil
  local is_full_by_flag = step.full and self.recipe.max_pages == job.run.max_pages
  if is_full_by_flag and (step.leaves_out or not self.intake:is_exhausted()) then
    job:stop { kind = "max_pages" }
  end
  job:count_edited(step.edited or 0)
  job:count_missing(job.options.replay and step.unfinished or 0)
  if not self.keeps_pages and is_done and self.feeder:has_ended() and not (mistakes and mistakes:has_doubt()) then
    self.frontier:drop_spare_pages()
  end
end

--- The job needs the first rows, to tell whether the crawl's parameters have changed.
---@private
function Crawl:complete()
  local job, feeder = self.job, self.feeder
  self.batch:room() -- from here on an interrupt wakes it
  while not (feeder.rows[1] or feeder.done or job.run.interrupted) do
    self.batch:wait()
  end
  if job.run.interrupted or feeder.problem and not feeder.rows[1] then
    return
  end
  local id = self.recipe.name or feeder.sitemap or feeder.rows[1] and self.links:key(feeder.rows[1]) or ""
  self.frontier = job:begin_crawl(self, id)
  self.mistakes = not (self.recipe.keep_going or job.options.replay) and Mistakes.open(job.store, id) or nil
  self.intake = Intake.new(self, self.frontier)
  self:loop()
  self:wind_up()
end

--- Tells the job, and the handler that has run this crawl, if it has left something undone.
---@private
---@param has_raised boolean
function Crawl:report_stop(has_raised)
  local interruption = self.feeder.interruption
  local stop = self.job.run.interrupted and { kind = "interrupted" } or self.stop
    or interruption and errors.stop_of(interruption)
  local outer = (tasks.running() or {}).context
  for _, each in pairs(self.sites_given_up) do
    self.job:stop(each)
  end
  if stop then
    self.result.stopped = stop.kind
    self.job:stop(stop)
  elseif has_raised then
    self.job:stop { kind = "error" }
  end
  if stop and outer then
    outer:stop { kind = stop.kind == "interrupted" and "cancelled" or stop.kind, message = stop.message }
  end
end

---@return su.CrawlResult
function Crawl:run()
  self.feeder = Feeder.new(self, self.batch)
  local fine, problem = traceback.pcall(self.complete, self)
  self.batch:abandon()
  self.feeder.task:cancel()
  self.handlers:cancel()
  if fine then
    problem = self.problem or not self.feeder.interruption and self.feeder.problem or nil
  end
  self:report_stop(problem ~= nil)
  if problem then
    error(problem, 0)
  end
  return self.result
end

return Crawl
