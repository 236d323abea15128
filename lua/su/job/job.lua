--- A job: the answers that were paid for, the visits of its crawls, and the records that its output is made from.
local Output = require "su.formats.output"
local Publisher = require "su.job.publisher"
local Rounds = require "su.job.rounds"
local counters = require "su.request.counters"
local errors = require "su.errors"
local identity = require "su.request.identity"
local json = require "su.json"
local messages = require "su.util.messages"
local native = require "su.native.os"
local options = require "su.util.options"
local place = require "su.job.place"
local scheduler = require "su.runtime.scheduler"
local tasks = require "su.runtime.tasks"

---@class su.JobOptions
---@field output? string
---@field store? string
---@field fresh? boolean
---@field replay? boolean
---@field refresh? number Seconds after which a finished job starts a new round.
---@field retry_failed? boolean
---@field refetch_failed? boolean
---@field keep_pages? boolean
---@field keep_going? boolean
---@field command? string For the job of a whole run: a digest that is equal for "the same command".
---@field recipe? string[] The words of `fetch` that say what its records have. A script has none.
---@field turn? su.Turn For the job of one crawl.

--- Where a crawl stands among those of its run that name the same output.
---@class su.Turn
---@field round? integer The one that the earlier ones were in.
---@field number integer Its own, if it is in that round too.
---@field joins boolean It adds to their rows, and so must not begin a round.

--- What a job can say of itself once it is closed.
---@class su.JobReport
---@field status? su.JobStatus If it has had a crawl.
---@field failures su.Failures
---@field old_output_stays? string Why.

---@class su.Job: su.Context, su.ScopeOwner
---@field run su.Run
---@field options su.JobOptions
---@field output su.Output
---@field publisher su.Publisher
---@field store su.Store This and the next four are there once it has a place or a crawl.
---@field rounds su.Rounds
---@field answers su.KeptAnswers
---@field stalls su.Stalls
---@field private parameters su.Parameters
---@field package crawls table<su.Crawl, true> Those that are running.
---@field is_resumed? boolean
---@field was_whole? boolean An earlier run has come to the end of its round.
---@field history? su.JobHistory
---@field stopped_by? su.Stop
---@field hold? su.Stop Why an earlier round's output stays, if the run must not end well for that.
---@field missing integer Pages that a replay would have had to buy.
---@field edited integer Rows whose records are those of their earlier data.
---@field is_closed? boolean
---@field report? su.JobReport
---@field private recorder? su.Recorder
---@field private walls integer Pages that were refused as those.
---@field private has_given_up? boolean On a pause.
---@field private lock? su.Journal
---@field is_used? boolean It has had a crawl or a request.
---@field private has_pass? boolean
---@field private keeps_by_default? boolean
---@field private handled integer Pages whose handlers have succeeded in this run.
---@field private own_pages integer Those that the script has fetched outside its handlers.
---@field private had_place? boolean Before this run.
---@field private may_lack_records? boolean A crawl has ended since the script was last checked for that.
---@field private columns su.Columns
---@field private noted_columns? integer
---@field private counts? su.Counts
---@field private own_scope? su.Scope
local Job = {}
Job.__index = Job

local EARLIER_PAGES =
  "the handlers of %d pages ran in another run and not in this one, so what the script has collected lacks them"

local LOSS = "%s stays as it was: the new round has %s. Mend the script and run again, which buys nothing; or accept"
  .. " the round with --keep-going; or, if the site was at fault, buy it anew with --refresh 0s."

local OBSTACLES = {
  ["lacks pages"] = "has not kept all its pages", busy = "has other workers on it", ["no input"] = "was given no input",
}

--- The open jobs of each run, and what tells the run from all others.
---@type table<su.Run, { jobs: table<su.Job, true>, id: string }>
local by_run = setmetatable({}, { __mode = "k" })

---@param run su.Run
---@return table<su.Job, true>
function Job.all(run)
  return options.merge(by_run[run] and by_run[run].jobs)
end

---@param run su.Run
---@return table<su.Crawl, true>
function Job.running_crawls(run)
  local crawls = {}
  for job in pairs(Job.all(run)) do
    crawls = options.merge(crawls, job.crawls)
  end
  return crawls
end

---@private
---@return string
function Job:realm()
  return self.run.simulator and "the simulator" or "the real API"
end

--- Before a round is begun, so that a refusal changes nothing.
---@private
function Job:check_realm()
  local current = Rounds.decode(self.store:job_note("rounds")).current
  local realm = current and self.store:note("realm", current.number)
  if realm and realm ~= self:realm() and not self.options.fresh then
    self.publisher:refuse("holds pages from " .. realm)
  end
end

