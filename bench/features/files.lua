-- The workloads that read and write tables. run.lua says what a workload is.
local shop = require "bench.features.shop"
local su = require "su"

local SIZES, ROWS_A_PAGE = { 200, 10000 }, 100

local function cents_in(path)
  local total = 0
  for row in su.rows(path) do
    total = total + tonumber(row.cents)
  end
  return total
end

-- Writes the items as a crawl does, some from each page.
local function write(items, path)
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
    name = "`su.rows`, of `" .. ending .. "`", unit = "rows", sizes = SIZES,
    make = function(count)
      local items, cents = shop.items(count)
      return { file = write(items, "rows-" .. count .. ending), expected = cents }
    end,
    run = function(input) return cents_in(input.file) end,
  }
end

local function writing(ending)
  return {
    name = "A crawl's output, to `" .. ending .. "`", unit = "rows", sizes = SIZES, read_back = cents_in,
    make = function(count)
      local items, cents = shop.items(count)
      return { items = items, expected = cents }
    end,
    run = function(input) return write(input.items, input.output .. ending) end,
  }
end

return {
  reading ".csv", reading ".json", reading ".xlsx",
  writing ".csv", writing ".xlsx", writing ".db", writing ".json", writing ".jsonl.gz",
  {
    name = "`fetch --select --extract`", unit = "pages", sizes = { 200, 2000 },
    make = function(count)
      local url, urls = shop.save("desk.html", shop.page("cards", shop.items(20))), {}
      for index = 1, count do
        urls[index] = url .. "?copy=" .. index
      end
      shop.save("desks.txt", table.concat(urls, "\n"))
      return { expected = count }
    end,
    command = function(input)
      return {
        "fetch", "--concurrency", 50, "-i", "desks.txt", "--select", "home=nav a@href", "--extract", "product",
        "-o", input.output .. ".csv",
      }
    end,
    read_back = function(path)
      local count = 0
      for row in su.rows(path) do
        count = count + (row.price == "249.5" and row.home == "https://files.test/" and 1 or 0)
      end
      return count
    end,
  },
  {
    name = "`diff`", unit = "rows", sizes = { 2000, 20000 },
    make = function(count)
      local items = shop.items(count)
      local old = write(items, ("old-%d.csv"):format(count))
      for index = 10, count, 10 do
        items[index].cents = items[index].cents + 1
      end
      return { old = old, new = write(items, ("new-%d.jsonl"):format(count)), expected = math.floor(count / 10) }
    end,
    command = function(input)
      return { "diff", input.old, input.new, "--key", "id", "-o", input.output .. ".csv" }
    end,
    read_back = function(path)
      local cents = 0
      for row in su.rows(path) do
        cents = cents + row["new.cents"] - row["old.cents"]
      end
      return cents
    end,
  },
}
