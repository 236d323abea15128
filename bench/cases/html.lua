-- Parsing and selecting, `product` and decoding JSON, beside Python's libraries. html/peers.py does their part.
local html = require "su.html"
local json = require "su.json"
local measure = require "bench.measure"
local pages = require "bench.pages"
local system = require "spec.support.system"

local TEXTS = { "h1, h2, h3", "div.body p > code", "table tr:nth-child(odd) td" }

local function extract(page)
  local document, values = html.parse(page), {}
  for _, node in ipairs(document:select("a[href]")) do
    values[#values + 1] = node:attr("href")
  end
  for _, css in ipairs(TEXTS) do
    for _, node in ipairs(document:select(css)) do
      values[#values + 1] = node:text()
    end
  end
  return values
end

local function read_all(paths)
  local texts, bytes = {}, 0
  for index, path in ipairs(paths) do
    texts[index] = system.read(path)
    bytes = bytes + #texts[index]
  end
  return texts, bytes / 1e6
end

local function least_cpu(work, texts)
  local best = math.huge
  for _ = 1, 3 do
    local started = os.clock()
    for _, text in ipairs(texts) do
      work(text)
    end
    best = math.min(best, os.clock() - started)
  end
  return best
end

-- A row for the work, with how many times as fast as each peer it is.
local function compare(name, paths, work, peers)
  local texts, megabytes = read_all(paths)
  local seconds, ratios = least_cpu(work, texts), {}
  for index, peer in ipairs(peers) do
    local theirs = system.check(system.words("/usr/bin/python3", system.root .. "/bench/html/peers.py", peer, paths))
    ratios[index] = ("%s times %s"):format(measure.figure(tonumber(theirs) / seconds), peer)
  end
  measure.row("%s | %s | %.0f | %s", name:format(#paths), measure.whole(1e6 * seconds / #paths),
    megabytes / seconds, ratios[1] and table.concat(ratios, ", ") or "n/a")
end

local function paths_of(pattern)
  local paths = {}
  for path in system.check({ "sh", "-c", "ls " .. pattern }):gmatch("[^\n]+") do
    paths[#paths + 1] = path
  end
  return table.move(paths, 1, measure.count(#paths), 1, {})
end

local function json_in(paths)
  local files = {}
  for _, page in ipairs((read_all(paths))) do
    for _, script in ipairs(html.parse(page):select("script[type$=json]")) do
      files[#files + 1] = pcall(json.decode, script:raw_text()) and system.write(nil, script:raw_text()) or nil
    end
  end
  return files
end

local shop_pages, parsers = paths_of(pages.folder() .. "/*"), { "parsel", "BeautifulSoup" }
measure.heading "Work | µs each | MB a second | Speed"
compare("Parsing and selecting, %d shop pages", shop_pages, extract, parsers)
compare("The same, %d pages of Python's documentation", paths_of("/usr/share/doc/python3/html/library/[a-d]*.html"),
  extract, parsers)
compare("Parsing and `product`, %d shop pages", shop_pages, function(page) html.parse(page):product() end, {})
compare("`su.json.decode`, the %d JSON documents in those", json_in(shop_pages), json.decode, { "Python" })
