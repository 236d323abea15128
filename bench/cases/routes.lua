-- The bill for 20 sites of 100 pages in sorted order, as the simulator counts it.
local jobs = require "spec.support.jobs"
local measure = require "bench.measure"
local servers = require "spec.support.servers"
local system = require "spec.support.system"

local SLOTS, PAGES = 20, measure.count(100)

local SITES = {
  "api-1", "api-cloudflare-2", "both-1", "both-akamai-2", "browser-1", "browser-2", "browser-anubis-3",
  "browser-error-4", "open-1", "open-2", "open-3", "open-4", "open-5", "open-6", "open-7", "open-cloudflare-8",
  "open-datadome-9", "open-perimeterx-10", "premium-1", "premium-imperva-2",
}

-- Halfway, three sites get harder and three get easier.
local CHANGES = {
  ["open-1"] = "browser", ["open-cloudflare-8"] = "premium", ["api-1"] = "both",
  ["browser-1"] = "open", ["premium-1"] = "api", ["both-akamai-2"] = "browser",
}

local LADDER = [[
  return require("su").policy.escalate { { js_render = true }, { js_render = true, premium_proxy = true } }
]]

local WAYS = {
  { "zenrows", "`--routes direct,all`", "--routes", "direct,all" },
  { "zenrows", "`--routes all`", "--routes", "all" },
  { "zenrows", "A ladder by `escalate`", "--policy", system.write(nil, LADDER) },
  { "zenrows", "The ladder, with `--expect`", "--policy", system.write(nil, LADDER), "--expect", "#shop" },
  { "zenrows", "Always the dearest", "-p", "js_render=true", "-p", "premium_proxy=true" },
  { "scrapeunblocker", "No routes" },
}
for _, name in ipairs((require "su.providers")) do
  WAYS[#WAYS + 1] = name ~= "zenrows" and { name, "`--routes direct,all`", "--routes", "direct,all" } or nil
end

local function start(way, changing)
  local sites = {}
  for name, becomes in pairs(changing and CHANGES or {}) do
    sites[name .. ".localhost"] = { after = PAGES // 2, becomes = becomes }
  end
  local sim = servers.sim { limit = SLOTS, latency = 0.2, block_share = changing and 0.05 or 0, sites = sites }
  local urls = {}
  for _, site in ipairs(SITES) do
    for number = 1, PAGES do
      table.insert(urls, ("http://%s.localhost:%s/p/%d"):format(site, sim.url:match("%d+$"), number))
    end
  end
  local input = system.write(nil, table.concat(urls, "\n"))
  local process = sim:start(system.words({
    "fetch", "--concurrency", SLOTS, "--allow-private", "--patience", 5, "-i", input, provider = way[1],
  }, { table.unpack(way, 3) }))
  return { sim = sim, process = process, provider = way[1] }
end

local function cells_of(run)
  local records, good = jobs.records(run.process:wait(600):out()), 0
  for _, record in ipairs(records) do
    good = good + (record.ok and record.body:find('id="shop"', 1, true) and 1 or 0)
  end
  -- A way that misses pages has its least bill counted only for those that it got.
  local stats = run.sim:stats()
  return ("%s | %.2f | %.2f"):format(measure.whole(good), stats.credits / stats.least_credits[run.provider].with_direct,
    (stats.requests + stats.direct_requests) / (#SITES * PAGES))
end

-- Nothing here is timed, and latency sets the pace, so all run side by side.
local steady, changing = {}, {}
for index, way in ipairs(WAYS) do
  steady[index], changing[index] = start(way, false), start(way, true)
end
measure.heading "Provider | Way | Good pages | Bill | Sends a page | Changing: good | Bill | Sends"
for index, way in ipairs(WAYS) do
  measure.row("`%s` | %s | %s | %s", way[1], way[2], cells_of(steady[index]), cells_of(changing[index]))
end
