-- Writes the files in this folder with the su-lua of commit 6508fee, which stored format 1. From the top folder:
--   . scripts/env; use 5.4; SU_LUA_BIN=/path/to/that/su-lua lua5.4 spec/format1/make.lua
local servers = require "spec.support.servers"
local system = require "spec.support.system"

local FOLDER = system.root .. "/spec/format1/"

local sim, redis = servers.sim { page_bytes = 200, limit = 100 }, servers.redis()
system.check { "cp", FOLDER .. "list.csv", FOLDER .. "tree.lua", FOLDER .. "collect.lua", "." }
system.check { "cp", FOLDER .. "countries.lua", "." }

-- Lists the URLs that were answered, as NAME.bought.
local function note_bought(name)
  local urls = {}
  for _, request in ipairs(sim:log()) do
    urls[#urls + 1] = request.status and request.params.url .. "\n"
  end
  system.write(FOLDER .. name .. ".bought", table.concat(urls))
  sim:control("reset", "")
end

local function run(name, words)
  sim:run(system.words({ "--concurrency", 4, env = { BROKEN = "yes" } }, words))
  note_bought(name)
end

run("redis_fetch", { "fetch", "--max-credits", 15, "--store", redis.url .. "#fetch", "-i", "list.csv" })
run("redis_tree", { "--max-credits", 15, "--store", redis.url .. "#tree", "tree.lua" })
redis:cli("SAVE")
system.check { "cp", redis:cli("CONFIG", "GET", "dir"):match("/[^\n]*") .. "/dump.rdb", FOLDER }

run("tree", { "--max-credits", 15, "-o", "tree.csv", "tree.lua", "1#end" })
run("collect", { "-o", "collect.jsonl", "collect.lua" })
sim:run { "-o", "countries.jsonl", "countries.lua", 1 }
sim:control("reset", "")
run("cache", { "fetch", "--cache", "cache.db", "https://a.test/1", "https://A.test#top" })

-- Killed, so that its last commits are in SQLite's log.
local killed = sim:start { "fetch", "--gate", "process", "--concurrency", 1, "-o", "fetch.jsonl", "-i", "list.csv" }
system.eventually(function() return sim:stats().billed >= 12 end)
sim:set { latency = 1000 }
system.sleep(1)
killed:signal("kill"):wait()
note_bought("fetch")

system.check { "sh", "-c", "rm *-shm; cp tree.csv* co*.jsonl* cache.db fetch.jsonl* $0", FOLDER }
system.clean_up()
