-- The failures that the simulator is told to make.
local system = require "spec.support.system"
local wire = require "spec.support.wire"

local KEY, PAGE = wire.KEY, wire.PAGE
local su, zenrows = wire.scrapeunblocker, wire.zenrows

describe("the simulator's failures #binary", function()
  local sim

  before_each(function() sim = wire.start() end)
  after_each(wire.stop_all)

  local function statuses(server, count)
    local seen = {}
    for index = 1, count do seen[index] = server:ask(su(PAGE .. index)).status end
    return table.concat(seen, " ")
  end

  it("are seeded, free, and drawn from the chosen errors", function()
    local first = wire.start("--fail 0.5 --seed 7")
    local seen = statuses(first, 40)
    assert.equal(seen, statuses(wire.start("--fail 0.5 --seed 7"), 40))
    assert.not_equal(seen, statuses(wire.start("--fail 0.5 --seed 8"), 40))
    local _, good = seen:gsub("200", "")
    first:counted { billed = good, failed = 40 - good, refused = 0 }
    assert.equal("403 403", statuses(wire.start("--fail 1 --error blocked --error RESP009"), 2))
  end)

  it("take a slot and a credit only where the real ones do", function()
    for _, name in ipairs { "forbidden", "bad_key", "concurrency", "blocked", "not_found", "no_such_host" } do
      sim:ask(su(PAGE .. "?sim_error=" .. name))
    end
    sim:counted { invalid = 1, rejected = 1, refused = 1, accepted = 3, failed = 3, billed = 2 }
  end)

  it("follow the target's URL", function()
    local flaky, german = su(PAGE .. "?sim_error=timeout&sim_times=2"), PAGE .. "?sim_country=DE"
    assert.same({ 504, 504, 200 }, { sim:ask(flaky).status, sim:ask(flaky).status, sim:ask(flaky).status })
    assert.equal(403, sim:ask(su(german, { proxy_country = "US" })).status)
    assert.equal(200, sim:ask(zenrows(german, { proxy_country = "de", premium_proxy = true })).status)
    assert.equal(KEY, sim:ask(zenrows(PAGE .. "?sim_echo=1")).json.params.apikey)
    assert.matches(KEY, sim:ask(su(PAGE .. "?sim_echo=1&sim_error=internal")).body, 1, true)
    for _, wrong in ipairs { "sim_error=nonsense", "sim_bytes=-1", "sim_status=x", "sim_eror=blocked" } do
      assert.equal(400, sim:ask(su(PAGE .. "?" .. wrong)).status)
    end
  end)

  it("slow the same pages every time", function()
    sim:config { slow_share = 0.5, slow_latency = 60, limit = 100 }
    for _ = 1, 2 do
      for index = 1, 20 do sim:send(su(PAGE .. index)) end
    end
    sim:await("accepted", 40)
    local stats = system.eventually(function()
      local now = sim:stats()
      return now.billed > 0 and now.billed == 2 * now.billed_twice and now
    end)
    assert.at_least(1, stats.in_flight)
  end)

  it("drop every Nth request on a reused connection, yet bill it", function()
    sim:config { drop_reused = 2 }
    local connection = sim:connect()
    for index = 1, 2 do assert.equal(200, wire.receive(sim:send(su(PAGE .. index), connection)).status) end
    assert.is_nil(wire.receive(sim:send(su(PAGE), connection)))
    sim:await("billed", 3)
    sim:counted { dropped = 1, connections = 1, in_flight = 0 }
  end)

  it("break the connection", function()
    local function fault(name) return zenrows(PAGE .. "?sim_error=" .. name) end
    local function size_by_curl(name)
      return tonumber((wire.shell(("curl -s --noproxy '*' --compressed '%s%s' | wc -c"):format(
        sim.url, fault(name)[1]:sub(5)))))
    end
    assert.is_nil(sim:ask(fault("reset")))
    assert.is_nil(sim:ask(fault("cut")).body)
    assert.equal(8192, #sim:ask(fault("huge_headers")).headers["x-padding-256"])
    assert.equal(2000, size_by_curl("drip"))
    assert.at_least(100e6 + 1, size_by_curl("bomb"))

    local endless = sim:send(fault("endless"))
    assert.equal(3e6, #endless:receive(3e6))
    sim:counted { in_flight = 1 }
    endless:close()
    sim:await("in_flight", 0)
    sim:counted { failed = 5, billed = 1 }
  end)
end)
