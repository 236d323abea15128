-- Outages, blocked sites and many sites, with the default settings.
local jobs = require "spec.support.jobs"
local measure = require "bench.measure"
local outages = require "spec.support.outages"
local servers = require "spec.support.servers"
local su = require "su"
local system = require "spec.support.system"

local SLOTS, URLS, OUTAGE_SECONDS = 50, 6000, 75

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
  measure.row("%s | %s | %d | %d | %.1f s | %d", label, provider, lost, client:stats().retries + lost, recovery,
    api:stats().billed_twice)
end

measure.heading "75 s of | Provider | URLs lost | Attempts that failed | Full speed after | Billed twice"
su.run(function()
  su.spawn(through_outage, "503", "scrapeunblocker", simulated "unavailable")
  su.spawn(through_outage, "502", "scrapeunblocker", simulated "bad_gateway")
  su.spawn(through_outage, "503", "zenrows", simulated "unavailable")
  su.spawn(through_outage, "Refused connections", "zenrows", simulated "refused")
  su.spawn(through_outage, "A wrong certificate", "scrapeunblocker", wrong_certificate)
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
  measure.row("1,500 URLs of a site that blocks all, then 600 of another | the 600 in %.1f s; %d blocked",
    system.now() - started, sim:stats().failed)
end

do
  local sim = servers.sim { limit = SLOTS, latency = 0.2, fail = 0.2 }
  jobs.fetch_all(sim:client { concurrency = SLOTS }, jobs.urls(3000))
  measure.row("A fifth of all attempts fail | %.1f%% of the slots busy", 100 * sim:stats().busy)
end

local EACH = [[
local sites, options, taken = %d, %s, 0
local function next_url()
  taken = taken + 1
  return taken <= 100000 and ("https://site%%d.test/%%d"):format(taken %% sites, taken) or nil
end
for _, page in require("su").client(options):each(next_url) do assert(page) end
]]

local api = servers.sim { limit = 100, latency = 0.001, page_bytes = 200 }
for _, case in ipairs { { 1, "{}" }, { 100000, "{}" }, { 100000, "{ per_site = 2, delay = 1 }" } } do
  local script = system.write("each.lua", EACH:format(case[1], case[2]))
  local result = measure.run(api, { system.bin, "run", "--concurrency", 100, script })
  measure.row("100,000 URLs on %d sites, `%s` | %.1f s of CPU, %.0f MB", case[1], case[2], result.cpu, result.megabytes)
end
