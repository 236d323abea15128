--- A job is a store and a destination, kept in step. Records are appended first and the store then commits the new
--- length, so after a crash the output is cut back to that length and holds each record exactly once.
local Destination = require "su.formats.destination"
local json = require "su.json"
local native = require "su.native.os"
local options = require "su.util.options"
local scheduler = require "su.runtime.scheduler"
local counters = require "su.request.counters"

--- What a crawl needs of the place where its state is kept.
---@class su.Store
---@field shared boolean Other workers use it too, and it keeps the records.
---@field sync fun(self: any, crawl: integer, work: su.Work): su.Step One atomic step.
---@field watch fun(self: any, crawl: integer, wake: fun()) Calls `wake` when others may have changed something.
---@field requeue fun(self: any, all?: boolean) Puts failures back: all, or those marked `again`.
---@field failures fun(self: any, visit: fun(err: string, records: string))
---@field status fun(self: any): su.JobStatus
---@field note fun(self: any, name: string): string?
---@field set_note fun(self: any, name: string, value?: string)
---@field close fun(self: any)

---@alias su.Entry { key: string, spec: string }
---@alias su.JobStatus { done: integer, failed: integer, unfinished: integer, held?: integer, workers?: integer }

---@class su.Outcome
---@field ticket any
---@field records string[]
---@field links su.Entry[]
---@field error? string
---@field again? boolean The next run tries it again unasked.
---@field saved? boolean
---@field output_end? integer

---@class su.Work
---@field offers su.Entry[]
---@field saves { ticket: any, page: string }[] Pages that are paid for but not handled yet.
---@field outcomes su.Outcome[]
---@field returns any[] Tickets to be claimed afresh, if they are still ours.
---@field want integer
---@field max_pages? integer

---@class su.Step
---@field claims { ticket: any, spec: string, page?: string }[]
---@field waiting integer Not claimed by anybody.
---@field unfinished integer
---@field duplicates integer Among the offers.
---@field full boolean max_pages is reached.

---@class su.JobOptions
---@field output? string
---@field store? string
---@field fresh? boolean
---@field retry_failed? boolean

---@class su.Job
---@field run su.Run
---@field destination su.Destination
---@field options su.JobOptions
---@field store? su.Store
---@field resumed? boolean
---@field crawls integer
---@field status? su.JobStatus After closing.
---@field failures? su.Failures After closing.
---@field private store_path? string
---@field private complete? boolean
---@field private tail? file*
local Job = {}
Job.__index = Job

---@return string
local function boot_id()
  local file = io.open("/proc/sys/kernel/random/boot_id")
  local id = file and file:read("*l") or ""
  return file and file:close() and id or ""
end

---@param job su.Job
---@param what string
local function refuse(job, what)
  options.misuse(("%s %s. Choose another output, or start again with --fresh."):format(
    job.destination.path or "the job", what))
end

--- Cuts the output back to what the store vouches for.
---@private
---@param store su.SqliteStore
function Job:resume(store)
  local journal, rendered = self.destination.journal, self.destination:rendered_size()
  local function committed()
    return math.max(store:output_end(), tonumber(store:note("start")) or 0)
  end
  local edited = rendered and rendered ~= (tonumber(store:note("rendered")) or rendered)
  if journal.size > 0 and journal.size < committed() and store:note("boot") ~= boot_id() and not edited then
    local lost = store:forget_beyond(journal.size)
    scheduler.report(("%d pages had not reached the disk when the machine stopped, and are fetched again"):format(lost))
  elseif edited or journal.size ~= (tonumber(store:note("closed")) or journal.size) then
    refuse(self, "was changed or deleted after its job wrote it")
  end
  if journal.size < committed() then
    refuse(self, "is shorter than its job wrote it")
  end
  store:set_note("closed", nil)
  store:set_note("boot", boot_id())
  journal:truncate(committed())
end

---@private
function Job:open_store()
  local destination, given = self.destination, self.options
  if self.store_path and given.fresh then
    require("su.job.sqlite_store").remove(self.store_path)
  elseif self.store_path and native.stat(self.store_path) then
    local store = require("su.job.sqlite_store").open(self.store_path)
    self.store, self.resumed = store, store:note("start") ~= nil
    if self.resumed then
      self:check_realm()
      return destination.path and self:resume(store)
    end
  end
  if destination.path and given.fresh then
    destination.journal:truncate(0)
  elseif destination:has_content() then
    refuse(self, "already exists")
  end
end

---@private
function Job:check_realm()
  local realm = self.run.simulator and "the simulator" or "the real API"
  local known = self.store:note("realm")
  if known and known ~= realm then
    refuse(self, "holds pages from " .. known)
  end
  self.store:set_note("realm", realm)
