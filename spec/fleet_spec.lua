-- Several workers on one job in Redis, and what may happen to them and to it.
local jobs = require "spec.support.jobs"
local json = require "su.json"
local servers = require "spec.support.servers"
local system = require "spec.support.system"

local DURABLE = { "--appendonly", "yes", "--appendfsync", "always" }

local function export(store, output)
  return system.check(system.words({ system.bin, "export", "--store", store }, output and { "-o", output } or {}))
end

local function status(store)
  local process = system.run { system.bin, "status", "--json", "--store", store }
  return process.code == 0 and json.decode(process:out()) or { done = 0 }
end

local function await_done(store, count)
  system.eventually(function() return status(store).done >= count end)
end

describe("a fleet #binary", function()
  it("splits one job between workers that come and go, within one limit", function()
    local sim, store = servers.sim { limit = 20, latency = 0.05, fail = 0.02 }, servers.redis().url .. "#shop"
    local words = { "fetch", "--concurrency", 20, "--store", store, "-i", jobs.list(3000) }
    local leaver, stayer = sim:start(words), sim:start(words)
    await_done(store, 100)
    local joiner = sim:start { "fetch", "--concurrency", 20, "--store", store }
    system.eventually(function() return status(store).workers == 3 end)
    assert.equal(130, leaver:signal("int"):wait().code)
    assert.same({ 0, 0, "" }, { stayer:wait().code, joiner:wait().code, stayer:out() })
    assert.matches("[1-9]%d+ pages fetched", joiner:err())
    assert.same({ ok = 3000 }, jobs.outcomes(export(store)))
    assert.same({ 0, 0 }, { sim:stats().refused, sim:stats().billed_twice })
    assert.same({ done = 3000, failed = 0, unfinished = 0, held = 0, workers = 0 }, status(store))
  end)

  it("runs a recipe, and exports it as CSV or as a folder", function()
    local sim, redis = servers.sim(), servers.redis()
    for _, name in ipairs { "shop", "images" } do
      local words = { "--store", redis.url .. "#" .. name, ("%s/examples/%s.lua"):format(system.root, name) }
      local first, second = sim:start(words), sim:start(words)
      assert.same({ 0, 0 }, { first:wait().code, second:wait().code })
    end
    export(redis.url .. "#shop", "shop.csv")
    export(redis.url .. "#images", "images/")
    assert.equal(61, select(2, system.read(system.path("shop.csv")):gsub("\r\n", "")))
    local index = jobs.records(system.read(system.path("images/index.jsonl")))
    assert.same({ 12, "\137PNG" }, { #index, system.read(system.path("images/" .. index[1].file)):sub(1, 4) })
  end)

  it("holds one budget for all", function()
    local sim, store = servers.sim { limit = 20, latency = 0.1 }, servers.redis().url .. "#job"
    local words = { "fetch", "--concurrency", 20, "--max-credits", 25, "--store", store, "-i", jobs.list(300) }
    for _, worker in ipairs { sim:start(words), sim:start(words), sim:start(words) } do
      assert.equal(4, worker:wait().code)
    end
    assert.same({ 25, { ok = 25 } }, { sim:stats().credits, jobs.outcomes(export(store)) })
  end)

  it("doubles no record of a worker paused past its lease, and buys again only what was in flight", function()
    local sim, store = servers.sim { limit = 10, latency = 0.2 }, servers.redis().url .. "#job"
    local words = { "fetch", "--concurrency", 10, "--store", store, "-i", jobs.list(100) }
    local paused = sim:start(words)
    await_done(store, 10)
    paused:signal("stop")
    assert.equal(0, sim:run(words).code)
    assert.equal(0, paused:signal("cont"):wait().code)
    assert.same({ ok = 100 }, jobs.outcomes(export(store)))
    assert.at_most(12, sim:stats().billed_twice)
  end)

  it("takes its password from the environment, and shows or stores no secret", function()
    local sim, redis = servers.sim(), servers.redis { "--requirepass", "open/sesame", "--appendonly", "yes" }
    local words = { "fetch", "--store", redis.url .. "/3#job", "https://a.test/?sim_echo=1", provider = "zenrows" }
    for password, code in pairs { [false] = 2, ["wrong sesame"] = 2, ["open/sesame"] = 0 } do
      local process = sim:run(system.words(words, { env = { SU_REDIS_PASSWORD = password } }))
      assert.same({ code }, { process.code, process:err():match("sesame") })
    end
    assert.equal(1, #jobs.records(export(redis.url:gsub("//", "//:open%%2Fsesame@") .. "/3#job")))
    assert.equal(1, system.run { "grep", "-rq", sim.key, "." }.code)
  end)

  it("says so when Redis comes back without the job", function()
    local sim, redis = servers.sim { latency = 0.1 }, servers.redis()
    local worker = sim:start { "fetch", "--concurrency", 5, "--store", redis.url .. "#job", "-i", jobs.list(1000) }
    await_done(redis.url .. "#job", 5)
    redis.process:signal("kill"):wait()
    redis:start()
    assert.equal(1, worker:wait().code)
    assert.matches("Redis has lost its data", worker:err())
  end)

  it("sends nothing while Redis is down, and loses nothing when it is restarted", function()
    local sim, redis = servers.sim { limit = 20, latency = 0.1 }, servers.redis(DURABLE)
    local store = redis.url .. "#job"
    local words = { "fetch", "--concurrency", 20, "--store", store, "-i", jobs.list(600) }
    local workers = { sim:start(words), sim:start(words) }
    await_done(store, 100)
    redis.process:signal("kill"):wait()
    system.eventually(function() return sim:stats().in_flight == 0 end)
    local sent = sim:stats().requests
    system.sleep(7) -- longer than every lease
    assert.equal(sent, sim:stats().requests)
    redis:start()
    assert.same({ 0, 0 }, { workers[1]:wait().code, workers[2]:wait().code })
    assert.matches("cannot use Redis.*is back", workers[1]:err())
    assert.same({ { ok = 600 }, 0, 0 }, { jobs.outcomes(export(store)), sim:stats().billed_twice, sim:stats().refused })
  end)

  it("survives a killed and a cut-off worker, on hosts of their own #namespace", function()
    local certificate, key = servers.certificate("IP:192.0.2.1")
    local process = system.run {
      "unshare", "-rnmp", "--kill-child", "--mount-proc", "sh", system.root .. "/spec/support/fleet_hosts.sh",
      system.bin, jobs.list(1200), certificate, key,
    }
    assert.equal("0\n0\n", process:out(), process:err())
    local stats = json.decode(system.read(system.path("stats.json")))
    assert.same({ ok = 1200 }, jobs.outcomes(system.read(system.path("out.jsonl"))))
    assert.matches("cannot use Redis", system.read(system.path("worker2.log")))
    assert.at_most(2, stats.refused)
    assert.at_most(40, stats.billed_twice)
  end)
end)

describe("a worker with several crawls #binary", function()
  it("is woken for each of them, and finishes nested ones after a stop", function()
    local sim, store = servers.sim(), servers.redis().url .. "#job"
    local recipe = system.write("nested.lua", [[
      local su = require "su"
      local function emit(page) su.emit { url = page.url } end
      su.crawl { start = su.input(arg[1]), handlers = { start = function(page)
        su.crawl { start = { page.url .. "/x", page.url .. "/y" }, handlers = { start = emit } }
        emit(page)
      end } }]])
    local words = { "--concurrency", 10, "--store", store, "-o", "out.jsonl", recipe, jobs.list(8) }
    assert.equal(4, sim:run(system.words({ "--max-credits", 12 }, words)).code)
    assert.equal(0, sim:run(words).code)
    assert.same({ { ok = 24 }, 24 }, { jobs.outcomes(system.read(system.path("out.jsonl"))), sim:stats().billed })
  end)
end)
