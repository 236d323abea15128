-- The short form of `bench/run soak`.
local soak = require "spec.support.soak"

describe("a soak with every fault mixed in #slow", function()
  it("ends each request once", function()
    local result = soak(5000)
    assert.equal(2, result.outcomes.tls)
    assert.is_true(result.outcomes.too_large >= 10 and result.outcomes.ok > 4950)
  end)

  it("keeps memory and descriptors flat, through jumps of the wall clock #unsanitized", function()
    local samples = soak(30000, true).samples
    local early, late = samples[3], samples[9]
    assert.is_true(late.heap < early.heap + 2000)
    assert.at_most(199, late.descriptors)
    assert.is_true(late.resident < early.resident + 150000) -- an endless body in flight is 64 MiB
  end)
end)
