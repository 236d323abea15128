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

measure.heading("Workers | Limit | Latency | URLs | 429s | Billed twice | Slots busy | Pages per second"
  .. " | Redis: µs per page | Scripts per page | Bytes per 2 KB page")
for _, case in ipairs { { 3, 100, 1, 2000 }, { 16, 400, 1, 2000 }, { 16, 400, 1, 8000 }, { 3, 400, 0.05, 30000 } } do
  local count, limit, latency, pages = table.unpack(case)
  local api, redis = measure.api { limit = limit, latency = latency }, servers.redis { "--appendonly", "yes" }
  local words, workers = { "fetch", "--concurrency", limit, "--store", redis.url .. "#job", "-i", jobs.list(pages) }, {}
  local started, cpu_before, _, memory_before = system.now(), work_of(redis)
  for index = 1, count do
    workers[index] = api:start(words)
  end
  for _, worker in ipairs(workers) do
    assert(worker:wait().code == 0, worker:err())
  end
  local seconds, stats, cpu, scripts, memory = system.now() - started, api:stats(), work_of(redis)
  assert(jobs.outcomes(system.check { system.bin, "export", "--store", redis.url .. "#job" }).ok == pages)
  measure.row(
    "%d | %d | %g s | %d | %d | %d | %.1f%% | %.0f | %.0f | %.2f | %.0f",
    count,
    limit,
    latency,
    pages,
    stats.refused,
    stats.billed_twice,
    100 * stats.busy,
    pages / seconds,
    (cpu - cpu_before) / pages * 1e6,
    scripts / pages,
    (memory - memory_before) / pages
  )
  system.clean_up()
end

-- Random bytes in base64 hardly compress, so about 150 MB must cross the link.
local NOISY_RECIPE = [[
local su = require "su"
local noise = io.popen("head -c 750000 /dev/urandom | base64 -w 0"):read("a")
su.crawl {
  start = su.input(arg[1]),
  handlers = { start = function(page) su.emit { url = page.url, noise = noise } end },
}]]

measure.heading("200 records of 1 MB, 100 slots, 5 MB/s to Redis | Seconds | MB sent | Billed twice")
for _, case in ipairs { { name = "the simulator's pages" }, { name = "random text", recipe = NOISY_RECIPE } } do
  local api, redis = measure.api { limit = 100, latency = 1, page_bytes = 1000000 }, servers.redis()
  local store = servers.relay(redis, 5e6).url .. "#job"
  local flags, list, started = { "--concurrency", 100, "--store", store }, jobs.list(200), system.now()
  local worker = api:run(case.recipe and system.words(flags, system.write(nil, case.recipe), list)
    or system.words("fetch", flags, "-i", list))
  assert(worker.code == 0, worker:err())
  local sent = redis:cli("INFO", "stats"):match("total_net_input_bytes:(%d+)") / 1e6
  measure.row("%s | %.1f | %.0f | %d", case.name, system.now() - started, sent, api:stats().billed_twice)
  system.clean_up()
end
