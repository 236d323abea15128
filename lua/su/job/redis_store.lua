--- A job's state in Redis, for any number of workers. The queue is a stream with one consumer group.
local Redis = require "su.util.redis"
local core = require "su.core"
local events = require "su.runtime.events"
local native = require "su.native.os"
local options = require "su.util.options"
local scripts = require "su.job.redis_scripts"
local zstd = require "su.native.zstd"

local FORMAT = 2
local NO_LIMIT = 1e13
local REQUEUE_AT_ONCE = 1000
local EXPORT_PAGES, EXPORT_BYTES = 2000, 4 * 2 ^ 20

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
  local redis = Redis.connect(url)
  if not (redis.address.job or ""):find("^[%w_.:-]+$") then
    options.misuse("name the job after a #, in letters, digits and _.:- as in redis://host:6379#shop")
  end
  return setmetatable({
    url = url,
    redis = redis,
    prefix = ("su:job:{%s}:"):format(redis.address.job),
    worker = native.random_hex(16),
    held = {},
    outages = 0,
    take_over_at = 0,
  }, Store)
end

--- Raises if the job is of a later format.
---@return boolean
function Store:exists()
  local format = self:note("format")
  if format and (tonumber(format) or math.huge) > FORMAT then
    options.misuse(("the job has format %s, and this su-lua reads up to format %d"):format(format, FORMAT))
  end
  return format ~= nil
end

---@param fresh? boolean
function Store:join(fresh)
  self.redis:check_access()
  self.joined = true
  if not fresh then
    self:exists()
  end
  if self:ask(self:script("join", FORMAT, fresh and 1 or 0, LEASE_MILLISECONDS)) > 0 then
    options.misuse("the job cannot be started afresh while workers are on it")
  end
  self.redis:heartbeat(HEARTBEAT_SECONDS, self:script("heartbeat", LEASE_MILLISECONDS))
end

function Store:note(name)
  return self:ask { "HGET", self.prefix .. "notes", name } or nil
end

function Store:set_note(name, value)
  self:ask { "HSET", self.prefix .. "notes", name, value }
end

function Store:crawl_count()
  return tonumber(self:note("crawls")) or 0
end

function Store:number_crawl(signature, number)
  return tonumber(self:ask(self:script("number_crawl", signature, number or ""))) --[[@as integer]]
end

