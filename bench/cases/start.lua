-- The time from starting `su-lua fetch -o FILE` to the arrival of its first request.
local measure = require "bench.measure"
local servers = require "spec.support.servers"
local socket = require "socket"
local system = require "spec.support.system"

local sim = servers.sim { latency = 0 }
local secure, trusting = servers.tls(sim), servers.tls(sim)
trusting.cacert = system.write(nil, system.read("/etc/ssl/certs/ca-certificates.crt") .. system.read(trusting.cacert))
local medians = {}
for place, api in ipairs { sim, secure, trusting } do
  local delays = {}
  for index = 1, 21 do
    sim:control("reset", "")
    local started = socket.gettime()
    api:run { "fetch", "-o", system.path(), "https://a.test/" }
    delays[index] = sim:stats().first_request_at - started
  end
  medians[place] = 1000 * measure.quantile(delays, 0.5)
end
measure.heading "Plain HTTP | TLS, one trusted certificate | TLS, the system's bundle"
measure.row("%.0f ms | %.0f ms | %.0f ms", table.unpack(medians))
