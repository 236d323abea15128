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

  for _, http2 in ipairs { false, true } do
    it("lose nothing to a small keepalive_requests over " .. (http2 and "HTTP/2" or "HTTP/1.1"), function()
      local sim = servers.sim { limit = 20 }
      local client = servers.tls(sim, { config = "keepalive_requests 3;" }):client { concurrency = 20, http2 = http2 }
      assert.same({ ok = 300 }, jobs.fetch_all(client, jobs.urls(300)))
      local stats = sim:stats()
      assert.same({ 300, 0, 0 }, { stats.requests, stats.refused, stats.billed_twice })
      assert.is_true(client:stats().possibly_billed <= (http2 and 20 or 0))
    end)
  end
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
