-- Ten times the work, in each direction.
local jobs = require "spec.support.jobs"
local measure = require "bench.measure"
local system = require "spec.support.system"

local function run(urls, bytes, slots, latency)
  local api = measure.api { limit = slots, latency = latency, page_bytes = bytes }
  local result = measure.run(api, measure.fetch(slots, jobs.list(urls)))
  assert(result.billed == urls and result.refused == 0, result.process:err())
  system.clean_up()
  return result
end

measure.heading "From, to | CPU seconds | Ratio | Peak MB"
for _, case in ipairs {
  { "100,000 to 1,000,000 URLs", { 100000, 2000, 400, 0.01 }, { 1000000, 2000, 400, 0.01 } },
  { "1 MB to 10 MB pages", { 300, 1e6, 10, 0.05 }, { 300, 1e7, 10, 0.05 } },
  { "400 to 4,000 slots, ten URLs each", { 4000, 2000, 400, 1 }, { 40000, 2000, 4000, 1 } },
} do
  local small, large = run(table.unpack(case[2])), run(table.unpack(case[3]))
  measure.row(
    "%s | %.2f, %.2f | %.1f | %.0f, %.0f",
    case[1],
    small.cpu,
    large.cpu,
    large.cpu / small.cpu,
    small.megabytes,
    large.megabytes
  )
end
