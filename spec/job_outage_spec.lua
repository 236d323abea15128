-- What a job does about an outage, a blocked site, and an input that another worker has not read to its end.
local jobs = require "spec.support.jobs"
local servers = require "spec.support.servers"
local system = require "spec.support.system"

local function outcomes()
  return jobs.outcomes(system.read(system.path("out.jsonl")) or "")
end

local function sorted_list(first, second)
  return system.write(nil, table.concat(system.words(first, second), "\n") .. "\n")
end

local STORES = {
  SQLite = function() return {} end,
  Redis = function() return { "--store", servers.redis().url .. "#job" } end,
}

for name, store_flags in pairs(STORES) do
  describe("a job in " .. name .. " #binary", function()
    local function fetch(list, ...)
      return system.words({ "fetch", "--concurrency", 20, "-o", "out.jsonl", "-i", list }, store_flags(), { ... })
    end

    it("waits out an outage, and loses no URL", function()
      local sim = servers.sim { latency = 0.05 }
      local process = sim:start(fetch(jobs.list(400)))
      system.eventually(function() return sim:stats().billed > 40 end)
      sim:set { outage = "unavailable", outage_seconds = 1.5 }
      assert.same({ 0, { ok = 400 } }, { process:wait().code, outcomes() })
      assert.at_most(400 + 3 * 20, sim:stats().requests)
    end)

    it("stops with its URLs still to do when patience runs out, and goes on with the same command", function()
      local sim = servers.sim { outage = "unavailable" }
      local words = fetch(jobs.list(300), "--patience", 1, "--gate", "process")
      local first = sim:run(words)
      assert.same({ 4, {} }, { first.code, outcomes() })
      assert.matches("gave up waiting for the API %(unavailable", first:err())
      assert.matches("0 done, 0 failed", first:err())
      sim:set { outage = false }
      assert.same({ 0, { ok = 300 } }, { sim:run(words).code, outcomes() })
    end)

    it("does the other sites while the one at the top of its list is blocked, and leaves that one to do", function()
      local sim = servers.sim { blocked_sites = { "bad.test" } }
      local words = fetch(sorted_list(jobs.urls(3000, nil, "bad.test"), jobs.urls(100)), "--patience", 4)
      local first = sim:start(words)
      system.eventually(function() return sim:stats().billed == 100 end)
      assert.not_matches("gave up", first:err())
      assert.equal(4, first:wait().code)
      assert.matches("gave up waiting for bad.test", first:err())
      assert.matches("100 pages fetched, 0 failed.*100 done, 0 failed", first:err())
      assert.at_most(100 + 3 * 20, sim:stats().requests)
      sim:set { blocked_sites = { "other.test" }, latency = 0.001 }
      assert.same({ 0, { ok = 3100 } }, { sim:run(words).code, outcomes() })
      assert.equal(0, sim:stats().billed_twice)
    end)

    it("serves the sites of a sorted list side by side under --per-site", function()
      local sim = servers.sim { latency = 0.05 }
      local list = sorted_list(jobs.urls(40, nil, "a.test"), jobs.urls(40, nil, "b.test"))
      assert.same({ 0, { ok = 80 } }, { sim:run(fetch(list, "--per-site", 2)).code, outcomes() })
      assert.equal(4, sim:stats().peak)
    end)
  end)
end

describe("a handler's own request #binary", function()
  it("is not committed as a failure when an outage outlasts the patience", function()
    local sim = servers.sim { blocked_sites = { "bad.test" } }
    local recipe = system.write("recipe.lua", [[
      local su = require "su"
      local client = su.client()
      su.crawl { rerun = false, start = su.input(arg[1]), handlers = { start = function(page)
        local _, err = client:fetch((page.url:gsub("site", "bad")))
        su.emit { url = page.url, error = err }
      end } }]])
    local words = { "--concurrency", 40, "--patience", 1, "-o", "out.jsonl", recipe, jobs.list(100) }
    assert.same({ 4, {} }, { sim:run(words).code, outcomes() })
    sim:set { blocked_sites = { "other.test" } }
    assert.same({ 0, { ok = 100 }, 200 }, { sim:run(words).code, outcomes(), sim:stats().billed })
  end)
end)

describe("a fleet whose input is not all read #binary", function()
  it("is not complete until the worker that had it has run again", function()
    local sim, store = servers.sim(), servers.redis().url .. "#job"
    local recipe = system.write("recipe.lua", [[
      local su = require "su"
      local count = 0
      local function source()
        count = count + 1
        if count == 6 and arg[1] == "stall" then su.sleep(1000) end
        return count <= 10 and "https://site.test/" .. count or nil
      end
      su.crawl { name = "all", start = arg[1] == "help" and {} or source, handlers = {
        start = function(page) su.emit { url = page.url } end } }]])
    local function status() return sim:run { "status", "--store", store }:out() end
    local holder = sim:start { "--store", store, recipe, "stall" }
    system.eventually(function() return status():find("^5 done") end)
    local helper = sim:start { "--store", store, "-o", "out.jsonl", recipe, "help" }
    system.eventually(function() return status():find("2 workers") end)
    holder:signal("term"):wait()
    assert.same({ 4, {} }, { helper:wait().code, outcomes() })
    assert.matches("before it had read all its input", helper:err())
    assert.matches("input that is not read yet", status())
    assert.same({ 0, { ok = 10 } }, { sim:run { "--store", store, "-o", "out.jsonl", recipe, "all" }.code, outcomes() })
  end)
end)
