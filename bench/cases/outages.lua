-- Outages, blocked sites and many sites, with the default settings.
local jobs = require "spec.support.jobs"
local measure = require "bench.measure"
local outages = require "spec.support.outages"
local servers = require "spec.support.servers"
local su = require "su"
local system = require "spec.support.system"

local SLOTS, URLS, OUTAGE_SECONDS = 50, 3000, measure.count(75)

local function failures(counts)
  local total = 0
  for outcome, count in pairs(counts) do
    total = total + (outcome == "ok" and 0 or count)
  end
  return total
end

local function simulated(name)
  return function(sim)
    return sim, function()
      sim:set { outage = name, outage_seconds = OUTAGE_SECONDS }
      su.sleep(OUTAGE_SECONDS)
    end
  end
end

local function wrong_certificate(sim)
  local api, set_right = outages.with_certificate(sim)
  return api, function()
    set_right(false)
    su.sleep(OUTAGE_SECONDS)
    set_right(true)
  end
end

local function through_outage(label, provider, prepare)
  local api, break_down = prepare(servers.sim { limit = SLOTS, latency = 0.2 })
  local client = api:client { provider = provider, concurrency = SLOTS }
  local task = su.spawn(jobs.fetch_all, client, jobs.urls(URLS))
  su.sleep(3)
  break_down()
  local ended, pages = system.now(), client:stats().pages
  system.eventually(function()
    local stats = client:stats()
    return stats.in_flight == SLOTS and stats.pages >= pages + SLOTS
  end, 120, su.sleep)
  local recovery = system.now() - ended
  local lost = failures(task:wait())
  return ("%s | %d | %d | %.1f s | %d"):format(label, lost, client:stats().retries + lost, recovery,
    api:stats().billed_twice)
end

measure.heading(OUTAGE_SECONDS .. " s of | URLs lost | Attempts that failed | Full speed after | Billed twice")
su.run(function()
  for _, task in ipairs {
    su.spawn(through_outage, "503 (ScrapeUnblocker)", "scrapeunblocker", simulated "unavailable"),
    su.spawn(through_outage, "503 (ZenRows)", "zenrows", simulated "unavailable"),
    su.spawn(through_outage, "502", "scrapeunblocker", simulated "bad_gateway"),
    su.spawn(through_outage, "Refused connections", "zenrows", simulated "refused"),
    su.spawn(through_outage, "A wrong certificate", "scrapeunblocker", wrong_certificate),
  } do
    measure.row("%s", assert(task:wait()))
  end
end)

measure.heading "Scenario | Result"

do
  local sim = servers.sim { limit = SLOTS, latency = 0.2, blocked_sites = { "bad.test" } }
  local urls = system.words(jobs.urls(1500, nil, "bad.test"), jobs.urls(600))
  local started, pages = system.now(), 0
  for _, page in sim:client { concurrency = SLOTS }:each(urls) do
    pages = pages + (page and 1 or 0)
    if pages == 600 then
      break
    end
  end
  measure.row("600 URLs, behind 1,500 of a site that blocks all | %.1f s", system.now() - started)
end

local EACH = [[
local sites, options, taken = %d, %s, 0
local function next_url()
  taken = taken + 1
  return taken <= %d and ("https://site%%d.test/%%d"):format(taken %% sites, taken) or nil
end
for _, page in require("su").client(options):each(next_url) do assert(page) end
]]

local api = servers.sim { limit = 100, latency = 0.001, page_bytes = 200 }
local count = measure.count(100000)
for _, case in ipairs {
  { "on one site", 1, "{}" },
  { "each on its own site, with `per_site` and `delay`", count, "{ per_site = 2, delay = 1 }" },
} do
  local script = system.write("each.lua", EACH:format(case[2], case[3], count))
  local result = measure.run(api, { system.bin, "run", "--concurrency", 100, script })
  measure.row("%s URLs, %s | %.1f s of CPU, %.0f MB", measure.whole(count), case[1], result.cpu, result.megabytes)
end
