-- Workers of a job in Redis, at the level of the store.
local stores = {}

local joined = {}

local Worker = {}
Worker.__index = Worker

function stores.join(url)
  local store = require("su.store.redis.store").open(url)
  store:join()
  store:enter(1)
  table.insert(joined, store)
  return setmetatable({ store = store, frontier = require("su.store.redis.frontier").open(store, 1, {}) }, Worker)
end

function stores.close_all()
  while joined[1] do
    table.remove(joined):close()
  end
end

-- One step of crawl 1. `fields` are those of its work that are not empty.
function Worker:step(fields)
  local work = require("su.store.store").no_work()
  for name, value in pairs(fields or {}) do
    work[name] = value
  end
  return self.frontier:step(work)
end

local offered = 0

-- The spec of each is its site and its number there, as in "a1". They are added to `offers`, if that is given.
function stores.offers(site, count, offers)
  offers = offers or {}
  for index = 1, count do
    offered = offered + 1
    local key = ("%032x"):format(offered)
    table.insert(offers, { key = key, page = key, mark = "", site = site, spec = site .. index })
  end
  return offers
end

function stores.specs(step)
  local specs = {}
  for index, claim in ipairs(step.claims) do
    specs[index] = claim.spec
  end
  return table.concat(specs, " ")
end

-- An outcome for each claim. Its record is its spec, unless `record` is given.
function stores.outcomes(step, record)
  local outcomes = {}
  for index, claim in ipairs(step.claims) do
    local records = { record or claim.spec .. "\n" }
    outcomes[index] = { claim = claim, records = records, links = {}, refs = {}, fate = "drop" }
  end
  return outcomes
end

-- A line that compresses to no less than half.
function stores.noise(bytes)
  local parts, digest = {}, require("su.core").digest
  for index = 1, math.ceil(bytes / #digest("")) do
    parts[index] = digest(tostring(index))
  end
  return table.concat(parts) .. "\n"
end

function Worker:records(of_failures)
  local parts = {}
  self.store:export {
    import = function(_, lines, ending) parts[#parts + 1] = not ending.error == not of_failures and lines or nil end,
  }
  return table.concat(parts)
end

return stores
