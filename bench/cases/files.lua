-- The cache, CSV, resuming and exporting, on 10,000 pages of 20 KB.
local jobs = require "spec.support.jobs"
local measure = require "bench.measure"
local servers = require "spec.support.servers"
local system = require "spec.support.system"

local PAGES = measure.count(10000)
local api, list, store =
  measure.api { limit = 400, latency = 0.05, page_bytes = 20000 }, jobs.list(PAGES), servers.redis().url .. "#job"

local secure, secure_env = servers.redis_with_tls("DNS:localhost"), api:env()
secure_env.SU_REDIS_CACERT = secure.cacert

local function fetch(...)
  return system.words({ system.bin, "fetch", "--concurrency", 400, "-i", list }, { ... })
end

measure.heading "Work | Sent | µs a page | MB"
for _, step in ipairs {
  { "To JSON Lines", fetch("-o", "plain.jsonl") },
  { "The same again, with nothing left to do", fetch("-o", "plain.jsonl") },
  { "To CSV", fetch("-o", "table.csv") },
  { "To a folder", fetch("-o", "folder/") },
  { "Filling the cache", fetch("-o", "first.jsonl", "--cache", "cache.db") },
  { "From the cache", fetch("-o", "second.jsonl", "--cache", "cache.db") },
  { "To Redis", fetch("--store", store) },
  { "To Redis over TLS", system.words(fetch("--store", secure.url .. "#job"), { env = secure_env }) },
  { "Export from Redis", { system.bin, "export", "--store", store, "-o", "exported.jsonl" } },
} do
  local run = measure.run(api, step[2])
  measure.row("%s | %s | %.0f | %.0f", step[1], measure.whole(run.requests), run.cpu / PAGES * 1e6, run.megabytes)
end
