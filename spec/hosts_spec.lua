-- Each host is the real program. SU_JIT_BUILD is the build for LuaJIT, which nginx and LÖVE run.
local jobs = require "spec.support.jobs"
local servers = require "spec.support.servers"
local socket = require "socket"
local system = require "spec.support.system"
local http = require "socket.http"

local EXAMPLES = system.root .. "/examples/"

local function with_modules(env, build, version)
  env.LUA_PATH = system.root .. "/lua/?.lua;;"
  env.LUA_CPATH = ("%s/lib/lua/%s/?.so;;"):format(build, version)
  return env
end

local function jit_env(sim)
  return with_modules(sim:env(), assert(os.getenv("SU_JIT_BUILD")), "5.1")
end

local function run_lua(sim, source)
  return system.check { system.lua, system.write(nil, source), env = sim:env() }
end

-- The same script for every loop: tasks, each, a generator, a cancel and a sleep.
local PORTABLE = [[
local function portable()
  local su = require "su"
  local client, urls, count = su.client { concurrency = 10 }, {}, 0
  for i = 1, 40 do urls[i] = "https://a.test/" .. i end
  local doomed = su.spawn(client.fetch, client, "https://a.test/?sim_latency=0.2")
  local generated = su.spawn(function()
    return coroutine.wrap(function() coroutine.yield(client:fetch("https://b.test/").status) end)()
  end)
  for _, page in client:each(urls) do count = count + (page and 1 or 0) end
  su.sleep(0.001)
  doomed:cancel()
  local sleeping = su.spawn(su.sleep, 1000)
  sleeping:cancel()
  return ("%d %d %s"):format(count, generated:wait(), select(2, sleeping:wait()).kind)
end
]]

