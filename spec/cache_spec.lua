-- The cache: what it keeps, for whom, and which files it refuses.
local jobs = require "spec.support.jobs"
local servers = require "spec.support.servers"
local su = require "su"
local system = require "spec.support.system"

describe("the cache", function()
  it("makes a second run free, keeps only good answers, and expires", function()
    local sim, path = servers.sim { page_bytes = 200000 }, system.path()
    local urls = jobs.urls(10)
    urls[11], urls[12] = "https://a.test/?sim_error=not_found", "https://a.test/binary.pdf"
    for _, requests in ipairs { 12, 13 } do
      assert.same({ ok = 11, not_found = 1 }, jobs.fetch_all(sim:client { cache = path }, urls))
      assert.equal(requests, sim:stats().requests)
    end
    local client = sim:client { cache = path, max_credits = 0 }
    local page = assert(client:fetch(urls[1]))
    assert.same({ true, 0, 200000 }, { page.cached, page.credits, #page.body })
    assert.equal("budget", select(2, client:fetch(urls[1], { markdown = true })).kind)
    assert.at_most(499999, #system.read(path) + #system.read(path .. "-wal"))
    system.sleep(1.1)
    assert.is_nil(assert(sim:client { cache = path, cache_age = 1 }:fetch(urls[1])).cached)
  end)

  it("knows a page however its URL is spelt, and is private", function()
    local sim, path = servers.sim(), system.path()
    local client = sim:client { cache = path }
    assert(client:fetch("https://bücher.test/caf%c3%a9"))
    local page = assert(client:fetch("HTTPS://xn--bcher-kva.test:443/café#top"))
    assert.same({ true, "HTTPS://xn--bcher-kva.test:443/café#top" }, { page.cached, page.url })
    assert.is_nil(assert(client:fetch("https://bücher.test/café/")).cached)
    assert.equal("600\n600\n", system.check { "stat", "-c", "%a", path, path .. "-wal" })
  end)

  it("keeps a page under the parameters that got it", function()
    local sim, path = servers.sim(), system.path()
    local url, in_us = "https://a.test/?sim_country=DE", { proxy_country = "US" }
    local rotating = sim:client { cache = path, retry = su.policy.rotate("proxy_country", { "US", "DE" }) }
    assert(rotating:fetch(url, in_us))
    assert.is_true(assert(rotating:fetch(url, in_us)).cached)
    assert.equal("blocked", select(2, sim:client { cache = path, retry = false }:fetch(url, in_us)).kind)
    assert.equal(1, sim:stats().billed)
  end)

  it("keeps a page under the provider that got it", function()
    local down, other, path = servers.sim { account = "quota" }, servers.sim(), system.path()
    local retry = su.policy.fail_over(other:client { provider = "zenrows" }, false)
    for _ = 1, 2 do
      assert.equal("zenrows", assert(down:client { cache = path, retry = retry }:fetch("https://a.test/")).provider)
    end
    assert.equal("quota", select(2, down:client { cache = path }:fetch("https://a.test/")).kind)
    assert.equal(1, other:stats().billed)
  end)

  it("passes over what format 1 kept for a fail-over", function()
    local sim, path, url = servers.sim(), system.path(), "https://a.test/"
    local client = sim:client { cache = path }
    local template = client:prepare("fetch")
    local database = require("su.native.sqlite").open(path)
    database:exec(("CREATE TABLE answers (key BLOB UNIQUE, stored INTEGER, answer BLOB); PRAGMA application_id = %d;"
      .. "PRAGMA user_version = 1"):format(0x73754361))
    for _, provider in ipairs { "scrapeunblocker", "zenrows" } do
      local request = ("%s %s %s"):format(client.settings.realm, template.identity, url .. provider)
      local key = require("su.core").digest(request)
      local packed = su.json.line { provider = provider, status = 200, head = "" } .. "old"
      database:run("INSERT INTO answers VALUES (?, ?, ?)", key, os.time(), require("su.native.zstd").pack(packed))
    end
    database:close()
    assert.equal("old", assert(client:fetch(url .. "scrapeunblocker")).body)
    assert.is_nil(assert(client:fetch(url .. "zenrows")).cached)
  end)

  it("keeps its log short under a host's loop", function()
    local sim, path = servers.sim { latency = 0, limit = 100 }, system.path()
    local script = system.write(nil, [[
      local su = require "su"
      su.attach("luv")
      local client, urls, longest = su.client { cache = arg[1], concurrency = 4 }, {}, 0
      for i = 1, 3000 do urls[i] = "https://a.test/" .. i end
      su.spawn(function()
        for _, page in client:each(urls) do
          assert(page)
          longest = math.max(longest, require("luv").fs_stat(arg[1] .. "-wal").size)
        end
      end)
      require("luv").run()
      print(longest)]])
    assert.at_most(24 * 2 ^ 20, tonumber(system.check { system.lua, script, path, env = sim:env() }))
    local database = require("su.native.sqlite").open(path)
    assert.same({ { 3000, "ok" } }, database:run("SELECT count(*), (SELECT * FROM pragma_integrity_check) FROM pages"))
    database:close()
  end)

  it("never stands in for a request that acts", function()
    local sim = servers.sim()
    local client = sim:client { provider = "zenrows", cache = system.path() }
    for _ = 1, 2 do
      assert(client:fetch("https://a.test/", nil, { body = "buy=1" }))
    end
    assert.equal(2, sim:stats().requests)
  end)

  it("refuses a file that is something else, or of a later format, and leaves it alone", function()
    local sim, notes, later = servers.sim(), system.write(nil, ("my notes\n"):rep(100)), system.path()
    local database = require("su.native.sqlite").open(later)
    database:exec(("CREATE TABLE t (a); PRAGMA application_id = %d; PRAGMA user_version = 3"):format(0x73754361))
    database:close()
    assert.error_matches(function() sim:client { cache = notes }:fetch("https://a.test/") end, "not a database")
    assert.error_matches(function() sim:client { cache = later }:fetch("https://a.test/") end, "format 3")
    assert.same({ ("my notes\n"):rep(100), 0 }, { system.read(notes), sim:stats().requests })
  end)
end)

describe("identical requests that share a cache", function()
  local SLOW = "https://a.test/?sim_latency=0.5"

  local function fetch_at_once(client, url, count)
    local urls = {}
    for index = 1, count do
      urls[index] = url
    end
    return jobs.fetch_all(client, urls)
  end

  local function start_fetch(sim, path, url)
    local source = 'local page, err = require("su").client { cache = arg[1], retry = false }:fetch(arg[2])'
      .. " io.write(page and 'ok' or err.kind)"
    return system.start { system.lua, system.write(nil, source), path, url, env = sim:env() }
  end

  local function await_request(sim)
    system.eventually(function() return sim:stats().requests == 1 end, nil, su.sleep)
  end

  it("are bought once, and counted once by the budget", function()
    local sim = servers.sim()
    local client = sim:client { cache = system.path(), concurrency = 25, max_credits = 1 }
    assert.same({ ok = 5 }, fetch_at_once(client, SLOW, 5))
    assert.same({ 1, 1, 4 }, { sim:stats().requests, client:stats().credits, client:stats().cached })
  end)

  it("share a failure, which a later request does not get", function()
    local sim, url = servers.sim(), "https://a.test/?sim_error=target_5xx&sim_times=1"
    local client = sim:client { cache = system.path(), concurrency = 25 }
    assert.same({ target_down = 5 }, fetch_at_once(client, url, 5))
    assert.equal(1, sim:stats().requests)
    assert(client:fetch(url))
  end)

  it("share each retry", function()
    local sim = servers.sim()
    local client = sim:client { cache = system.path(), concurrency = 25, retry = jobs.hasty }
    assert.same({ ok = 5 }, fetch_at_once(client, "https://a.test/?sim_error=blocked&sim_times=2", 5))
    assert.equal(1, sim:stats().billed)
  end)

  it("do not share the trouble of one key or one budget", function()
    local sim, path = servers.sim(), system.path()
    local wrong_key = sim:client { cache = path, key = "a-wrong-key" }
    local failing = su.spawn(wrong_key.fetch, wrong_key, SLOW)
    local penniless = sim:client { cache = path, max_credits = 0 }
    local refused = su.spawn(penniless.fetch, penniless, SLOW)
    assert(su.spawn(function() return sim:client { cache = path }:fetch(SLOW) end):wait())
    assert.same({ "bad_key", "budget" }, { select(2, failing:wait()).kind, select(2, refused:wait()).kind })
  end)

  it("get the page of a buyer that was cancelled, whether or not it had been sent", function()
    for _, sent in ipairs { true, false } do
      local sim = servers.sim()
      local client = sim:client { cache = system.path(), concurrency = 1 }
      local ahead = su.spawn(client.fetch, client, SLOW .. "&ahead")
      local buyer = sent and ahead or su.spawn(client.fetch, client, SLOW)
      local waiter = su.spawn(client.fetch, client, sent and SLOW .. "&ahead" or SLOW)
      await_request(sim)
      buyer:cancel()
      assert(waiter:wait())
      assert.same({ sent and 1 or 2, 0 }, { sim:stats().requests, sim:stats().billed_twice })
    end
  end)

  it("each keep to their own time-out", function()
    local sim = servers.sim()
    local client = sim:client { cache = system.path(), retry = false }
    local buyer = su.spawn(client.fetch, client, SLOW)
    await_request(sim)
    local _, err = client:fetch(SLOW, nil, { timeout = 0.01 })
    assert.same({ "timeout", false, 200 }, { err.kind, err.billed, buyer:wait().status })
  end)

  it("are bought once by several processes", function()
    local sim, path, processes = servers.sim(), system.path(), {}
    for index = 1, 4 do
      processes[index] = start_fetch(sim, path, "https://a.test/?sim_latency=1")
    end
    for _, process in ipairs(processes) do
      assert.equal("ok", process:wait():out() .. process:err())
    end
    assert.equal(1, sim:stats().requests)
  end)

  it("are bought by another process as soon as the buyer dies", function()
    local sim, path = servers.sim { latency = 1000 }, system.path()
    local buyer = start_fetch(sim, path, "https://a.test/")
    await_request(sim)
    sim:set { latency = 0 }
    local waiter = su.spawn(function() return sim:client { cache = path, timeout = 20 }:fetch("https://a.test/") end)
    su.sleep(0.3)
    assert.equal(1, sim:stats().requests)
    buyer:signal("kill")
    assert.equal(1, assert(waiter:wait()).attempts)
  end)
end)
