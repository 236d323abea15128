-- The short form of `bench/run soak`.
local soak = require "spec.support.soak"

-- Of ten rounds, one meets an outage of the API, and one a site that blocks all. The other nine ask for a cart.
local function assert_routes_held(routes)
  local server = routes.server
  assert.same({ ok = routes.count - 9, robots = 9 }, routes.outcomes)
  assert.same({ routes.count - 9, server.credits, 0, 0 },
    { server.good, routes.credits, server.refused, server.direct_with_key })
  assert.at_most(1.05, server.credits / server.least_credits.zenrows.with_direct)
  assert.at_least(routes.count / 4, server.routes.direct.good)
  assert.at_most(2, server.direct_peak)
  assert.equal(6, server.robots_requests)
  for trouble = 1, 2 do
    assert.at_least(21, routes.sent_in_trouble[trouble])
    assert.at_most(60, routes.sent_in_trouble[trouble])
  end
end

describe("a soak with every fault mixed in #slow", function()
  it("ends each request once", function()
    local result = soak(5000)
    assert.equal(2, result.outcomes.tls)
    assert.at_least(10, result.outcomes.too_large)
    assert.at_least(4951, result.outcomes.ok)
    assert_routes_held(result.routes)
  end)

  it("keeps memory and descriptors flat, through jumps of the wall clock #unsanitized", function()
    local result = soak(30000, true)
    local early, late = result.samples[3], result.samples[9]
    assert.at_most(1999, late.heap - early.heap)
    -- A leak shows in every late sample. Connections that are being shut down can show in any one.
    local descriptors = { result.samples[7].descriptors, result.samples[8].descriptors, late.descriptors }
    table.sort(descriptors)
    assert.at_most(199, descriptors[2])
    assert.at_most(149999, late.resident - early.resident) -- an endless body in flight is 64 MiB
    assert_routes_held(result.routes)
  end)
end)