describe("an event loop", function()
  for name, program in pairs {
    luv = [[require("su").attach("luv") coroutine.wrap(function() print(portable()) end)() require("luv").run()]],
    cqueues = [[
      local controller = require("cqueues").new()
      require("su").attach("cqueues", controller)
      assert(controller:wrap(function() print(portable()) end):loop())]],
    ticks = [[local su = require "su" su.spawn(function() print(portable()) end) while su.tick() do end]],
  } do
    it("runs the portable script, and then ends, on #" .. name, function()
      assert.equal("40 200 cancelled\n", run_lua(servers.sim(), PORTABLE .. program))
    end)
  end

  it("parses a large page without yielding a user's coroutine on #luv", function()
    assert.equal("5000\n", run_lua(servers.sim(), [[
      local su = require "su"
      su.attach("luv")
      print(coroutine.wrap(function() return #su.html.parse(("<p>text"):rep(5000)):select("p") end)())]]))
  end)

  it("goes on while a large page is parsed on #cqueues", function()
    assert.equal("meanwhile\n5000\n", run_lua(servers.sim(), [[
      local su, controller = require "su", require("cqueues").new()
      su.attach("cqueues", controller)
      assert(controller:wrap(function()
        controller:wrap(print, "meanwhile")
        print(#su.html.parse(("<p>text"):rep(5000)):select("p"))
      end):loop())]]))
  end)

  for _, name in ipairs { "luv", "cqueues", "adapter" } do
    it("goes on during a request in the example #" .. name, function()
      local printed =
        system.check { system.lua, EXAMPLES .. name .. "/main.lua", env = servers.sim { latency = 0.3 }:env() }
      assert.matches(name == "adapter" and "^%d+ bytes" or "^%d+ bytes; the clock beat %d%d+ times", printed)
    end)
  end
end)

describe("a C program #binary", function()
  local build = system.bin:match("(.*)/bin/")

  local function embed(sim, script, states)
    return system.check { build .. "/spec/embed", script, states or 4, env = with_modules(sim:env(), build, "5.4") }
  end

  it("runs several states on their own threads, within one limit", function()
    local sim = servers.sim { limit = 5 }
    assert.equal(4, select(2, embed(sim, EXAMPLES .. "embed/script.lua"):gsub("%d+ bytes\n", "")))
    assert.same({ 80, 0 }, { sim:stats().billed, sim:stats().refused })
  end)

  it("closes its states with requests in flight, queued and suspended", function()
    local sim = servers.tls(servers.sim { latency = 1000, limit = 100 })
    embed(sim, system.write(nil, [[
      local su = require "su"
      local client = su.client { concurrency = 40, http2 = math.random() < 0.5 }
      for i = 1, 30 do su.spawn(string.gsub, "a", "a", function() client:fetch("https://a.test/" .. i) end) end
      su.spawn(su.sleep, 1000)
      repeat su.sleep(0.05) until client:stats().in_flight >= 5]]))
  end)

  it("closes its states while pages are being parsed", function()
    embed(servers.sim(), system.write(nil, [[
      local su = require "su"
      local first = su.spawn(su.html.parse, ("<p>text"):rep(5000))
      for i = 1, 20 do su.spawn(su.html.parse, ("<p>" .. i):rep(9000)) end
      first:wait()]]))
  end)

  it("finds no exported symbol but luaopen_, and no signal handler #unsanitized", function()
    for symbol in
      system
        .check { "sh", "-c", ("find %s/lib -name '*.so' | xargs nm -Dj --defined-only"):format(build) }
        :gmatch("%S+")
    do
      assert.truthy(symbol:find("^luaopen_su_") or symbol:find("%.so:$"), symbol)
    end
    embed(servers.sim(), system.write(nil, [[
      local function dispositions() return io.open("/proc/self/status"):read("a"):match("SigIgn:.-SigCgt:%s*%x+") end
      local before = dispositions()
      assert(require("su").client():fetch("https://a.test/"))
      assert(before == dispositions())]]), 1) -- while another state closes, libcurl may ignore SIGPIPE for a moment
  end)
end)

describe("LÖVE #hosts", function()
  it("runs the example, drawing frames while it waits", function()
    local printed = system.check { "love", EXAMPLES .. "love", env = jit_env(servers.sim { latency = 0.3 }) }
    assert.equal(2, select(2, printed:gsub("frame %d%d+: https://shop.test/product/%d: %d+ bytes\n", "")))
  end)
end)

describe("nginx #hosts", function()
  local function start(sim, locations, directives)
    return servers.nginx {
      modules = "load_module /usr/lib/nginx/modules/ndk_http_module.so;"
        .. "load_module /usr/lib/nginx/modules/ngx_http_lua_module.so;",
      main = "env SCRAPEUNBLOCKER_KEY; env SCRAPEUNBLOCKER_BASE_URL;",
      workers = 2,
      env = jit_env(sim),
      http = ([[
        %s
        lua_check_client_abort on;
        init_by_lua_block { su = require "su"; client = su.client { concurrency = 20, retry = false } }
        server {
          listen 127.0.0.1:$port reuseport backlog=1000;
          location /ping { return 200 pong; }
          location /fetch { content_by_lua_block {
            ngx.print(assert(client:fetch(ngx.var.args)).status, " ", ngx.worker.pid())
          } }
          location /stats { content_by_lua_block { ngx.print(client:stats().in_flight + client:stats().queued) } }
          %s
        }]]):format(directives or "", locations or ""),
    }
  end

  local function open(nginx, path)
    local connection = assert(socket.connect("127.0.0.1", nginx.url:match("%d+$")))
    connection:settimeout(60)
    connection:send("GET " .. path .. " HTTP/1.0\r\n\r\n")
    return connection
  end

  local function body_of(connection)
    local answer = connection:receive("*a")
    connection:close()
    return answer and answer:match("\r\n\r\n(.*)")
  end

  local function get(nginx, path)
    return body_of(open(nginx, path))
  end

  local function open_many(nginx, count, query)
    local connections = {}
    for index = 1, count do
      connections[index] = open(nginx, "/fetch?https://a.test/" .. index .. (query and "?" .. query or ""))
    end
    return connections
  end

  -- Returns the pids of the workers that answered.
  local function all_succeed(connections)
    local workers = {}
    for _, connection in ipairs(connections) do
      workers[assert(body_of(connection):match("^200 (%d+)$"))] = true
    end
    return workers
  end

  local function can_fill_all_slots(nginx, sim)
    sim:set { latency = 0.05 }
    system.eventually(function()
      sim:control("reset", "")
      all_succeed(open_many(nginx, 100))
      return sim:stats().peak == 20
    end)
  end

  it("shares one limit between its workers", function()
    local sim = servers.sim { limit = 20, latency = 0.05 }
    local nginx = start(sim)
    local workers = all_succeed(open_many(nginx, 400))
    assert.is_string(next(workers, (next(workers))))
    assert.same({ 20, 0, "" }, { sim:stats().peak, sim:stats().refused, nginx.log() })
  end)

  it("goes on while a large sitemap is read, and while a crawl is replayed", function()
    local entries = {}
    for index = 1, 3000 do
      entries[index] = ("<url><loc>https://a.test/%d</loc></url>"):format(index)
    end
    system.write("map.xml", "<urlset>" .. table.concat(entries) .. "</urlset>")
    system.check { "mkdir", "-m", "777", "jobs" }
    local nginx = start(servers.sim(nil, { "--pages", system.path("") }), ([[
      location /turns { content_by_lua_block {
        local turns, seen = 0, nil
        local function look()
          if not seen then
            turns = 0
            ngx.timer.at(0.001, function() turns = 1 end)
            local busy_until = su.now() + 0.025
            repeat until su.now() > busy_until
          end
          seen = turns
        end
        for _ in su.sitemap("https://a.test/map.xml", { client = client }) do look() end
        ngx.print(seen)
        local start = {}
        for index = 1, 30 do start[index] = "https://a.test/map.xml?" .. index end
        su.crawl { client = client, start = start, output = %q, handlers = { start = function() end } }
        seen = nil
        su.crawl { client = client, start = start, output = %q, handlers = { start = look }, replay = true }
        ngx.print(seen)
      } }]]):format(system.path("jobs/out.jsonl"), system.path("jobs/out.jsonl")))
    assert.equal("11", get(nginx, "/turns"))
  end)

  it("goes on while a large page is parsed, and parses in place where it cannot wait", function()
    local nginx = start(servers.sim(), [[
      location /parse {
        set_by_lua_block $in_phase { return count_paragraphs() }
        content_by_lua_block {
          local done = false
          local thread = ngx.thread.spawn(function() local count = count_paragraphs() done = true return count end)
          local waited = not done
          ngx.thread.kill(ngx.thread.spawn(count_paragraphs))
          local in_gsub, in_coroutine = ("a"):gsub("a", count_paragraphs), coroutine.wrap(count_paragraphs)()
          ngx.print(tostring(waited), " ", select(2, ngx.thread.wait(thread)), " ", ngx.var.in_phase, " ", in_gsub, " ",
            in_coroutine)
        }
      }]], [[
      init_worker_by_lua_block {
        rawset(_G, "count_paragraphs", function() return #su.html.parse(("<p>text"):rep(5000)):select("p") end)
        assert(count_paragraphs() == 5000)
      }]])
    assert.same({ "true 5000 5000 5000 5000", "" }, { get(nginx, "/parse"), nginx.log() })
  end)

  it("runs the portable script in a handler, a timer and a thread, and names a phase that cannot wait", function()
    local nginx = start(servers.sim(), [[
      location /portable { content_by_lua_block { ]] .. PORTABLE .. [[
        local done, from_timer = require("ngx.semaphore").new(), nil
        ngx.timer.at(0, function() from_timer = portable() done:post() end)
        local _, from_thread = ngx.thread.wait(ngx.thread.spawn(portable))
        ngx.say(portable(), ", ", from_thread, ", ", done:wait(30) and from_timer)
      } }
      location /phase {
        set_by_lua_block $message { return select(2, pcall(client.fetch, client, "https://a.test/")) }
        return 200 $message;
      }
      location /gsub { content_by_lua_block {
        ngx.print(select(2, pcall(string.gsub, "a", "a", function() su.sleep(1) end)))
      } }]])
    assert.equal("40 200 cancelled, 40 200 cancelled, 40 200 cancelled\n", get(nginx, "/portable"))
    assert.matches("cannot wait in nginx's set phase", get(nginx, "/phase"))
    assert.matches("cannot wait inside", get(nginx, "/gsub"))
  end)

  it("answers during slow fetches, and sends nothing for clients that left or threads that were killed", function()
    local sim = servers.sim { limit = 20, latency = 2, spread = 0 }
    local nginx = start(sim, [[location /sleep { content_by_lua_block { su.sleep(1.5) } }
    location /kill { content_by_lua_block {
      local thread = ngx.thread.spawn(client.fetch, client, "https://killed.test/")
      ngx.print(ngx.thread.kill(thread) and "killed")
    } }]])
    local connections = open_many(nginx, 100)
    connections[101] = open(nginx, "/sleep")
    system.eventually(function() return sim:stats().in_flight == 20 end)
    assert.same({ "pong", "killed" }, { get(nginx, "/ping"), get(nginx, "/kill") })
    for _, connection in ipairs(connections) do
      connection:close()
    end
    system.eventually(function() return sim:stats().in_flight == 0 end)
    assert.same({ 20, "" }, { sim:stats().requests, nginx.log() })
    can_fill_all_slots(nginx, sim)
  end)

  it("keeps no memory for killed threads", function()
    local nginx = start(servers.sim { latency = 1000 }, [[location /kill { content_by_lua_block {
      local function round()
        for i = 1, 1000 do ngx.thread.kill(ngx.thread.spawn(client.fetch, client, "https://a.test/" .. i)) end
        repeat ngx.sleep(0.2) until client:stats().queued == 0
        ngx.sleep(0.2) collectgarbage() collectgarbage()
        return collectgarbage("count")
      end
      local function in_own_request()
        local done, size = require("ngx.semaphore").new(), nil
        ngx.timer.at(0, function() size = round() done:post() end)
        return done:wait(30) and size
      end
      -- A round that is measured before its last events have come reads too high, and never too low.
      local function least_of(rounds)
        local least = math.huge
        for _ = 1, rounds do least = math.min(least, in_own_request()) end
        return least
      end
      least_of(4) -- tables and compiled code reach their full size
      local before = least_of(3)
      least_of(2)
      ngx.print((least_of(3) - before) * 1024 / 5000)
    } }]])
    assert.at_most(16, tonumber(get(nginx, "/kill"))) -- bytes for each thread; an empty table takes 64
  end)

  it("ends a request whose cancelled task waits again", function()
    local nginx = start(servers.sim(), [[location /cancel { content_by_lua_block {
      su.spawn(function()
        pcall(su.sleep, 1000)
        ngx.print(select(2, pcall(su.sleep, 1000)).kind)
      end):cancel()
    } }]])
    assert.same({ "cancelled", "" }, { get(nginx, "/cancel"), nginx.log() })
  end)

  it("loses no slot to a reload or a killed worker", function()
    local sim = servers.sim { limit = 20, latency = 0.3 }
    local nginx = start(sim)
    local connections = open_many(nginx, 60)
    system.eventually(function() return sim:stats().in_flight == 20 end)
    nginx.process:signal("hup")
    all_succeed(connections)
    assert.equal(0, sim:stats().refused)
    local worker = get(nginx, "/fetch?https://a.test/"):match(" (%d+)")
    connections = open_many(nginx, 60)
    system.eventually(function() return sim:stats().in_flight == 20 end)
    system.check { "kill", "-9", worker }
    for _, connection in ipairs(connections) do
      body_of(connection)
    end
    can_fill_all_slots(nginx, sim)
  end)

  it("works with all its timers taken", function()
    local nginx = start(servers.sim(), nil, [[
      lua_max_running_timers 1;
      init_worker_by_lua_block {
        ngx.timer.at(0, function() while not ngx.worker.exiting() do ngx.sleep(0.1) end end)
      }]])
    all_succeed(open_many(nginx, 30))
  end)

  it("answers while a DNS look-up is stuck #namespace", function()
    -- In a network of its own, with a name server on loopback that never answers.
    local prefix = system.path()
    local config =
      system.read(EXAMPLES .. "nginx/nginx.conf"):gsub("worker_processes 2", "master_process off; user root")
    local env = jit_env(servers.sim())
    env.SCRAPEUNBLOCKER_BASE_URL = "https://api.stuck.test"
    local printed = system.check { "unshare", "-rnmp", "--kill-child", "sh", "-c", [[
      ip link set lo up; echo "nameserver 127.0.0.1" > resolv.conf; mount --bind resolv.conf /etc/resolv.conf
      lua5.4 -e 'local s = require("socket").udp() assert(s:setsockname("127.0.0.1", 53))
        s:receive() io.open("asked", "w"):close() require("socket").sleep(100)' &
      mkdir "$0"; cp "$2" "$0"; /usr/sbin/nginx -e stderr -p "$0" -c "$1" &
      until curl -sf 127.0.0.1:8650/metrics; do sleep 0.05; done
      curl -s "127.0.0.1:8650/fetch?url=https://a.test/" & stuck=$!
      until [ -e asked ]; do sleep 0.05; done
      curl -s "127.0.0.1:8650/fetch?url=nonsense"; kill $stuck; curl -s 127.0.0.1:8650/metrics]],
      prefix, system.write(nil, config), EXAMPLES .. "nginx/gateway.lua", env = env }
    assert.matches(
      '^{"hint".*\nsu_requests_total{outcome="invalid_request"} 1\nsu?[^{]*$',
      printed:gsub("# TYPE [^\n]*\n", ""),
      nil
    )
  end)

  describe("with the example gateway", function()
    -- With `reuseport`, callers are spread over both workers.
    local function start_gateway(sim, settings)
      local port, prefix = system.free_port(), system.path()
      system.check { "cp", "-r", EXAMPLES .. "nginx", prefix }
      local config = system.read(prefix .. "/nginx.conf"):gsub("8650", port .. " reuseport")
      local env = require("su.util.options").merge(jit_env(sim), { CONCURRENCY = 25 }, settings)
      return servers.nginx_with(config, port, prefix, env), prefix .. "/temp/cache.db"
    end

    -- Asks for all at once, and counts the answers as "ok" or by their error's kind.
    local function ask(nginx, urls)
      local connections, outcomes = {}, {}
      for index, url in ipairs(urls) do
        connections[index] = open(nginx, "/fetch?url=" .. url)
      end
      for _, connection in ipairs(connections) do
        local body = body_of(connection)
        local outcome = body:find("<h1>https://") and "ok" or body:match('"kind":"(.-)"') or body
        outcomes[outcome] = (outcomes[outcome] or 0) + 1
      end
      return outcomes
    end

    local function twenty(url)
      local urls = {}
      for index = 1, 20 do
        urls[index] = url
      end
      return urls
    end

    it("serves pages and metrics", function()
      local nginx = start_gateway(servers.sim())
      assert.matches("<h1>", (http.request(nginx.url .. "/fetch?url=https://shop.test/product/1")))
      assert.equal(404, select(2, http.request(nginx.url .. "/fetch?url=https://shop.test/none")))
      assert.matches('su_credits_total 2\n.*su_requests_total{outcome="ok"} 1\n', get(nginx, "/metrics"))
    end)

    it("passes on the parameters that are allowed, and refuses the rest", function()
      local sim = servers.sim()
      local nginx = start_gateway(sim, { ALLOWED_PARAMS = "proxy_country, session" })
      local url = "https://a.test/"
      assert.same({ ok = 2 }, ask(nginx, { url .. "&proxy_country=DE", url .. "&proxy_country=US" }))
      local refused = { url .. "&markdown=true", url .. "&proxy_country=XX", url .. "&session=a&session=b" }
      assert.same({ invalid_request = 3 }, ask(nginx, refused))
      local countries = { sim:log()[1].params.proxy_country, sim:log()[2].params.proxy_country }
      table.sort(countries)
      assert.same({ { "DE", "US" }, 2 }, { countries, sim:stats().requests })
    end)

    it("keeps all workers to one budget, and spends all of it", function()
      local sim = servers.sim { latency = 0.1, fail = 0.3 }
      local nginx = start_gateway(sim, { MAX_CREDITS = 10 })
      assert.same({ ok = 10, budget = 50 }, ask(nginx, jobs.urls(60)))
      assert.equal(10, sim:stats().credits)
    end)

    it("counts what a killed worker had reserved as spent, and does not wait for it", function()
      local sim = servers.sim { latency = 1000 }
      local nginx = start_gateway(sim, { MAX_CREDITS = 2 })
      local connection = open(nginx, "/fetch?url=https://a.test/")
      system.eventually(function() return sim:stats().requests == 1 end)
      for worker in system.check { "pgrep", "-P", nginx.process.pid }:gmatch("%d+") do
        system.check { "kill", "-9", worker }
      end
      connection:close()
      sim:set { latency = 0.01 }
      assert.same({ ok = 1, budget = 4 }, ask(nginx, jobs.urls(5)))
    end)

    it("buys once what twenty callers ask for at once, page or billed failure", function()
      local sim = servers.sim { latency = 0.5, spread = 0 }
      local nginx = start_gateway(sim)
      assert.same({ ok = 20 }, ask(nginx, twenty "https://a.test/"))
      assert.same({ not_found = 20 }, ask(nginx, twenty "https://shop.test/none"))
      assert.same({ 2, "" }, { sim:stats().requests, nginx.log() })
    end)

    it("caches a page whose caller has left, in a worker that is idle", function()
      local sim = servers.sim { latency = 1.8, spread = 0 }
      local nginx, cache = start_gateway(sim)
      local connection = open(nginx, "/fetch?url=https://a.test/")
      system.eventually(function() return sim:stats().requests == 1 end)
      connection:close()
      assert.is_true(assert(sim:client { cache = cache, timeout = 20, retry = false }:fetch("https://a.test/")).cached)
      assert.equal(1, sim:stats().requests)
    end)

    it("answers while a request waits for a cache that cannot be opened yet", function()
      local sim, folder = servers.sim(), system.path()
      system.check { "mkdir", "-m", 777, folder }
      local cache = system.write(folder .. "/cache.db", "")
      system.check { "chmod", 666, cache }
      local database = require("su.native.sqlite").open(cache)
      database:exec("BEGIN EXCLUSIVE")
      local nginx, connections, started = start_gateway(sim, { CACHE = cache }), {}, system.now()
      for index = 1, 10 do
        connections[index] = open(nginx, "/fetch?url=https://a.test/")
        get(nginx, "/metrics")
      end
      assert.at_most(5, system.now() - started)
      database:close()
      for _, connection in ipairs(connections) do
        assert.matches("<h1>https://a.test/", body_of(connection))
      end
      assert.equal(1, sim:stats().requests)
    end)

    it("answers while another program has the cache locked, and stores the pages afterwards", function()
      local sim = servers.sim()
      local nginx, cache = start_gateway(sim)
      assert.same({ ok = 20 }, ask(nginx, jobs.urls(20, nil, "first.test")))
      local database, started = require("su.native.sqlite").open(cache), system.now()
      database:exec("BEGIN EXCLUSIVE")
      assert.same({ ok = 20 }, ask(nginx, jobs.urls(20)))
      assert.at_most(5, system.now() - started) -- SQLite would wait 10 s for each
      database:exec("COMMIT")
      system.eventually(function() return database:run("SELECT count(*) FROM pages")[1][1] == 40 end)
      database:close()
      assert.same({ ok = 20 }, ask(nginx, jobs.urls(20)))
      assert.same({ 40, "" }, { sim:stats().requests, nginx.log() })
    end)
  end)
end)
