-- Getting into Redis: TLS, names, users, and servers that are too old.
local jobs = require "spec.support.jobs"
local servers = require "spec.support.servers"
local stores = require "spec.support.stores"
local system = require "spec.support.system"

local GRANT = "~su:* &su:* +@all -@dangerous"

describe("Redis over TLS #binary", function()
  local function fetch(sim, flag, url, cacert)
    local env = { SU_REDIS_CACERT = cacert or false, https_proxy = "http://127.0.0.1:1" }
    return sim:run { "fetch", "--concurrency", 10, flag, url, "-o", "out.jsonl", "-i", jobs.list(40), env = env }
  end

  it("holds a job and its gate", function()
    local sim, redis = servers.sim(), servers.redis_with_tls("DNS:localhost")
    local process = fetch(sim, "--store", redis.url .. "/2#job", redis.cacert)
    assert.equal(0, process.code, process:err())
    assert.same({ ok = 40 }, jobs.outcomes(system.read(system.path("out.jsonl"))))
    assert.is_nil(process:err():find("cannot use"))
  end)

  it("carries more than a socket's buffers hold, both ways", function()
    local redis = servers.redis_with_tls("DNS:localhost")
    local script = system.write("main.lua", [[
      local redis, text = require("su.runtime.redis").connect(arg[1]), io.open(arg[2]):read("a"):rep(40)
      assert(assert(redis:ask({ "ECHO", text }, false)) == text)]])
    local noise = system.write(nil, stores.noise(500000))
    system.check { system.bin, script, redis.url, noise, env = { SU_REDIS_CACERT = redis.cacert } }
  end)

  it("trusts the system's certificates unless it is given others #namespace", function()
    local sim, redis = servers.sim(), servers.redis_with_tls("DNS:localhost")
    local mount = [[
      for bundle in /etc/ssl/certs/ca-certificates.crt $SU_CURL_BUNDLE; do mount --bind "$0" "$bundle"; done
      exec "$@"]]
    for cacert, code in pairs { [false] = 0, [(servers.certificate())] = 2 } do
      local process = sim:run {
        "fetch", "--gate", redis.url, "https://a.test/",
        before = { "unshare", "-rm", "sh", "-ec", mount, redis.cacert }, env = { SU_REDIS_CACERT = cacert },
      }
      assert.equal(code, process.code, process:err())
    end
  end)

  it("is refused with a certificate that is not trusted, or is for another name", function()
    local sim, redis = servers.sim(), servers.redis_with_tls("DNS:localhost")
    for _, case in ipairs {
      { "--store", redis.url .. "#job" },
      { "--store", redis.url .. "#job", (servers.certificate("DNS:localhost")) },
      { "--store", redis.url .. "#job", system.path("none.pem") },
      { "--gate", redis.url:gsub("localhost", "127.0.0.1"), redis.cacert },
    } do
      local process = fetch(sim, case[1], case[2], case[3])
      assert.same({ 2, "SU_REDIS_CACERT" }, { process.code, process:err():match("SU_REDIS_CACERT") }, process:err())
    end
    assert.same({ 0, "0\n" }, { sim:stats().requests, redis:cli("DBSIZE") })
  end)
end)

describe("a Redis user #binary", function()
  local function url_for(redis, rules)
    local words = { "ACL", "SETUSER", "worker", "reset", "resetchannels", "on", ">sesame" }
    for rule in rules:gmatch("%S+") do
      table.insert(words, rule)
    end
    assert.equal("OK\n", system.check(system.words({ "redis-cli", "-p", redis.port }, words)))
    return (redis.url:gsub("//", "//worker:sesame@"))
  end

  for _, rules in ipairs { GRANT, "~* +@all" } do
    it("fills a shared limit with " .. rules, function()
      local sim, redis = servers.sim { limit = 20, latency = 0.1 }, servers.redis()
      local words = { "fetch", "--concurrency", 20, "--store", url_for(redis, rules) .. "#job", "-i", jobs.list(500) }
      for _, worker in ipairs { sim:start(words), sim:start(words) } do
        assert.equal(0, worker:wait().code)
        assert.is_nil(worker:err():find("cannot use"), worker:err())
      end
      local stats = sim:stats()
      assert.same({ 500, 20, 0 }, { stats.requests, stats.peak, stats.refused })
      assert.at_least(0.8, stats.busy)
    end)
  end

  it("is told what to grant before anything is bought or stored", function()
    local sim, redis = servers.sim(), servers.redis()
    for _, rules in ipairs { "~other:* +@all", "~* +@all -@scripting", "~* +@all -@sortedset", "~* +@all -time" } do
      local process = sim:run { "fetch", "--store", url_for(redis, rules) .. "#job", "https://a.test/" }
      assert.equal(2, process.code, process:err())
      assert.truthy(process:err():find(GRANT, 1, true), process:err())
    end
    assert.same({ 0, "0\n" }, { sim:stats().requests, redis:cli("DBSIZE") })
  end)

  it("never acts as the default user when its password is wrong", function()
    local redis = servers.redis()
    local url = url_for(redis, GRANT):gsub("sesame", "wrong")
    assert.equal(2, servers.sim():run { "fetch", "--store", url .. "#job", "https://a.test/" }.code)
    assert.is_nil(redis:cli("INFO", "commandstats"):find("cmdstat_eval"))
  end)
end)

describe("a Redis that lacks the commands of 6.2 #binary", function()
  it("is refused", function()
    local redis = servers.redis { "--rename-command", "SMISMEMBER", "" }
    local process = servers.sim():run { "fetch", "--store", redis.url .. "#job", "https://a.test/" }
    assert.equal(2, process.code)
    assert.matches("needs Redis 6.2 or later", process:err())
  end)
end)

describe("a name server that does not answer #binary #namespace", function()
  it("holds up neither other requests nor the end of the process", function()
    local script = system.write("main.lua", [[
      local su, now = require "su", require("su.core").now
      local stuck = su.spawn(function()
        su.client { gate = "redis://queue.test" }:fetch("https://a.test/")
      end)
      local client, started = su.client { gate = "process" }, now()
      for index = 1, 5 do
        su.sleep(0.05)
        assert(client:fetch("https://a.test/" .. index))
      end
      stuck:cancel()
      print(now() - started)]])
    local silent_server = system.write(nil, [[
      local udp = require("socket").udp()
      assert(udp:setsockname("127.0.0.1", 53))
      io.open("listening", "w"):close()
      udp:receive()
      io.open("asked", "w"):close()
      while udp:receive() do end]])
    local started = system.now()
    local seconds = system.check {
      "unshare", "-rnmp", "--kill-child", "--mount-proc", "sh", "-ec", [[
        PATH=$PATH:/usr/sbin
        ip link set lo up
        mount --bind "$1" /etc/resolv.conf
        mount --bind "$2" /etc/nsswitch.conf
        lua5.4 "$3" &
        until [ -e listening ]; do sleep 0.01; done
        "$0" sim --latency 0.01 > address &
        until [ -s address ]; do sleep 0.01; done
        "$0" "$4"]],
      system.bin, system.write(nil, "nameserver 127.0.0.1\noptions timeout:20\n"), system.write(nil, "hosts: dns\n"),
      silent_server, script,
      env = { SCRAPEUNBLOCKER_KEY = "sim-key-0000", SCRAPEUNBLOCKER_BASE_URL = "http://127.0.0.1:8640" },
    }
    assert.truthy(system.read(system.path("asked")))
    assert.at_most(3, tonumber(seconds))
    assert.at_most(8, system.now() - started)
  end)
end)
