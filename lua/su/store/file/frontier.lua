--- A crawl's visits in a job that one run has to itself. Each pass begins with none, and finds those of earlier passes
--- again as its rows and links come. So what it has at the end is what the present input leads to, and nothing else.
local Backlog = require "su.store.file.backlog"

local NO_LIMIT = 2 ^ 53

---@class su.FileFrontier: su.Frontier
---@field lineage su.Lineage
---@field stage? integer
---@field within? string
---@field private stages su.Stages
---@field private store su.FileStore
---@field private index su.AnswerIndex
---@field private visits su.Visits
---@field private counts su.Counts
---@field private backlog su.Backlog
---@field private wish su.FrontierWish
---@field private prefix string
---@field private is_resumed boolean The round had answers or outcomes when this run began.
---@field private rows integer
---@field private repeats integer
---@field private admitted integer
---@field private started integer Visits that are finished or claimed; max_pages counts these.
---@field private finished integer
---@field private done_before integer Of the unfinished ones, those that an earlier pass has done.
---@field private reported su.JobStatus What the store has been told of those.
---@field private has_ended? boolean The input has.
local Frontier = {}
Frontier.__index = Frontier

---@param parts table Its `store`, `index`, `visits`, `counts`, `stages`, `lineage` and `is_resumed`.
---@param number integer
---@param wish su.FrontierWish
---@return su.FileFrontier
function Frontier.open(parts, number, wish)
  local self = setmetatable(parts, Frontier) --[[@as su.FileFrontier]]
  self.number, self.wish, self.prefix = number, wish, number .. " "
  self.within, self.stage = wish.within, self.stages:begin(wish)
  self.backlog = Backlog.new(self.counts, "crawl " .. number)
  self.rows_known = tonumber(self.store:note("rows of " .. wish.id)) --[[@as integer?]] or 0
  self.rows, self.repeats, self.admitted, self.started, self.finished, self.done_before = 0, 0, 0, 0, 0, 0
  self.reported = { done = 0, failed = 0, unfinished = 0 }
  if wish.name then
    self.visits:replace_named(self.lineage)
  end
  return self
end

function Frontier:line(record)
  return self.wish.sink:line(record)
end

function Frontier.watch() end

--- Queues a visit of a job that has been run before, by what the job has of it.
---@private
---@param claim su.FileClaim
---@param as_edited? boolean
function Frontier:queue_resumed(claim, as_edited)
  local rank, has_page = self.index:look_up(self.store.round, claim.page, claim.plain)
  local earlier, may_be_edited
  if self.visits.has_earlier then
    earlier, may_be_edited = self.visits:take(claim, self.lineage, as_edited)
  end
  claim.is_kept = rank ~= nil
  if earlier then
    claim.ticket, claim.was_done = earlier.id, not earlier.failed
    claim.stands = earlier.has_results
      and not self.wish.redoes { failed = earlier.failed, again = earlier.again, has_page = has_page }
    self.done_before = self.done_before + (claim.was_done and 1 or 0)
  elseif may_be_edited and not rank then
    return self.backlog:hold_back(claim) -- only the rest of the input tells an edited row from a further one
  end
  if rank or claim.stands then
    -- The ranks of outcomes are negative, so answers that no handler has seen come last.
    return self.backlog:add_replay(claim, earlier and earlier.rank or rank --[[@as integer]])
  end
  local expired_at, has_links = self.store:expired_at(claim.page)
  if expired_at and not self.wish.has_limit then
    claim.had_links = has_links or nil
    return self.backlog:postpone(claim, expired_at)
  end
  self.backlog:add(claim)
end

--- A row whose request the crawl has seen. Returns whether it needs a visit: a link may have made the very same one.
---@private
---@param offer su.FileClaim
---@param first string The tag of the first with that request.
---@return boolean
function Frontier:note_repeat(offer, first)
  local occurrence = self.counts:add(self.prefix .. offer.key .. offer.mark)
    + (first == "row " .. offer.mark and 1 or 0)
  if occurrence == 1 and first == offer.mark then
    return false
  end
  offer.occurrence, self.repeats = occurrence, self.repeats + 1
  self.counts:add(self.prefix .. "shared " .. offer.page)
  return true
end

---@private
---@param offer su.FileClaim
function Frontier:admit(offer)
  local tag = offer.is_row and "row " .. offer.mark or offer.mark or "-"
  local first = self.counts:tag(self.prefix .. offer.key, tag, offer.is_row)
  if not offer.spec or first and not (offer.is_row and self:note_repeat(offer, first)) then
    return
  end
  self.admitted = self.admitted + 1
  if self.is_resumed then
    self:queue_resumed(offer)
  else
    self.backlog:add(offer)
  end
end

--- Drops or sets aside the answers that a visit no longer needs.
---@private
---@param outcome su.Outcome
function Frontier:release_answers(outcome)
  for _, ref in ipairs(outcome.refs) do
    if outcome.fate == "spare" then
      self.counts:push(self.prefix .. "spare", ref.key)
    else
      self.store:drop_page(ref)
    end
  end
