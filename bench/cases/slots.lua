-- 1,500 URLs over TLS at 100 slots, with a mean latency of 1 s and a fifth of all attempts failing.
local jobs = require "spec.support.jobs"
local measure = require "bench.measure"

local api, list = measure.api { limit = 100, latency = 1, fail = 0.2 }, jobs.list(measure.count(1500))

measure.heading "Client | Busy once started | From the start | 429s | Billed twice"
for _, client in ipairs { { "su-lua fetch", measure.fetch(100, list) }, { "aiohttp", measure.aiohttp(100, list) } } do
  local run = measure.run(api, client[2])
  measure.row(
    "%s | %.1f%% | %.1f%% | %d | %d",
    client[1],
    100 * run.busy,
    100 * run.busy_overall,
    run.refused,
    run.billed_twice
  )
end
