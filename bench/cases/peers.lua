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

-- Prints a table whose ratios are to its first client, and draws those of the second.
local function compare(api, title, clients)
  measure.heading(title .. " | CPU µs per page (in user code) | Ratio | Peak MB | Ratio | Pages per second | 429s")
  local baseline
  for index, client in ipairs(clients) do
    local run = measure.median(api, client[2])
    local cpu = run.cpu / run.billed * 1e6
    baseline = baseline or { cpu = cpu, megabytes = run.megabytes }
    measure.row("%s | %.0f (%.0f) | %.2f | %.0f | %.2f | %.0f | %d", client[1], cpu, run.user / run.billed * 1e6,
      cpu / baseline.cpu, run.megabytes, run.megabytes / baseline.megabytes, run.billed / run.seconds, run.refused)
    if index == 2 then
      draw("CPU, " .. title, cpu / baseline.cpu, true)
      draw("Memory, " .. title, run.megabytes / baseline.megabytes, true)
    end
  end
end

for _, size in ipairs { { "2 KB", 2000, 40000 }, { "200 KB", 200000, 6000 } } do
  local api, count = measure.api { limit = SLOTS, latency = 0.05, page_bytes = size[2] }, size[3]
  local list = jobs.list(count)
  compare(api, size[1] .. " pages, kept", {
    { "aiohttp on uvloop, storing with zstd", measure.aiohttp(SLOTS, list, "--store", "out.zst") },
    { "su-lua fetch", measure.fetch(SLOTS, list) },
  })
  compare(api, size[1] .. " pages, not kept", {
    { "aiohttp on uvloop", measure.aiohttp(SLOTS, list) },
    { "su-lua fetch --no-keep-pages", measure.fetch(SLOTS, list, "--no-keep-pages") },
    { "su-lua fetch --no-keep-pages --http 1.1", measure.fetch(SLOTS, list, "--no-keep-pages", "--http", "1.1") },
    { "bare libcurl, HTTP/1.1, no output", { system.root .. "/build/5.4/floor", count, SLOTS } },
    { "curl --parallel (300 at most), no JSON", curl(api, count) },
    { "Scrapy", { "/usr/bin/python3", PEERS .. "scrapy_client.py", jobs.list(count / 4), "out.jsonl", SLOTS } },
  })
  system.clean_up()
end

draw("aiohttp on uvloop", 1)
system.write(system.root .. "/build/peers.svg", ([[
<svg xmlns="http://www.w3.org/2000/svg" viewBox="30 0 580 214" font-family="sans-serif" font-size="12">
<rect x="30" width="580" height="214" fill="#fff"/>
<text x="258" y="16" font-weight="bold">su-lua fetch as a share of aiohttp (less is better)</text>
%s
<path d="M408 22V206" stroke="#d0602f" stroke-dasharray="4 3"/>
</svg>
]]):format(table.concat(bars, "\n")))
