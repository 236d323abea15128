-- A crawl of Python's documentation from a local nginx, with --provider direct and with Scrapy. Both obey robots.txt,
-- follow every link to a page, and write each page's URL and title. Each is written the usual way, and tuned.
local jobs = require "spec.support.jobs"
local measure = require "bench.measure"
local servers = require "spec.support.servers"
local system = require "spec.support.system"

local PER_SITE = 8

local RECIPE = [[
local su = require "su"
local tuned = arg[2] == "tuned"
su.crawl { start = arg[1] .. "/index.html", hosts = { arg[1] }, handlers = { start = function(page)
  local document, seen = page:html(), {}
  su.emit { url = page.url:match("^[^#]*"), title = document:first("title"):text() }
  for _, link in ipairs(document:select("a[href]")) do
    local address = link:attr("href"):match("^[^#]*")
    if address:find("%.html$") and not seen[address] then
      seen[address] = tuned
      page:follow(link)
    end
  end
end } }]]

local site = servers.nginx {
  http = [[
    types { text/html html; }
    server {
      listen 127.0.0.1:$port;
      root /usr/share/doc/python3/html;
      location = /robots.txt { return 200 "User-agent: *\nDisallow: /distutils/\n"; }
    }]],
}

local function crawl(words)
  local run = measure.median(nil, words, measure.LONG_SECONDS)
  run.pages = jobs.sorted(jobs.records(system.read(system.path("out.jsonl"))))
  return run
end

measure.heading "Recipe | Pages | Scrapy: CPU s | MB | su-lua: CPU s | MB | Ratio"
for _, style in ipairs(measure.is_quick and { "tuned" } or { "usual", "tuned" }) do
  local theirs =
    crawl { "/usr/bin/python3", system.root .. "/bench/peers/scrapy_crawl.py", site.url, "out.jsonl", PER_SITE, style }
  local ours = crawl {
    system.bin, "--provider", "direct", "--allow-private", "--per-site", PER_SITE, "--delay", 0, "-o", "out.jsonl",
    system.write("recipe.lua", RECIPE), site.url, style,
  }
  for index = 1, math.max(#ours.pages, #theirs.pages) do
    assert(ours.pages[index] == theirs.pages[index], ("%s is not %s"):format(ours.pages[index], theirs.pages[index]))
  end
  measure.row("%s | %d | %.1f | %.0f | %.1f | %.0f | %.2f",
    style == "usual" and "As usually written" or "Tuned to skip seen links",
    #ours.pages, theirs.cpu, theirs.megabytes, ours.cpu, ours.megabytes, ours.cpu / theirs.cpu)
end
