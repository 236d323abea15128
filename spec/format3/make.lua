-- Writes the folders beside this file with the su-lua of commit 2017943 (0.2.0), which stored jobs in format 3 and
-- caches in format 2. From the top folder:
--   . scripts/env; use 5.4; SU_LUA_BIN=/path/to/that/su-lua lua5.4 spec/format3/make.lua
local servers = require "spec.support.servers"
local system = require "spec.support.system"

local FOLDER = system.root .. "/spec/format3/"
local INPUTS = { "list.csv", "tree.lua", "requests.lua", "promoted.lua" }
local FETCH, SELECT = { "fetch", "-i", "list.csv" }, { "fetch", "-i", "list.csv", "--select", "heading=h1" }
local HALF = { "--max-credits", 7 }

local sim, here, uncounted

local function start(...)
  return sim:start(system.words({ "--concurrency", 1, "--gate", "process", cwd = here, env = { BROKEN = "yes" } }, ...))
end

local function run(code, ...)
  local process = start(...):wait()
  assert(process.code == code, ("ended with %d: %s"):format(process.code, process:err()))
end

-- Leaves the requests so far out of `bought`, since a new round is meant to buy them again.
local function begin_round()
  uncounted = #sim:log()
end

-- Keeps what `write` leaves in its folder, and lists the URLs that were answered in the file `bought`.
local function fixture(name, write)
  sim, here, uncounted = servers.sim { page_bytes = 200, limit = 100 }, system.path(name), 0
  system.check { "mkdir", here }
  system.check(system.words("cp", INPUTS, here, { cwd = FOLDER }))
  write()
  local urls = {}
  for index, request in ipairs(sim:log()) do
    urls[#urls + 1] = index > uncounted and request.status and request.params.url .. "\n" or nil
  end
  system.write(here .. "/bought", table.concat(urls))
  system.check(system.words("rm", INPUTS, { cwd = here }))
  system.check { "sh", "-c", 'rm -rf "$1"/*-shm "$1"/*-locks "$0" && cp -r "$1" "$0"', FOLDER .. name, here }
  system.clean_up()
end

local function kill_between_answers(process)
  sim:set { latency = 1000 }
  system.sleep(1)
  process:signal("kill"):wait()
end

-- The policy hangs on the 404, so the answers after it reach only the inbox, and those before it only SQLite's log.
fixture("killed", function()
  sim:set { latency = 0.3 }
  local policy = system.write(nil, "return function() while true do end end")
  local process = start(FETCH, { "-o", "out.jsonl", "--policy", policy })
  system.eventually(function() return sim:stats().billed >= 7 end)
  kill_between_answers(process)
  assert(system.read(here .. "/out.jsonl.job-inbox"):find("a.test/7", 1, true))
  assert(not system.read(here .. "/out.jsonl"):find("a.test/7", 1, true))
end)

fixture("csv", function() run(4, FETCH, HALF, { "-o", "out.csv" }) end)
fixture("folder", function() run(4, FETCH, HALF, { "-o", "out/" }) end)

-- ZenRows gives each answer an id, by which the rounds' outputs differ.
for name, words in pairs {
  round_select = system.words(SELECT, { "-o", "out.csv" }),
  round_fetch = system.words(FETCH, { "-o", "out.jsonl" }),
} do
  fixture(name, function()
    local round = system.words(words, { "--refresh", "0s", provider = "zenrows" })
    run(3, round)
    run(3, round)
    begin_round()
    run(4, round, HALF)
  end)
end

fixture("promotion", function()
  local round = { "-o", "out.csv", "--refresh", "0s", "promoted.lua", provider = "zenrows" }
  run(0, round)
  begin_round()
  run(137, round, { env = { KILLED = "yes" } })
end)

fixture("fresh", function()
  run(4, FETCH, HALF, { "-o", "out.jsonl" })
  sim:set { latency = 1000 }
  kill_between_answers(start(FETCH, { "-o", "out.jsonl", "--fresh" }))
end)

fixture("tree", function() run(4, HALF, { "-o", "out.jsonl", "tree.lua" }) end)
fixture("tree_rerun", function() run(4, HALF, { "-o", "out.jsonl", "tree.lua", "rerun" }) end)
fixture("tree_keep_pages", function() run(4, HALF, { "-o", "out.jsonl", "tree.lua", "keep_pages" }) end)
fixture("store", function() run(4, HALF, { "--store", "tree.db", "tree.lua" }) end)
fixture("requests", function() run(4, { "--max-credits", 10, "-o", "out.jsonl", "requests.lua" }) end)

for name, words in pairs { redis_fetch = FETCH, redis_select = SELECT, redis_tree = { "tree.lua", "params" } } do
  fixture(name, function()
    local redis = servers.redis { "--dir", here }
    run(4, HALF, { "--store", redis.url .. "#job" }, words)
    redis:cli("SAVE")
  end)
end

fixture("cache", function() run(4, FETCH, HALF, { "--cache", "cache.db" }) end)
