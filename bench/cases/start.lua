-- The time from starting `su-lua fetch -o FILE` to the arrival of its first request.
local measure = require "bench.measure"
local servers = require "spec.support.servers"
local socket = require "socket"
local system = require "spec.support.system"

local sim = servers.sim { latency = 0 }
local secure, trusting = servers.tls(sim), servers.tls(sim)
trusting.cacert = system.write(nil, system.read("/etc/ssl/certs/ca-certificates.crt") .. system.read(trusting.cacert))
measure.heading "Start to first request, median of 21 | ms"
for _, case in ipairs {
  { "plain HTTP", sim },
  { "TLS, one trusted certificate", secure },
  { "TLS, the system's bundle", trusting },
} do
  local delays = {}
  for index = 1, 21 do
    sim:control("reset", "")
    local started = socket.gettime()
    case[2]:run { "fetch", "-o", system.path(), "https://a.test/" }
    delays[index] = sim:stats().first_request_at - started
  end
  measure.row("%s | %.1f", case[1], 1000 * measure.quantile(delays, 0.5))
end
