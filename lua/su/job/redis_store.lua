--- A job's state in Redis, for any number of workers. The queue is a stream with one consumer group.
local Redis = require "su.util.redis"
local core = require "su.core"
local events = require "su.runtime.events"
local options = require "su.util.options"
local scripts = require "su.job.redis_scripts"

local FORMAT = "1"

--- Longer than the gate's lease, so that a paused worker knows of its lapse before its pages can be taken over.
local LEASE_MILLISECONDS, HEARTBEAT_SECONDS, TAKE_OVER_SECONDS, WATCH_MILLISECONDS = 6000, 0.5, 0.5, 250

---@class su.RedisStore: su.Store
---@field private url string
---@field private redis su.Redis
---@field private watcher? su.Redis
---@field private prefix string
---@field private worker string
---@field private joined? boolean
---@field private watching? boolean
---@field private held table<string, string> The key of each entry that this worker has claimed.
---@field private outages integer
---@field private take_over_at number
local Store = { shared = true }
Store.__index = Store

---@private
---@param name string
---@return any[]
function Store:script(name, ...)
  return { "EVAL", scripts[name], 1, self.prefix, self.worker, ... }
end

--- A worker waits for Redis as long as it takes; a look at the job does not.
---@private
---@param words any[]
---@return any
function Store:ask(words)
  local reply, problem = self.redis:ask(words, self.joined or false)
  if problem and self.joined then
    error(problem, 0)
  elseif problem then
    options.misuse(problem)
  end
  return reply
end

---@param url string
---@return su.RedisStore
function Store.open(url)
  local redis, random = Redis.connect(url), assert(io.open("/dev/urandom", "rb"))
  local worker = core.digest(random:read(16)):sub(1, 16)
  random:close()
  if not (redis.address.job or ""):find("^[%w_.:-]+$") then
    options.misuse("name the job after a #, in letters, digits and _.:- as in redis://host:6379#shop")
  end
  local prefix = ("su:job:{%s}:"):format(redis.address.job)
  return setmetatable({
    url = url, redis = redis, prefix = prefix, worker = worker, held = {}, outages = 0, take_over_at = 0,
  }, Store)
end

---@return boolean
function Store:exists()
  local format = self:note("format")
  if format and format ~= FORMAT then
    options.misuse(("the job has format %s, and this su-lua reads format %s"):format(format, FORMAT))
  end
  return format ~= nil
end

---@param fresh? boolean
function Store:join(fresh)
  self.redis:check_access()
  self.joined = true
  if fresh and self:ask(self:script("remove")) > 0 then
    options.misuse("the job cannot be started afresh while workers are on it")
  end
  self:exists()
  self.redis:heartbeat(HEARTBEAT_SECONDS, self:script("heartbeat", LEASE_MILLISECONDS))
  self:ask(self:script("join", FORMAT))
end

function Store:note(name)
  return self:ask { "HGET", self.prefix .. "notes", name } or nil
end

function Store:set_note(name, value)
  self:ask { "HSET", self.prefix .. "notes", name, value }
end

---@private
---@param number integer
---@param work su.Work
---@return any[]
function Store:sync_command(number, work)
  -- A reply that was lost may have held claims, so after an outage all that is ours is read again.
  local recover, take_over = self.outages ~= self.redis.outages or #work.returns > 0, core.now() >= self.take_over_at
  self.outages = self.redis.outages
  self.take_over_at = take_over and core.now() + TAKE_OVER_SECONDS or self.take_over_at
  local words = self:script("sync", number, work.want, work.max_pages or 1e13, recover and 1 or 0, take_over and 1 or 0)
  local function add(...)
    for _, word in ipairs { ... } do
      words[#words + 1] = word
    end
  end
  local function add_entries(entries)
    add(#entries)
    for _, entry in ipairs(entries) do
      add(entry.key, entry.spec)
    end
  end
  add(#work.saves)
  for _, save in ipairs(work.saves) do
    add(save.ticket, self.held[save.ticket], save.page)
  end
  add(#work.outcomes)
  for _, outcome in ipairs(work.outcomes) do
    add(
      outcome.ticket,
      self.held[outcome.ticket],
      table.concat(outcome.records),
      outcome.error or "",
      outcome.again and 1 or 0
    )
    add_entries(outcome.links)
    self.held[outcome.ticket] = nil
  end
  add_entries(work.offers)
  for _, ticket in ipairs(work.returns) do
    self.held[ticket] = nil
  end
  return words
end

function Store:sync(number, work)
  local reply, claims = self:ask(self:sync_command(number, work)), {}
  for _, entry in ipairs(reply[1]) do
    if not self.held[entry[1]] then
      self.held[entry[1]] = entry[2]
      claims[#claims + 1] = { ticket = entry[1], spec = entry[3], page = entry[4] or nil }
    end
  end
  return { claims = claims, waiting = reply[2], unfinished = reply[3], duplicates = reply[4], full = reply[5] == 1 }
end

--- New work wakes the worker at once. The end of the job and a death show only by asking, so the wait is short.
function Store:watch(number, wake)
  if not self.watching then
    self.watcher, self.watching = self.watcher or Redis.connect(self.url), true
    local function done()
      self.watching = false
      wake()
    end
    local words =
      { "XREAD", "COUNT", 1, "BLOCK", WATCH_MILLISECONDS, "STREAMS", self.prefix .. "queue:" .. number, "$" }
    self.watcher:send(words, false, function(_, problem)
      events.after(problem and WATCH_MILLISECONDS / 1000 or 0, done)
    end)
  end
end

--- Makes a budget job-wide.
---@return su.Allowance
function Store:allowance()
  return function(cap, wanted, answer)
    self.redis:send(self:script("allowance", cap, wanted), true, function(allowed)
      answer(tonumber(allowed) or 0)
    end)
  end
end

---@private
---@param requeue string
---@param visit? fun(err: string, records: string)
function Store:scan_failures(requeue, visit)
  local cursor, seen = "0", {}
  repeat
    local reply = self:ask(self:script("failures", cursor, requeue))
    for _, failure in ipairs(reply[2]) do
      -- HSCAN may give an entry twice.
      if visit and not seen[failure[1]] then
        seen[failure[1]] = true
        visit(failure[2], failure[3])
      end
    end
    cursor = reply[1]
  until cursor == "0"
end

function Store:requeue(all)
  self:scan_failures(all and "all" or "again")
end

function Store:failures(visit)
  self:scan_failures("", visit)
end

--- Visits the records of all finished pages, a few megabytes at a time.
---@param visit fun(lines: string)
function Store:records(visit)
  local first, count = 0, 8
  repeat
    local pages = self:ask { "LRANGE", self.prefix .. "records", first, first + count - 1 }
    local lines = table.concat(pages)
    visit(lines)
    first, count = first + #pages, math.max(1, math.min(2 * count, 2000, math.floor(#pages * 2 ^ 22 / (#lines + 1))))
  until #pages == 0
end

function Store:status()
  local reply = self:ask(self:script("status"))
  return { done = reply[1], failed = reply[2], unfinished = reply[3], held = reply[4], workers = reply[5] }
end

function Store:close()
  if self.joined then
    self.joined = false
    self.redis:heartbeat(HEARTBEAT_SECONDS, {})
    self.redis:ask(self:script("leave"), false)
  end
end

return Store
