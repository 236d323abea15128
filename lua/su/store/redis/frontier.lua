--- This worker's part in a crawl in Redis. The visits are shared, and stay from run to run.
local Counts = require "su.util.counts"
local commands = require "su.store.redis.commands"
local core = require "su.core"
local json = require "su.json"
local page_record = require "su.formats.page_record"
local scheduler = require "su.runtime.scheduler"
local scripts = require "su.store.redis.scripts"

local TAKE_OVER_SECONDS = 0.5

local LOST_ROWS = "%s has forgotten its last writes, and some rows with them; run the same command again to add those"

---@class su.RedisOffer: su.Offer
---@field as_repeat? string Of a row: its own key and its occurrence, and a "?" if it may be an earlier row, edited.

---@class su.RedisClaim: su.Claim
---@field ticket string The visit's key.

---@class su.RedisFrontier: su.Frontier
---@field private store su.RedisStore
---@field private sink su.RecordSink
---@field private tickets table<string, true> Of the visits that it has claimed and not finished.
---@field private held integer How many those are.
---@field private offered integer
---@field private counts? su.Counts
---@field private repeats integer
---@field private edited integer
---@field private doubts integer Rows whose request Redis has with other data. They wait for the end of the input.
---@field private take_over_at number
---@field private has_lost_rows? boolean
local Frontier = { rows_known = 0 }
Frontier.__index = Frontier

---@param store su.RedisStore
---@param number integer
---@param sink su.RecordSink
---@return su.RedisFrontier
function Frontier.open(store, number, sink)
  return setmetatable({
    store = store, number = number, sink = sink, tickets = {}, held = 0, offered = 0, repeats = 0, edited = 0,
    doubts = 0, take_over_at = 0,
  }, Frontier)
end

--- Whoever exports the records may write any format.
function Frontier.line(_, record)
  return page_record.line(record)
end

function Frontier:watch(wake)
  self.store:watch(self.number, wake)
end

function Frontier:drop_spare_pages()
  repeat
  until self.store:run(scripts.drop_spare_pages, self.number) == 0
end

--- Gives a row the key that it takes if another has its request, which is the same whoever reads the input.
---@private
---@param offer su.RedisOffer
function Frontier:name_row(offer)
  self.counts = self.counts or Counts.open()
  local is_first = not self.counts:tag(offer.key, "")
  local occurrence = self.counts:add(offer.key .. offer.mark)
  local own_key = core.digest(("%s %s %d"):format(offer.key, offer.mark, occurrence))
  offer.as_repeat = ("%s %d%s"):format(own_key, occurrence, is_first and "?" or "")
  self.repeats = self.repeats + (is_first and 0 or 1)
end

--- A row in doubt is a further one if the input has turned out to have the earlier row too, and else that row, edited.
---@private
---@param offers su.RedisOffer[] Gets the further ones.
function Frontier:settle_doubts(offers)
  for _ = 1, self.doubts do
    local offer = json.decode(self.counts:pop("doubts") --[[@as string]])
    offer.spec, offer.as_repeat = json.bytes(offer, "spec"), offer.as_repeat:sub(1, -2)
    if self.counts:get(offer.key .. offer.first_mark) > 0 then
      table.insert(offers, offer)
    else
      self.edited = self.edited + 1
    end
  end
  self.doubts = 0
end

---@private
---@param offer su.RedisOffer
---@param first_mark string
function Frontier:doubt(offer, first_mark)
  self.doubts = self.doubts + 1
  self.counts:push("doubts", json.line {
    key = offer.key, mark = offer.mark, page = offer.page, site = offer.site, spec = offer.spec,
    as_repeat = offer.as_repeat, first_mark = first_mark,
  })
end

---@param found any[] Ticket, spec, page, whether it is shared, the answer (1 for one not sent), and the occurrence.
---@return su.RedisClaim
local function claim_of(found)
  local claim = { ticket = found[1], spec = found[2], page = found[3], is_shared = found[4] == 1 }
  claim.occurrence, claim.is_kept = found[6] or nil, found[5] ~= false
  if found[5] ~= 1 then
    claim.stored = found[5]
  end
  return claim
end

--- Runs one command of a step, and adds its reply to the step. Returns how many visits Redis has as this worker's.
---@private
---@param part su.StepPart
---@param step su.Step
---@return integer
function Frontier:run_part(part, step)
  local reply = self.store:ask(commands.step(self.store:words(scripts.step, self.number), part, self.offered))
  self.offered = self.offered + commands.offers_in(part)
  if reply[8] and not self.has_lost_rows then
    self.has_lost_rows = true
    scheduler.report(LOST_ROWS:format(self.store.name))
  end
  for _, found in ipairs(reply[1]) do
    if not self.tickets[found[1]] then
      self.tickets[found[1]], self.held = true, self.held + 1
      table.insert(step.claims, claim_of(found))
    end
  end
  for _, doubt in ipairs(reply[2]) do
    self:doubt(part.work.offers[tonumber(doubt[1])] --[[@as su.RedisOffer]], doubt[2])
  end
  local has_failed = part.work.input and part.work.input.state == "failed"
  step.waiting, step.unfinished, step.full, step.lacks_input = reply[3], reply[4], reply[5] == 1, reply[6] == "unread"
  step.leaves_out = reply[9] > 0
  step.awaits_others = step.unfinished > self.held or reply[6] == "being read" and not has_failed
  return reply[7]
end

---@private
---@param claim su.Claim
function Frontier:let_go(claim)
  local ticket = (claim --[[@as su.RedisClaim]]).ticket
  self.held = self.held - (self.tickets[ticket] and 1 or 0)
  self.tickets[ticket] = nil
end

--- A visit that has failed for want of money or of an account goes back, for a worker that can still send.
---@private
---@param work su.Work
function Frontier:prepare(work)
  local outcomes = {}
  for _, outcome in ipairs(work.outcomes) do
    table.insert(outcome.is_stop and work.returns or outcomes, outcome.is_stop and outcome.claim or outcome)
    for _, ref in ipairs(outcome.fate == "drop" and not outcome.error and outcome.refs or {}) do
      self.store:forget(ref.key)
    end
  end
  work.outcomes = outcomes
  if work.input and work.input.state == "ended" then
    self:settle_doubts(work.offers --[[@as su.RedisOffer[] ]])
  end
  for _, offer in ipairs(work.offers --[[@as su.RedisOffer[] ]]) do
    if offer.is_row then
      self:name_row(offer)
    end
  end
end

--- A large step is several commands. Each outcome is whole in one of them, and the last one claims.
function Frontier:step(work)
  self:prepare(work)
  self.store:save()
  local step = { claims = {}, replays = 0 }
  local parts = commands.split_step(work, self.sink.is_watched)
  local last = table.remove(parts)
  for _, part in ipairs(parts) do
    self:run_part(part, step)
  end
  for _, outcome in ipairs(work.outcomes) do
    self:let_go(outcome.claim)
  end
  for _, claim in ipairs(work.returns) do
    self:let_go(claim)
  end
  if core.now() >= self.take_over_at and work.want > 0 then
    self.take_over_at = core.now() + TAKE_OVER_SECONDS
    last.take_over = true
  end
  -- Redis has more as ours if a reply with claims was lost. They go back to their queues.
  if self:run_part(last, step) > self.held then
    self:run_part(commands.keep_only(self.tickets, work), step)
  end
  step.repeats, step.edited = self.repeats, self.edited
  return step
end

return Frontier
