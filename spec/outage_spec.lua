-- Pauses of the account and of sites, over real sockets. spec/core/pause_test.c proves their rules in virtual time.
local jobs = require "spec.support.jobs"
local servers = require "spec.support.servers"
local su = require "su"
local system = require "spec.support.system"

local function await(condition)
  return system.eventually(condition, 60, su.sleep)
end

local function outages(client, urls)
  local counts = {}
  for _, _, err in client:each(urls) do
    local outcome = err and ("%s %s %s"):format(err.kind, tostring(err.outage), tostring(err.billed)) or "ok"
    counts[outcome] = (counts[outcome] or 0) + 1
  end
  return counts
end

describe("an outage", function()
  for _, case in ipairs { { "scrapeunblocker", "unavailable" }, { "zenrows", "refused" }, { "zenrows", "ERR0000" } } do
    it(("(%s, %s) uses up no tries, and costs few requests"):format(case[1], case[2]), function()
      local sim = servers.sim { limit = 30, latency = 0.05 }
      local two_tries = su.policy.backoff { tries = 2, base = 0.2 }
      local client = sim:client { provider = case[1], concurrency = 30, retry = two_tries }
      local task = su.spawn(jobs.fetch_all, client, jobs.urls(600))
      await(function() return client:stats().pages > 60 end)
      sim:set { outage = case[2], outage_seconds = 1.2 }
      assert.same({ ok = 600 }, task:wait())
      assert.at_least(1, client:stats().retries)
      assert.at_most(90, client:stats().retries)
      assert.equal(0, sim:stats().billed_twice)
    end)
  end

  it("of the certificate loses no URL", function()
    local api, set_right = require("spec.support.outages").with_certificate(servers.sim { latency = 0.05 })
    local client = api:client { concurrency = 20 }
    local task = su.spawn(jobs.fetch_all, client, jobs.urls(400))
    await(function() return client:stats().pages > 40 end)
    set_right(false)
    await(function() return client:stats().retries > 0 and client:stats().in_flight == 0 end)
    set_right(true)
    assert.same({ ok = 400 }, task:wait())
  end)

  it("that was there from the start fails no URL on its own account", function()
    local api = servers.tls(servers.sim())
    local client = api:client { concurrency = 20, cacert = servers.certificate(), patience = 1 }
    assert.same({ ["tls account false"] = 100 }, outages(client, jobs.urls(100)))
  end)

  it("ends the waiting requests when patience runs out, and asks no policy about them", function()
    local sim = servers.sim { outage = "unavailable" }
    local asked = 0
    local client = sim:client {
      concurrency = 20, patience = 1,
      retry = function(err, try)
        asked = asked + 1
        return jobs.hasty(err, try) and { after = 0.2 }
      end,
    }
    local started = system.now()
    assert.same({ ["unavailable account false"] = 500 }, outages(client, jobs.urls(500)))
    assert.at_least(1, system.now() - started)
    assert.at_most(60, sim:stats().requests)
    assert.equal(sim:stats().requests, asked)
  end)

  it("holds the input back, and lets a lone fetch give up unsent", function()
    local sim = servers.sim { outage = "unavailable" }
    local client, taken = sim:client { concurrency = 20 }, 0
    local task = su.spawn(jobs.fetch_all, client, function()
      taken = taken + 1
      return "https://site.test/" .. taken
    end)
    await(function() return client:stats().queued > 20 and client:stats().in_flight == 0 end)
    local _, err = client:fetch("https://other.test/", nil, { retry = jobs.hasty })
    assert.same({ "unavailable", 503, false }, { err.kind, err.status, err.sent })
    assert.is_nil(err.outage)
    assert.at_most(100, taken)
    task:cancel()
  end)

  it("is shared with another process, whose progress says what it waits for #binary #slow", function()
    local sim = servers.sim { outage = "unavailable" }
    local client = sim:client { concurrency = 20 }
    local task = su.spawn(jobs.fetch_all, client, jobs.urls(100))
    await(function() return client:stats().queued > 20 and client:stats().in_flight == 0 end)
    local before = sim:stats().requests
    local script = system.write("each.lua", [[
      local urls = {}
      for index = 1, 100 do urls[index] = "https://other.test/" .. index end
      for _, page in require("su").client():each(urls) do assert(page) end]])
    local other = sim:start { "run", "--concurrency", 20, script }
    await(function() return other:err():find("waiting for the API (unavailable, HTTP 503)", 1, true) end)
    assert.at_most(6, sim:stats().requests - before)
    sim:set { outage = false }
    assert.same({ ok = 100 }, task:wait())
    assert.equal(0, other:wait().code)
  end)

  it("in which nothing is answered uses up no tries by time-outs", function()
    local sim = servers.sim { limit = 25, latency = 2, spread = 0 }
    local client = sim:client { concurrency = 25, timeout = 0.2, retry = su.policy.backoff { tries = 4, base = 0.05 } }
    assert.same({ ok = 25 }, jobs.fetch_all(client, jobs.urls(25)))
    assert.equal(25, sim:stats().requests)
  end)

  it("does not keep a request from failing over", function()
    local down, spare = servers.sim { outage = "unavailable" }, servers.sim()
    local retry = su.policy.fail_over(spare:client { concurrency = 20 }, su.policy.backoff { tries = 2, base = 0.05 })
    assert.same({ ok = 200 }, jobs.fetch_all(down:client { concurrency = 20, retry = retry }, jobs.urls(200)))
  end)

  it("is not what a handful of bad URLs are", function()
    for _, error_name in ipairs { "blocked", "unavailable" } do
      local sim = servers.sim()
      local client, bad = sim:client { concurrency = 5, retry = jobs.hasty }, jobs.urls(20, "sim_error=" .. error_name)
      assert.same({ [error_name] = 20 }, jobs.fetch_all(client, bad))
      local mixed = system.words(jobs.urls(20), bad, jobs.urls(20, "b"))
      assert.same({ [error_name] = 20, ok = 40 }, jobs.fetch_all(client, mixed))
      assert.equal(2 * 20 * 5 + 40, sim:stats().requests)
    end
  end)
end)

