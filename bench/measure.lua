-- What the cases share: an API behind TLS, a command's CPU and memory, and table rows.
local servers = require "spec.support.servers"
local system = require "spec.support.system"

local measure = {}

function measure.api(settings)
  return servers.tls(servers.sim(settings))
end

-- The environment in which LuaJIT, or a host with it inside, finds the module.
function measure.jit_env(api)
  local env = api:env()
  env.LUA_PATH = system.root .. "/lua/?.lua;" .. system.root .. "/?.lua;;"
  env.LUA_CPATH = os.getenv("SU_JIT_BUILD") .. "/lib/lua/5.1/?.so;;"
  return env
end

-- Runs a command against the API, and returns the server's counts with the command's `seconds`, `cpu` and `megabytes`.
function measure.run(api, words)
  api:control("reset", "")
  local figures = system.path()
  local command =
    system.words({ "/usr/bin/time", "-o", figures, "-f", "%e %U %S %M", env = api:env(), limit = 3600 }, words)
  local process = system.run(command)
  assert(process.code == 0 or process.code == 3, process:err())
  local seconds, user, kernel, kilobytes = system.read(figures):match("(%S+) (%S+) (%S+) (%S+)\n$")
  local result = api:stats()
  result.seconds, result.user, result.cpu, result.megabytes =
    tonumber(seconds), tonumber(user), user + kernel, kilobytes / 1024
  result.process = process
  return result
end

-- The run with the median CPU of three. The output is removed before each.
function measure.median(api, words)
  local runs = {}
  for index = 1, 3 do
    system.check { "sh", "-c", "rm -rf out.*" }
    runs[index] = measure.run(api, words)
  end
  table.sort(runs, function(a, b) return a.cpu < b.cpu end)
  return runs[2]
end

function measure.fetch(slots, list, ...)
  return system.words({ system.bin, "fetch", "--concurrency", slots, "-i", list, "-o", "out.jsonl" }, { ... })
end

function measure.aiohttp(slots, list)
  return { "/usr/bin/python3", system.root .. "/bench/peers/aiohttp_client.py", list, "out.jsonl", slots }
end

function measure.row(format, ...)
  print("| " .. format:format(...) .. " |")
end

function measure.heading(columns)
  print(("\n| %s |\n|%s"):format(columns, ("---|"):rep(select(2, columns:gsub("|", "")) + 1)))
end

function measure.quantile(values, share)
  table.sort(values)
  return values[math.ceil(#values * share)]
end

return measure
