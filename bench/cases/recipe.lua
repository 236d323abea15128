-- A whole recipe (fetch, parse, select, write) beside aiohttp with parsel. pages.lua says which pages it uses.
local measure = require "bench.measure"
local pages = require "bench.pages"
local system = require "spec.support.system"

local SLOTS, COUNT = 50, measure.count(500)

local api, list, size = pages.serve({ limit = SLOTS, latency = 0.05 }, COUNT)
local python = { "/usr/bin/python3", system.root .. "/bench/peers/aiohttp_parsel.py", list, "out.jsonl", SLOTS }
local su_lua = { system.bin, "-o", "out.jsonl", system.root .. "/bench/hosts/recipe.lua", list, SLOTS }

measure.heading(("%d pages of %s | Pages a second | CPU ms a page | MB"):format(COUNT, size))
for _, client in ipairs {
  { "aiohttp with parsel", python },
  { "The same, with a pool of processes (MB of the largest)", system.words(python, { "pool" }) },
  { "su-lua", system.words(su_lua, { "keep" }) },
  { "su-lua, `keep_pages = false`", su_lua },
} do
  local run = measure.median(api, client[2], measure.LONG_SECONDS)
  assert(select(2, system.read(system.path("out.jsonl")):gsub("\n", "")) == COUNT, "records are missing")
  measure.row("%s | %.0f | %.1f | %.0f", client[1], COUNT / run.seconds, 1000 * run.cpu / COUNT, run.megabytes)
end
