-- CPU and memory beside other clients, at 400 slots and 50 ms latency. Also draws build/peers.svg.
local jobs = require "spec.support.jobs"
local measure = require "bench.measure"
local system = require "spec.support.system"

local SLOTS, PEERS = 400, system.root .. "/bench/peers/"

local function curl(api, count)
  return {
    "curl",
    "-s",
    "--http1.1",
    "--parallel",
    "--parallel-immediate",
    "--parallel-max",
    300,
    "--cacert",
    api.cacert,
    "-d",
    "",
    "-H",
    "x-scrapeunblocker-key: " .. api.key,
    ("%s/getPageSource?url=https://site.test/page/[1-%d]"):format(api.url, count),
  }
end

local bars = {}

local function draw(label, ratio, ours)
  local y = 26 + 20 * #bars
  bars[#bars + 1] = (
    '<text x="250" y="%d" text-anchor="end">%s</text><rect x="258" y="%d" width="%.0f" height="14" fill="%s"/>'
    .. '<text x="%.0f" y="%d">%.2f</text>'
  ):format(y + 12, label, y, 300 * ratio, ours and "#2f7fd0" or "#aaa", 264 + 300 * ratio, y + 12, ratio)
end

for _, size in ipairs { { "2 KB", 2000, 40000 }, { "200 KB", 200000, 6000 } } do
  local api, count = measure.api { limit = SLOTS, latency = 0.05, page_bytes = size[2] }, size[3]
  local list, baseline = jobs.list(count), nil
  measure.heading(
    size[1] .. " pages | CPU µs per page (in user code) | Ratio | Peak MB | Ratio | Pages per second | 429s"
  )
  for _, client in ipairs {
    { "aiohttp on uvloop", measure.aiohttp(SLOTS, list) },
    { "su-lua fetch", measure.fetch(SLOTS, list) },
    { "su-lua fetch --http 1.1", measure.fetch(SLOTS, list, "--http", "1.1") },
    { "bare libcurl, HTTP/1.1, no output", { system.root .. "/build/5.4/floor", count, SLOTS } },
    { "curl --parallel (300 at most), no JSON", curl(api, count) },
    { "Scrapy", { "/usr/bin/python3", PEERS .. "scrapy_client.py", jobs.list(count / 4), "out.jsonl", SLOTS } },
  } do
    local run = measure.median(api, client[2])
    local cpu = run.cpu / run.billed * 1e6
    baseline = baseline or { cpu = cpu, megabytes = run.megabytes }
    measure.row("%s | %.0f (%.0f) | %.2f | %.0f | %.2f | %.0f | %d", client[1], cpu, run.user / run.billed * 1e6,
      cpu / baseline.cpu, run.megabytes, run.megabytes / baseline.megabytes, run.billed / run.seconds, run.refused)
    if client[1] == "su-lua fetch" then
      draw("CPU, " .. size[1] .. " pages", cpu / baseline.cpu, true)
      draw("Memory, " .. size[1] .. " pages", run.megabytes / baseline.megabytes, true)
    end
  end
  system.clean_up()
end

draw("aiohttp on uvloop", 1)
system.write(system.root .. "/build/peers.svg", ([[
<svg xmlns="http://www.w3.org/2000/svg" viewBox="90 0 520 134" font-family="sans-serif" font-size="12">
<rect x="90" width="520" height="134" fill="#fff"/>
<text x="258" y="16" font-weight="bold">su-lua fetch as a share of aiohttp (less is better)</text>
%s
<path d="M408 22V126" stroke="#d0602f" stroke-dasharray="4 3"/>
</svg>
]]):format(table.concat(bars, "\n")))
