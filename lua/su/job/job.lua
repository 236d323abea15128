--- A job: the answers that were paid for, the state of its crawls, and an output that is kept in step with them.
local Destination = require "su.formats.destination"
local Scope = require "su.job.scope"
local counters = require "su.request.counters"
local errors = require "su.errors"
local guard = require "su.job.output.guard"
local json = require "su.json"
local native = require "su.native.os"
local opening = require "su.job.opening"
local options = require "su.util.options"
local scheduler = require "su.runtime.scheduler"
local stores = require "su.job.store"
local tasks = require "su.runtime.tasks"

---@class su.JobOptions
---@field output? string
---@field store? string
---@field fresh? boolean
---@field replay? boolean
---@field refresh? number Seconds after which a finished job starts a new round.
---@field writer? string Who makes its records, if not `fetch` itself or a script.
---@field retry_failed? boolean
---@field refetch_failed? boolean
---@field is_fetch? boolean Its records hold its pages.
---@field command? string For the job of a whole run: a digest that is equal for "the same command".

--- How a job's records reach its destination.
---@class su.Output
---@field holds_pages? boolean
---@field line fun(self: any, record: any): string A page's record, ready for `write`.
---@field emit fun(self: any, record: any) Writes a record that belongs to no page.
---@field write fun(self: any, work: su.Work) Comes just before the store's commit.
---@field carry_over fun(self: any, crawl: integer) Writes what handlers emitted in earlier runs.
---@field give_up_old fun(self: any) For --fresh.
---@field finish fun(self: any, finished: boolean): string? Returns the reason if the old output stays.

---@class su.Job: su.ScopeOwner
---@field run su.Run
---@field id string Of this run.
---@field options su.JobOptions
---@field command? string
---@field destination su.Destination
---@field output su.Output
---@field store su.Store
---@field kept su.Kept
---@field crawls su.Crawls
---@field stalls su.Stalls
---@field is_shared boolean It is in Redis.
---@field had_output boolean
---@field resumed? boolean
---@field is_used? boolean It has had a crawl or a request.
---@field pages integer Those that the output is made from.
---@field pages_not_replayed integer Those of them whose handlers ran in earlier runs only.
---@field has_partial_records? boolean The script has emitted, outside its handlers, without those.
---@field pages_missing integer Those that a replay would have had to buy.
---@field rows_edited integer Rows whose data differ from what the job has.
---@field rows_without_page integer Repeated rows whose page a job of format 1 did not keep.
---@field stopped? boolean Something was left undone through no fault of its own.
---@field input_unread? boolean A crawl stopped before the job had all its rows.
---@field closed? boolean
---@field status? su.JobStatus After closing.
---@field failures? su.Failures After closing.
---@field old_output_stays? string After closing: why.
---@field files? su.JobFiles
---@field round? su.Round If it is a new round of a finished job.
---@field path? string Of its output, as the user gave it.
---@field started? number When its first run did.
---@field was_whole? boolean An earlier run has come to its end.
---@field is_whole? boolean After closing: this one has.
---@field private pending table<integer, su.Work> What each crawl's next step will commit.
---@field private broken? any A commit has failed, so the output and the store may be out of step.
---@field private scratch? su.Counts
---@field private own_scope? su.Scope
local Job = {}
Job.__index = Job

local EARLIER_PAGES =
  "the handlers of %d pages ran in another run and not in this one, so what the script has collected lacks them"

--- Whether --fresh is still waiting for the first new page.
---@return boolean
function Job:is_on_trial()
  return self.files ~= nil and self.files.is_on_trial == true
end

---@param run su.Run
---@param given su.JobOptions
---@return su.Job
function Job.open(run, given)
  if given.fresh and given.replay then
    options.misuse("--fresh discards the pages that --replay needs; give one of them")
  end
  local output = given.output
  local round = (output or given.store or given.refresh) and require("su.job.round").open(given) or nil
  given = round and round.options or given
  local self = setmetatable({
    round = round,
    run = run,
    id = native.random_hex(6),
    options = given,
    command = given.command,
    is_shared = stores.is_shared(given.store),
    pending = {},
    pages = 0,
    pages_not_replayed = 0,
    pages_missing = 0,
    rows_edited = 0,
    rows_without_page = 0,
  }, Job)
  local fine, problem = pcall(function()
    self.destination = Destination.open(given.output)
    self.path = self.destination.path and output
    opening.open(self)
  end)
  if not fine then
    self:release(true)
    error(problem, 0)
  end
  run.jobs[self] = true
  return self
