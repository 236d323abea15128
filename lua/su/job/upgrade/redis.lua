--- Turns a Redis job of format 1 or 3 into the first round of one of today's.
---
--- Format 1 knew a request by a digest of its URL as that was spelt, and a digest cannot be respelt. So the store of a
--- job that was converted is of the class here, which also looks for each offer among those old keys.
local Counts = require "su.util.counts"
local Links = require "su.crawl.links"
local Store = require "su.store.redis.store"
local commands = require "su.store.redis.commands"
local core = require "su.core"
local identity = require "su.request.identity"
local json = require "su.json"
local messages = require "su.util.messages"
local old_crawls = require "su.job.upgrade.old_crawls"
local options = require "su.util.options"
local parts = require "su.store.redis.scripts.parts"
local scheduler = require "su.runtime.scheduler"
local zstd = require "su.native.zstd"

local KEY_DIGITS = 24

--- Gives the keys the prefix of round 1, in one step. A --fresh that had no page yet is undone. Returns false if there
--- are workers on the job.
local MOVE = parts.prelude .. parts.keys .. [[
local format, old = argument(), redis.call('HGET', job .. 'notes', 'format')
if old == format then
  return true
elseif count_live(job .. 'workers') > 0 then
  return false
end
local from = redis.call('EXISTS', job .. 'old:notes') == 1 and job .. 'old:' or job
if from ~= job then
  remove(job, round_keys(job))
  remove(from, { 'workers' })
end
for _, name in ipairs(round_keys(from)) do
  if redis.call('EXISTS', from .. name) == 1 then
    redis.call('RENAME', from .. name, round .. name)
  end
end
redis.call('HSETNX', round .. 'notes', 'crawls', redis.call('SCARD', round .. 'crawls'))
redis.call('HSET', job .. 'notes', 'format', format, 'upgraded from', old)
local notes = redis.call('HGETALL', round .. 'notes')
for index = 1, #notes, 2 do
  if notes[index]:find('^route ') then
    redis.call('HSET', job .. 'notes', notes[index], notes[index + 1])
  elseif notes[index]:find('^wrote ') then
    redis.call('HSET', job .. 'notes', 'old ' .. notes[index], notes[index + 1])
  end
end
return true
]]

--- Format 1 had one queue for a crawl, a stream, and a list of "key spec" beyond max_pages. This moves some entries of
--- each, and returns how many it has moved.
local MOVE_QUEUES = parts.prelude .. parts.queues .. [[
local stream, later, moved = round .. 'queue:' .. number, round .. 'later:' .. number, 0
for _, old in ipairs(redis.call('XRANGE', stream, '-', '+', 'COUNT', 1000)) do
  push(cmsgpack.pack(old[2][1], old[2][1], '', old[2][2]))
  moved = moved + redis.call('XDEL', stream, old[1])
end
save_queues()
for _ = 1, 1000 do
  local key, spec = (redis.call('LRANGE', later, 0, 0)[1] or ''):match('^(%x+) (.*)$')
  if key then
    redis.call('LPOP', later)
    redis.call('RPUSH', later, cmsgpack.pack(key, key, '', spec))
    moved = moved + 1
  end
end
return moved
]]

--- A failure of format 1 did not name its page. One that has a page is a failure of its handler.
local MEND_FAILURES = parts.prelude .. [[
local scanned = redis.call('HSCAN', round .. 'failures', argument(), 'COUNT', 500)
for index = 1, #scanned[2], 2 do
  local key, err, records, again, number, spec, page = scanned[2][index], cmsgpack.unpack(scanned[2][index + 1])
  if not page then
    redis.call('HSET', round .. 'failures', key, cmsgpack.pack(err, records, again, number, spec, key, ''))
    if redis.call('HEXISTS', round .. 'pages', key) == 1 then
      redis.call('SADD', round .. 'suspects', key)
    end
  end
end
return scanned[1]
]]

---@class su.ConvertedStore: su.RedisStore
---@field private rows_without_page? integer
local Converted = setmetatable({}, Store)
Converted.__index = Converted

--- An output was noted by its size alone, if it was JSON Lines.
function Converted:job_note(name)
  local note = Store.job_note(self, name)
  if not note and name:find("^wrote ")
    and (Store.job_note(self, "old " .. name) or Store.job_note(self, "old " .. name:match("wrote %d+"))) then
    return json.encode { round = 1, pages = 0, records = 0, own_records = 0 }
  end
  return note
end

--- Format 1 kept an answer as it is, with no line before it.
function Converted:answer(ref, asked, round)
  local reply = not round and ref.stored
  if reply == nil and #ref.key > KEY_DIGITS then
    reply = self:ask { "HGET", self.prefix .. self.round .. "pages", ref.key }
    reply = reply and "0" .. reply
  end
  if reply and reply:find("^%d{") then
    ref = options.merge(ref, { stored = reply:sub(1, 1) .. "  \n" .. zstd.pack(reply:sub(2)) })
  end
  return Store.answer(self, ref, asked, round)
end

--- Which fields were selected is not known, but a worker that selects none would mix in other rows.
function Converted:begin_pass(pass)
  local writer = self:note("writer")
  if writer and not old_crawls.recipe(writer) and not self:note("recipe") and not pass.recipe:find(",") then
    options.misuse(("the job was written by %s. Give the same flags, or start again with --fresh."):format(writer))
  end
  return Store.begin_pass(self, pass)
end

