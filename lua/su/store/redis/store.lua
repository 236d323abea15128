--- A job in Redis, for any number of workers.
local Frontier = require "su.store.redis.frontier"
local Redis = require "su.runtime.redis"
local Unsaved = require "su.store.unsaved"
local commands = require "su.store.redis.commands"
local core = require "su.core"
local events = require "su.runtime.events"
local json = require "su.json"
local kept = require "su.store.kept"
local messages = require "su.util.messages"
local native = require "su.native.os"
local options = require "su.util.options"
local scheduler = require "su.runtime.scheduler"
local scripts = require "su.store.redis.scripts"
local tasks = require "su.runtime.tasks"

local REQUEUE_AT_ONCE = 1000
local EXPORT_PAGES, EXPORT_BYTES = 2000, 4 * 2 ^ 20
local INPUT_CHUNK_BYTES = 1024 * 1024

--- Longer than the gate's lease, so that a paused worker knows of its lapse before its pages can be taken over.
local LEASE_MILLISECONDS, HEARTBEAT_SECONDS, WATCH_MILLISECONDS = 6000, 0.5, 250

local EDITED = "%s has changed, so the job's records are made anew, of its rows alone. If it is one part of a list,"
  .. " give each part a name of its own, and run them again: their pages are kept."

--- What Redis notes of a crawl, so that all workers agree on its number.
---@alias su.RedisCrawl { number: integer, name?: string, base: string, path?: string }

---@class su.RedisStore: su.Store
---@field name string Fit to print.
---@field protected prefix string Of the job's keys.
---@field protected round string What those of the present round have after that.
---@field private url string
---@field private redis su.Redis
---@field private watcher? su.Redis
---@field private worker string
---@field private company? integer Set once it has joined.
---@field private unsaved su.Unsaved
---@field private announced table<su.KeptRef, su.RedisSave> What Redis has of the requests that act, while they are out.
---@field private wakes table<integer, fun()> Of the crawls that wait for a change.
---@field private known_crawls? su.RedisCrawl[] Those of earlier runs and other workers.
---@field private begun table<integer, true>
local Store = { FORMAT = 4, lasts = true, keeps_pages = false, needs_lease = true, takes_turns = true }
Store.__index = Store

--- The first words of a command that runs a script.
---@param script string
---@return any[]
function Store:words(script, ...)
  return { "EVAL", script, 1, self.prefix, self.worker, self.round, ... }
end

--- A worker waits for Redis as long as it takes; a look at the job does not.
---@param words any[]
---@return any
function Store:ask(words)
  local reply, problem = self.redis:ask(words, self.company ~= nil)
  if problem and self.company then
    error(problem, 0)
  elseif problem then
    options.misuse(problem)
  end
  return reply
end

---@param script string
---@return any
function Store:run(script, ...)
  return self:ask(self:words(script, ...))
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
    name = redis.name,
    redis = redis,
    prefix = ("su:job:{%s}:"):format(redis.address.job),
    round = "",
    worker = native.random_hex(16),
    unsaved = Unsaved.new(),
    announced = {},
    wakes = {},
    begun = {},
  }, Store)
end

--- Waits until Redis is there, and raises if it cannot hold a job.
function Store:await_server()
  self.redis:await_access(self:words(scripts.check_server))
end

--- Nil if there is no such job. Raises if it is of a later format.
---@return number?
function Store:format()
  local format = self:job_note("format")
  if format and (tonumber(format) or math.huge) > Store.FORMAT then
    options.misuse(("the job has format %s, and this su-lua reads up to format %d"):format(format, Store.FORMAT))
  end
  return tonumber(format)
end

function Store:join()
  self.company = 0
  self.company = self:run(scripts.join, Store.FORMAT, LEASE_MILLISECONDS)
  self.redis:heartbeat(HEARTBEAT_SECONDS, self:words(scripts.heartbeat, LEASE_MILLISECONDS))
end

function Store:has_company()
  return (self.company or 0) > 0
end

--- A worker that was killed counts as company until its lease has run out, but its beats stand still.
function Store:is_worked_on()
  local beats = self:run(scripts.beats_of_others)
  while beats > 0 do
    tasks.sleep(HEARTBEAT_SECONDS)
    local later = self:run(scripts.beats_of_others)
    if later > beats then
      return true
    end
    beats = later
  end
  return false
end

