-- 1,500 URLs over TLS at 100 slots, with a mean latency of 1 s and a fifth of all attempts failing.
local jobs = require "spec.support.jobs"
local measure = require "bench.measure"
local system = require "spec.support.system"

local list, runs = jobs.list(measure.count(1500)), {}

-- Latency sets the pace, so the two run side by side, each on an API of its own.
for index, words in ipairs { measure.fetch(100, list), measure.aiohttp(100, list) } do
  local api = measure.api { limit = 100, latency = 1, fail = 0.2 }
  local folder = system.path()
  system.check { "mkdir", folder }
  runs[index] = { api = api, process = system.start(system.words(words, { env = api:env(), cwd = folder })) }
end

measure.heading "Client | Busy once started | From the start | 429s | Billed twice"
for index, name in ipairs { "su-lua fetch", "aiohttp, freeing its slot in back-off" } do
  local process = runs[index].process:wait()
  assert(process.code == 0 or process.code == 3, process:err())
  local stats = runs[index].api:stats()
  measure.row("%s | %.1f%% | %.1f%% | %d | %d", name, 100 * stats.busy, 100 * stats.busy_overall, stats.refused,
    stats.billed_twice)
end
