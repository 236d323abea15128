-- The short form of `bench/run soak`.
local soak = require "spec.support.soak"

describe("a soak with every fault mixed in #slow", function()
  it("ends each request once", function()
    local result = soak(5000)
    assert.equal(2, result.outcomes.tls)
    assert.at_least(10, result.outcomes.too_large)
    assert.at_least(4951, result.outcomes.ok)
  end)

  it("keeps memory and descriptors flat, through jumps of the wall clock #unsanitized", function()
    local samples = soak(30000, true).samples
    local early, late = samples[3], samples[9]
    assert.at_most(1999, late.heap - early.heap)
    assert.at_most(199, late.descriptors)
    assert.at_most(149999, late.resident - early.resident) -- an endless body in flight is 64 MiB
  end)
end)
