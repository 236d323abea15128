-- A million requests with every fault mixed in.
local json = require "su.json"
local measure = require "bench.measure"

local result = require "spec.support.soak"(1000000, true)
print(json.encode(result.outcomes))
measure.heading "After this share of the requests | Resident MB | Lua heap MB | Descriptors"
for index, sample in ipairs(result.samples) do
  measure.row("%d%% | %.0f | %.1f | %d", index * 10, sample.resident / 1024, sample.heap / 1024, sample.descriptors)
end
