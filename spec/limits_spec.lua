-- The limits of docs/limits.md that no other file meets in passing.
local jobs = require "spec.support.jobs"
local options = require "su.util.options"
local servers = require "spec.support.servers"
local socket = require "socket"
local su = require "su"
local system = require "spec.support.system"

describe("a limit holds for", function()
  it("connecting", function()
    local mute = assert(socket.bind("127.0.0.1", 0))
    local client =
      su.client { key = "k", retry = false, base_url = "https://127.0.0.1:" .. select(2, mute:getsockname()) }
    local _, err = client:fetch("https://a.test/")
    mute:close()
    assert.same({ "network", false }, { err.kind, err.billed })
    assert.matches("[Tt]ime", err.message)
  end)

  it("a transfer", function()
    local sim = servers.sim { latency = 1000 }
    local provider = options.merge(require "su.providers.scrapeunblocker", { time_limit = 1 })
    local _, err = su.client { provider = provider, key = sim.key, base_url = sim.url, retry = false }
      :fetch("https://a.test/")
    assert.same({ "timeout", "maybe" }, { err.kind, err.billed })
  end)

  it("429s and Retry-After", function()
    assert.is_table(su.policy.default({ kind = "concurrency", retry_after = 3600 }, { attempt = 199 }))
    assert.is_nil(su.policy.default({ kind = "concurrency", retry_after = 3601 }, { attempt = 1 }))
    assert.is_nil(su.policy.default({ kind = "concurrency" }, { attempt = 200 }))
  end)

  it("requests in back-off", function()
    local client =
      servers.sim { latency = 0 }:client { concurrency = 20, retry = function() return { after = 1000 } end }
    local task = su.spawn(jobs.fetch_all, client, jobs.urls(5000, "sim_error=no_content"))
    system.eventually(function() return client:stats().retries > 1000 end, 60, su.sleep)
    su.sleep(0.5)
    task:cancel()
    assert.at_most(1049, client:stats().requests)
  end)

  it("URLs that `each` sets aside", function()
    local client, taken = servers.sim():client { concurrency = 20, delay = 1000 }, 0
    local task = su.spawn(jobs.fetch_all, client, function()
      taken = taken + 1
      return "https://site.test/" .. taken
    end)
    system.eventually(function() return taken > 100000 end, 60, su.sleep)
    su.sleep(0.3)
    task:cancel()
    assert.at_most(100010, taken)
  end)

  it("requests that wait for their sites", function()
    local client, taken = servers.sim { latency = 0, limit = 100 }:client { concurrency = 100, delay = 1000 }, 0
    local task = su.spawn(jobs.fetch_all, client, function()
      taken = taken + 1
      return ("https://site%d.test/%d"):format(math.floor(taken / 3), taken)
    end)
    system.eventually(function() return client:stats().queued >= 10000 end, 60, su.sleep)
    su.sleep(0.3)
    assert.at_most(10300, client:stats().queued)
    task:cancel()
  end)

  it("rows that a crawl reads past in an iterator #binary #slow #unsanitized", function()
    local process = servers.sim():start { "--delay", 1000, "-o", "out.jsonl", system.write("endless.lua", [[
      local su, taken = require "su", 0
      su.spawn(function()
        local before
        repeat
          before = taken
          su.sleep(1)
        until taken >= 2000000 and taken == before or taken > 2100000
        print(taken)
        io.stdout:flush()
      end)
      su.crawl { handlers = { start = function() end }, start = function()
        taken = taken + 1
        return "https://site.test/" .. taken
      end }]]) }
    assert.at_most(2010000, tonumber(system.eventually(function() return process:out():match("(%d+)\n") end, 180)))
  end)

  it("the routes of a request", function()
    local routes = {}
    for index = 1, 32 do
      routes[index] = { js_render = true, wait = index }
    end
    assert(su.client { provider = "zenrows", key = "k", routes = routes })
    routes[33] = "plain"
    assert.error_matches(function() su.client { provider = "zenrows", key = "k", routes = routes } end, "32 routes")
  end)

  it("idle sites whose routes are remembered", function()
    local plan, held = { signature = "limits" }, setmetatable({}, { __mode = "v" })
    local function visit(first, last)
      for number = first, last do
        held[number] = require("su.routes.site").of(plan, "site" .. number, {})
      end
      collectgarbage()
    end
    visit(1, 5000)
    assert.truthy(held[1])
    visit(5001, 10001)
    assert.is_nil(held[1])
  end)

  it("the search for a challenge's signs", function()
    local client = servers.canned():client()
    local function fetch(padding, headers)
      local body = "<p>" .. (" "):rep(padding) .. "<script>window._cf_chl_opt = {}</script>"
      return select(2, client:fetch(servers.answer(200, headers or "", body))) or { kind = "ok" }
    end
    assert.same({ "blocked", "ok", "blocked" },
      { fetch(511 * 1024).kind, fetch(512 * 1024).kind, fetch(512 * 1024, "Cf-Mitigated: challenge\n").kind })
  end)

  it("sites with totals of their own", function()
    local totals = require "su.request.totals"
    totals.start()
    finally(function() totals.sites = nil end)
    for number = 1, 10002 do
      totals.add_credits("site" .. number, 1)
    end
    assert.same({ 1, 2 }, { totals.sites.site10000.credits, totals.sites[""].credits })
  end)

  local function lock(path)
    local other = require("su.native.sqlite").open(path)
    other:exec("BEGIN IMMEDIATE")
    finally(function() other:close() end)
  end

  it("waiting to read a locked cache #slow", function()
    local path = system.path()
    local client, started = servers.sim():client { cache = path }, system.now()
    require("su.request.cache").open(path).read_page = function() error("database is locked", 0) end
    assert(client:fetch("https://a.test/"))
    assert.at_least(10, system.now() - started)
  end)

  it("waiting to write to a locked cache #slow", function()
    local sim, path, reports = servers.sim(), system.path(), {}
    local client = sim:client { cache = path }
    assert(client:fetch("https://a.test/1"))
    lock(path)
    su.attach { report = function(message) table.insert(reports, message) end }
    local started = system.now()
    assert(client:fetch("https://a.test/2"))
    su.attach {}
    assert.at_least(10, system.now() - started)
    assert.matches("not being cached", reports[1])
  end)

  it("waiting for a locked cache under a host", function()
    local path, scheduler = system.path(), require "su.runtime.scheduler"
    local cache, host = require("su.request.cache").open(path), scheduler.host
    lock(path)
    local function gives_up(seconds, bytes)
      scheduler.host, cache.unwritten_bytes = { waiter = error, report = function() end }, bytes
      local over = cache:try_write { key = "k", compressed = "x", made = require("su.core").now() - seconds }
      scheduler.host = host
      return over
    end
    assert.same({ false, true, true }, { gives_up(50, 2 ^ 28), gives_up(60, 1), gives_up(0, 2 ^ 28 + 1) })
  end)

  it("answers that are kept for a retry", function()
    local sim = servers.sim { latency = 0.8, spread = 0, page_bytes = 60e6 }
    local client = sim:client()
    local urls = jobs.urls(5)
    for count, url in ipairs(urls) do
      assert.equal("timeout", select(2, client:fetch(url, nil, { timeout = 0.3, retry = false })).kind)
      system.eventually(function() return client:stats().requests == count end, 60, su.sleep)
    end
    for index = 5, 1, -1 do
      assert(client:fetch(urls[index]))
      assert.equal(index == 1 and 6 or 5, sim:stats().requests)
    end
  end)
end)
