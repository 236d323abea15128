-- Ten times the work, in each direction. It may take 11 times the CPU.
local comparing = require "bench.formats.comparing"
local jobs = require "spec.support.jobs"
local measure = require "bench.measure"
local system = require "spec.support.system"

local FEW, MANY = measure.MANY // 10, measure.MANY

local function buy(api, words, count)
  local run = measure.run(api, words)
  assert(run.billed == count and run.refused == 0, run.process:err())
  return run
end

local function fetch(urls, bytes, slots, latency)
  local api = measure.api { limit = slots, latency = latency, page_bytes = bytes }
  local run = buy(api, measure.fetch(slots, jobs.list(urls)), urls)
  system.clean_up()
  return run
end

-- A daily job's first round, and its refresh.
local function rounds(rows)
  local api = measure.api { limit = 400, latency = 0, page_bytes = 200 }
  local words = { system.bin, "fetch", "--concurrency", 400, "-i", jobs.list(rows), "-o", "out.csv", "--refresh", "0s" }
  local first, refresh = buy(api, words, rows), buy(api, words, rows)
  system.clean_up()
  return first, refresh
end

local function compare(name, small, large)
  measure.row("%s | %s, %s | %.1f | %.0f, %.0f", name, measure.figure(small.cpu), measure.figure(large.cpu),
    large.cpu / small.cpu, small.megabytes, large.megabytes)
end

measure.heading "From, to | CPU s | Times | MB"
local first_of_few, refresh_of_few = rounds(FEW)
local first_of_many, refresh_of_many = rounds(MANY)
compare(("%s to %s URLs, to CSV"):format(measure.whole(FEW), measure.whole(MANY)), first_of_few, first_of_many)
compare("Their refresh", refresh_of_few, refresh_of_many)
compare("A `diff` of as many rows, all with one key", comparing(".jsonl", FEW, 1), comparing(".jsonl", MANY, 1))
local pages, urls_a_slot = measure.count(300), measure.count(10)
compare("1 MB to 10 MB pages", fetch(pages, 1e6, 10, 0.05), fetch(pages, 1e7, 10, 0.05))
compare("400 to 4,000 slots", fetch(400 * urls_a_slot, 2000, 400, 1), fetch(4000 * urls_a_slot, 2000, 4000, 1))