---@param words any[]
local function add(words, ...)
  for index = 1, select("#", ...) do
    words[#words + 1] = select(index, ...)
  end
end

function Store:tags(number, keys, old_keys)
  local words = self:script("tags", number)
  for _, list in ipairs { keys, old_keys } do
    add(words, #list)
    table.move(list, 1, #list, #words + 1, words)
  end
  return self:ask(words)
end

--- An answer is a line of what the job knows about it, then its bytes. Format 1 had only those, not compressed.
---@param key string
---@param reply { [1]: string, [2]: integer }|false
---@return su.KeptAnswer?
local function answer_of(key, reply)
  if not reply then
    return nil
  end
  local asked, failure, run, start = reply[1]:match("^(%x+) (%l*) (%x*)\n()")
  return {
    key = key,
    asked = asked,
    failure = failure ~= "" and failure or nil,
    run = run,
    suspect = reply[2] == 1,
    packed = start and reply[1]:sub(start) or zstd.pack(reply[1]),
  }
end

function Store:answer(key)
  return answer_of(key, self:ask(self:script("answer", key)))
end

---@param words any[]
---@param offers su.Offer[]
local function add_offers(words, offers)
  add(words, #offers)
  for _, offer in ipairs(offers) do
    add(words, offer.key, offer.tag, offer.spec or "", offer.page or "", offer.repeats and "1" or "")
    add(words, table.concat(offer.old_keys or {}, " "))
  end
end

---@param words any[]
---@param outcome su.Outcome
---@param key string
local function add_outcome(words, outcome, key)
  add(words, outcome.ticket, key, table.concat(outcome.records), outcome.error or "", outcome.again and "1" or "0")
  add(words, table.concat(outcome.suspects or {}, " "), outcome.handler_failed and "SADD" or "SREM")
  add(words, table.concat(outcome.drops or {}, " "))
  local spare = {}
  for index, ref in ipairs(outcome.keep and not outcome.error and outcome.refs or {}) do
    spare[index] = ref.key
  end
  add(words, table.concat(spare, " "))
  add_offers(words, outcome.links)
end

---@private
---@param number? integer
---@param work su.Work
---@return any[]
function Store:sync_command(number, work)
  local words = self:script("sync", #work.saves)
  for _, answer in ipairs(work.saves) do
    local paid = answer.failure == nil or answer.failure == "billed"
    local facts = ("%s %s %s\n"):format(answer.asked, answer.failure or "", answer.run or "")
    add(words, paid and "HSET" or "HSETNX", answer.key, facts .. answer.packed)
  end
  if not number then
    return words
  end
  -- A reply that was lost may have held claims, so after an outage all that is ours is read again.
  local recover = self.outages ~= self.redis.outages or #work.returns > 0
  self.outages = self.redis.outages
  local take_over = core.now() >= self.take_over_at
  if take_over then
    self.take_over_at = core.now() + TAKE_OVER_SECONDS
  end
  add(words, number, work.want, work.max_pages or NO_LIMIT, recover and 1 or 0, take_over and 1 or 0, #work.outcomes)
  for _, outcome in ipairs(work.outcomes) do
    add_outcome(words, outcome, self.held[outcome.ticket])
    self.held[outcome.ticket] = nil
  end
  add_offers(words, work.offers)
  for _, ticket in ipairs(work.returns) do
    self.held[ticket] = nil
  end
  return words
end

function Store:sync(number, work)
  local reply = self:ask(self:sync_command(number, work))
  local step = { claims = {}, conflicts = {}, replays = 0, waiting = reply[3], unfinished = reply[4] }
  step.full = reply[5] == 1
  for _, entry in ipairs(reply[1] or {}) do
    local ticket, page = entry[1], entry[4]
    if not self.held[ticket] then
      self.held[ticket] = entry[2]
      table.insert(step.claims, {
        ticket = ticket,
        spec = entry[3],
        page = page,
        is_shared = entry[5] == 1,
        stored = answer_of(page, entry[6]) or false,
      })
    end
  end
  for index, conflict in ipairs(reply[2] or {}) do
    step.conflicts[index] = { index = conflict[1], tag = conflict[2], old_key = conflict[3] }
  end
  return step
end

function Store:drop_spare_pages(number)
  repeat
  until self:ask(self:script("drop_spare_pages", number)) == 0
end

--- New work wakes the worker at once. The end of the job and a death show only by asking, so the wait is short.
function Store:watch(number, wake)
  if not self.watching then
    self.watcher = self.watcher or Redis.connect(self.url)
    self.watching = true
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
---@param visit fun(failure: su.StoredFailure, key: string)
function Store:scan_failures(visit)
  local cursor = "0"
  local seen = {}
  repeat
    local reply = self:ask(self:script("failures", cursor))
    for _, found in ipairs(reply[2]) do
      -- HSCAN may give an entry twice.
      if not seen[found[1]] then
        seen[found[1]] = true
        local crawl = tonumber(found[5]) --[[@as integer]]
        visit({ error = found[2], records = found[3], again = found[4] == "1", crawl = crawl }, found[1])
      end
    end
    cursor = reply[1]
  until cursor == "0"
end

function Store:requeue(number, wanted)
  local keys = {}
  self:scan_failures(function(failure, key)
    keys[#keys + 1] = failure.crawl == number and wanted(failure) and key or nil
  end)
  for first = 1, #keys, REQUEUE_AT_ONCE do
    self:ask(self:script("requeue", table.concat(keys, " ", first, math.min(#keys, first + REQUEUE_AT_ONCE - 1))))
  end
end

function Store:failures(visit)
  self:scan_failures(visit)
end

--- Visits the records of all finished pages, a few megabytes at a time.
---@param visit fun(lines: string)
function Store:all_records(visit)
  local first, count = 0, 8
  repeat
    local pages = self:ask { "LRANGE", self.prefix .. "records", first, first + count - 1 }
    local lines = table.concat(pages)
    visit(lines)
    first = first + #pages
    local fitting = math.floor(#pages * EXPORT_BYTES / (#lines + 1))
    count = math.max(1, math.min(2 * count, fitting, EXPORT_PAGES))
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
