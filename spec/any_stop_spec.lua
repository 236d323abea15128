-- The promise of a job, as a seeded property: a script of any shape, stopped in any way at any moment and run again
-- until it is done, writes what a run that was never stopped writes, and pays twice only for what a kill had in flight.
local json = require "su.json"
local servers = require "spec.support.servers"
local system = require "spec.support.system"

local SLOTS, MOST_STOPS = 8, 5

-- SU_SEEDS=FIRST-LAST tries others.
local FIRST_SEED, LAST_SEED = (os.getenv("SU_SEEDS") or "1-15"):match("(%d+)-(%d+)")

local function chance(share)
  return math.random() < share
end

local function random_shape(is_shared)
  local shape = { rows = math.random(20, 50), crawls = math.random(3) }
  for _, trait in ipairs {
    "collects", "repeats", "failures", "iterator", "requests", "sleeps", "follows", "asks_first", "side_by_side",
  } do
    shape[trait] = chance(0.5)
  end
  if is_shared then
    -- A worker sees only its own pages, and makes its own requests outside handlers.
    shape.collects, shape.asks_first = false, false
  end
  -- These two say that the handlers keep no state.
  shape.keep_pages = shape.collects or chance(0.6)
  shape.rerun = shape.collects or chance(0.6)
  return shape
end

local function random_list()
  local lines = { "code,url" }
  for index = 1, 300 do
    local query = index % 13 == 0 and "?sim_error=not_found" or ""
    lines[index + 1] = ("%d,https://a.test/%d%s"):format(index, math.random(200), query)
  end
  return system.write("list.csv", table.concat(lines, "\n"))
end

local FETCH_FLAGS = { {}, { "--no-keep-pages" }, { "--select", "title=title" }, { "--keep-pages" } }

-- Each stop changes the command, or acts on the process once that has been billed for a random number of pages.
local STOPS = {
  { "kill", signals = { "kill" } },
  { "kill", signals = { "kill" } },
  { "Ctrl-C", signals = { "int" } },
  { "SIGTERM twice", signals = { "term", "term" } },
  { "SIGHUP", signals = { "hup" } },
  { "Ctrl-Z", signals = { "stop", "cont", "int" } },
  { "budget", flag = "--max-credits" },
  { "os.exit", quit = "exit" },
  { "os.exit in another task", quit = "task" },
  { "error", quit = "error" },
}

local function stop_once(sim, start, stop)
  local count, billed = math.random(0, 30), sim:stats().billed
  local process = start(stop.flag and { stop.flag, count } or {}, stop.quit and stop.quit .. " " .. count)
  if stop.signals then
    system.eventually(function() return sim:stats().billed >= billed + count or not process:running() end)
    for _, signal in ipairs(stop.signals) do
      system.sleep(math.random() * 0.01)
      process:signal(signal)
    end
  end
  process:wait()
  system.eventually(function() return sim:stats().in_flight == 0 end)
end

-- The time and the id of a failure are those of its own run.
local function sorted_lines(name)
  local lines = {}
  for line in system.read(system.path(name)):gmatch("[^\n]+") do
    lines[#lines + 1] = line:gsub("%d+%-%d+%-%d+T[%d:]+Z", "TIME")
  end
  table.sort(lines)
  return lines
end

describe("a job that is stopped at random #binary", function()
  for seed = tonumber(FIRST_SEED), tonumber(LAST_SEED) do
    it("ends as if it had not been, with seed " .. seed, function()
      math.randomseed(seed)
      local sim = servers.sim { latency = 0.01, spread = 1, limit = 1000, page_bytes = 500 }
      local redis = seed % 5 == 0 and servers.redis()
      local command = system.words({ "fetch", "-i", random_list() }, FETCH_FLAGS[math.random(#FETCH_FLAGS)])
      if seed % 3 > 0 then
        command = { system.root .. "/spec/support/shaped_recipe.lua", json.encode(random_shape(redis)) }
      end
      local function starter(output)
        return function(flags, quit)
          local place = redis and { "--store", redis.url .. "#" .. output } or { "--gate", "process" }
          local words = system.words({ "--concurrency", SLOTS, "-o", output }, place, flags, command)
          words.env = { ORDER = tostring(math.random(100)), QUIT = quit }
          return sim:start(words)
        end
      end
      local code = starter("unstopped.jsonl") {}:wait().code
      local least = sim:stats().billed
      assert.same({ true, 0 }, { code == 0 or code == 3, sim:stats().billed_twice })
      sim:control("reset", "")

      local start, story, kills = starter("out.jsonl"), { table.concat(command, " ") }, 0
      for _ = 1, math.random(MOST_STOPS) do
        local stop = STOPS[math.random(#STOPS)]
        stop_once(sim, start, stop)
        kills = kills + (stop[1] == "kill" and 1 or 0)
        table.insert(story, stop[1])
      end
      -- A worker in Redis has no log, so its kill also loses the answers that had just come; see docs/fleet.md.
      local most_lost = kills * (redis and 2 * SLOTS or SLOTS)
      local told = table.concat(story, "; ")
      for _ = 1, 2 do
        local process = start {}:wait()
        assert.equal(code, process.code, told .. "\n" .. process:err())
        assert.same(sorted_lines("unstopped.jsonl"), sorted_lines("out.jsonl"), told)
        assert.at_most(least + most_lost, sim:stats().billed)
        assert.at_most(most_lost, sim:stats().billed_twice)
      end
    end)
  end
end)