---@private
---@param store su.Store
function Job:use_store(store)
  local given, output = self.options, self.output
  self.store = store
  self:check_realm()
  self.rounds = Rounds.open(store, given, output.file and Output.fingerprint(output.file))
  local round, earlier = self.rounds.round, self.rounds.earlier
  self.is_resumed = self.had_place and not self.rounds.is_new
  self.was_whole = round.is_whole
  self.answers = require("su.store.answers").new(store, given, {
    number = round.number,
    earlier = earlier and earlier.number,
    oldest_cached = given.refresh and math.max(round.is_refresh and round.started or 0, os.time() - given.refresh),
  })
  self.stalls = require("su.crawl.stalls").open(store, given.command, given.retry_failed or given.refetch_failed)
  self.parameters = require("su.job.parameters").open(store, given, function(complaint)
    self.publisher:refuse(complaint)
  end)
  self.keeps_by_default = store.keeps_pages or store:job_note("keeps pages") ~= nil
end

---@private
function Job:take_place()
  local given = self.options
  local path = given.store or self.output.path and place.beside(self.output.path)
  if not path then
    return given.refresh and options.misuse("--refresh needs the job's -o FILE or --store FILE")
  end
  self.store, self.had_place, self.lock = place.take(path, given, self.output)
  self:use_store(self.store)
  self.publisher:open(self.store, self.rounds, self.had_place)
  self.history = require("su.job.history").open(self, self:realm())
  self.recorder = self.history and self.history.recorder
  if self.recorder then
    self.publisher:watch(self.recorder)
  end
end

---@param run su.Run
---@param given su.JobOptions
---@return su.Job
function Job.open(run, given)
  if given.fresh and given.replay then
    options.misuse("--fresh discards the pages that --replay needs; give one of them")
  end
  local output = Output.new(given.output)
  local self = setmetatable({
    run = run,
    options = given,
    output = output,
    publisher = Publisher.new(output),
    crawls = {},
    columns = {},
    missing = 0,
    edited = 0,
    handled = 0,
    own_pages = 0,
    walls = 0,
  }, Job)
  local fine, problem = pcall(self.take_place, self)
  if not fine then
    self:release()
    error(problem, 0)
  end
  by_run[run] = by_run[run] or { jobs = {}, id = native.random_hex(12) }
  by_run[run].jobs[self] = true
  return self
end

--- The job is about to get its first crawl or request. Without a place of its own, it gets a temporary one.
function Job:use()
  if self.is_used then
    return
  elseif not self.store and self.options.replay then
    options.misuse("--replay needs the job's -o FILE or --store FILE")
  elseif not self.store then
    self:use_store(require("su.store.file.store").open(nil, true))
  end
  local store, flags = self.store, json.encode(self.run.defaults.params or {})
  self.parameters:check(store:note("flags"), flags)
  self.is_used = true
  store:set_note("realm", self:realm())
  if not self.options.replay then
    store:set_note("flags", flags)
  end
end

--- The command line decides, then the recipe, then the job.
---@param recipe su.Recipe|{}
---@return boolean
function Job:keeps_pages(recipe)
  local wanted = self.options.keep_pages
  if wanted == nil then
    wanted = recipe.keep_pages
  end
  return self.store.lasts and (self.options.replay or wanted or wanted == nil and self.keeps_by_default) or false
end

--- Whether a handler that has succeeded runs again, if its page is there. That of `fetch` does nothing but emit.
---@param recipe su.Recipe
---@return boolean
function Job:reruns(recipe)
  return self.options.replay or self.options.recipe ~= nil or not self.store.lasts
    or recipe.rerun ~= false and self:keeps_pages(recipe) and self.store.folder ~= nil
end

---@param owner? su.ScopeOwner
---@param name? string
---@param canonical? fun(url: string): string
---@return su.Scope
function Job:scope(owner, name, canonical)
  self:use()
  self.counts = self.counts or require("su.util.counts").open()
  return require("su.crawl.scope").new {
    answers = self.answers, counts = self.counts, owner = owner, name = name or "", canonical = canonical,
  }
end

--- For requests that are no pages of the output, such as those for sitemaps.
---@return su.Scope?
function Job:side_scope()
  return self.store and self.store.lasts and not self.is_closed and self:scope() or nil
end

--- A request outside any handler has no handler to outlive, so it is kept only by a job that keeps pages by default.
function Job:ref(batch, template, subject)
  local keeps = self.keeps_by_default or self.store and self.options.keep_pages
  if self.is_closed or template.endpoint.free or not keeps then
    return nil
  end
  self.own_scope = self.own_scope or self:scope(self)
  self:review_round()
  return self.own_scope:ref(batch, template, subject)
end

