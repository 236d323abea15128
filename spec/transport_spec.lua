-- What goes over the wire: TLS, names, connections, and each place where libcurl is kept from its defaults.
local http2 = require "spec.support.scripted_http2"
local jobs = require "spec.support.jobs"
local servers = require "spec.support.servers"
local su = require "su"
local system = require "spec.support.system"

-- nginx in front of a simulator, and a function that counts its requests and connections by protocol.
local function logged_front(sim, options)
  local path = system.path()
  options.config = (options.config or "") .. ("access_log %s protocol;"):format(path)
  return servers.tls(sim, options), function(expected)
    return system.eventually(function()
      local counts, seen, total = {}, {}, 0
      for protocol, connection in system.read(path):gmatch("(%S+) (%d+)\n") do
        counts[protocol], total = (counts[protocol] or 0) + 1, total + 1
        counts.connections, seen[connection] = (counts.connections or 0) + (seen[connection] and 0 or 1), true
      end
      return total >= expected and counts
    end)
  end
end

describe("TLS", function()
  it("refuses an unknown certificate, and one for another name, without sending or retrying", function()
    local sim = servers.sim()
    local untrusted, misnamed = servers.tls(sim), servers.tls(sim, { name = "DNS:other.test" })
    untrusted.cacert = nil
    for _, front in ipairs { untrusted, misnamed } do
      local _, err = front:client():fetch("https://a.test/")
      assert.same({ "tls", false, false }, { err.kind, err.sent, err.billed })
    end
    assert.equal(0, sim:stats().requests)
  end)

  it("reads the trusted certificates once, and not for each connection", function()
    local front, counts = logged_front(servers.sim(), { config = "keepalive_timeout 0;" })
    local trusted = system.write(nil, system.read(front.cacert))
    local client = front:client { cacert = trusted, retry = false }
    assert(client:fetch("https://a.test/1"))
    assert(os.remove(trusted))
    assert(client:fetch("https://a.test/2"))
    assert.equal(2, counts(2).connections)
  end)

  it("trusts the system's certificates #binary #namespace", function()
    local front = servers.tls(servers.sim())
    local bundle, certificate = "/etc/ssl/certs/ca-certificates.crt", front.cacert
    front.cacert = nil
    local script = ('mount --bind %s %s && mount --bind %s "$SSL_CERT_FILE" && exec "$@"'):format(
      certificate,
      bundle,
      certificate
    )
    local process = front:run {
      before = { "unshare", "-rm", "sh", "-c", script, "sh" }, "fetch", "https://a.test/",
      env = { SSL_CERT_FILE = os.getenv("SU_CURL_BUNDLE") or bundle },
    }
    assert.equal(0, process.code, process:err())
  end)
end)

describe("an API's name", function()
  -- IP addresses and "localhost" never reach libcurl's resolver.
  it("is looked up, for 1,500 URLs over TLS #binary #namespace", function()
    local sim = servers.sim { limit = 50 }
    local front = servers.tls(sim, { name = "DNS:api.test" })
    front.url = front.url:gsub("127%.0%.0%.1", "api.test")
    local script = ('mount --bind %s /etc/hosts && mount --bind %s /etc/nsswitch.conf && exec "$@"'):format(
      system.write(nil, "127.0.0.1 api.test\n"),
      system.write(nil, "hosts: files\n")
    )
    local process = front:run {
      before = { "unshare", "-rm", "sh", "-c", script, "sh" }, "fetch", "--concurrency", 50, "-i", jobs.list(1500),
      env = { no_proxy = "api.test" }, limit = 60,
    }
    assert.same({ ok = 1500 }, jobs.outcomes(process:out()), process:err())
    assert.same({ 0, 1500 }, { process.code, sim:stats().requests })
  end)
end)

