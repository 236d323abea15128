-- The workloads that read and write tables. run.lua says what a workload is.
local shop = require "bench.features.shop"
local su = require "su"

local SIZES, ROWS_A_PAGE = { 200, 10000 }, 100

local files = {}

local function cents_in(path)
  local total = 0
  for row in su.rows(path) do
    total = total + tonumber(row.cents)
  end
  return total
end

-- Writes the items as a crawl does, some from each page.
function files.write(items, path)
  local start = {}
  for first = 1, #items, ROWS_A_PAGE do
    start[#start + 1] = { url = "https://open-1.test/p/" .. first, data = { first = first } }
  end
  su.crawl {
    client = su.client { concurrency = 20 }, start = start, output = path,
    handlers = { start = function(page)
      for index = page.data.first, page.data.first + ROWS_A_PAGE - 1 do
        su.emit(items[index])
      end
    end },
  }
  return path
end

local function reading(ending)
  return {
    name = "`su.rows` of `" .. ending .. "`", unit = "rows", sizes = SIZES,
    make = function(count)
      local items, cents = shop.items(count)
      return { file = files.write(items, "rows-" .. count .. ending), expected = cents }
    end,
    run = function(input) return cents_in(input.file) end,
  }
end

local function writing(ending)
  return {
    name = "Output to `" .. ending .. "`", unit = "rows", sizes = SIZES, read_back = cents_in,
    make = function(count)
      local items, cents = shop.items(count)
      return { items = items, expected = cents }
    end,
    run = function(input) return files.write(input.items, input.output .. ending) end,
  }
end

files.workloads = {
  reading ".csv", reading ".json", reading ".xlsx",
  writing ".csv", writing ".xlsx", writing ".db", writing ".json", writing ".jsonl.gz",
}

return files