--- A lone request waits out pauses only if the job has not given up on one yet.
function Job:is_patient()
  return self.store ~= nil and self.store.lasts and not (self.run.stops.outage or self.has_given_up)
end

function Job.request_started(_, ref)
  ref.is_own = true
end

function Job:request_ended(request)
  local page, err = request.page, request.err
  self.has_given_up = self.has_given_up or err and err.outage ~= nil
  if err and errors.interrupts(err, request.ref) then
    return self:stop(errors.stop_of(err))
  elseif page then
    self.publisher:count_pages(1)
    self.own_pages = self.own_pages + 1
  end
  if self.recorder and (page or err) and not self.is_closed then
    self.recorder:add_request({ page_url = request.subject or "", position = 0 }, page and page.fetched_at, err)
  end
end

--- Something is left undone through no fault of the job's own.
---@param stop su.Stop
function Job:stop(stop)
  self.stopped_by = self.stopped_by or stop
  self.run:note_stop(stop)
end

---@param count integer
function Job:count_handled(count)
  self.handled = self.handled + count
end

function Job:count_wall()
  self.walls = self.walls + 1
end

---@param count integer
function Job:count_missing(count)
  self.missing = self.missing + count
end

---@param count integer
function Job:count_edited(count)
  self.edited = self.edited + count
end

--- For a crawl's input. The list grows as its names appear.
---@param names string[]
function Job:set_input_columns(names)
  self.columns.input = names
end

--- A round learns the age of its answers before those are saved. One of --fresh takes the place of the old one when
--- its first page has come.
---@private
function Job:review_round()
  if not self.rounds then
    return
  elseif self.rounds.role == "fresh" and self.answers.has_new_page then
    self.rounds:promote()
  end
  self.rounds:note_answer(self.answers.oldest)
end

--- Whoever writes the output may have neither the recipe nor the input, so the job notes what leads in a table.
function Job:before_step()
  self:review_round()
  local count = #(self.columns.first or {}) + #(self.columns.input or {})
  if count > (self.noted_columns or 0) then
    self.noted_columns = count
    self.store:set_note("leading columns", json.encode(self.columns))
  end
end

function Job:emit(record)
  if self.may_lack_records then
    local unhandled = self.store:status().done - self.handled
    self.may_lack_records = false
    if unhandled > 0 then
      scheduler.report(EARLIER_PAGES:format(unhandled))
    end
  end
  self:review_round()
  self.publisher:emit(record)
end

--- Raises if the records of this run would be mixed with those of another recipe.
---@private
---@param crawl su.Crawl
function Job:begin_pass(crawl)
  local given, store = self.options, self.store
  local recipe, known = json.encode(given.recipe or { "a script" }), store:note("recipe")
  local function refuse(obstacle)
    local made_by = known and known ~= recipe and "was written by " .. table.concat(json.decode(known), " ")
    if not made_by then
      options.misuse(("the job cannot be replayed, since it %s"):format(obstacle))
    end
    self.publisher:refuse(made_by .. (obstacle and ", and the job " .. obstacle or ""),
      obstacle and "Give the same flags")
  end
  if known and json.decode(known)[1] ~= json.decode(recipe)[1] then
    refuse()
  end
  local obstacle = store:begin_pass {
    recipe = recipe,
    is_replay = given.replay,
    has_rows = crawl.feeder.rows[1] ~= nil,
    input = crawl.keeps_pages and crawl.feeder.path or nil,
    continues = by_run[self.run].id,
  }
  if obstacle then
    known = store:note("recipe")
    refuse(OBSTACLES[obstacle])
  elseif not given.replay and crawl.keeps_pages ~= self.keeps_by_default and not store.keeps_pages then
    store:swap_job_note("keeps pages", crawl.keeps_pages and "1" or nil)
  end
  self.has_pass = true
end

--- For a crawl that has its first rows.
---@param crawl su.Crawl
---@param id string
---@return su.Frontier
function Job:begin_crawl(crawl, id)
  local given, recipe, links, settings = self.options, crawl.recipe, crawl.links, crawl.client.settings
  local base = self.parameters:base_for {
    name = recipe.name,
    params = json.encode(options.merge(settings.params, recipe.params)),
    base = options.merge(settings.own, { params = options.merge(settings.own.params, recipe.params) }),
    first_key = id,
    is_known = function(base)
      return self.store:knows_rows(identity.of_wish({}, base), links:first_offers(crawl.feeder.rows, base))
    end,
  }
  if not self.has_pass then
    self:begin_pass(crawl)
  end
  links:set_base(base)
  self.columns.first = recipe.columns
  if self.recorder and (crawl.feeder.is_list or not crawl.feeder.rows[1]) then
    self.recorder:note_list()
  end
  local allowance = crawl.client.budget and self.store:allowance()
  if allowance then
    crawl.client.budget:share(allowance)
  end
  local reruns, retries = self:reruns(recipe), given.retry_failed or given.refetch_failed
  return self.store:open_frontier {
    name = recipe.name,
    within = ((tasks.running() or {}).context --[[@as su.Visit?]] or {}).key,
    id = crawl.feeder.is_finite and "a list" or id,
    base = identity.of_wish({}, base),
    first_rows = links:first_offers(crawl.feeder.rows, base),
    sitemap = crawl.feeder.sitemap,
    path = crawl.feeder.path,
    has_limit = recipe.max_pages ~= nil,
    sink = self.publisher,
    redoes = function(earlier)
      return earlier.failed and (reruns or retries or earlier.again or earlier.has_page) or reruns and earlier.has_page
    end,
  }
