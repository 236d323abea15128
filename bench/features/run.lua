-- Times a workload in whichever Lua this is, and prints the figures as JSON. A workload has:
--   name, unit, sizes   what its row says
--   make(size)          an input, made once for all interfaces, with the `expected` result and perhaps its own `count`
--   open(input)         what `run` gets in place of the input; optional, and not timed
--   run(input)          the work, which returns its result; `input.output` is a name that no file has
--   command(input)      in place of `run`, the words of a su-lua command, of which the last is its output
--   read_back(path)     the result, if the work gives a file; not timed
--   read_printed(text)  the result, if the command prints it
--   provider            whose key it needs, if not the first's
local shop = require "bench.features.shop"
local su = require "su"

local LEAST_SECONDS = 0.1
local BEAT_SECONDS = 0.002

local run = {}

run.workloads = {
  pages = require "bench.features.pages",
  requests = require("bench.features.requests").features,
  files = require("bench.features.files").workloads,
  providers = require("bench.features.requests").providers,
}

function run.verify(workload, input, result)
  result = workload.read_back and workload.read_back(result) or result
  if result ~= assert(input.expected) then
    error(("%s gave %s, and not %s"):format(workload.name, tostring(result), input.expected))
  end
end

local beaten_at, longest_gap = 0, 0

local function beat()
  local now = su.now()
  beaten_at, longest_gap = now, math.max(longest_gap, now - beaten_at)
end

-- Another thread of nginx's gets a turn whenever the loop does.
local function watch_loop()
  local ngx = rawget(_G, "ngx")
  return ngx and ngx.thread.spawn(function()
    while true do
      ngx.sleep(BEAT_SECONDS)
      beat()
    end
  end)
end

local rounds = 0

-- Returns the CPU of all threads, and the longest time for which the loop had no turn.
local function once(workload, input, prefix)
  rounds = rounds + 1
  input.round, input.output = rounds, prefix .. rounds
  local subject = workload.open and workload.open(input) or input
  local started = os.clock()
  beaten_at, longest_gap = su.now(), 0
  local result = workload.run(subject)
  local cpu = os.clock() - started
  beat()
  local held = longest_gap
  run.verify(workload, input, result)
  return cpu, held
end

function run.time(group, index, path, prefix)
  local workload, inputs, figures = run.workloads[group][index], su.json.decode(shop.load(path)), { cpu = {}, held = 0 }
  watch_loop()
  once(workload, inputs[1], prefix) -- loads the modules
  for size, input in ipairs(inputs) do
    local started, total, count = os.clock(), 0, 0
    repeat
      local cpu, held = once(workload, input, prefix)
      total, count, figures.held = total + cpu, count + 1, math.max(figures.held, held)
    until os.clock() - started > LEAST_SECONDS
    figures.cpu[size] = total / count / input.count
  end
  io.stdout:write(su.json.line(figures))
  io.stdout:flush()
end

return run
