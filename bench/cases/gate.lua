-- The gate's promises under load, counted by the server.
local jobs = require "spec.support.jobs"
local measure = require "bench.measure"
local system = require "spec.support.system"

local PROVIDERS = { "scrapeunblocker", "zenrows" }

local function stranger_takes(slots)
  return function(run) run.api:set { stranger = slots } end
end

local SCENARIOS = {
  {
    name = "A fifth of 600 pages outlast the time-out", urls = 600, flags = { "--concurrency", 50, "--timeout", 1 },
    settings = { limit = 50, latency = 0.3, slow_share = 0.2, slow_latency = 1.5 },
  },
  {
    name = "Three processes, each told the whole limit", workers = 3, urls = 700, flags = { "--concurrency", 100 },
    settings = { limit = 100, latency = 0.5 },
  },
  {
    name = "The same, with one killed after 3 s", workers = 3, urls = 700, flags = { "--concurrency", 100 },
    settings = { limit = 100, latency = 0.5 },
    events = { { after = 3, act = function(run) run.workers[1]:signal("kill") end } },
  },
  {
    name = "An unknown limit of 70; a stranger takes half for 5 s", urls = 1800, flags = {},
    settings = { limit = 70, latency = 0.5 },
    events = { { after = 4, act = stranger_takes(35) }, { after = 5, act = stranger_takes(0) } },
  },
  {
    name = "A wrong key, 1,000 URLs", urls = 1000, flags = { "--concurrency", 100 },
    settings = { limit = 100, account = "bad_key" },
  },
}

local function start_workers(run, scenario)
  local workers = {}
  for index = 1, scenario.workers or 1 do
    local list = jobs.list(measure.count(scenario.urls), "w" .. index)
    workers[index] =
      run.api:start(system.words({ "fetch", "-i", list, "-o", system.path(), provider = run.provider }, scenario.flags))
  end
  return workers
end

local function finish(run)
  for _, worker in ipairs(run.workers) do
    worker:wait()
  end
  local stats = run.api:stats()
  assert(not stats.banned)
  return stats
end

-- Latency sets the pace, so the two dialects run side by side, each on an API of its own.
measure.heading "Scenario | Sent | 429s | Billed twice | Free slots busy once started"
for _, scenario in ipairs(SCENARIOS) do
  local runs = {}
  for index, provider in ipairs(PROVIDERS) do
    runs[index] = { api = measure.api(scenario.settings), provider = provider }
  end
  for _, run in ipairs(runs) do
    run.workers = start_workers(run, scenario)
  end
  for _, event in ipairs(scenario.events or {}) do
    system.sleep(event.after)
    for _, run in ipairs(runs) do
      event.act(run)
    end
  end
  local first, second = finish(runs[1]), finish(runs[2])
  local busy = first.billed > 0 and ("%.1f%%, %.1f%%"):format(100 * first.busy, 100 * second.busy) or "n/a"
  measure.row("%s | %d, %d | %d, %d | %d, %d | %s", scenario.name, first.requests, second.requests, first.refused,
    second.refused, first.billed_twice, second.billed_twice, busy)
  system.clean_up()
end
