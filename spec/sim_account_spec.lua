-- The simulator's account: its slots, its bill and its bans.
local system = require "spec.support.system"
local wire = require "spec.support.wire"

local KEY, PAGE = wire.KEY, wire.PAGE
local su, zenrows = wire.scrapeunblocker, wire.zenrows

describe("the simulator's account #binary", function()
  local sim

  before_each(function() sim = wire.start() end)
  after_each(wire.stop_all)

  it("shares one limit between the dialects and a stranger", function()
    sim:config { limit = 3, stranger = 1, latency = 60 }
    sim:send(su(PAGE))
    sim:send(zenrows(PAGE))
    sim:await("in_flight", 2)
    local first, second = sim:ask(su(PAGE)), sim:ask(zenrows(PAGE))
    assert.same({ 429, "concurrency", "1" },
      { first.status, first.headers["x-su-deny-reason"], first.headers["retry-after"] })
    assert.same({ 429, "AUTH006", "0" }, { second.status, second.json.code, second.headers["concurrency-remaining"] })
    assert.is_nil(second.headers["retry-after"])
    sim:counted { requests = 4, accepted = 2, refused = 2, peak = 2, connections = 4, busy = 0 }
  end)

  it("keeps the slot of a cancelled request, and bills it", function()
    sim:config { limit = 2 }
    sim:send(su(PAGE .. "?sim_latency=60")):close()
    sim:send(su(PAGE .. "?sim_latency=0.3")):close()
    sim:await("billed", 1)
    sim:counted { cancelled = 1, in_flight = 1 }
  end)

  it("notices a request billed twice, whatever the order of its parameters", function()
    for _, params in ipairs { "a=1&b=2", "b=2&a=1", "a=1&b=2", "a=2" } do
      sim:ask { zenrows(PAGE)[1] .. "&" .. params }
    end
    sim:counted { billed = 4, billed_twice = 1 }
  end)

  it("counts requests in flight against the quota", function()
    sim:config { credits = 6 }
    sim:send(zenrows(PAGE .. "?sim_latency=60", { js_render = true }))
    sim:await("in_flight", 1)
    assert.equal(200, sim:ask(su(PAGE)).status)
    assert.matches("^Quota exceeded\n", sim:ask(su(PAGE)).body)
    assert.equal("AUTH004", sim:ask(zenrows(PAGE)).json.code)
    sim:counted { rejected = 2, credits = 1 }
  end)

  it("bans after a run of failures, for a while", function()
    sim:config { ban_after = 3 }
    for _ = 1, 3 do assert.equal("AUTH003", sim:ask(zenrows(PAGE, {}, "wrong")).json.code) end
    assert.equal("BLK0001", sim:ask(zenrows(PAGE)).json.code)
    assert.equal("key_suspended", sim:ask(su(PAGE)).headers["x-su-error-code"])

    local brief = wire.start("--ban-after 1 --ban-seconds 0.05")
    brief:ask(zenrows("no url"))
    system.eventually(function() return brief:ask(zenrows(PAGE)).status == 200 end)
    brief:counted { banned = true }
  end)

  it("gives every call the account's error until it is lifted", function()
    sim:config { account = "credit_limit" }
    assert.equal("Credit limit exceeded", sim:ask(su(PAGE)).body)
    local usage = sim:ask { "GET /api/v1/usage", header = "x-scrapeunblocker-key: " .. KEY }
    assert.equal("credit_limit_exceeded", usage.json.status)
    sim:config { account = false }
    assert.equal(200, sim:ask(su(PAGE)).status)
    sim:counted { requests = 2, rejected = 1, usage_calls = 1 }
  end)

  it("measures the share of the free slots in use", function()
    sim:config { limit = 2, latency = 60 }
    sim:send(su(PAGE))
    sim:await("in_flight", 1)
    sim:ask(su(PAGE .. "?sim_latency=0"))
    assert.near(0.5, sim:stats().busy_overall, 1e-6)
    sim:ask(su(PAGE .. "?sim_latency=0&second"))
    local busy = sim:stats().busy
    assert.at_least(0.5, busy)
    assert.at_most(1, busy)
    assert.are_not.equal(0.5, busy)
    assert.are_not.equal(1, busy)
  end)

  it("holds hundreds of requests at once", function()
    sim:config { limit = 500, latency = 60 }
    for index = 1, 500 do sim:send(su(PAGE .. index)) end
    sim:await("in_flight", 500)
    assert.equal(429, sim:ask(su(PAGE)).status)
  end)
end)
