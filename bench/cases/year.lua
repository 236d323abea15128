-- A year of a daily job: 10,000 products, of which 2% change their price each day. Every day is a real run.
local measure = require "bench.measure"
local shops = require "spec.support.shops"

local ROWS, DAYS = measure.count(10000), measure.is_quick and 30 or 365

local world, urls = shops.start(), {}
for site = 1, 20 do
  world:stock(("shop%d.test"):format(site), ROWS // 20, urls)
end
shops.list("in.txt", urls)

math.randomseed(1)

local function next_day()
  world:wait(shops.DAY)
  for _ = 1, ROWS // 50 do
    local url = urls[math.random(ROWS)]
    world.prices[url] = world.prices[url] + math.random(40) / 4
  end
end

local function timed(...)
  return measure.time(world:command { ... })
end

local function daily()
  local run = timed("fetch", "-i", "in.txt", "--extract", "product", "--refresh", "20h", "--concurrency", 100, "-o",
    "out.csv")
  assert(#world:bill() == ROWS)
  return run
end

measure.heading "Day | CPU s of the run | MB | Job, MB | `changes`, s | `changes --since 30d`, s | `history`, s"
for day = 1, DAYS do
  local run = daily()
  if day == 2 or day == DAYS then
    local changes = timed("changes", "out.csv")
    local count = select(2, changes.process:out():gsub("\n", ""))
    assert(count > ROWS / 60 and count <= ROWS / 50)
    measure.row("%d | %.2f | %.0f | %.1f | %.2f | %.2f | %.2f", day, run.cpu, run.megabytes,
      measure.bytes("out.csv.job") / 1e6, changes.seconds, timed("changes", "out.csv", "--since", "30d").seconds,
      timed("history", "out.csv").seconds)
  end
  next_day()
end