function Store:job_note(name)
  return self:ask { "HGET", self.prefix .. "notes", name } or nil
end

function Store:swap_job_note(name, value, seen)
  if seen ~= nil then
    return self:run(scripts.swap_note, name, value, seen or "") == 1
  end
  self:ask { value and "HSET" or "HDEL", self.prefix .. "notes", name, value }
  return true
end

---@protected
---@param round? integer
---@return string
function Store:keys_of(round)
  return round and ("%d:"):format(round) or self.round
end

function Store:note(name, round)
  return self:ask { "HGET", self.prefix .. self:keys_of(round) .. "notes", name } or nil
end

function Store:set_note(name, value)
  self:ask { value and "HSET" or "HDEL", self.prefix .. self.round .. "notes", name, value }
end

--- A round is there for as long as it has notes.
function Store:enter(round)
  self.round = self:keys_of(round)
  if self.company then
    self:set_note("round", tostring(round))
  end
end

function Store:has_page(round)
  return self:note("done", round) ~= nil
end

---@private
---@param round? integer
---@param script string
---@return any
function Store:run_in(round, script, ...)
  return self:ask { "EVAL", script, 1, self.prefix, self.worker, self:keys_of(round), ... }
end

function Store:drop_round(round)
  self:run_in(round, scripts.drop_round)
end

--- Redis does not know which visits a page's records came from, so only the pages that it has kept are passed on.
function Store:inherit(from, first, last)
  local cursor, oldest = "0", math.huge
  repeat
    local reply = self:run(scripts.inherit, self:keys_of(from), cursor, first, last)
    cursor, oldest = reply[1], math.min(oldest, reply[2] or math.huge)
  until cursor == "0"
  if oldest == math.huge then
    return nil
  end
  for _, name in ipairs { "flags", "parameters" } do
    self:set_note(name, self:note(name, from))
  end
  return oldest
end

function Store:entry(list, key)
  return self:ask { "HGET", self.prefix .. list, key } or nil
end

function Store:each_entry(list, visit)
  local cursor, seen = "0", {}
  repeat
    local reply = self:ask { "HSCAN", self.prefix .. list, cursor, "COUNT", 500 }
    for index = 1, #reply[2], 2 do
      local key = reply[2][index]
      if not seen[key] then -- HSCAN may give an entry twice
        seen[key] = true
        visit(key, reply[2][index + 1])
      end
    end
    cursor = reply[1]
  until cursor == "0"
end

