-- One contract for each of the gate's backends.
local jobs = require "spec.support.jobs"
local servers = require "spec.support.servers"
local su = require "su"
local system = require "spec.support.system"

local GATES = {
  process = function() return "process" end,
  machine = function() return "machine" end,
  redis = function() return servers.redis().url end,
}

local function start_worker(sim, gate, name, count, flags)
  return sim:start(
    system.words({ "fetch", "--gate", gate, "-i", jobs.list(count, name) }, flags or { "--concurrency", 12 })
  )
end

local function lines(process)
  return select(2, process:out():gsub("\n", ""))
end

for kind, make_gate in pairs(GATES) do
  describe("a gate in " .. kind, function()
    it("fills the limit and never exceeds it", function()
      local sim = servers.sim { limit = 12, latency = 0.05, fail = 0.1 }
      local client = sim:client { gate = make_gate(), concurrency = 12, retry = function() return {} end }
      assert.same({ ok = 200 }, jobs.fetch_all(client, jobs.urls(200)))
      assert.same({ 12, 0 }, { sim:stats().peak, sim:stats().refused })
    end)

    it("learns a limit, closes, and reopens", function()
      local sim = servers.sim { limit = 12, latency = 0.05 }
      local client = sim:client { gate = make_gate(), provider = "zenrows", recheck = 0.3 }
      assert.same({ ok = 50 }, jobs.fetch_all(client, jobs.urls(50)))
      assert.equal(12, client:stats().limit)
      sim:set { account = "quota" }
      assert.same({ quota = 200 }, jobs.fetch_all(client, jobs.urls(200)))
      assert.at_most(19, sim:stats().rejected)
      sim:set { account = false }
      system.eventually(function() return client:fetch("https://a.test/") end, 60, su.sleep)
    end)

    if kind ~= "process" then
      it("is shared fairly by processes that are each told the whole limit #binary", function()
        local sim, gate = servers.sim { limit = 12, latency = 0.2, spread = 0.1 }, make_gate()
        local workers =
          { start_worker(sim, gate, "a", 9000), start_worker(sim, gate, "b", 9000), start_worker(sim, gate, "c", 9000) }
        system.eventually(function() return math.min(lines(workers[1]), lines(workers[2]), lines(workers[3])) > 8 end)
        sim:control("reset", "")
        -- Answers are slow, and many, so that a process which the machine stalls loses little.
        system.eventually(function() return sim:stats().requests > 450 end, 60, function() system.sleep(0.5) end)
        local log, counts = sim:log(), { a = 0, b = 0, c = 0 }
        for _, request in ipairs(log) do
          counts[request.params.url:sub(-1)] = counts[request.params.url:sub(-1)] + 1
        end
        assert.at_least(math.floor(#log / 4) + 1, math.min(counts.a, counts.b, counts.c))
        assert.equal(0, sim:stats().refused)
      end)

      it("takes turns when there are more processes than slots #binary", function()
        local sim, gate, workers = servers.sim { limit = 1 }, make_gate(), {}
        for index = 1, 3 do
          workers[index] = start_worker(sim, gate, "w" .. index, 9000, { "--concurrency", 1 })
        end
        system.eventually(function() return math.min(lines(workers[1]), lines(workers[2]), lines(workers[3])) > 10 end)
        assert.equal(0, sim:stats().refused)
      end)

      it("goes on after a kill -9, with no burst of refusals #binary", function()
        local sim, gate = servers.sim { limit = 12, latency = 0.3 }, make_gate()
        local victim = start_worker(sim, gate, "a", 9000)
        system.eventually(function() return lines(victim) > 12 end)
        local client = sim:client { gate = gate, concurrency = 12 }
        local task = su.spawn(jobs.fetch_all, client, jobs.urls(9000))
        system.eventually(function() return client:stats().in_flight == 6 end, 60, su.sleep)
        victim:signal("kill")
        system.eventually(function() return client:stats().in_flight == 12 end, 30, su.sleep)
        task:cancel()
        assert.at_most(1, sim:stats().refused)
      end)

      it("shares a closed account and a learnt limit #binary", function()
        local sim, gate = servers.sim { limit = 8, latency = 0.05 }, make_gate()
        local client = sim:client { gate = gate }
        assert.same({ ok = 150 }, jobs.fetch_all(client, jobs.urls(150)))
        sim:set { account = "quota" }
        assert.equal("quota", select(2, client:fetch("https://a.test/")).kind)
        local probe = system.write("probe.lua", [[
          local client = require("su").client()
          print(select(2, client:fetch("https://a.test/")).kind, client:stats().limit)]])
        assert.equal("quota\t" .. client:stats().limit .. "\n", sim:run { "--gate", gate, probe }:out())
        assert.equal(1, sim:stats().rejected)
      end)
    end
  end)
end

describe("the machine's gate #binary", function()
  it("is the same for cron as for a login shell", function()
    local sim = servers.sim { limit = 12, latency = 0.05 }
    local shell =
      sim:start { "fetch", "--concurrency", 12, "-i", jobs.list(150, "a"), env = { XDG_RUNTIME_DIR = system.path("") } }
    local cron =
      sim:start { "fetch", "--concurrency", 12, "-i", jobs.list(150, "b"), env = { HOME = "/", TMPDIR = "/var/tmp" } }
    assert.same({ 0, 0, 0 }, { shell:wait().code, cron:wait().code, sim:stats().refused })
  end)

  it("keeps private state with no key in it, and survives its damage and deletion", function()
    local sim = servers.sim { limit = 12, latency = 0.05 }
    local workers = { start_worker(sim, "machine", "a", 500), start_worker(sim, "machine", "b", 500) }
    system.eventually(function() return lines(workers[1]) > 10 and lines(workers[2]) > 10 end)
    local path =
      system.check { "sh", "-c", ("readlink /proc/%d/fd/* | grep /gate"):format(workers[1].pid) }:match("%S+")
    assert.equal("600\n700\n", system.check { "stat", "-c", "%a", path, path:match("(.*)/") })
    assert.is_nil((path .. system.read(path)):find(sim.key, 1, true))
    for _, damage in ipairs { "head -c 300 /dev/urandom > $0", ": > $0", "rm $0", "rm $0; ln -s /nonexistent $0" } do
      system.run { "sh", "-c", damage, path }
      system.sleep(0.3)
    end
    assert.same({ 0, 0 }, { workers[1]:wait().code, workers[2]:wait().code })
    assert.at_most(2, sim:stats().refused)
    assert.equal(0, start_worker(sim, "machine", "last", 1):wait().code)
    assert.equal(1, system.run { "test", "-e", path }.code)
  end)

  it("is not held up by a process that is stopped", function()
    local sim = servers.sim { limit = 12, latency = 0.05 }
    local stopped = start_worker(sim, "machine", "a", 9000)
    system.eventually(function() return lines(stopped) > 20 end)
    stopped:signal("stop")
    assert.equal(0, start_worker(sim, "machine", "b", 50):wait().code)
    local before = lines(stopped:signal("cont"))
    system.eventually(function() return lines(stopped) > before + 50 end)
    assert.equal(0, sim:stats().refused)
  end)
end)