--- For each offer that format 1 has seen in the crawl, its key there.
---@package
---@param number integer
---@param offers su.Offer[]
---@return table<su.Offer, string>
function Converted:old_keys(number, offers)
  local words, asked, found = { "SMISMEMBER", self.prefix .. self.round .. "seen" }, {}, {}
  for _, offer in ipairs(offers) do
    local link = offer.spec and Links.decode(offer.spec)
    for _, url in ipairs(link and { link.url, (link.depth and identity.of_link or identity.of_url)(link.url) } or {}) do
      local wish = json.decode(identity.of_wish(link --[[@as su.Wish]]):match(".+") or "{}")
      wish.problem = link and link.problem
      words[#words + 1], asked[#asked + 1] = number .. core.digest(url .. (next(wish) and json.line(wish) or "")), offer
    end
  end
  for index, is_seen in ipairs(asked[1] and self:ask(words) or {}) do
    found[asked[index]] = found[asked[index]] or is_seen == 1 and words[index + 2] or nil
  end
  return found
end

function Converted:has_row(crawl, rows)
  return Store.has_row(self, crawl, rows) or next(self:old_keys(crawl.number, rows)) ~= nil
end

--- What format 1 has seen only counts as seen. It gave a repeated row no visit, so that gets one for the same page.
---@private
---@param number integer
---@param offers su.Offer[]
---@param rows su.Counts
function Converted:filter(number, offers, rows)
  local old_keys = self:old_keys(number, offers)
  for index, offer in ipairs(offers) do
    if old_keys[offer] and offer.is_row and rows:add(old_keys[offer]) > 1 then
      offer.page = old_keys[offer]
    elseif old_keys[offer] then
      offers[index] = { key = offer.key }
    end
  end
end

--- A repeated row whose page format 1 has dropped gets no record, since that page is paid for.
function Converted:open_frontier(wish)
  local frontier = Store.open_frontier(self, wish)
  if self:ask { "EXISTS", self.prefix .. self.round .. "seen" } == 0 then
    return frontier
  end
  local rows = Counts.open()
  return setmetatable({
    step = function(_, work)
      self:filter(frontier.number, work.offers, rows)
      for _, outcome in ipairs(work.outcomes) do
        self:filter(frontier.number, outcome.links, rows)
      end
      local step = frontier:step(work)
      for _, claim in ipairs(step.claims) do
        if #claim.page > KEY_DIGITS and not claim.is_kept and (claim.occurrence or claim.spec:find('"never_buy":')) then
          claim.earlier, self.rows_without_page = { records = {}, specs = {} }, (self.rows_without_page or 0) + 1
        end
      end
      return step
    end,
  }, { __index = frontier })
end

function Converted:close()
  if self.rows_without_page then
    scheduler.report(("no record for %s: the su-lua that began the job did not keep the page"):format(
      messages.counted(self.rows_without_page, "repeated row")))
  end
  Store.close(self)
end

--- Each step can be repeated, and the note of the rounds comes last.
---@package
function Converted:complete_conversion()
  local notes, cursor = {}, "0"
  for number = 1, tonumber(self:note("crawls")) or 0 do
    notes[number] = old_crawls.note(self, number)
    repeat
    until self:run(MOVE_QUEUES, number) == 0
  end
  repeat
    cursor = self:run(MEND_FAILURES, cursor)
  until cursor == "0"
  self:scan_failures(function(failure)
    if #failure.page > KEY_DIGITS and not failure.again and not self:answer { key = failure.page, asked = "" } then
      self:keep(old_crawls.failure(failure.page, failure.error, (commands.unpack_records(failure.records))))
    end
  end)
  self:save()
  self:set_note("parameters", self:note("parameters") or old_crawls.parameters(notes))
  for number, note in ipairs(notes) do
    local base = type(note.base) == "string" and note.base or identity.of_wish({}, note.base)
    self:set_note("crawl " .. number, json.encode { name = note.name, base = base, path = note.input or note.path })
  end
  self:set_note("recipe", old_crawls.recipe(self:note("writer")))
  self:set_note("lacks pages", self:note("done") and "1")
  self:set_note("leading columns", self:note("leading columns") or self:old_columns())
  -- Its pages have no time, so --refresh must take them for old.
  local rounds = { last = 1, dead = json.array(), current = { number = 1, started = os.time(), oldest = 0 } }
  self:swap_job_note("rounds", json.encode(rounds), false)
end

---@protected
---@return string
function Converted:old_columns()
  local function list(name)
    return json.decode(Store.note(self, name) or "false") or nil
  end
  return json.encode { first = list("columns"), input = list("input_columns") }
end

--- A job that is only read stays as it is, and is shown as if its keys were those of round 1.
---@class su.UnconvertedStore: su.ConvertedStore
local Unconverted = setmetatable({}, Converted)
Unconverted.__index = Unconverted

function Unconverted.keys_of()
  return ""
end

function Unconverted:job_note(name)
  return name == "rounds" and '{"current":{"number":1}}' or Store.job_note(self, name)
end

function Unconverted:note(name)
  return name == "leading columns" and self:old_columns() or Store.note(self, name)
end

function Unconverted:status()
  local status = Store.status(self)
  for _, number in ipairs(self:ask { "SMEMBERS", self.prefix .. "crawls" }) do
    status.unfinished = status.unfinished + self:ask { "XLEN", self.prefix .. "queue:" .. number }
  end
  return status
end

local upgrade = {}

--- The store must not have joined the job yet.
---@param store su.RedisStore
---@return su.RedisStore
function upgrade.convert(store)
  local converted = setmetatable(store, Converted) --[[@as su.ConvertedStore]]
  converted:enter(1)
  if not converted:run(MOVE, Store.FORMAT) then
    options.misuse("workers of an older su-lua are on the job; stop them first")
  elseif not converted:job_note("rounds") then
    converted:complete_conversion()
  end
  return converted
end

---@param store su.RedisStore
---@return su.RedisStore
function upgrade.view(store)
  return setmetatable(store, Unconverted)
end

return upgrade
