-- A million requests with every fault mixed in, and 200,000 more by routes and through pauses.
local json = require "su.json"
local measure = require "bench.measure"

local result = require "spec.support.soak"(1000000, true)
print(json.encode(result.outcomes))
local routes = result.routes
print(("By routes: %s for %.3f times the least bill"):format(
  json.encode(routes.outcomes), routes.credits / routes.server.least_credits.zenrows.with_direct))
measure.heading "After this share of the requests | Resident MB | Lua heap MB | Descriptors"
for index, sample in ipairs(result.samples) do
  measure.row("%d%% | %.0f | %.1f | %d", index * 10, sample.resident / 1024, sample.heap / 1024, sample.descriptors)
end
