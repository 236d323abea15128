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