end

--- The job is about to get its first crawl or request.
function Job:use()
  if self.is_used then
    return
  end
  self.is_used = true
  opening.use(self)
end

---@return su.Counts
function Job:counts()
  self.scratch = self.scratch or require("su.job.counts").open()
  return self.scratch
end

--- Answers to other parameters are not mixed in unasked.
---@private
---@param known? string
---@param wanted string
---@param other_way? string
function Job:check_params(known, wanted, other_way)
  local given = self.options
  if known and known ~= wanted and not (given.retry_failed or given.refetch_failed or given.replay) then
    local text = "was started with the parameters %s (--retry-failed uses new ones for what is left%s)"
    guard.refuse(self.destination, text:format(known, other_way or ""))
  end
end

--- For the requests that the script makes outside any handler. Every worker of a fleet makes its own.
---@return su.Scope?
function Job:scope()
  if not self.own_scope and self.files and not self.closed then
    local params = json.encode(self.run.defaults.params or {})
    self:check_params(self.store:note("flags"), params)
    self:use()
    if not self.options.replay then
      self.store:set_note("flags", params)
    end
    self.own_scope = Scope.new(self, self, "")
  end
  return not self.closed and self.own_scope or nil
end

function Job.request_started() end

function Job:request_ended(request)
  local err = request.err
  if request.page then
    self.pages = self.pages + 1
  elseif err and errors.interrupts(err) then
    self.stopped = true
    self.run.outage = err.outage and err or self.run.outage
  end
end

--- Finds the crawl in the job, and makes it ready. Returns whether all its handlers run again.
---@param wanted su.CrawlWanted
---@param keep_pages boolean
---@param rerun boolean
---@return su.CrawlNote note
---@return boolean reruns
function Job:begin_crawl(wanted, keep_pages, rerun)
  self:use()
  local given = self.options
  local note = self.crawls:find(wanted, function(known, params)
    self:check_params(known, params, not given.is_fetch and ", and a `name` makes it another crawl" or nil)
  end)
  self.crawls.begun[note.number] = note
  local store = self.store --[[@as su.SqliteStore]]
  local reruns = self.kept.keep_all and not note.lacks_pages and (rerun and keep_pages or given.replay) or false
  note.name = wanted.name
  note.command = self.command
  note.input = wanted.input
  if not given.replay then
    note.params = wanted.params
    note.lacks_pages = note.lacks_pages or not (self.kept.keep_all and keep_pages)
  end
  self.crawls:save(note)
  if reruns then
    store:reset(note.number)
  elseif given.replay and self.kept.keep_all then
    store:requeue_kept(note.number)
  elseif not given.replay then
    if wanted.input and not self.is_shared then
      store:forget_bad_rows(note.number)
    end
    self.crawls:requeue(note, given)
  end
  local before = self.pages
  self.output:carry_over(note.number)
  self.pages_not_replayed = self.pages_not_replayed + self.pages - before
  self.pending[note.number] = stores.no_work()
  return note, reruns
end

--- A record that belongs to no page.
---@param record any
function Job:emit(record)
  if self.pages_not_replayed > 0 and not self.has_partial_records then
    self.has_partial_records = true
    scheduler.report(EARLIER_PAGES:format(self.pages_not_replayed))
  end
  self.output:emit(record)
end

--- What the crawl's next step will commit.
---@param number integer
---@return su.Work
function Job:work_of(number)
  return self.pending[number]
end

