-- Prints the name, the CPU seconds and the number of values extracted. peers.py does the same work.
local html = require "su.html"

local function extract(page)
  local document, values = html.parse(page), {}
  for _, node in ipairs(document:select("a[href]")) do
    values[#values + 1] = node:attr("href")
  end
  for _, css in ipairs { "h1, h2, h3", "div.body p > code", "table tr:nth-child(odd) td" } do
    for _, node in ipairs(document:select(css)) do
      values[#values + 1] = node:text()
    end
  end
  return #values
end

local pages = {}
for i, path in ipairs(arg) do
  local file = assert(io.open(path, "rb"))
  pages[i] = file:read("*a")
  file:close()
end

local best, count = math.huge, 0
for _ = 1, 3 do
  local start = os.clock()
  count = 0
  for _, page in ipairs(pages) do
    count = count + extract(page)
  end
  best = math.min(best, os.clock() - start)
end
print("su.html", best, count)
