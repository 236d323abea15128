-- What keeping its pages costs a crawl that parses them, and what replaying them costs.
local measure = require "bench.measure"
local servers = require "spec.support.servers"
local system = require "spec.support.system"

local RECIPE = [[
local su = require "su"
su.crawl { start = su.input(arg[1]), keep_pages = arg[2] == "keep", handlers = { start = function(page)
  local document = page:html()
  su.emit { url = page.url, title = (document:first("title") or document):text(), links = #document:select("a") }
end } }]]

local function compare(name, api, paths, count)
  local urls = {}
  for index = 1, count do
    urls[index] = ("https://site.test/%s?copy=%d\n"):format(paths[index % #paths + 1], index)
  end
  local words = { system.bin, "--concurrency", 100, "-o", "out.jsonl", system.write("recipe.lua", RECIPE) }
  table.insert(words, system.write(nil, table.concat(urls)))
  local dropping = measure.median(api, system.words(words, "drop"))
  local keeping = measure.median(api, system.words(words, "keep"))
  local again = measure.run(api, system.words(words, "keep"))
  assert(keeping.billed == count and again.requests == 0)
  measure.row("%s | %s | %s (%+.1f%%) | %s | %.1f", name, measure.whole(dropping.cpu / count * 1e6),
    measure.whole(keeping.cpu / count * 1e6), 100 * (keeping.cpu / dropping.cpu - 1),
    measure.whole(again.cpu / count * 1e6),
    measure.bytes("out.jsonl.job") / count / 1000)
  system.clean_up()
end

local folder = "/usr/share/doc/python3/html/library"
local paths = {}
for path in system.check { "find", "-L", folder, "-name", "*.html", "-printf", "%P\n" }:gmatch("[^\n]+") do
  table.insert(paths, path)
end
table.sort(paths)

local settings = { limit = 100, latency = 0.05 }
measure.heading "Pages | µs a page, not kept | Kept | Run again | KB a page in the job"
compare("Python's documentation", servers.tls(servers.sim(settings, { "--pages", folder })), paths,
  measure.count(2 * #paths))
compare("The simulator's, 2 KB", measure.api(settings), { "page" }, measure.count(5000))