describe("a site", function()
  it("that blocks everything holds up no other, and is given up after patience", function()
    local sim = servers.sim { blocked_sites = { "bad.test" } }
    local client = sim:client { concurrency = 20, patience = 2 }
    local order = {}
    for _, page, err in client:each(system.words(jobs.urls(1500, nil, "bad.test"), jobs.urls(100))) do
      order[#order + 1] = page and "ok" or err.kind .. " " .. tostring(err.outage)
    end
    assert.equal(("ok,"):rep(100) .. ("blocked site,"):rep(1500), table.concat(order, ",") .. ",")
    assert.at_most(160, sim:stats().requests)
  end)

  it("goes on when it blocks no more", function()
    local sim = servers.sim { blocked_sites = { "site.test" } }
    local client = sim:client { concurrency = 20 }
    local task = su.spawn(jobs.fetch_all, client, jobs.urls(300))
    await(function() return sim:stats().failed > 20 and client:stats().in_flight == 0 end)
    sim:set { blocked_sites = {} }
    assert.same({ ok = 300 }, task:wait())
    assert.at_most(60, sim:stats().failed)
  end)

  it("is probed past a long run of bad URLs", function()
    local client = servers.sim():client { concurrency = 20, retry = jobs.hasty, patience = 20 }
    local counts = outages(client, system.words(jobs.urls(60, "sim_error=blocked"), jobs.urls(200)))
    assert.same({ ok = 200, ["blocked nil false"] = 60 }, counts)
  end)

  it("is not paused for blocks that the policy gets past", function()
    local retry = su.policy.rotate("proxy_country", { "FR", "DE" })
    local client = servers.sim():client { concurrency = 20, retry = retry, patience = 5 }
    assert.same({ ok = 300 }, jobs.fetch_all(client, jobs.urls(300, "sim_country=DE")))
  end)

  it("keeps to per_site while the others fill the slots, even from a sorted list", function()
    local sim = servers.sim { latency = 0.1 }
    local urls = {}
    for site = 1, 4 do
      urls = system.words(urls, jobs.urls(30, nil, site .. "site.test"))
    end
    assert.same({ ok = 120 }, jobs.fetch_all(sim:client { concurrency = 20, per_site = 3 }, urls))
    assert.equal(12, sim:stats().peak)
  end)

  it("keeps to delay, by itself", function()
    local sim = servers.sim { latency = 0.3 }
    local urls = system.words(jobs.urls(12, nil, "a.test"), jobs.urls(12, nil, "b.test"))
    assert.same({ ok = 24 }, jobs.fetch_all(sim:client { concurrency = 20, delay = 0.1 }, urls))
    local times = { a = {}, b = {} }
    for _, call in ipairs(sim:log()) do
      table.insert(times[call.params.url:match("//(.)")], call.at)
    end
    assert.at_least(1.05, times.a[12] - times.a[1])
    assert.at_least(1.05, times.b[12] - times.b[1])
    assert.at_most(times.a[6], times.b[1])
    assert.at_least(4, sim:stats().peak)
  end)
end)

describe("a limit", function()
  it("of one plugin slows only that", function()
    local sim = servers.sim { limit = 25, latency = 0.1, plugin_limit = 2 }
    local client = sim:client { concurrency = 25, retry = jobs.hasty }
    su.run(function()
      for index = 1, 20 do
        su.spawn(function() assert(client:call("/marketplace/amazon-product", { asin = "B" .. index })) end)
      end
    end)
    assert.at_least(1, sim:stats().refused)
    assert.at_most(24, sim:stats().refused)
    assert.equal(25, client:stats().limit)
  end)

  it("of one client does not hold back another of the same key", function()
    local sim = servers.sim { limit = 25, latency = 1000 }
    local small, large = sim:client { concurrency = 2 }, sim:client { concurrency = 25 }
    local first = su.spawn(jobs.fetch_all, small, jobs.urls(100, nil, "small.test"))
    await(function() return sim:stats().in_flight == 2 end)
    local second = su.spawn(jobs.fetch_all, large, jobs.urls(100))
    await(function() return sim:stats().in_flight == 25 end)
    local of_small = 0
    for _, call in ipairs(sim:log()) do
      of_small = of_small + (call.params.url:find("small") and 1 or 0)
    end
    assert.same({ 2, 0 }, { of_small, sim:stats().refused })
    first:cancel()
    second:cancel()
  end)

  it("on time that runs out before the handshake sends and bills nothing", function()
    local silent = assert(require("socket").bind("127.0.0.1", 0))
    local base_url = "https://127.0.0.1:" .. select(2, silent:getsockname())
    local client = su.client { provider = "zenrows", key = "secret", base_url = base_url, timeout = 0.2, retry = false }
    local results = {}
    for _, _, err in client:each(jobs.urls(3)) do
      results[#results + 1] = { err.kind, err.sent, err.billed }
    end
    silent:close()
    assert.same({ { "timeout", false, false }, { "timeout", false, false }, { "timeout", false, false } }, results)
    assert.equal(0, client:stats().possibly_billed)
  end)
end)
