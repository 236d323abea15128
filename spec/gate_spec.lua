-- The gate's promises over real sockets. spec/core/gate_test.c proves its rules in virtual time.
local jobs = require "spec.support.jobs"
local servers = require "spec.support.servers"
local su = require "su"
local system = require "spec.support.system"

local function await(condition)
  return system.eventually(condition, 60, su.sleep)
end

for _, provider in ipairs { "scrapeunblocker", "zenrows" } do
  describe("with " .. provider .. ", the gate", function()
    local function client_of(sim, options)
      options.provider = provider
      return sim:client(options)
    end

    it("keeps a timed-out request's slot, and its retry buys nothing", function()
      local sim = servers.sim { limit = 20, slow_share = 0.2, slow_latency = 0.6 }
      local client = client_of(sim, { concurrency = 20, timeout = 0.25 })
      assert.same({ ok = 200 }, jobs.fetch_all(client, jobs.urls(200)))
      assert.same({ 200, 0 }, { sim:stats().requests, sim:stats().refused })
      assert.at_least(21, client:stats().adopted)
      assert.equal(200, client:stats().credits)
    end)

    it("sends at most three requests on a wrong key", function()
      local sim = servers.sim { limit = 100 }
      local client = client_of(sim, { concurrency = 100, key = "wrong-key" })
      assert.same({ bad_key = 1000 }, jobs.fetch_all(client, jobs.urls(1000)))
      assert.at_most(3, sim:stats().requests)
      assert.is_true(client:stats().closed)
    end)

    it("opens up without waiting for a slow page", function()
      for _, concurrency in ipairs { 30, false } do
        local sim = servers.sim { limit = 30, latency = 1000 }
        local task = su.spawn(jobs.fetch_all, client_of(sim, { concurrency = concurrency or nil }), jobs.urls(100))
        await(function() return sim:stats().in_flight == 30 end)
        task:cancel()
      end
    end)

    it("finds the limit with few refusals, gives way to a stranger, and recovers", function()
      local sim = servers.sim { limit = 70, latency = 0.3 }
      local client = client_of(sim, {})
      local task = su.spawn(jobs.fetch_all, client, jobs.urls(100000))
      await(function() return sim:stats().peak == 70 end)
      assert.at_most(provider == "zenrows" and 0 or 20, sim:stats().refused)
      sim:set { stranger = 35 }
      await(function() return math.abs(client:stats().limit - 35) <= 1 end)
      sim:set { stranger = 0 }
      await(function() return client:stats().limit >= 70 end)
      task:cancel()
      assert.is_false(sim:stats().banned)
    end)

    it("buys exactly what a budget allows", function()
      local sim = servers.sim { limit = 50, fail = 0.3 }
      local client = client_of(sim, { concurrency = 50, max_credits = 10, retry = jobs.hasty })
      local counts = jobs.fetch_all(client, jobs.urls(100))
      assert.same({ 10, 10, 10 }, { counts.ok, sim:stats().credits, client:stats().credits })
    end)
  end)
end