describe("connections", function()
  it("are reused, and carry compressed answers", function()
    local front, counts = logged_front(servers.sim { page_bytes = 50000 }, { config = "gzip on; gzip_proxied any;" })
    local client = front:client { concurrency = 4 }
    assert.same({ ok = 100 }, jobs.fetch_all(client, jobs.urls(100)))
    assert.same({ ["HTTP/1.1"] = 100, connections = 4 }, counts(100))
    local page = assert(client:fetch("https://a.test/"))
    assert.same({ "gzip", 50000 }, { page.headers["content-encoding"], #page.body })
  end)

  for _, case in ipairs { { streams = 100 }, { streams = 4 }, { http1 = true } } do
    it(("carry 400 requests at once with %s streams each"):format(case.streams or "no"), function()
      local sim = servers.sim { limit = 400, latency = 1000 }
      local client = servers.tls(sim, case):client { concurrency = 400, retry = jobs.hasty }
      local task = su.spawn(jobs.fetch_all, client, jobs.urls(500))
      system.eventually(function() return sim:stats().in_flight == 400 end, 60, su.sleep)
      task:cancel()
      assert.equal(0, sim:stats().refused)
    end)
  end

  it("use HTTP/2 above 100 slots, and retire before nginx would retire them", function()
    local front, counts = logged_front(servers.sim { limit = 101, latency = 0 }, { level = "info" })
    local client = front:client { concurrency = 101, retry = false }
    assert.same({ ok = 6000 }, jobs.fetch_all(client, jobs.urls(6000)))
    assert.equal(6000, counts(6000)["HTTP/2.0"])
    assert.at_most(39, counts(6000).connections)
    assert.is_nil(front.nginx.log():find("stream"), front.nginx.log())
  end)

  for _, multiplexed in ipairs { false, true } do
    it("lose nothing to a small keepalive_requests over " .. (multiplexed and "HTTP/2" or "HTTP/1.1"), function()
      local sim = servers.sim { limit = 20 }
      local front = servers.tls(sim, { config = "keepalive_requests 3;" })
      local client = front:client { concurrency = 20, http2 = multiplexed }
      assert.same({ ok = 300 }, jobs.fetch_all(client, jobs.urls(300)))
      local stats = sim:stats()
      assert.same({ 300, 0, 0 }, { stats.requests, stats.refused, stats.billed_twice })
      assert.at_most(multiplexed and 20 or 0, client:stats().possibly_billed)
    end)
  end
end)

-- With drop_reused = 1, the simulator drops every request that is not the first on its connection.
describe("a connection that may be dead", function()
  it("is not used once it has been idle for nearly five seconds", function()
    local sim = servers.sim { drop_reused = 1 }
    local client = sim:client { retry = false }
    assert(client:fetch("https://a.test/1"))
    su.sleep(4.2)
    assert(client:fetch("https://a.test/2"))
    assert.equal(0, sim:stats().dropped)
  end)

  it("is not used for the retry of a request that was lost on another", function()
    local sim = servers.sim { latency = 0.5 }
    local client = sim:client { concurrency = 5, retry = jobs.hasty }
    assert.same({ ok = 5 }, jobs.fetch_all(client, jobs.urls(5)))
    sim:set { drop_reused = 1, latency = 0.01 }
    assert.equal(2, assert(client:fetch("https://a.test/")).attempts)
    assert.equal(1, sim:stats().dropped)
  end)

  it("is not used for any request after three were lost", function()
    local client = servers.sim { drop_reused = 1 }:client { retry = false }
    local lost = 0
    for _, url in ipairs(jobs.urls(20)) do
      lost = lost + (client:fetch(url) and 0 or 1)
    end
    assert.equal(3, lost)
  end)
end)

describe("an HTTP/2 answer", function()
  local server, client
  local BEYOND_THE_BUFFER = ("x"):rep(9000)

  -- Returns the task that fetches a page, and the stream that its request came on.
  local function request(number)
    local task = su.spawn(client.fetch, client, "https://a.test/" .. number)
    return task, server:await_request(number)
  end

  -- A small first answer opens the connection, and shrinks libcurl's buffer for the next.
  before_each(function()
    server = http2.server()
    client = server:client { retry = false, timeout = 10 }
    local task, stream = request(1)
    server:send(http2.head(stream), http2.last_data(stream, "small"))
    assert(task:wait())
  end)

  it("is not reset between its last byte and its last frame", function()
    local task, stream = request(2)
    server:send(http2.head(stream, 4), http2.data(stream, "page"))
    su.sleep(0.2)
    -- A reset would leave with the next request at the latest.
    request(3):cancel()
    for _, reset in ipairs(server:streams_with(http2.RST_STREAM)) do
      assert.not_equal(stream, reset)
    end
    server:send(http2.last_data(stream, ""))
    assert.equal("page", assert(task:wait()).body)
  end)

  it("is read to its end when all its frames come at once, and nothing after them", function()
    local task, stream = request(2)
    server:send(http2.head(stream), http2.data(stream, BEYOND_THE_BUFFER), http2.last_data(stream, ""))
    assert.equal(BEYOND_THE_BUFFER, assert(task:wait()).body)
  end)

  it("ends when its last frame is larger than libcurl's buffer, and nothing comes after it", function()
    for number = 2, 3 do
      local task, stream = request(number)
      server:send(http2.head(stream, #BEYOND_THE_BUFFER), http2.last_data(stream, BEYOND_THE_BUFFER))
      assert.equal(BEYOND_THE_BUFFER, assert(task:wait()).body)
    end
  end)

  it("is not taken for whole while bytes are missing, however quiet the connection is", function()
    local task, stream = request(2)
    server:send(http2.head(stream, 4), http2.data(stream, "pag"))
    su.sleep(2)
    server:send(http2.last_data(stream, "e"))
    assert.equal("page", assert(task:wait()).body)
  end)
end)

describe("a broken answer", function()
  it("is an error that names the cause, and the next request works", function()
    local client = servers.sim():client { retry = false, concurrency = 25 }
    for fault, expected in pairs {
      reset = { "network", "" }, cut = { "network", "" }, bomb = { "too_large", "64 MiB" },
      endless = { "too_large", "64 MiB" }, huge_headers = { "too_large", "" },
    } do
      local _, err = client:fetch("https://a.test/?sim_error=" .. fault)
      assert.same({ fault, expected[1], "maybe" }, { fault, err.kind, err.billed })
      assert.matches(expected[2], err.message)
      assert(client:fetch("https://a.test/"))
    end
  end)

  it("is noticed over HTTP/2 too", function()
    local client = servers.tls(servers.sim { page_bytes = 100000 }):client { retry = false, http2 = true }
    assert.equal("network", select(2, client:fetch("https://a.test/?sim_error=cut")).kind)
  end)

  it("is not one of 50 MB", function()
    assert.equal(52428800, #assert(servers.sim():client():fetch("https://a.test/?sim_bytes=52428800")).body)
  end)

  it("is no answer at all when nobody listens, and then surely free", function()
    local _, err = su.client { key = "k", base_url = "http://127.0.0.1:" .. system.free_port(), retry = jobs.hasty }
      :fetch("https://a.test/")
    assert.same({ "network", false, 5 }, { err.kind, err.billed, err.attempts })
  end)
end)

describe("where threads have stacks of 128 KB #unsanitized", function()
  local function run(script, ...)
    local env = system.words(servers.canned():env(), { LUA_PATH = package.path, LUA_CPATH = package.cpath })
    local lua = { "sh", "-c", 'ulimit -s 128 && exec "$@"', "sh", system.lua, system.write(nil, script), env = env }
    return system.check(system.words(lua, ...))
  end

  it("an error body with JSON 2,000 deep is an ordinary error", function()
    local body = '{"detail":' .. ("["):rep(2000) .. ("]"):rep(2000) .. "}"
    local script = 'print(select(2, require("su").client { retry = false }:fetch(...)).status)'
    assert.equal("400\n", run(script, servers.answer(400, "Content-Type: application/json\n", body)))
  end)

  it("JSON of a usual depth is read and written, and deeper JSON raises", function()
    assert.equal("true\ttrue\nfalse\tfalse\n", run [[
      local json = require "su.json"
      for _, depth in ipairs { 100, 2000 } do
        local value = {}
        for _ = 1, depth do value = { key = value } end
        local text = ("["):rep(depth) .. '"\\"' .. ("{"):rep(2000) .. '"' .. ("]"):rep(depth)
        print((pcall(json.decode, text)), (pcall(json.encode, value)))
      end]])
  end)
end)

describe("an idle client", function()
  it("is never woken #unsanitized", function()
    local process = system.start { system.lua, system.write(nil, [[
      local su = require "su"
      assert(su.client():fetch("https://a.test/"))
      print("idle") io.stdout:flush()
      su.sleep(1000)]]), env = servers.sim():env() }
    local function switches()
      return system.check { "sh", "-c", ("grep ctxt_switches /proc/%d/task/*/status"):format(process.pid) }
    end
    system.eventually(function() return process:out() == "idle\n" end)
    system.sleep(1)
    local before = switches()
    system.sleep(1.5)
    assert.equal(before, switches())
  end)
end)
