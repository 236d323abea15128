-- Tasks, and requests from every place that a script may make them.
local jobs = require "spec.support.jobs"
local servers = require "spec.support.servers"
local su = require "su"
local system = require "spec.support.system"

local function run_lua(source, env)
  return system.run { system.lua, system.write(nil, 'local su = require "su"\n' .. source), env = env }
end

describe("tasks", function()
  it("take turns, and give back their results", function()
    local order = {}
    local function step(name, seconds)
      su.sleep(seconds)
      order[#order + 1] = name
      return name, nil, 3
    end
    local slow, quick = su.spawn(step, "slow", 0.2), su.spawn(step, "quick", 0)
    assert.same({ "slow", nil, 3 }, { slow:wait() })
    assert.equal("quick", (quick:wait()))
    assert.same({ "quick", "slow" }, order)
  end)

  it("are all finished by su.run", function()
    local finished = 0
    assert.equal(7, su.run(function(value)
      for _ = 1, 50 do
        su.spawn(function()
          coroutine.yield()
          su.spawn(su.sleep, 0.01):wait()
          finished = finished + 1
        end)
      end
      return value
    end, 7))
    assert.equal(50, finished)
  end)

  it("raise their error in whoever waits", function()
    local problem = {}
    assert.equal(problem, select(2, pcall(su.run, error, problem)))
  end)

  it("report an error that nobody waits for, with its traceback", function()
    local process = run_lua "local function culprit() error('boom') end su.spawn(function() culprit() end) su.sleep(0)"
    assert.matches("error in a task: .*boom\nstack traceback:.*culprit", process:err())
  end)

  it("stop when cancelled, wherever they wait", function()
    local turns = 0
    local function nap()
      turns = turns + 1
      su.sleep(1000)
    end
    local tasks = {
      su.spawn(nap),
      su.spawn(string.gsub, "a", "a", nap),
      su.spawn(function() coroutine.wrap(nap)() end),
      su.spawn(function() while true do pcall(nap) end end),
    }
    su.sleep(0)
    su.sleep(0)
    tasks[5] = su.spawn(nap)
    for _, task in ipairs(tasks) do
      task:cancel()
      assert.equal("cancelled", select(2, task:wait()).kind)
    end
    su.sleep(0.01)
    assert.equal(5, turns)
  end)

  it("name a deadlock", function()
    local process = run_lua "local a, b a = su.spawn(function() b:wait() end) b = su.spawn(a.wait, a) a:wait()"
    assert.matches("deadlock", process:err())
  end)

  it("run in ticks, which never wait", function()
    local task = su.spawn(su.sleep, 1000)
    assert.is_true(su.tick())
    task:cancel()
    local done = false
    su.spawn(function()
      su.sleep(0.01)
      done = true
    end)
    system.eventually(function() return not su.tick(0.001) end)
    assert.is_true(done)
  end)
end)

describe("a request", function()
  it("works inside pcall, require, gsub and sort, in a task or not", function()
    local client = servers.sim():client()
    local function status() return client:fetch("https://a.test/").status end
    local function everywhere()
      package.preload.fetching, package.loaded.fetching = status, nil
      local sorted = 0
      table.sort({ 1, 2 }, function() sorted = status() end)
      return { select(2, pcall(status)), (require "fetching"), tonumber((("x"):gsub("x", status))), sorted }
    end
    assert.same({ 200, 200, 200, 200 }, everywhere())
    assert.same({ 200, 200, 200, 200 }, su.run(everywhere))
    assert.same({ 200, 200, 200, 200 }, coroutine.wrap(everywhere)())
  end)

  it("works in the generators of hundreds of tasks, all at once in every round", function()
    local sim = servers.sim { limit = 400 }
    local client, arrived = sim:client { concurrency = 400 }, { 0, 0, 0 }
    su.run(function()
      for task = 1, 400 do
        su.spawn(function()
          local round = 0
          for url, body in coroutine.wrap(function()
            for page = 1, 3 do
              local url = ("https://a.test/%d/%d."):format(task, page)
              coroutine.yield(url, client:fetch(url).body)
              -- No task goes on until all have come this far, which nested event loops could not do.
              system.eventually(function() return arrived[page] == 400 end, 60, su.sleep)
            end
          end) do
            round = round + 1
            arrived[round] = arrived[round] + (body:find(url, 1, true) and 1 or 0)
          end
        end)
      end
    end)
    assert.same({ 400, 400, 400 }, arrived)
  end)

  it("harms nothing when its client and its loop are collected mid-flight", function()
    local sim = servers.sim { limit = 5, latency = 0.1 }
    local _ = sim:client { concurrency = 5 }:each(jobs.urls(100))()
    collectgarbage()
    collectgarbage()
    assert.same({ ok = 10 }, jobs.fetch_all(sim:client { concurrency = 5 }, jobs.urls(10, "again")))
    assert.equal(0, sim:stats().refused)
  end)

  it("lets the program end while it is in flight, even from inside a generator", function()
    local sim = servers.sim { latency = 100 }
    local process = run_lua([[
      local client = su.client()
      for i = 1, 2 do su.spawn(coroutine.wrap(function() client:fetch("https://a.test/" .. i) end)) end
      while client:stats().in_flight < 2 do su.sleep(0.01) end
      su.run(os.exit, 7, true)]], sim:env())
    assert.equal(7, process.code)
    assert.equal("", process:err())
  end)

  it("lets the program exit in the middle of handshakes #unsanitized", function()
    local env = servers.tls(servers.sim { limit = 400, latency = 0 }, { http1 = true }):env()
    for round = 1, 25 do
      assert.equal(0, run_lua(([[
        local client = su.client { concurrency = 100, gate = "process" }
        for i = 1, 1000 do su.spawn(client.fetch, client, "https://a.test/" .. i) end
        su.sleep(%f)
        os.exit(0)]]):format(round / 500), env).code)
    end
  end)

  it("sets no globals, and loads neither SQLite, Redis nor the HTML parser", function()
    local process = system.run { system.lua, system.write(nil, [[
      require "cjson"
      setmetatable(_G, { __newindex = function(_, name) error(name) end })
      assert(require("su").client():fetch("https://a.test/"))
      for line in io.lines("/proc/self/maps") do io.write(line:match("su/native/%w+") or "") end
    ]]), env = servers.sim():env() }
    assert.same({ 0, "" }, { process.code, process:out() })
  end)
end)