end

---@param run su.Run
---@param given su.JobOptions
---@return su.Job
function Job.open(run, given)
  local job = setmetatable({ run = run, destination = Destination.open(given.output), options = given }, Job)
  job.crawls = 0
  if not (given.store or ""):find("://") then
    job.store_path = given.store or job.destination.path and Destination.job_path(job.destination.path)
  end
  local fine, problem = pcall(job.open_store, job)
  if not fine then
    job:release()
    error(problem, 0)
  end
  return job
end

---@private
function Job:start_store()
  if self.options.store and not self.store_path then
    local store = require("su.job.redis_store").open(self.options.store)
    self.store = store
    store:join(self.options.fresh)
  else
    self.store = self.store or require("su.job.sqlite_store").open(self.store_path or "")
  end
  self:check_realm()
  if not self.resumed and not self.store.shared then
    self.store:set_note("boot", boot_id())
    self.store:set_note("start", ("%d"):format(self.destination.journal.size))
  end
  self.store:requeue(self.options.retry_failed)
  -- What the script emitted before its first crawl is in the output from the first run.
  self.tail = nil
end

--- Returns the number of the next crawl of this run.
---@param params table For all its requests.
---@return integer
function Job:begin_crawl(params)
  if self.crawls == 0 then
    self:start_store()
  end
  self.crawls = self.crawls + 1
  local name, wanted = "params " .. self.crawls, json.encode(params)
  local known = self.store:note(name)
  if known and known ~= wanted and not self.options.retry_failed then
    refuse(self, ("was started with the parameters %s (--retry-failed uses new ones for what is left)"):format(known))
  end
  self.store:set_note(name, wanted)
  return self.crawls
end

--- A page's record, ready for `sync`.
---@param record any
---@return string
function Job:line(record)
  return self.store.shared and json.line(record) or self.destination:line(record)
end

--- A record that belongs to no page. In a job that can resume it is written last, and anew by each run.
---@param record any
function Job:emit(record)
  local line = self.destination:line(record)
  if self.destination.path and self.store_path and (self.resumed or self.crawls > 0) then
    self.tail = self.tail or assert(io.tmpfile())
    assert(self.tail:write(line))
  else
    self.destination.journal:append { line }
  end
end

---@param crawl integer
---@param work su.Work
---@return su.Step
function Job:sync(crawl, work)
  if not self.store.shared and work.outcomes[1] then
    local journal, lines = self.destination.journal, {}
    local size = journal.size
    for _, outcome in ipairs(work.outcomes) do
      -- A failure may yet be retried, so in a file its records wait for the end.
      for _, line in ipairs(outcome.error and self.destination.path and {} or outcome.records) do
        lines[#lines + 1], size = line, size + #line
      end
      outcome.output_end = size
    end
    journal:append(lines)
  end
  local step = self.store:sync(crawl, work)
  self.complete = step.unfinished == 0
  return step
end

--- Reads the job's result, and writes out what has waited for the end.
---@param store su.Store
---@param destination? su.Destination
---@return su.Failures
function Job.export(store, destination)
  local failures = {}
  if destination and store.shared then
    ---@cast store su.RedisStore
    store:records(function(lines)
      destination:import(lines)
    end)
  end
  store:failures(function(err, records)
    counters.group(failures, json.decode(err))
    if destination then
      destination:import(records)
    end
  end)
  return failures
end

---@private
function Job:write_ending()
  local destination, store = self.destination, (self.crawls > 0 or self.resumed) and self.store or nil
  local own = store and not store.shared and store or nil
  if store then
    self.status = store:status()
    self.failures = Job.export(store, destination.path and (own or self.complete) and destination or nil)
  end
  if self.tail then
    self.tail:seek("set")
    for chunk in self.tail:lines(65536) do
      destination.journal:append { chunk }
    end
  end
  if destination.is_csv and (own or destination.journal.size > 0 or self.options.fresh) then
    if own then
      own:set_note("rendered", nil)
    end
    destination:render()
  end
  if own then
    own:set_note("rendered", destination.is_csv and ("%d"):format(destination:rendered_size()) or nil)
    own:set_note("closed", ("%d"):format(destination.journal.size))
  end
end

---@private
---@param finished? boolean
function Job:release(finished)
  if self.store then
    self.store:close()
  end
  self.destination:close(not finished or self.store ~= nil and not self.store.shared)
end

function Job:close()
  local fine, problem = pcall(self.write_ending, self)
  self:release(fine)
  if not fine then
    error(problem, 0)
  end
end

return Job
