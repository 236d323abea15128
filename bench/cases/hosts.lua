-- What su-lua costs nginx and a game.
local json = require "su.json"
local measure = require "bench.measure"
local pages = require "bench.pages"
local servers = require "spec.support.servers"
local socket = require "socket"
local system = require "spec.support.system"

local function gateway(sim)
  local port, prefix, env = system.free_port(), system.path(), measure.jit_env(sim:env())
  system.check { "cp", "-r", system.root .. "/examples/nginx", prefix }
  env.CONCURRENCY = "20"
  local proxy = ([[
    location = /proxy {
      proxy_pass http://sim/getPageSource; proxy_method POST; proxy_http_version 1.1;
      proxy_set_header Connection ""; proxy_set_header x-scrapeunblocker-key %s;
    }
    location = /fetch]]):format(sim.key)
  local config = system
    .read(prefix .. "/nginx.conf")
    :gsub("8650", port .. " reuseport")
    :gsub("location = /fetch", proxy)
    :gsub("  server {", ("upstream sim { server %s; keepalive 4; }\n server {"):format(sim.url:match("//(.*)")))
  return servers.nginx_with(config, port, prefix, env), port
end

local function median_latency(port, path)
  local connection, times = assert(socket.connect("127.0.0.1", port)), {}
  for index = 1, 900 do
    local started = system.now()
    connection:send(("GET %s?url=https://a.test/%d HTTP/1.1\r\nHost: a\r\n\r\n"):format(path, index))
    local length
    for line in function() return assert(connection:receive()):match(".+") end do
      length = tonumber(line:match("^Content%-Length: (%d+)")) or length
    end
    assert(connection:receive(length or tonumber(connection:receive(), 16) + #"\r\n0\r\n\r\n"))
    times[index] = system.now() - started
  end
  connection:close()
  return measure.quantile(times, 0.5)
end

local function cpu_of_workers(nginx)
  local command =
    "for pid in $(pgrep -P %d); do cat /proc/$pid/task/*/schedstat; done | awk '{ sum += $1 } END { print sum / 1e9 }'"
  return tonumber(system.check { "sh", "-c", command:format(nginx.process.pid) })
end

local sim = servers.sim { limit = 20, latency = 0.2 }
local nginx, port = gateway(sim)
local urls = nginx.url .. "/fetch?url=https://a.test/[1-400]"
system.check { "curl", "-sfZ", "--parallel-immediate", "--parallel-max", 300, urls }
local stats = sim:stats()
sim:set { latency = 0 }
local proxied, fetched = median_latency(port, "/proxy"), median_latency(port, "/fetch")
system.sleep(2)
local cpu = cpu_of_workers(nginx)
system.sleep(3)

measure.heading "Host | Measure | Result"
measure.row("nginx, two workers | 400 calls at a limit of 20 | %.1f%% busy; 429s: %d", 100 * stats.busy, stats.refused)
measure.row("nginx | Median time of a call, beyond that of `proxy_pass` | %.2f ms", 1000 * (fetched - proxied))
measure.row("nginx | CPU when idle | %.3f%%", (cpu_of_workers(nginx) - cpu) / 3 * 100)
system.clean_up()

-- `play` returns the seconds that each `su.tick(0.001)` took. The figures are the worst of three games.
local function time_ticks(name, play)
  local percentile, longest = 0, 0
  for _ = 1, measure.is_quick and 1 or 3 do
    local ticks = play()
    percentile = math.max(percentile, measure.quantile(ticks, 0.99))
    longest = math.max(longest, measure.quantile(ticks, 1))
    system.clean_up()
  end
  measure.row("LÖVE | %s: 99th percentile; longest tick | %.2f; %.1f ms", name, 1000 * percentile, 1000 * longest)
end

local function love(api, game, list)
  return json.decode(system.check { "love", system.root .. game, list, env = measure.jit_env(api:env()) })
end

time_ticks("400 cold requests of 200 KB", function()
  return love(measure.api { limit = 400, latency = 1, page_bytes = 200000 }, "/bench/hosts/love")
end)
time_ticks("120 shop pages, parsed", function()
  local api, list = pages.serve({ limit = 20, latency = 0.5, spread = 0.5 }, 120)
  return love(api, "/bench/hosts/love/parse", list)
end)
