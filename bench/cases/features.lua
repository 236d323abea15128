-- Each feature through each interface, on a small input and a large one. features/ has the workloads.
-- SU_BENCH_ONLY, a Lua pattern, picks workloads by name.
local commands = require "bench.features.commands"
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

local function sizes_of(workload, counts)
  return ("%s; %s %s"):format(measure.whole(counts[1]), measure.whole(counts[2]), workload.unit)
end

local function microseconds(cpu)
  return measure.figure(1e6 * cpu[1]) .. "; " .. measure.figure(1e6 * cpu[2])
end

local function command_row(workload)
  local cpu, megabytes = {}, nil
  for index, size in ipairs(workload.sizes) do
    local input = make(workload, size)
    input.output, input.env = system.path(), env_of()
    local words = workload.command(input)
    local timed = measure.time(system.words({ system.bin, env = input.env }, words))
    run.verify(workload, input, workload.read_printed and workload.read_printed(timed.process:out()) or words[#words])
    cpu[index], megabytes = timed.cpu / size, timed.megabytes
  end
  measure.row("%s | %s | %s | %.0f", workload.name, sizes_of(workload, workload.sizes), microseconds(cpu), megabytes)
end

local function lua_row(workload, index, group)
  local inputs = { make(workload, workload.sizes[1]), make(workload, workload.sizes[2]) }
  local path, cells, megabytes, held = system.write(nil, json.encode(inputs)), {}, 0, nil
  for place, interface in ipairs(INTERFACES) do
    local code = ("require('bench.features.run').time(%q, %d, %q, %q)"):format(group, index, path, system.path() .. "-")
    local env = env_of(workload.provider ~= "direct" and workload.provider or nil)
    local timed = measure.time(measure.lua(interface, code, env))
    assert(timed.process:err() == "", timed.process:err())
    local figures = json.decode(timed.process:out())
    cells[place], megabytes = microseconds(figures.cpu), math.max(megabytes, timed.megabytes)
    held = interface == "nginx" and figures.held or held
  end
  if group ~= "providers" then
    table.insert(cells, 1, sizes_of(workload, { inputs[1].count, inputs[2].count }))
  end
  measure.row("%s | %s | %s | %.0f", workload.name, table.concat(cells, " | "), measure.whole(1000 * held), megabytes)
end

local failures = {}

local function print_rows(workloads, print_row, group)
  for index, workload in ipairs(workloads) do
    if workload.name:find(os.getenv("SU_BENCH_ONLY") or "") then
      local fine, problem = pcall(print_row, workload, index, group)
      failures[#failures + 1] = not fine and ("%s: %s"):format(workload.name, problem) or nil
    end
  end
end

local COLUMNS = table.concat(INTERFACES, " | ") .. " | Held, ms | MB"

measure.heading("Feature | Sizes | " .. COLUMNS)
for _, group in ipairs { "pages", "requests", "files" } do
  print_rows(run.workloads[group], lua_row, group)
end
measure.heading("Provider, on pages of 3; 130 KB | " .. COLUMNS)
print_rows(run.workloads.providers, lua_row, "providers")
measure.heading "Command | Sizes | µs for each | MB"
print_rows(commands, command_row)
assert(not failures[1], table.concat(failures, "\n"))