---@private
---@param number? integer
---@param work su.Work
---@param everything? boolean
---@return su.Step
function Job:try_commit(number, work, everything)
  if self:is_on_trial() and self.kept.unsaved.has_new_page then
    self.output:give_up_old()
    self.files:confirm_fresh()
  end
  for _, outcome in ipairs(work.outcomes) do
    self.pages = self.pages + (outcome.error and 0 or 1)
  end
  local settled = self.kept.unsaved:prepare(work, everything)
  self.output:write(work)
  local step = self.store:sync(number, work)
  self.kept.unsaved:committed(settled)
  for _, outcome in ipairs(work.outcomes) do
    outcome.records = {} -- the visit is old by now, and only a full collection would free these
  end
  if work.released then
    self.kept.inbox:release(work.released)
  end
  return step
end

---@param number? integer
---@param work su.Work
---@param everything? boolean Saves every answer, even one that its handler may yet make needless.
---@return su.Step
function Job:commit(number, work, everything)
  if self.broken and number then
    error(self.broken, 0)
  end
  local fine, step = pcall(self.try_commit, self, number, work, everything)
  if not fine then
    self.broken = step
    error(step, 0)
  end
  return step
end

--- Commits the crawl's work, and claims more.
---@param number integer
---@return su.Step
function Job:sync(number)
  local work = self.pending[number]
  self.pending[number] = stores.no_work()
  return self:commit(number, work)
end

--- Waits for the answers that are still to come, such as those of requests that timed out.
function Job:await_answers()
  while self.kept and self.kept.durable and self.kept.in_flight > 0 do
    tasks.park(self.kept.idle)
  end
end

---@param store su.Store
---@param begun? table<integer, any> Only of these crawls.
---@return su.Failures
function Job.failures_of(store, begun)
  local failures = {}
  store:failures(function(failure)
    if not begun or begun[failure.crawl] then
      counters.group(failures, json.decode(failure.error))
    end
  end)
  return failures
end

--- A round in which every page has failed does not replace the one before.
---@private
---@param finished boolean
function Job:note_ending(finished)
  local status = self.status or { unfinished = 0, done = self.pages }
  local has_ended = finished and not (self.stopped or self.input_unread or self.old_output_stays)
    and status.unfinished + self.pages_missing == 0
  if self.files and has_ended then
    self.is_whole = not self.round or status.done + self.pages > 0
    self.store:set_note(self.is_whole and "whole" or "barren", "1")
  end
end

---@private
---@param finished boolean
function Job:write_ending(finished)
  if not self.store then
    return
  end
  for number, work in pairs(self.broken and {} or self.pending) do
    if work.outcomes[1] then
      self:sync(number)
    end
  end
  if self.kept.durable and self.kept.unsaved:has_any() then
    self:commit(nil, stores.no_work(), true)
  end
  if self.broken then
    return
  end
  if next(self.crawls.begun) then
    self.status = self.store:status()
    self.failures = Job.failures_of(self.store, self.crawls.begun)
  end
  self.old_output_stays = self.output:finish(finished and not self.stopped)
  if self.status and self.crawls:others()[1] then
    self.status = self.store:status() -- they may have yielded pages to this run
  end
  if self.status and self.input_unread then
    self.status.input_unread = true
  end
  if self:is_on_trial() and self.destination.path and not self.old_output_stays then
    self.files:confirm_fresh()
  end
  self:note_ending(finished)
end

--- A job that was made for nothing leaves no files.
---@private
---@param finished boolean
function Job:release(finished)
  if self.scratch then
    self.scratch:close()
  end
  if self.store then
    self.store:close()
  end
  local files = self.files
  if files then
    local all_saved = not files.entries[1] and not (self.kept and self.kept.unsaved:has_any())
    local unused = self.store ~= nil and not (self.resumed or self.is_used)
    files:close(all_saved, unused and (finished or not self.destination:has_content()))
  end
  -- A run that was refused must leave the records of a CSV file alone.
  if self.destination then
    self.destination:close(not self.output or files ~= nil and files:exist())
  end
  if self.round then
    self.round:close(finished and self.is_whole)
  end
end

---@param finished boolean Whether the script came to its end.
function Job:close(finished)
  if self.closed then
    return
  end
  self.closed = true
  self.run.jobs[self] = nil
  self.stopped = self.stopped or self.run.is_cut_short
  local fine, problem = pcall(self.write_ending, self, finished)
  self:release(fine and finished)
  if not fine then
    error(problem, 0)
  end
end

return Job
