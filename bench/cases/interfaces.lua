-- The CPU of each interface beside `su-lua fetch`, on the same work.
local jobs = require "spec.support.jobs"
local measure = require "bench.measure"
local system = require "spec.support.system"

local CRAWL = [[
local su = require "su"
su.crawl { start = su.input(arg[1]), handlers = { start = function(page)
  su.emit { url = page.url, ok = true, status = page.status, attempts = page.attempts, body = page.body }
end } }]]

local TICKS =
  "local su = require 'su' su.spawn(function() %s end) while su.tick(0.004) do require('socket').sleep(0.001) end"

measure.heading "Pages | `su.crawl` | `client:each` | LuaJIT | `su.tick` | nginx"
for _, size in ipairs { { "2 KB", 2000, 24000 }, { "200 KB", 200000, 4000 } } do
  local count = measure.count(size[3])
  local api, list = measure.api { limit = 400, latency = 0.05, page_bytes = size[2] }, jobs.list(count)
  local function cpu_of(words)
    measure.remove_output()
    local run = measure.run(api, words)
    assert(run.billed == count, table.concat(words, " "))
    return run.cpu
  end
  local each, ratios = ("require('bench.hosts.each')(%q, 'out.jsonl')"):format(list), {}
  local baseline = cpu_of(measure.fetch(400, list))
  for index, words in ipairs {
    { system.bin, "--concurrency", 400, "-o", "out.jsonl", system.write("crawl.lua", CRAWL), list },
    measure.lua("lua5.4", each, api:env()),
    measure.lua("LuaJIT", each, api:env()),
    measure.lua("LuaJIT", TICKS:format(each), api:env()),
    measure.lua("nginx", each, api:env()),
  } do
    ratios[index] = ("%.2f"):format(cpu_of(words) / baseline)
  end
  measure.row("%s | %s", size[1], table.concat(ratios, " | "))
  system.clean_up()
end