function Store:put_entries(entries)
  local words = self:words(scripts.put_entries)
  for _, entry in ipairs(entries) do
    table.move(entry, 1, #entry, #words + 1, words)
  end
  self:ask(words)
end

--- Never waits. If Redis is away, this worker learns alone.
---@param exchange su.Exchange
---@param done fun(stored: string?, has_turn: boolean)
function Store:exchange_note(exchange, done)
  local words = self:words(
    scripts.exchange_note, exchange.key, exchange.seen or "", exchange.news or "", exchange.wants_turn and 1 or 0)
  self.redis:send(words, false, function(reply)
    done(reply and reply[1] or nil, not reply or reply[2] == 1)
  end)
end

function Store:answer(ref, asked, round)
  local unsaved = not round and self.unsaved:get(ref.key) or nil
  local reply = not round and ref.stored
  if not (kept.is_paid(unsaved) or reply) and (round or ref.stored == nil) then
    reply = self:run_in(round, scripts.answer, ref.key)
  end
  local found = not round and self.unsaved:get(ref.key) or reply and commands.answer_of(ref.key, reply, asked)
  if reply and not found then
    kept.report_damage("the job in " .. self.name)
  end
  return found or nil
end

--- Redis has no log. A request that acts is noted as unanswered when it is submitted, so one that a kill finds still
--- queued is taken for sent.
function Store:expect(ref, template, number)
  if template.acts then
    local result = kept.unanswered(template.settings.provider, number)
    self.announced[ref] = commands.save_of { key = ref.key, asked = ref.asked, failure = "lasting", result = result }
    self.redis:send(self:words(scripts.save, "free", ref.key, self.announced[ref][3]), false, function() end)
  end
end

function Store:arrive(ref, answer)
  local save = self.announced[ref]
  self.announced[ref] = nil
  if save and not answer.billed and (answer.kind or not answer.sent) then
    self.redis:send(self:words(scripts.save, "undo", ref.key, save[3]), false, function() end)
  end
end

function Store:keep(answer)
  self.unsaved:add(answer)
end

function Store:is_at_risk()
  return not self.unsaved:is_empty()
end

--- For a frontier: a handler has made the answer needless.
---@param key string
function Store:forget(key)
  self.unsaved:remove(key)
end

function Store:save(only_if_many)
  if only_if_many and not self.unsaved:is_full() then
    return
  end
  local all, saves = self.unsaved:all(), {}
  for index, answer in ipairs(all) do
    saves[index] = commands.save_of(answer)
  end
  for _, group in ipairs(commands.split_saves(saves)) do
    local words = self:words(scripts.save)
    for _, save in ipairs(group) do
      table.move(save, 1, #save, #words + 1, words)
    end
    self:ask(words)
  end
  self.unsaved:saved(all)
end

--- Its digest and its path.
---@param path? string
---@return string
local function identify_input(path)
  if not path then
    return ""
  end
  local file, digest = options.open(path, "rb", "cannot read"), ""
  for chunk in file:lines(INPUT_CHUNK_BYTES) do
    digest = core.digest(digest .. chunk)
  end
  file:close()
  return digest .. " " .. path
end

function Store:begin_pass(pass)
  local reply = self:run(scripts.begin_pass, pass.recipe, pass.is_replay and 1 or 0, pass.has_rows and 1 or 0,
    identify_input(pass.input))
  if reply ~= "edited" then
    return reply or nil
  end
  scheduler.report(EDITED:format(messages.printable(pass.input --[[@as string]])))
end

---@protected
---@param crawl su.RedisCrawl
---@param rows su.Offer[]
---@return boolean
function Store:has_row(crawl, rows)
  local words = self:words(scripts.has_row, crawl.number)
  for _, offer in ipairs(rows) do
    table.insert(words, offer.key)
  end
  return self:ask(words) == 1
end

--- The first crawl with this base that passes a test, of those that were there when this worker first asked.
---@private
---@param base string
---@param test fun(crawl: su.RedisCrawl): boolean
---@return integer? number
function Store:find_crawl(base, test)
  if not self.known_crawls then
    local known = {}
    for number = 1, tonumber(self:note("crawls")) or 0 do
      local crawl = json.decode(self:note("crawl " .. number) or "{}")
      known[number] = { number = number, name = crawl.name, base = crawl.base, path = crawl.path }
    end
    self.known_crawls = known
  end
  for _, crawl in ipairs(self.known_crawls) do
    if crawl.base == base and test(crawl) then
      return crawl.number
    end
  end
end

function Store:knows_rows(base, rows)
  return self:find_crawl(base, function(crawl)
    return self:has_row(crawl, rows)
  end) ~= nil
end

--- Workers must agree on a crawl's number. It goes by its name, or else by its sitemap, whose entries come in any
--- order, or else by its first rows or its file. A worker with none helps.
---@protected
---@param wish su.FrontierWish
---@return integer
function Store:number_crawl(wish)
  local least
  for _, offer in ipairs(wish.first_rows) do
    least = least and least < offer.key and least or offer.key
  end
  local signature = "number of " .. core.digest(wish.name or wish.base .. (wish.sitemap or least or ""))
  local number = tonumber(self:note(signature))
  while self.begun[number] do
    signature = signature .. "+"
    number = tonumber(self:note(signature))
  end
  number = number or self:find_crawl(wish.base, function(crawl)
    return not self.begun[crawl.number] and (crawl.name or wish.name) == wish.name
      and (not least or wish.path and crawl.path == wish.path or self:has_row(crawl, wish.first_rows))
  end)
  number = tonumber(self:run(scripts.number_crawl, signature, number or "")) --[[@as integer]]
  self.begun[number] = true
  self:set_note("crawl " .. number, json.encode { name = wish.name, base = wish.base, path = wish.path })
  return number
end

--- Failures go back to their queues if their handlers are to run again.
function Store:open_frontier(wish)
  local number, keys = self:number_crawl(wish), {}
  self:scan_failures(function(failure)
    local is_redone = failure.crawl == number and wish.redoes { failed = true, again = failure.again, has_page = false }
    keys[#keys + 1] = is_redone and failure.key or nil
  end)
  for first = 1, #keys, REQUEUE_AT_ONCE do
    self:run(scripts.requeue, number, table.concat(keys, " ", first, math.min(#keys, first + REQUEUE_AT_ONCE - 1)))
  end
  return Frontier.open(self, number, wish.sink)
end

--- New work wakes the worker at once. The end of the job and a death show only by asking, so the wait is short.
---@param number integer Of a crawl.
---@param wake fun()
function Store:watch(number, wake)
  local is_watching = next(self.wakes) ~= nil
  self.wakes[number] = wake
  if is_watching then
    return -- for another crawl, but its end wakes this one too
  end
  local function done()
    local wakes = self.wakes
    self.wakes = {}
    for _, each in pairs(wakes) do
      each()
    end
  end
  self.watcher = self.watcher or Redis.connect(self.url)
  local stream = self.prefix .. self.round .. "added:" .. number
  local words = { "XREAD", "COUNT", 1, "BLOCK", WATCH_MILLISECONDS, "STREAMS", stream, "$" }
  self.watcher:send(words, false, function(_, problem)
    events.after(problem and WATCH_MILLISECONDS / 1000 or 0, done)
  end)
end

function Store:allowance()
  return function(cap, wanted, answer)
    self.redis:send(self:words(scripts.allowance, cap, wanted), true, function(allowed)
      answer(tonumber(allowed) or 0)
    end)
  end
end

---@class su.RedisFailure
---@field key string
---@field error string
---@field records string
---@field again boolean
---@field crawl integer
---@field spec string
---@field page string

---@protected
---@param visit fun(failure: su.RedisFailure)
function Store:scan_failures(visit)
  local cursor, seen = "0", {}
  repeat
    local reply = self:run(scripts.failures, cursor)
    for _, found in ipairs(reply[2]) do
      if not seen[found[1]] then -- HSCAN may give an entry twice
        seen[found[1]] = true
        visit {
          key = found[1], error = found[2], records = found[3], again = found[4] == "1",
          crawl = tonumber(found[5]) --[[@as integer]], spec = found[6], page = found[7],
        }
      end
    end
    cursor = reply[1]
  until cursor == "0"
end

function Store:failures(visit)
  self:scan_failures(function(failure)
    visit(json.decode(failure.error))
  end)
end

function Store.own_failures() end

--- Visits the records of each finished page. It reads a few megabytes at a time.
---@private
---@param visit fun(lines: string, ending: su.VisitEnding)
function Store:all_records(visit)
  local first, count = 0, 8
  repeat
    local pages = self:ask { "LRANGE", self.prefix .. self.round .. "records", first, first + count - 1 }
    local bytes = 1
    for _, page in ipairs(pages) do
      local lines, ending = commands.unpack_records(page)
      bytes = bytes + #lines
      visit(lines, ending)
    end
    first = first + #pages
    local fitting = math.floor(#pages * EXPORT_BYTES / bytes)
    count = math.max(1, math.min(2 * count, fitting, EXPORT_PAGES))
  until #pages == 0
end

--- Failures come last.
function Store:export(sink)
  self:all_records(function(lines, ending)
    sink:import(lines, ending)
  end)
  self:scan_failures(function(failure)
    local lines, ending = commands.unpack_records(failure.records)
    ending.error = failure.error
    sink:import(lines, ending)
  end)
end

function Store.take_back() end

function Store.lent_files()
  return {}
end

--- Of a finished visit, Redis has only the records.
function Store:visits_like(_, visit)
  self:scan_failures(function(failure)
    visit { spec = failure.spec, page = failure.page, failure = json.decode(failure.error) }
  end)
  self:all_records(function(lines)
    for line in lines:gmatch("[^\n]+") do
      local record = line:find("^{") and line:find('"body":', 1, true) and json.decode(line)
      if record and record.ok and type(record.url) == "string" then
        visit { spec = json.encode { url = record.url }, record = record }
      end
    end
  end)
end

function Store:status()
  local reply = self:run(scripts.status)
  local status = { done = reply[1], failed = reply[2], unfinished = reply[3], held = reply[4], workers = reply[5] }
  status.input_unread = reply[6] > 0 or nil
  return status
end

function Store:close()
  if self.company then
    self.company = nil
    self.redis:heartbeat(HEARTBEAT_SECONDS, {})
    self.redis:ask(self:words(scripts.leave, LEASE_MILLISECONDS), false)
  end
end

return Store
