-- What a managed Redis does to its clients: fail-overs, errors that pass, and slow links.
local jobs = require "spec.support.jobs"
local servers = require "spec.support.servers"
local stores = require "spec.support.stores"
local system = require "spec.support.system"

local PAGES = 300

local function await_done(redis, count)
  system.eventually(function() return (tonumber(redis:cli("HGET", "su:job:{job}:1:notes", "done")) or 0) >= count end)
end

local function await_output(read, pattern)
  system.eventually(function() return read():find(pattern) end)
end

describe("a job in Redis #binary", function()
  local sim

  before_each(function()
    sim = servers.sim { limit = 20, latency = 0.05 }
  end)

  local function start(url)
    local list = jobs.list(PAGES)
    return sim:start { "fetch", "--concurrency", 20, "--store", url .. "#job", "-o", "out.jsonl", "-i", list }
  end

  local function check_end(worker)
    assert.equal(0, worker:wait().code, worker:err())
    assert.same({ ok = PAGES }, jobs.outcomes(system.read(system.path("out.jsonl"))))
    assert.same({ 0, 0 }, { sim:stats().billed_twice, sim:stats().refused })
  end

  -- Long enough for several retries, none of which may pass for success.
  local function check_wait(worker, pattern)
    await_output(function() return worker:err() end, pattern)
    system.sleep(1)
    assert.is_nil(worker:err():find("working again"), worker:err())
    assert.is_nil(worker:err():find("%d is back"), worker:err())
    assert.is_true(worker:running(), worker:err())
  end

  it("goes on after a fail-over behind one address", function()
    local primary = servers.redis { "--repl-diskless-sync-delay", 0 }
    local replica = servers.redis { "--replicaof", "127.0.0.1", primary.port }
    await_output(function() return primary:cli("INFO", "replication") end, "state=online")
    local relay = servers.relay(primary)
    local worker = start(relay.url)
    await_done(primary, 20)
    assert.equal("OK\n", primary:cli("FAILOVER"))
    check_wait(worker, "READONLY")
    relay.point_at(replica)
    check_end(worker)
  end)

  for code, setting in pairs { NOREPLICAS = "min-replicas-to-write", OOM = "maxmemory" } do
    it("waits out " .. code, function()
      local redis = servers.redis()
      local worker = start(redis.url)
      await_done(redis, 20)
      redis:cli("CONFIG", "SET", setting, 1)
      await_output(function() return worker:err() end, code)
      system.sleep(1)
      redis:cli("CONFIG", "SET", setting, 0)
      check_end(worker)
    end)
  end

  it("names a new cause that Redis gives while it waits, once", function()
    local redis = servers.redis()
    redis:cli("ACL", "SETUSER", "worker", "on", ">sesame", "~*", "&*", "+@all")
    local worker = start((redis.url:gsub("//", "//worker:sesame@")))
    await_done(redis, 20)
    redis:cli("CONFIG", "SET", "min-replicas-to-write", 1)
    check_wait(worker, "NOREPLICAS[^\n]*keeping results")
    redis:cli("ACL", "SETUSER", "worker", "off")
    redis:cli("CLIENT", "KILL", "USER", "worker")
    check_wait(worker, "WRONGPASS[^\n]*keeping results")
    assert.equal(1, select(2, worker:err():gsub("WRONGPASS[^\n]*keeping results", "")))
    redis:cli("CONFIG", "SET", "min-replicas-to-write", 0)
    redis:cli("ACL", "SETUSER", "worker", "on")
    check_end(worker)
  end)

  it("waits while its user is switched off", function()
    local redis = servers.redis()
    redis:cli("ACL", "SETUSER", "worker", "on", ">sesame", "~*", "&*", "+@all")
    local worker = start((redis.url:gsub("//", "//worker:sesame@")))
    await_done(redis, 20)
    redis:cli("ACL", "SETUSER", "worker", "off")
    redis:cli("CLIENT", "KILL", "USER", "worker")
    check_wait(worker, "WRONGPASS")
    redis:cli("ACL", "SETUSER", "worker", "on")
    check_end(worker)
  end)
end)

describe("a link to Redis", function()
  after_each(stores.close_all)

  it("may take longer over one record than the time-out, and the worker stays alive #slow", function()
    local redis = servers.redis()
    local worker, onlooker = stores.join(servers.relay(redis, 100000).url .. "#job"), stores.join(redis.url .. "#job")
    local record = stores.noise(2600000)
    local outcomes = stores.outcomes(worker:step { offers = stores.offers("a", 1), want = 1 }, record)
    local started, su = system.now(), require "su"
    local commit = su.spawn(worker.step, worker, { outcomes = outcomes })
    while not commit:is_done() do
      assert.equal(2, onlooker.store:status().workers)
      assert.at_most(40, system.now() - started)
      su.sleep(0.2)
    end
    assert.at_least(11, system.now() - started)
    assert.is_true(record == onlooker:records())
    local received = tonumber(redis:cli("INFO", "stats"):match("total_net_input_bytes:(%d+)"))
    assert.at_most(0.7 * #record, received)
  end)

  it("is given up when it makes no progress #slow", function()
    local redis = servers.redis()
    local connection = require("su.runtime.redis").connect(redis.url)
    assert.equal("PONG", connection:ask({ "PING" }, false))
    redis.process:signal("stop")
    assert.matches("no answer", (select(2, connection:ask({ "PING" }, false))))
    redis.process:signal("cont")
    assert.equal("PONG", connection:ask({ "PING" }, false))
  end)
end)
