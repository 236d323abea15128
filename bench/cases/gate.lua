-- The gate's promises under load, counted by the server.
local jobs = require "spec.support.jobs"
local measure = require "bench.measure"
local system = require "spec.support.system"

local function start(api, provider, name, count, flags)
  return api:start(
    system.words({ "fetch", "-i", jobs.list(count, name), "-o", name .. ".jsonl", provider = provider }, flags)
  )
end

local function three_processes(api, provider)
  local workers = {}
  for index = 1, 3 do
    workers[index] = start(api, provider, "w" .. index, 700, { "--concurrency", 100 })
  end
  return workers
end

local SCENARIOS = {
  {
    "A fifth of 600 pages outlast the time-out",
    { limit = 50, latency = 0.3, slow_share = 0.2, slow_latency = 1.5 },
    function(api, provider)
      return { start(api, provider, "a", 600, { "--concurrency", 50, "--timeout", 1 }) }
    end,
  },
  { "Three processes, each told the whole limit", { limit = 100, latency = 0.5 }, three_processes },
  {
    "The same, with one killed after 3 s",
    { limit = 100, latency = 0.5 },
    function(api, provider)
      local workers = three_processes(api, provider)
      system.sleep(3)
      workers[1]:signal("kill")
      return workers
    end,
  },
  {
    "An unknown limit of 70; a stranger takes half for 5 s",
    { limit = 70, latency = 0.5 },
    function(api, provider)
      local worker = start(api, provider, "a", 1800, {})
      for _, change in ipairs { { 4, 35 }, { 5, 0 } } do
        system.sleep(change[1])
        api:set { stranger = change[2] }
      end
      return { worker }
    end,
  },
  {
    "A wrong key, 1,000 URLs",
    { limit = 100, account = "bad_key" },
    function(api, provider)
      return { start(api, provider, "a", 1000, { "--concurrency", 100 }) }
    end,
  },
}

measure.heading "Scenario | Provider | Sent | 429s | Billed twice | Slots busy once started | From the start"
for _, scenario in ipairs(SCENARIOS) do
  for _, provider in ipairs { "scrapeunblocker", "zenrows" } do
    local api = measure.api(scenario[2])
    for _, worker in ipairs(scenario[3](api, provider)) do
      worker:wait()
    end
    local stats = api:stats()
    assert(not stats.banned)
    measure.row("%s | %s | %d | %d | %d | %.1f%% | %.1f%%", scenario[1], provider, stats.requests, stats.refused,
      stats.billed_twice, 100 * stats.busy, 100 * stats.busy_overall)
    system.clean_up()
  end
end
