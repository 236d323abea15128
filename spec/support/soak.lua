-- Runs soak_client.lua against nginx and the simulator, while nginx is reloaded and the client's wall clock jumps.
local json = require "su.json"
local servers = require "spec.support.servers"
local system = require "spec.support.system"

return function(count, with_clock_jumps)
  local sim = servers.sim { limit = 150, latency = 0.005, fail = 0.01, ban_after = 0 }
  local routes_sim = servers.sim { latency = 0.002 }
  -- Once reloads have cost a few reused connections, each request gets a new one. So handshakes must be cheap.
  local front = servers.tls(sim, { config = "ssl_ecdh_curve X25519;" })
  local clock = system.write(nil, "+0")
  local env = front:env()
  if with_clock_jumps then
    env.LD_PRELOAD = system.check { "sh", "-c", "echo /usr/lib/*/faketime/libfaketimeMT.so.1" }:match("%S+")
    env.FAKETIME_TIMESTAMP_FILE = clock
    env.FAKETIME_CACHE_DURATION = "1"
    env.FAKETIME_DONT_FAKE_MONOTONIC = "1"
  end
  local client = system.start {
    system.lua, system.root .. "/spec/support/soak_client.lua", count, sim.url, servers.tls(sim).url,
    routes_sim.url, routes_sim.key, env = env,
  }
  local turn = 0
  while client:running() and turn < 3600 do
    system.sleep(0.5)
    turn = turn + 1
    system.write(clock, turn % 6 < 3 and "+20h" or "+0")
    if turn % 8 == 3 and turn % 600 < 200 then -- a long soak also has stretches in which connections are reused
      front.nginx.process:signal("hup") -- sends GOAWAY
    end
  end
  assert(client:wait(1).code == 0, client:err())
  local result = json.decode(client:out())
  result.server = sim:stats()
  return result
end
