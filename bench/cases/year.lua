-- A year of a daily job: 10,000 products, of which 2% change their price each day. Every day is a real run. The second
-- and the last are then repeated in turns from copies, since the machine's speed drifts over so long a time.
local measure = require "bench.measure"
local options = require "su.util.options"
local shops = require "spec.support.shops"
local system = require "spec.support.system"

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

local function shell(command)
  system.check { "sh", "-ec", ("cd %s; %s; sync"):format(system.path("."), command) }
end

local mornings = {}
for day = 1, DAYS do
  if day == 2 or day == DAYS then
    table.insert(mornings, { day = day, offset = world.offset, prices = options.merge(world.prices), runs = {} })
    shell(("mkdir day%d; cp -a out.* day%d"):format(day, day))
  end
  daily()
  next_day()
end

for _ = 1, 7 do
  for _, morning in ipairs(mornings) do
    world.offset, world.prices = morning.offset, morning.prices
    shell(("rm -r out.*; cp -a day%d/* ."):format(morning.day))
    local run, changes = daily(), timed("changes", "out.csv")
    local count = select(2, changes.process:out():gsub("\n", ""))
    assert(count > ROWS / 60 and count <= ROWS / 50)
    table.insert(morning.runs, {
      run.cpu, run.megabytes, measure.bytes("out.csv.job") / 1e6, changes.seconds,
      timed("changes", "out.csv", "--since", "30d").seconds, timed("history", "out.csv").seconds,
    })
  end
end

measure.heading "Day | CPU s of the run | MB | Job, MB | `changes`, s | `changes --since 30d`, s | `history`, s"
for _, morning in ipairs(mornings) do
  table.sort(morning.runs, function(a, b) return a[1] < b[1] end)
  measure.row("%d | %.2f | %.0f | %.1f | %.2f | %.2f | %.2f", morning.day, table.unpack(morning.runs[4]))
end
