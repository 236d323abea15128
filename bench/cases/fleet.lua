-- Workers on one job in Redis, at a mean latency of 1 s; then what a page costs Redis.
local jobs = require "spec.support.jobs"
local measure = require "bench.measure"
local servers = require "spec.support.servers"
local system = require "spec.support.system"

local function work_of(redis)
  local info = redis:cli("INFO", "everything")
  local cpu = info:match("used_cpu_sys:(%S+)") + info:match("used_cpu_user:(%S+)")
  return cpu, tonumber(info:match("cmdstat_eval:calls=(%d+)") or 0), tonumber(info:match("used_memory:(%d+)"))
end

measure.heading "Workers | Limit | Latency | URLs | Slots busy | 429s | Billed twice | Redis: µs a page | Scripts | KB"
for _, case in ipairs { { 3, 100, 1, 2000 }, { 16, 400, 1, 2000 }, { 16, 400, 1, 8000 }, { 3, 400, 0.05, 30000 } } do
  local count, limit, latency, pages = case[1], case[2], case[3], measure.count(case[4])
  local api, redis = measure.api { limit = limit, latency = latency }, servers.redis { "--appendonly", "yes" }
  local words, workers = { "fetch", "--concurrency", limit, "--store", redis.url .. "#job", "-i", jobs.list(pages) }, {}
  local cpu_before, _, memory_before = work_of(redis)
  for index = 1, count do
    workers[index] = api:start(words)
  end
  for _, worker in ipairs(workers) do
    assert(worker:wait().code == 0, worker:err())
  end
  local stats, cpu, scripts, memory = api:stats(), work_of(redis)
  assert(jobs.outcomes(system.check { system.bin, "export", "--store", redis.url .. "#job" }).ok == pages)
  local busy = stats.busy > 0 and ("%.1f%%"):format(100 * stats.busy) or "n/a" -- 0 if they never all were
  measure.row("%d | %d | %g s | %s | %s | %d | %d | %.0f | %.2f | %.1f", count, limit, latency,
    measure.whole(pages), busy, stats.refused, stats.billed_twice, (cpu - cpu_before) / pages * 1e6,
    scripts / pages, (memory - memory_before) / pages / 1000)
  system.clean_up()
end

-- Random bytes in base64 hardly compress, so about 75 MB must cross the link.
local NOISY_RECIPE = [[
local su = require "su"
local noise = io.popen("head -c 750000 /dev/urandom | base64 -w 0"):read("a")
su.crawl {
  start = su.input(arg[1]),
  handlers = { start = function(page) su.emit { url = page.url, noise = noise } end },
}]]

local api, redis = measure.api { limit = 100, latency = 1, page_bytes = 1000000 }, servers.redis()
local store, count, started = servers.relay(redis, 5e6).url .. "#job", measure.count(100), system.now()
local worker = api:run { "--concurrency", 100, "--store", store, system.write(nil, NOISY_RECIPE), jobs.list(count) }
assert(worker.code == 0, worker:err())
local sent = redis:cli("INFO", "stats"):match("total_net_input_bytes:(%d+)") / 1e6
measure.heading "Over a link of 5 MB/s to Redis | Seconds | MB sent | Billed twice"
measure.row("%d records of 1 MB of random text | %.0f | %.0f | %d", count, system.now() - started, sent,
  api:stats().billed_twice)
