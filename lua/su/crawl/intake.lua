--- How far a crawl reads its input: it takes rows from the feeder as they are needed, and offers them to the frontier.
local places = require "su.formats.output.places"

--- A page must stay until no row can come for it. Where pages are not to be kept, the input is read this far ahead.
local ROWS_AHEAD_IF_DROPPING = 1000000

--- An input that may be endless is searched this far for a site that has room. A replay, which buys nothing, reads it
--- until it lacks far fewer pages.
local MOST_ROWS_AHEAD, MOST_LACKING_IN_REPLAY = 2000000, 256

---@class su.Intake
---@field private crawl su.Crawl
---@field private feeder su.Feeder
---@field private frontier su.Frontier
---@field private rows integer How many have been offered.
---@field private told? string The state of the input that the frontier knows.
local Intake = {}
Intake.__index = Intake

---@param crawl su.Crawl
---@param frontier su.Frontier
---@return su.Intake
function Intake.new(crawl, frontier)
  return setmetatable({ crawl = crawl, feeder = crawl.feeder, frontier = frontier, rows = 0 }, Intake)
end

--- Whether no more rows will be offered, be it because the source has raised.
---@return boolean
function Intake:is_exhausted()
  return self.feeder.done == true and not self.feeder.rows[1]
end

--- A list is read to its end even if the crawl will not get there, so that the job can say how much is left.
---@private
---@return boolean
function Intake:reads_all()
  return self.feeder.is_finite and self.crawl.job.store.lasts
end

--- Whether the job has all that it needs of this input.
---@return boolean
function Intake:is_complete()
  return self.feeder:has_ended() or self.crawl.step.full and not self:reads_all()
end

--- Kept pages are handled in their first order only if the rows that were there then are there again.
---@return boolean
function Intake:is_catching_up()
  return self.rows < self.frontier.rows_known and not self:is_exhausted()
end

---@private
---@param visits integer How many new ones the crawl wants.
---@return boolean
function Intake:wants_rows(visits)
  local crawl, is_finite = self.crawl, self.feeder.is_finite
  local job, step = crawl.job, crawl.step
  local most_unfinished = job.options.replay and MOST_LACKING_IN_REPLAY or MOST_ROWS_AHEAD
  if crawl:is_halted() then
    return false
  elseif self.rows < self.frontier.rows_known then
    return true
  elseif crawl.stop or step.full then
    return self:reads_all()
  elseif not is_finite and step.unfinished - step.replays >= most_unfinished then
    return false
  end
  local reads_ahead = not crawl.keeps_pages and (job.store.lasts or is_finite)
  return step.waiting + step.replays < (reads_ahead and ROWS_AHEAD_IF_DROPPING or visits)
end

---@private
---@return "open"|"ended"|"failed"|nil state Nil if it has had no rows.
function Intake:state()
  if self.rows > 0 or self.feeder.rows[1] then
    return self:is_complete() and "ended" or self:is_exhausted() and "failed" or "open"
  end
end

--- Adds to a step's work how far the input has come before that step.
---@param work su.Work
function Intake:tell_input(work)
  self.told = self:state()
  work.input = self.told and { id = self.feeder.name, state = self.told }
end

--- Adds that, and its offers.
---@param work su.Work
---@param visits integer
function Intake:offer(work, visits)
  local links = self.crawl.links
  self:tell_input(work)
  if self.feeder.rows[1] and self:wants_rows(visits) then
    for _, link in ipairs(self.feeder:take()) do
      self.rows = self.rows + 1
      link.place = places.new(self.frontier.number, self.rows)
      links:add_row(link, work.offers)
    end
  end
end

--- Whether `offer` would add anything.
---@param visits integer
---@return boolean
function Intake:has_news(visits)
  return self.told ~= self:state() or self.feeder.rows[1] ~= nil and self:wants_rows(visits)
end

--- Whether it waits for rows that the source has yet to give.
---@param visits integer
---@return boolean
function Intake:is_waiting(visits)
  return not self.feeder.done and self:wants_rows(math.max(1, visits))
end

return Intake
