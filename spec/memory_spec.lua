-- A run that has no memory left ends, wherever that strikes.
local jobs = require "spec.support.jobs"
local servers = require "spec.support.servers"
local system = require "spec.support.system"

local PATIENCE = 30

local function within(kilobytes)
  return { "sh", "-c", 'ulimit -c 0 && ulimit -v "$0" && exec "$@"', kilobytes }
end

describe("running out of memory #binary #unsanitized", function()
  -- Where a run fails depends on the sizes of the system's libraries, so the limit rises until it is enough.
  for _, case in ipairs { { "its own simulator", { "--sim" } }, { "an API", { "--gate", "process" } } } do
    it("ends a fetch from " .. case[1] .. " at every limit that is too low", function()
      local sim, list, said_so = servers.sim { limit = 400 }, jobs.list(300), 0
      for kilobytes = 20000, 200000, 1500 do
        local output = system.path() .. ".jsonl"
        local process = sim:run(system.words("fetch", case[2], {
          "--concurrency", 100, "-i", list, "-o", output, before = within(kilobytes), limit = PATIENCE,
        }))
        if process.code == 0 then
          assert.same({ ok = 300 }, jobs.outcomes(system.read(output)))
          return assert.at_least(1, said_so)
        end
        -- libcurl and OpenSSL crash on some failed allocations, and then only the exit code tells.
        assert(process:err() ~= "" or process.code > 128, "ended without a word")
        said_so = said_so + (process:err():find("not enough memory") and 1 or 0)
      end
      error("200 MB were not enough")
    end)
  end

  local function run(sim, code)
    local script = system.write("script.lua", 'local su = require "su"\n' .. code)
    local process = sim:run { "-o", "out.jsonl", script, before = within(500000), limit = PATIENCE }
    return { process.code, process:err():match("not enough memory") }
  end

  it("waits for the answers in flight, but not for an attempt that never reached the engine", function()
    local sim = servers.sim { latency = 2, spread = 0 }
    assert.same({ 1, "not enough memory" }, run(sim, [[
      local client = su.client()
      su.spawn(client.fetch, client, "https://a.test/1")
      su.sleep(0.5)
      require("su.core").submit = function() return ("x"):rep(2 ^ 30) end
      client:fetch("https://a.test/2")]]))
    assert.same({ 0 }, run(sim, 'assert(su.client():fetch("https://a.test/1"))'))
    assert.equal(1, sim:stats().requests)
  end)

  it("counts as a failure in a task that nobody waits for", function()
    assert.same({ 1, "not enough memory" }, run(servers.sim(), 'su.spawn(string.rep, "x", 2 ^ 30)'))
  end)

  it("ends the run if a task dies while it reports an error", function()
    assert.same({ 1, "not enough memory" }, run(servers.sim(), [[
      local scheduler = require "su.runtime.scheduler"
      local report = scheduler.report
      function scheduler.report()
        scheduler.report = report
        return ("x"):rep(2 ^ 30)
      end
      su.spawn(error, "the first error")
      su.sleep(1000)]]))
  end)

  it("ends a run whose own simulator is killed", function()
    local script = system.write("script.lua", [[
      os.execute("kill -KILL $(pgrep -P $PPID -f 'until-stdin-close[s]')")
      require("su").sleep(1000)]])
    local process = system.run { system.bin, "--sim", script, limit = PATIENCE }
    assert.same({ 1, "su-lua: the simulator has failed\n" }, { process.code, process:err() })
  end)
end)
