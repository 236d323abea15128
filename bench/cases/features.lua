-- Each feature through each interface, on a small input and a large one. features/ has the workloads.
-- SU_BENCH_ONLY, a Lua pattern, picks workloads by name.
local json = require "su.json"
local measure = require "bench.measure"
local run = require "bench.features.run"
local servers = require "spec.support.servers"
local system = require "spec.support.system"
local uv = require "luv"

local INTERFACES = { "su-lua", "lua5.4", "LuaJIT", "nginx" }

local folder = system.path("")
local sim = servers.sim({ limit = 50, latency = 0.001 }, { "--pages", folder })

-- What the simulator tells its users to set for a provider.
local function env_of(provider)
  local env, dialect = {}, require("su.sim.dialects." .. (provider or require("su.providers")[1]))
  for name, value in dialect.environment:gmatch("(%S+)=(%S+)") do
    env[name] = value:gsub("%$(%l+)", sim)
  end
  return env
end

assert(uv.chdir(folder))
for name, value in pairs(env_of()) do
  uv.os_setenv(name, value)
end

local function make(workload, size)
  local input = workload.make(size)
  input.count, input.port = input.count or size, sim.url:match("%d+$")
  return input
end

local function time_command(workload)
  local figures, counts = { cpu = {} }, {}
  for index, size in ipairs(workload.sizes) do
    local input = make(workload, size)
    input.output = system.path()
    local words = workload.command(input)
    local timed = measure.run(sim, system.words(system.bin, words))
    run.verify(workload, input, words[#words])
    figures.cpu[index], figures.megabytes, counts[index] = timed.cpu / input.count, timed.megabytes, input.count
  end
  return { ["su-lua"] = figures }, counts
end

local function time_lua(workload, group, index)
  local inputs, results = { make(workload, workload.sizes[1]), make(workload, workload.sizes[2]) }, {}
  local path = system.write(nil, json.encode(inputs))
  for _, interface in ipairs(INTERFACES) do
    local code = ("require('bench.features.run').time(%q, %d, %q, %q)"):format(group, index, path, system.path() .. "-")
    local env = env_of(workload.provider ~= "direct" and workload.provider or nil)
    local fine, timed = pcall(measure.time, measure.lua(interface, code, env))
    assert(fine, ("%s, in %s: %s"):format(workload.name, interface, timed))
    assert(timed.process:err() == "", ("%s, in %s: %s"):format(workload.name, interface, timed.process:err()))
    results[interface] = json.decode(timed.process:out())
    results[interface].megabytes = timed.megabytes
  end
  return results, { inputs[1].count, inputs[2].count }
end

local function cells_of(results)
  local cells, megabytes = {}, 0
  for index, interface in ipairs(INTERFACES) do
    local figures = results[interface]
    cells[index] = figures and measure.figure(1e6 * figures.cpu[1]) .. "; " .. measure.figure(1e6 * figures.cpu[2])
      or ""
    megabytes = math.max(megabytes, figures and figures.megabytes or 0)
  end
  local held = results.nginx and measure.whole(1000 * results.nginx.held) or ""
  return ("%s | %s | %.0f"):format(table.concat(cells, " | "), held, megabytes)
end

local COLUMNS = table.concat(INTERFACES, " | ") .. " | Held, ms | MB"

local failures = {}

local function print_row(workload, group, index)
  local results, counts = (workload.command and time_command or time_lua)(workload, group, index)
  local sizes = ("%s; %s %s | "):format(measure.whole(counts[1]), measure.whole(counts[2]), workload.unit)
  measure.row("%s | %s%s", workload.name, group == "providers" and "" or sizes, cells_of(results))
end

for _, group in ipairs {
  { "pages", "Reading a page | Sizes" },
  { "requests", "Requests | Sizes" },
  { "files", "Tables | Sizes" },
  { "providers", "Provider, pages of 3; 130 KB" },
} do
  measure.heading(group[2] .. " | " .. COLUMNS)
  for index, workload in ipairs(run.workloads[group[1]]) do
    if workload.name:find(os.getenv("SU_BENCH_ONLY") or "") then
      local fine, problem = pcall(print_row, workload, group[1], index)
      failures[#failures + 1] = not fine and tostring(problem) or nil
    end
  end
end
assert(not failures[1], table.concat(failures, "\n"))
