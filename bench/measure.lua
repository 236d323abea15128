-- What the cases share: sizes, an API behind TLS, a command's CPU and memory, and table rows.
local servers = require "spec.support.servers"
local system = require "spec.support.system"

local measure = {}

local SIZE = os.getenv("SU_BENCH_SIZE")
local LONGEST_MESSAGE = 2000

measure.is_quick = SIZE == "quick"

-- For `median`: runs this long vary little, and there is no time to repeat them.
measure.LONG_SECONDS = 6

-- A case's number of pages, or a tenth of it with --quick.
function measure.count(usual)
  return measure.is_quick and usual // 10 or usual
end

-- The larger size of the cases that ask how work grows.
measure.MANY = SIZE == "million" and 1000000 or measure.count(100000)

function measure.api(settings)
  return servers.tls(servers.sim(settings))
end

-- Adds the variables with which LuaJIT, or a host with it inside, finds the module.
function measure.jit_env(env)
  env.LUA_PATH = system.root .. "/lua/?.lua;" .. system.root .. "/?.lua;;"
  env.LUA_CPATH = os.getenv("SU_JIT_BUILD") .. "/lib/lua/5.1/?.so;;"
  return env
end

-- One process, which does the work in a timer and then quits.
local NGINX = [[
load_module /usr/lib/nginx/modules/ndk_http_module.so; load_module /usr/lib/nginx/modules/ngx_http_lua_module.so;
daemon off; master_process off; pid nginx.pid; events {}
http {
  access_log off; client_body_temp_path t; proxy_temp_path t; fastcgi_temp_path t; uwsgi_temp_path t; scgi_temp_path t;
  init_worker_by_lua_block {
    ngx.timer.at(0, function()
      os.exit((xpcall(function() %s end, function(problem) io.stderr:write(debug.traceback(tostring(problem))) end)))
    end)
  }
}]]

-- The command that runs some Lua in "su-lua", "lua5.4", "LuaJIT" or "nginx".
function measure.lua(interface, code, env)
  if interface == "su-lua" then
    local script = ("package.path = package.path .. %q %s"):format(";" .. system.root .. "/?.lua", code)
    return { system.bin, "run", "-q", system.write(nil, script), env = env }
  elseif interface == "lua5.4" then
    env.LUA_PATH, env.LUA_CPATH = package.path, package.cpath
    return { "lua5.4", "-e", code, env = env }
  elseif interface == "LuaJIT" then
    return { "luajit", "-e", code, env = measure.jit_env(env) }
  end
  local config = NGINX:format(code)
  for name in pairs(env) do
    config = ("env %s;\n%s"):format(name, config)
  end
  return { "/usr/sbin/nginx", "-e", "stderr", "-p", ".", "-c", system.write(nil, config), env = measure.jit_env(env) }
end

-- An error can hold whole pages.
function measure.cut(message)
  return tostring(message):sub(1, LONGEST_MESSAGE)
end

-- Runs a command, and returns its `process`, `seconds`, `cpu`, `user` CPU and peak `megabytes`.
function measure.time(words)
  local figures = system.path()
  local process = system.run(system.words({ "/usr/bin/time", "-o", figures, "-f", "%e %U %S %M", limit = 3600 }, words))
  assert(process.code == 0 or process.code == 3, ("ended with %d: %s"):format(process.code, measure.cut(process:err())))
  local seconds, user, kernel, kilobytes = system.read(figures):match("(%S+) (%S+) (%S+) (%S+)\n$")
  return {
    process = process, seconds = tonumber(seconds), user = tonumber(user), cpu = user + kernel,
    megabytes = kilobytes / 1024,
  }
end

-- The same for a command that uses the API, with the server's counts.
function measure.run(api, words)
  api:control("reset", "")
  local result = measure.time(system.words({ env = api:env() }, words))
  for name, count in pairs(api:stats()) do
    result[name] = result[name] or count
  end
  return result
end

function measure.remove_output()
  system.check { "sh", "-c", "rm -rf out.*" }
end

-- The bytes in a file, or in all the files of a folder.
function measure.bytes(name)
  local total = 0
  for size in system.check { "find", name, "-type", "f", "-printf", "%s\n" }:gmatch("%d+") do
    total = total + tonumber(size)
  end
  return total
end

-- The run with the median CPU of three, with or without an API. The output is removed before each. A first run that
-- takes over `long` seconds is the only one.
function measure.median(api, words, long)
  local runs = {}
  repeat
    measure.remove_output()
    runs[#runs + 1] = api and measure.run(api, words) or measure.time(words)
  until #runs == 3 or measure.is_quick or runs[1].seconds > (long or math.huge)
  table.sort(runs, function(a, b) return a.cpu < b.cpu end)
  return runs[(#runs + 1) // 2]
end

function measure.fetch(slots, list, ...)
  return system.words({ system.bin, "fetch", "--concurrency", slots, "-i", list, "-o", "out.jsonl" }, { ... })
end

function measure.aiohttp(slots, list, ...)
  return { "/usr/bin/python3", system.root .. "/bench/peers/aiohttp_client.py", list, "out.jsonl", slots, ... }
end

-- A whole number with commas, as in 20,000.
function measure.whole(number)
  return (("%.0f"):format(number):reverse():gsub("%d%d%d", "%0,"):reverse():gsub("^,", ""))
end

-- A number with at least two digits that count.
function measure.figure(number)
  return number >= 9.95 and measure.whole(number) or (number >= 0.995 and "%.1f" or "%.2f"):format(number)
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
