-- Which request may take over an attempt that was given up on, and on what terms.
local servers = require "spec.support.servers"
local su = require "su"
local system = require "spec.support.system"

describe("an abandoned attempt", function()
  local SLOW = "https://a.test/?sim_latency=0.6"

  it("does not stand in for a POST that is sent again on purpose", function()
    local sim = servers.sim()
    local client = sim:client { provider = "zenrows" }
    assert.equal("timeout", select(2, client:fetch(SLOW, nil, { body = "buy=1", timeout = 0.1 })).kind)
    assert(client:fetch(SLOW, nil, { body = "buy=1" }))
    assert.same({ 2, 0 }, { sim:stats().requests, client:stats().adopted })
  end)

  it("is waited for by the policy's retry of that same POST", function()
    local sim, retries = servers.sim(), 0
    -- No single try is long enough, so without adoption the retries would never end.
    local function retry()
      retries = retries + 1
      return retries <= 50 and { after = 0 }
    end
    local client = sim:client { provider = "zenrows", retry = retry }
    assert(client:fetch(SLOW, nil, { body = "buy=1", timeout = 0.2 }))
    assert.equal(1, sim:stats().requests)
  end)

  it("gets the time-out of the request that adopts it", function()
    for _, timeout in ipairs { 30, false } do
      local sim = servers.sim()
      local client = sim:client { retry = false }
      local first = su.spawn(client.fetch, client, SLOW, nil, { timeout = 0.4 })
      system.eventually(function() return sim:stats().requests == 1 end, 5, su.sleep)
      first:cancel()
      assert(client:fetch(SLOW, nil, { timeout = timeout or nil }))
      assert.equal(1, sim:stats().requests)
    end
  end)

  it("costs as little to cancel when all have one URL as when each has its own", function()
    local function seconds_to_cancel(url_of)
      local client, started = servers.sim { latency = 1000 }:client { concurrency = 2 }, {}
      for index = 1, 20000 do
        started[index] = su.spawn(client.fetch, client, url_of(index))
      end
      su.sleep(0.05)
      local before = os.clock()
      for _, task in ipairs(started) do
        task:cancel()
      end
      repeat su.sleep(0.01) until client:stats().queued == 0
      return os.clock() - before
    end
    local distinct = seconds_to_cancel(function(index) return "https://a.test/" .. index end)
    assert.at_most(2 * distinct + 0.2, seconds_to_cancel(function() return "https://a.test/" end))
  end)
end)
