--- Gives a job its store and its output, and refuses those that are not its own.
local Crawls = require "su.job.crawls"
local Destination = require "su.formats.destination"
local Kept = require "su.job.kept"
local Stalls = require "su.job.stalls"
local age = require "su.job.age"
local guard = require "su.job.output.guard"
local native = require "su.native.os"
local options = require "su.util.options"
local stores = require "su.job.store"

local opening = {}

---@param job su.Job
---@param store su.Store
---@param durable boolean
local function use_store(job, store, durable)
  job.store = store
  job.crawls = Crawls.new(store, job.command)
  job.kept = Kept.new {
    store = store,
    options = job.options,
    run_id = job.id,
    durable = durable,
    save = function()
      job:commit(nil, stores.no_work(), true)
    end,
  }
end

--- Opens the store, and saves in it what a killed run left in the inbox.
---@param job su.Job
---@param files su.JobFiles
local function recover(job, files)
  local store = files:open_store()
  use_store(job, store, true)
  local released = store:inbox_released()
  for _, entry in ipairs(files.entries) do
    if entry.serial > released then
      job.kept:recover(entry)
    end
  end
  local work = stores.no_work()
  local settled = job.kept.unsaved:prepare(work, true)
  store:sync(nil, work)
  job.kept.unsaved:committed(settled)
  files.entries = {}
  files.inbox:clear()
end

---@param job su.Job
---@param last_change? number Of its store.
local function note_age(job, last_change)
  local store, refresh = job.store --[[@as su.SqliteStore]], job.options.refresh
  job.started, job.was_whole = age.of(store, last_change)
  job.kept.oldest_cached = refresh and job.started - (job.round and 0 or refresh)
  if job.round then
    job.round:begin(store)
    job.kept.earlier = job.round.earlier
  end
end

---@param job su.Job
---@param path string
local function open_files(job, path)
  local given = job.options
  local kind, _, inode = native.stat(path)
  if kind and inode == select(3, native.stat(job.destination.path or "")) or path == job.destination.path then
    options.misuse("the store and the output must be two files")
  end
  local files = require("su.job.files").lock(path, job.destination)
  local has_output = job.destination:has_content()
  job.files = files
  job.resumed = files:exist() and not given.fresh
  if given.replay and not job.resumed then
    options.misuse(("there is no job at %s to replay"):format(path))
  elseif has_output and not (job.resumed or given.fresh) then
    guard.refuse(job.destination, "already exists")
  elseif given.fresh and (has_output or files:exist()) then
    -- A file that the user has named is replaced only if it opens as a job.
    if files.entries[1] or given.store and files:exist() then
      recover(job, files)
      job.store:close()
    end
    files:begin_fresh()
  elseif not files:exist() then
    files.entries = {} -- of a job that was deleted
  end
  local last_change = files:exist() and select(4, native.stat(path)) or nil
  recover(job, files)
  note_age(job, last_change)
  job.stalls = Stalls.open(job.store, job.command, files.stuck_on, given.retry_failed or given.refetch_failed)
  files.inbox:start((job.store --[[@as su.SqliteStore]]):inbox_released())
  job.kept.inbox = files.inbox
end

--- A job is of the simulator or of the real API, and of `fetch` or of a script.
---@param job su.Job
---@param name string
---@param wanted string
---@param complaint string
local function check_note(job, name, wanted, complaint)
  local known = job.store:note(name)
  if known and known ~= wanted then
    guard.refuse(job.destination, complaint .. known)
  end
end

---@param job su.Job
---@return string realm
---@return string writer
local function kind_of(job)
  local writer = job.options.writer or job.options.is_fetch and "fetch" or "a script"
  return job.run.simulator and "the simulator" or "the real API", writer
end

---@param job su.Job
function opening.open(job)
  local given, destination = job.options, job.destination
  local output = "rewritten"
  if job.is_shared then
    if given.replay then
      options.misuse("a job in Redis keeps a page only until its handler has succeeded, so it cannot be replayed")
    end
    local store = stores.open(given.store) --[[@as su.RedisStore]]
    use_store(job, store, true)
    store:join(given.fresh)
    job.stalls = Stalls.open(store)
    output = "exported"
  else
    local path = given.store or destination.path and Destination.job_path(destination.path)
    if path then
      open_files(job, path)
    end
    if not destination.path then
      output = "stream"
    elseif given.is_fetch then
      output = "appended"
    end
  end
  if job.store then
    local realm, writer = kind_of(job)
    check_note(job, "realm", realm, "holds pages from ")
    if not job.is_shared then
      check_note(job, "writer", writer, "was written by ")
    end
  end
  job.had_output = destination:has_content()
  job.output = require("su.job.output." .. output).open(job)
  if job.files then
    job.kept.keep_all = not job.output.holds_pages
  end
end

--- Notes what kind of job it is. Without a place of its own, it gets a temporary one.
---@param job su.Job
function opening.use(job)
  if job.store then
    local realm, writer = kind_of(job)
    job.store:set_note("realm", realm)
    job.store:set_note("writer", writer)
  elseif job.options.replay then
    options.misuse("--replay needs the job's -o FILE or --store FILE")
  else
    use_store(job, stores.open(""), false)
    job.stalls = Stalls.open(job.store)
  end
end

return opening