end

---@param recipe su.Recipe
---@param client su.Client
---@return su.CrawlResult
function Job:crawl(recipe, client)
  self:use()
  local crawl = require("su.crawl.crawl").new(recipe, client, self)
  self.crawls[crawl] = true
  local fine, result = pcall(crawl.run, crawl)
  self.crawls[crawl] = nil
  self.may_lack_records = self.may_lack_records ~= false and self.store.lasts
  if not fine then
    error(result, 0)
  end
  return result
end

--- Lets a new round take the place of the last, if it is the better one.
---@private
---@param is_whole boolean
---@param has_pages boolean Or walls, whose failures say more than yesterday's values.
---@return boolean is_held_back It has lost too much, and so is not believed.
function Job:end_round(is_whole, has_pages)
  local rounds = self.rounds
  local may_replace = is_whole or self.publisher:has_caught_up()
  local loss = may_replace and self.history and self.history:loss()
  if is_whole then
    rounds:finish()
  end
  if loss then
    self.hold = { kind = "loss", message = messages.printable(LOSS:format(self.output.path or "the output", loss)) }
  elseif may_replace and has_pages then
    rounds:promote()
  end
  self.hold = self.hold or rounds:leaves_old_output() and { kind = "outdated" } or nil
  return loss and true or false
end

--- Commits what is left, and completes the round and the output as far as the run has come.
---@private
---@param is_finished boolean
---@return su.JobReport
function Job:write_ending(is_finished)
  local store, publisher, report = self.store, self.publisher, { failures = {} }
  for crawl in pairs(self.crawls) do
    crawl:commit()
  end
  self:review_round()
  store:save()
  self.answers.failing:save()
  if self.has_pass and (self.output.path or self.recorder) and (is_finished or store.folder) then
    store:export(publisher)
    publisher:flush()
  end
  if self.has_pass then
    report.status = store:status()
    store:failures(function(failure)
      counters.group(report.failures, failure)
    end)
  end
  local pages = (report.status and report.status.done or 0) + self.own_pages
  if is_finished then
    publisher:count_pages(pages - publisher.stamp.pages)
  end
  local is_whole = is_finished and self.missing == 0 and store.lasts
  local has_pages = pages + self.walls > 0 or not self.is_used and publisher.stamp.records > 0
  local is_held_back = self:end_round(is_whole, has_pages)
  report.old_output_stays = publisher:finish({
    is_finished = is_finished,
    has_mistake = self.run.stops.mistake ~= nil,
    handlers_failed = report.failures.handler ~= nil,
    unhandled = pages - self.own_pages - self.handled,
    is_used = self.is_used,
    columns = options.merge(json.decode(store:note("leading columns") or "{}"), self.columns),
  }, self.options.replay)
  if self.history and not is_held_back and (self.is_used or self.output.is_published) then
    self.history:finish(report, is_whole, self.output.is_published)
  end
  return report
end

--- A job that was made for nothing leaves no folder.
---@private
---@param is_finished? boolean
function Job:release(is_finished)
  local store = self.store
  pcall(self.publisher.close, self.publisher)
  for _, part in pairs { self.counts, self.history, store } do
    part:close()
  end
  if self.lock and not (self.had_place or self.is_used) and (is_finished or not self.output.is_published) then
    require("su.util.remove_folder")(store.folder)
  end
  if self.lock then
    self.lock:close()
  end
end

---@param has_ended boolean Whether the script came to its end.
function Job:close(has_ended)
  if self.is_closed then
    return
  end
  self.is_closed, by_run[self.run].jobs[self] = true, nil
  self.stopped_by = self.stopped_by or self.options.command and self.run.stops.max_pages or nil
  local fine, report = true, { failures = {} }
  if self.store then
    fine, report = pcall(self.write_ending, self, has_ended and not self.stopped_by)
  end
  self.report = fine and report or { failures = {} }
  self:release(has_ended)
  if not fine then
    error(report, 0)
  end
end

return Job
