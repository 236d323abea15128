-- A process that is stopped, as by Ctrl-Z, and continued: the time between counts against no time-out.
local jobs = require "spec.support.jobs"
local servers = require "spec.support.servers"
local system = require "spec.support.system"

-- Fetches COUNT pages at once with no retries, and prints how many came of each kind and size.
local FETCH_ALL = [[
  local su = require "su"
  local count, time_limit, protocol = tonumber(arg[1]), tonumber(arg[2]), arg[3]
  local provider = require("su.util.options").merge(require "su.providers.scrapeunblocker", { time_limit = time_limit })
  local client = su.client { provider = provider, concurrency = count, http2 = protocol == "HTTP/2", retry = false }
  local urls, counts = {}, {}
  for index = 1, count do
    urls[index] = "https://a.test/" .. index
  end
  for _, page, err in client:each(urls) do
    local outcome = page and #page.body .. " bytes" or err.kind
    counts[outcome] = (counts[outcome] or 0) + 1
  end
  for outcome, times in pairs(counts) do
    print(times .. " " .. outcome)
  end
]]

local function start_fetching(api, count, time_limit, protocol)
  return system.start { system.lua, system.write(nil, FETCH_ALL), count, time_limit, protocol, env = api:env() }
end

local function stop_for(seconds, process)
  process:signal("stop")
  system.sleep(seconds)
  return process:signal("cont")
end

local function await_sent(sim, count)
  system.eventually(function() return sim:stats().requests >= count end)
end

describe("a process that was stopped", function()
  -- More sockets than one turn of the poller takes, and bodies that need many reads.
  for _, case in ipairs {
    { protocol = "HTTP/1.1", count = 100, bytes = 300000 },
    { protocol = "HTTP/1.1", count = 70, bytes = 100000, tls = true },
    { protocol = "HTTP/2", count = 100, bytes = 100000, tls = true },
  } do
    local over = case.protocol .. (case.tls and " and TLS" or "")
    it("for longer than the time limit reads all that came over " .. over, function()
      local sim = servers.sim { limit = case.count, latency = 2, spread = 0, page_bytes = case.bytes }
      local process = start_fetching(case.tls and servers.tls(sim) or sim, case.count, 4, case.protocol)
      await_sent(sim, case.count)
      assert.equal(("%d %d bytes\n"):format(case.count, case.bytes), stop_for(4.2, process):wait():out())
      assert.equal(case.count, sim:stats().requests)
    end)
  end

  for _, protocol in ipairs { "HTTP/1.1", "HTTP/2" } do
    it(("reads what came over %s before the server closed the idle connections"):format(protocol), function()
      local sim = servers.sim { limit = 20, latency = 1.5, spread = 0, page_bytes = 9000 }
      local process = start_fetching(servers.tls(sim, { config = "keepalive_timeout 500ms;" }), 20, 60, protocol)
      await_sent(sim, 20)
      assert.equal("20 9000 bytes\n", stop_for(2.5, process):wait():out())
    end)
  end

  it("for longer than --timeout gives up no page #binary", function()
    local sim = servers.sim { limit = 100, latency = 1.5, spread = 0, page_bytes = 100000 }
    local no_retries = system.write(nil, "return false")
    local process =
      sim:start { "fetch", "--concurrency", 100, "--timeout", 3, "--policy", no_retries, "-i", jobs.list(100) }
    await_sent(sim, 100)
    assert.same({ ok = 100 }, jobs.outcomes(stop_for(3.2, process):wait():out()))
    assert.equal(100, sim:stats().requests)
  end)

  it("still ends a transfer at its time limit", function()
    local sim = servers.sim { latency = 1000 }
    local process = start_fetching(sim, 3, 1.5, "HTTP/1.1")
    await_sent(sim, 3)
    assert.equal("3 timeout\n", stop_for(1, process):wait():out())
  end)

  it("in a handshake, for longer than connecting may take, connects again #slow", function()
    local sim = servers.sim { page_bytes = 5000 }
    local front = servers.tls(sim)
    -- While nginx's worker is stopped, the kernel accepts connections and nobody answers them.
    local worker = system.eventually(function()
      return system.run { "pgrep", "-P", front.nginx.process.pid }:out():match("%d+")
    end)
    system.check { "kill", "-STOP", worker }
    finally(function() system.run { "kill", "-CONT", worker } end)
    local process = start_fetching(front, 1, 60, "HTTP/1.1")
    system.eventually(function()
      return system.check { "ss", "-Htnp", "dst", front.url:match("//(.*)") }:find("pid=" .. process.pid .. ",")
    end)
    stop_for(10.5, process)
    system.sleep(0.3)
    system.check { "kill", "-CONT", worker }
    assert.equal("1 5000 bytes\n", process:wait():out())
  end)
end)