describe("the gate", function()
  it("is first come, first served, across the clients of a key", function()
    local sim = servers.sim { limit = 1 }
    local clients, urls = { sim:client { concurrency = 1 }, sim:client { concurrency = 1 } }, jobs.urls(20)
    su.run(function()
      for index, url in ipairs(urls) do
        su.spawn(clients[1].fetch, clients[index % 2 + 1], url)
      end
    end)
    for index, request in ipairs(sim:log()) do
      assert.same({ urls[index], 200 }, { request.params.url, request.status })
    end
  end)

  it("takes a given limit as a ceiling, and a lower announced one as the truth", function()
    for _, case in ipairs { { 5, 5 }, { 100, 20 } } do
      local sim = servers.sim { limit = 20, latency = 0.25 }
      assert.same(
        { ok = 60 },
        jobs.fetch_all(sim:client { provider = "zenrows", concurrency = case[1] }, jobs.urls(60))
      )
      assert.same({ case[2], 0 }, { sim:stats().peak, sim:stats().refused })
    end
  end)

  it("starts a time-out when the request is sent", function()
    local client = servers.sim { limit = 1, latency = 0.1 }:client { concurrency = 1, timeout = 1, retry = false }
    local tasks = {}
    for index, url in ipairs(jobs.urls(15)) do
      tasks[index] = su.spawn(client.fetch, client, url)
    end
    for _, task in ipairs(tasks) do
      assert(task:wait())
    end
  end)

  it("holds a cancelled request's slot, and hands its late answer to the next who asks", function()
    local sim = servers.sim { limit = 1, latency = 0.8, spread = 0 }
    local client = sim:client { concurrency = 1 }
    local sent, queued =
      su.spawn(client.fetch, client, "https://a.test/1"), su.spawn(client.fetch, client, "https://a.test/2")
    await(function() return sim:stats().in_flight == 1 end)
    sent:cancel()
    queued:cancel()
    assert(client:fetch("https://a.test/3"))
    assert(client:fetch("https://a.test/1"))
    assert.same({ 2, 0 }, { sim:stats().requests, sim:stats().refused })
    assert(client:fetch("https://a.test/2"))
  end)

  it("lets no attempt past it when reused connections die, and gets the slots back", function()
    local sim = servers.sim { limit = 10, latency = 0.05, drop_reused = 15 }
    local client = sim:client { concurrency = 10, retry = false }
    local counts, stats = jobs.fetch_all(client, jobs.urls(200)), sim:stats()
    assert.at_least(6, stats.dropped)
    assert.same({ ok = 200 - stats.dropped, network = stats.dropped }, counts)
    assert.same({ 200, 0, stats.dropped }, { stats.requests, stats.billed_twice, client:stats().possibly_billed })
    sim:set { drop_reused = 0 }
    local task = su.spawn(jobs.fetch_all, client, jobs.urls(100000, "again"))
    await(function() return client:stats().in_flight == 10 end)
    task:cancel()
  end)

  it("stops reusing connections when that keeps losing requests", function()
    local sim = servers.sim { limit = 5, drop_reused = 1 }
    assert.same({ ok = 200 }, jobs.fetch_all(sim:client { concurrency = 5 }, jobs.urls(200)))
    assert.at_most(8, sim:stats().dropped)
  end)

  it("closes on account trouble, keeps what is in flight, and heals by a probe", function()
    local sim = servers.sim()
    local client = sim:client { recheck = 1.5, concurrency = 5 }
    local slow = su.spawn(client.fetch, client, "https://a.test/?sim_latency=1")
    await(function() return sim:stats().in_flight == 1 end)
    sim:set { account = "payment_failed" }
    assert.is_true(select(2, client:fetch("https://a.test/")).sent)
    local _, err = client:fetch("https://a.test/")
    assert.same({ "payment_failed", 402, false, 0 }, { err.kind, err.status, err.sent, err.attempts })
    assert(slow:wait())
    assert(client:usage())
    sim:set { account = false }
    await(function() return client:fetch("https://a.test/") end)
    assert.is_false(client:stats().closed)
  end)

  it("waits by default for a credit limit to lift", function()
    local sim = servers.sim { account = "credit_limit" }
    local task = su.spawn(jobs.fetch_all, sim:client { recheck = 0.3, concurrency = 20 }, jobs.urls(100))
    await(function() return sim:stats().rejected > 4 end)
    sim:set { account = false }
    assert.same({ ok = 100 }, task:wait())
    assert.at_most(19, sim:stats().rejected)
  end)

  it("cuts a forbidden domain short, and spares the others", function()
    local sim = servers.sim { limit = 100 }
    local urls = jobs.urls(1000, "sim_error=forbidden", "bad.test")
    urls[1001] = "https://good.test/"
    assert.same(
      { forbidden = 1000, ok = 1 },
      jobs.fetch_all(sim:client { provider = "zenrows", concurrency = 100 }, urls)
    )
    assert.at_most(14, sim:stats().requests)
  end)

  it("slows other failures that count toward a ban", function()
    local sim = servers.sim { limit = 100 }
    local client = sim:client { provider = "zenrows", concurrency = 100 }
    local task = su.spawn(jobs.fetch_all, client, jobs.urls(1000, "sim_error=REQS004"))
    await(function() return sim:stats().requests > 35 end)
    su.sleep(1)
    task:cancel()
    assert.is_false(sim:stats().banned)
  end)

  it("reserves a request's worst cost, and settles for what it was", function()
    local sim = servers.sim()
    local client = sim:client { provider = "zenrows", max_credits = 30 }
    assert.same({ ok = 6, budget = 4 }, jobs.fetch_all(client, jobs.urls(10), { mode = "auto" }))
    assert.equal("not_found", select(2, client:fetch("https://a.test/?sim_error=not_found")).kind)
    local stats = client:stats()
    assert.same({ 7, 1 }, { stats.credits, stats.billed_failures })
    assert.at_least(1e-9, stats.cost)
  end)

  it("lets a retry adopt what the last of a budget has bought", function()
    local client =
      servers.sim { latency = 0.5, spread = 0 }:client { max_credits = 2, timeout = 0.3, retry = jobs.hasty }
    assert.same({ ok = 2, budget = 3 }, jobs.fetch_all(client, jobs.urls(5)))
  end)

  it("turns requests away past max_queue or max_wait", function()
    for _, bound in ipairs { { max_queue = 2 }, { max_wait = 0.2 } } do
      bound.concurrency = 2
      local client, kinds = servers.sim { latency = 1, spread = 0 }:client(bound), {}
      su.run(function()
        for _, url in ipairs(jobs.urls(10)) do
          su.spawn(function()
            local kind = (select(2, client:fetch(url)) or { kind = "ok" }).kind
            kinds[kind] = (kinds[kind] or 0) + 1
          end)
        end
      end)
      assert.same(bound.max_queue and { ok = 4, overloaded = 6 } or { ok = 2, overloaded = 8 }, kinds)
    end
  end)
end)