end

---@private
---@param outcome su.Outcome
function Frontier:finish(outcome)
  local claim = outcome.claim --[[@as su.FileClaim]]
  local lent_to, offset = self.wish.sink:add(outcome)
  if self.store.lasts or outcome.error then
    self.visits:write(self, outcome, claim.ticket, lent_to, offset)
  end
  self.stages:add(self.stage, outcome)
  if not outcome.error and outcome.fate ~= "keep" then
    self:release_answers(outcome)
  end
  for _, offer in ipairs(outcome.links) do
    self:admit(offer --[[@as su.FileClaim]])
  end
  self.backlog:note_finished(claim)
  self.finished = self.finished + 1
  self.done_before = self.done_before - (claim.was_done and 1 or 0)
  self.store:count(outcome.error and "failed" or "done", 1)
end

--- Marks the answers on which handlers have failed, and clears those on which they no longer do.
---@private
---@param outcomes su.Outcome[]
function Frontier:mark_suspects(outcomes)
  for _, outcome in ipairs(outcomes) do
    for _, ref in ipairs(outcome.refs) do
      if outcome.suspects_pages or ref.was_suspect then
        self.index:set_suspect(self.store.round, ref.key, outcome.suspects_pages)
      end
    end
  end
end

---@private
---@param work su.Work
function Frontier:take_input(work)
  for _, offer in ipairs(work.offers) do
    self.rows = self.rows + (offer.spec and 1 or 0)
    self:admit(offer --[[@as su.FileClaim]])
  end
  if work.offers[1] and self.rows > self.rows_known then
    self.store:set_note("rows of " .. self.wish.id, tostring(self.rows))
  end
  self.has_ended = not work.input or work.input.state == "ended"
  if self.has_ended then
    self.backlog:each_held_back(function(claim)
      self:queue_resumed(claim, true)
    end)
  end
  for _, claim in ipairs(work.returns) do
    self.backlog:put_back(claim --[[@as su.FileClaim]])
    self.started = self.started - 1
  end
end

--- Each site's room, to be counted down.
---@param work su.Work
---@return table<string, number>
local function rooms_of(work)
  return setmetatable({}, {
    __index = function(_, site)
      return work.site_room and work.site_room[site] or work.other_site_room or math.huge
    end,
  })
end

---@private
---@param work su.Work
---@return su.Step
function Frontier:claim(work)
  local backlog, claims, rooms = self.backlog, {}, rooms_of(work)
  local limit = work.max_pages or NO_LIMIT
  backlog:claim_replays(math.min(work.want_replays or 0, limit - self.started), claims)
  if self.has_ended or not work.offers[1] then
    backlog:bring_forward(work.want)
  end
  -- Under a limit the kept pages count first, or every run would buy others in their place.
  if not (work.max_pages and (claims[1] or backlog.replays > 0)) then
    backlog:claim(#claims + math.min(work.want, limit - self.started - #claims), rooms, claims)
  end
  for _, claim in ipairs(claims) do
    claim.is_shared = self.repeats > 0 and self.counts:get(self.prefix .. "shared " .. claim.page) > 0 or nil
    claim.earlier = claim.stands and self.visits:read(claim.ticket, self.wish.sink, claim.mark) or nil
  end
  self.started = self.started + #claims
  local waiting, claimable = backlog:count(rooms)
  local allowed = math.max(0, limit - self.started)
  local replays = math.min(backlog.replays, allowed)
  return {
    claims = claims,
    has_postponed = backlog:next_postponed() ~= nil,
    replays = replays,
    waiting = math.min(claimable, allowed - replays),
    unfinished = replays + math.min(waiting, allowed - replays) + self.started - self.finished,
    full = self.admitted >= limit,
    leaves_out = self.admitted > limit,
    repeats = self.repeats,
  }
end

--- Tells the store what has changed of the visits that are left.
---@private
function Frontier:report()
  local before, store = self.reported, self.store
  local unfinished, unread = self.admitted - self.finished - self.done_before, not self.has_ended
  store:count("done_before", self.done_before - before.done)
  store:count("unfinished", unfinished - before.unfinished)
  store:count("unread", (unread and 1 or 0) - (before.input_unread and 1 or 0))
  before.done, before.unfinished, before.input_unread = self.done_before, unfinished, unread
end

--- The records are in their file before the commit that may point to them.
function Frontier:step(work)
  local step
  self.store:commit(function()
    for _, outcome in ipairs(work.outcomes) do
      self:finish(outcome)
    end
    self.wish.sink:flush()
    self:take_input(work)
    step = self:claim(work)
    self:report()
    if not self.visits.has_earlier or self.has_ended and self.finished == self.admitted then
      self.lineage:settle()
    end
  end, function()
    self:mark_suspects(work.outcomes)
  end)
  return step
end

function Frontier:drop_spare_pages()
  self.store:commit(function()
    repeat
      local key = self.counts:pop(self.prefix .. "spare")
      if key then
        self.store:drop_page { key = key, was_stored = true }
      end
    until not key
  end)
end

return Frontier
