--- How much a crawl takes on in its next step: visits from its job, and rows from its input.

--- A page must stay until no row can come for it. Where pages are not to be kept, the input is read this far ahead.
local ROWS_AHEAD_IF_DROPPING = 1000000

--- An input that may be endless is searched this far for a site that has room.
local MOST_ROWS_AHEAD = 2000000

--- A replay reads on until it has met this many rows that the job lacks.
local ROWS_AHEAD_IN_REPLAY = 256

local MOST_REPLAYS, REPLAY_BYTES = 32, 8 * 2 ^ 20

local demand = {}

--- After a stop for money, the kept pages are still handled, so that the output has all that was paid for.
---@param crawl su.Crawl
---@return integer new
---@return integer replays
function demand.visits(crawl)
  if crawl:is_halted() then
    return 0, 0
  end
  local room = crawl.batch:room() - crawl.handlers.unfinished
  local most = math.max(1, math.min(MOST_REPLAYS, math.floor(REPLAY_BYTES / crawl.batch.page_bytes)))
  local replays = math.max(0, math.min(most, most + room))
  if crawl.result.stopped or crawl.job.options.replay or crawl.recipe.max_pages and crawl.replaying > 0 then
    return 0, replays
  end
  return math.max(0, room), replays
end

--- Whether it wants further rows.
---@param crawl su.Crawl
---@param visits integer How many new ones it wants.
---@return boolean
function demand.rows(crawl, visits)
  local job, step, is_finite = crawl.job, crawl.step, crawl.feeder.is_finite
  if crawl:is_halted() then
    return false
  elseif crawl.rows.count + crawl.passed.size < crawl.rows_read_before then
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

--- Whether it may read on, rather than only take back the rows that it has passed.
---@param crawl su.Crawl
---@return boolean
function demand.may_read(crawl)
  return crawl.feeder.is_finite or crawl.passed.size < MOST_ROWS_AHEAD
end

--- How many visits each site may get, and how many any other. Nil is no limit.
---@param crawl su.Crawl
---@return table<string, integer>?
---@return integer?
function demand.by_site(crawl)
  local rooms, others = crawl.batch:site_room()
  for site in pairs(crawl.sites_given_up) do
    rooms = rooms or {}
    rooms[site] = 0
  end
  return rooms, others
end

return demand
