--- How far a crawl reads its input: it takes rows from the feeder as they are needed, and offers them to the job.
local PassedRows = require "su.job.passed_rows"
local Rows = require "su.job.rows"

--- A page must stay until no row can come for it. Where pages are not to be kept, the input is read this far ahead.
local ROWS_AHEAD_IF_DROPPING = 1000000

--- An input that may be endless is searched this far for a site that has room.
local MOST_ROWS_AHEAD = 2000000

--- A replay reads on until it has met this many rows that the job lacks.
local ROWS_AHEAD_IN_REPLAY = 256

---@class su.Intake
---@field rows su.Rows
---@field passed su.PassedRows
---@field private crawl su.Crawl
---@field private feeder su.Feeder
---@field private read_before integer Rows, by earlier runs.
---@field private has_told_end? boolean The store knows that no more rows will come from here.
local Intake = {}
Intake.__index = Intake

---@param crawl su.Crawl
---@param number integer
---@return su.Intake
function Intake.new(crawl, number)
  local job = crawl.job
  return setmetatable({
    crawl = crawl,
    feeder = crawl.feeder,
    rows = Rows.new(job, crawl.links, number),
    passed = PassedRows.new(job, number),
    read_before = job.is_shared and 0 or (job.store --[[@as su.SqliteStore]]):rows_read(number),
  }, Intake)
end

--- Whether no more rows will be offered, be it because the source has raised.
---@return boolean
function Intake:is_exhausted()
  local feeder = self.feeder
  return feeder.done == true and not feeder.rows[1] and self.passed.size == 0
    and not self.rows:has_offers(not feeder.problem)
end

--- Whether the job has all that it needs of this input.
---@return boolean
function Intake:is_complete()
  return self:is_exhausted() and not self.feeder.problem or self.crawl.step.full
end

--- Whether the input has come to its end, and `rows` has had all of it.
---@private
---@return boolean
function Intake:has_taken_all()
  return self.feeder:has_ended() and self.passed.size == 0
end

--- Kept pages are handled in their first order only if the rows that were there then are there again.
---@return boolean
function Intake:is_catching_up()
  return self.crawl.reruns and self.rows.count < self.read_before
end

--- Otherwise it only takes back the rows that it has passed.
---@private
---@return boolean
function Intake:may_read()
  return self.feeder.is_finite or self.passed.size < MOST_ROWS_AHEAD
end

---@private
---@param visits integer How many new ones the crawl wants.
---@return boolean
function Intake:wants_rows(visits)
  local crawl, is_finite = self.crawl, self.feeder.is_finite
  local job, step = crawl.job, crawl.step
  if crawl:is_halted() then
    return false
  elseif self.rows.count + self.passed.size < self.read_before then
    return true
  elseif crawl.result.stopped or step.full or not is_finite and step.unfinished >= MOST_ROWS_AHEAD then
    return false
  end
  local ahead = visits
  if job.options.replay then
    ahead = is_finite and math.huge or ROWS_AHEAD_IN_REPLAY
  elseif not (crawl.keeps_pages or job.output.holds_pages) and (job.kept.durable or is_finite) then
    ahead = ROWS_AHEAD_IF_DROPPING
  end
  return step.waiting + step.replays < ahead
end

--- It passes no rows that other workers could do, whose place counts, or that may be replayed.
---@private
---@param rooms? table<string, integer>
---@return su.Link[]
function Intake:take(rooms)
  local crawl = self.crawl
  if not rooms and self.passed.size == 0 or crawl.job.is_shared or crawl.recipe.max_pages or self:is_catching_up() then
    return self.feeder:take()
  end
  local ready = self.passed:take_back(rooms)
  self.passed:sort_out(self:may_read() and self.feeder:take() or {}, rooms, ready)
  return ready
end

--- Adds its offers, and how far it has come, to a step's work.
---@param work su.Work
---@param visits integer
function Intake:offer(work, visits)
  local is_complete, has_taken_all = self:is_complete(), self:has_taken_all()
  work.offers = self.rows:offers(self:wants_rows(visits) and self:take(work.site_room) or {}, has_taken_all)
  work.rows_read = self.rows.count + self.passed.size
  work.input = self.rows.count > 0 and { id = self.feeder.name, ended = is_complete } or nil
  self.has_told_end = work.input == nil or is_complete
end

--- Whether `offer` would add anything.
---@param visits integer
---@return boolean
function Intake:has_news(visits)
  local crawl = self.crawl
  local must_tell_end = crawl.job.is_shared and not self.has_told_end and self:is_complete()
  if must_tell_end or self.rows:has_offers(self:has_taken_all()) then
    return true
  end
  local has_rows = self.feeder.rows[1] ~= nil and self:may_read()
    or self.passed.size > 0 and self.passed:has_ready((crawl:site_rooms()))
  return has_rows and self:wants_rows(visits)
end

--- Whether it waits for rows that the source has yet to give.
---@param visits integer
---@return boolean
function Intake:is_waiting(visits)
  return not self.feeder.done and self:may_read() and self:wants_rows(math.max(1, visits))
end

return Intake
