-- The workloads that only the command line offers. run.lua says what a workload is.
local files = require "bench.features.files"
local shop = require "bench.features.shop"
local su = require "su"
local system = require "spec.support.system"

local SIZES = { 200, 2000 }

local function count_rows(is_right)
  return function(path)
    local count = 0
    for row in su.rows(path) do
      count = count + (is_right(row) and 1 or 0)
    end
    return count
  end
end

local function list_of(pattern)
  return function(count)
    shop.save("desk.html", shop.page("cards", shop.items(20)))
    shop.save("list.csv", "item,Country\n" .. shop.lines(shop.items(count), { "$id,US", "$id,DE" }))
    return { template = pattern, expected = count }
  end
end

local function fetch(input, ...)
  return system.words({ "fetch", "--concurrency", 50, "-i", "list.csv", "--url-template", input.template }, { ... })
end

local DESKS, PAGES = list_of "https://files.test/desk.html?copy={item}", list_of "https://open-1.test/p/{item}"

return {
  {
    name = "`fetch --select --extract`", unit = "pages", sizes = SIZES, make = DESKS,
    command = function(input)
      return fetch(input, "--select", "home=nav a@href", "--extract", "product", "-o", input.output .. ".csv")
    end,
    read_back = count_rows(function(row) return row.price == "249.5" and row.home == "https://files.test/" end),
  },
  {
    name = "`fetch --param-column -v --log`", unit = "pages", sizes = SIZES, make = PAGES,
    command = function(input)
      return fetch(input, "--param-column", "proxy_country=Country", "-v", "--log", input.output .. ".log", "-o",
        input.output .. ".jsonl")
    end,
    read_back = count_rows(function(row) return row.ok end),
  },
  {
    name = "`show --json`", unit = "failures", sizes = SIZES, make = list_of "https://a.test/{item}?sim_status=404",
    command = function(input)
      system.run(system.words({ system.bin, env = input.env }, fetch(input, "-o", input.output .. ".jsonl")))
      return { "show", "--json", input.output .. ".jsonl" }
    end,
    read_printed = function(text) return select(2, text:gsub('"url":', "")) end,
  },
  {
    name = "`shell`, selecting once", unit = "items", sizes = { 200, 20000 },
    make = function(count)
      return { url = shop.save("shell.html", shop.page("cards", shop.items(count))), expected = count }
    end,
    command = function(input) return { "shell", input.url, input = '"found " .. #page:html():select(".item")\n' } end,
    read_printed = function(text) return tonumber(text:match("found (%d+)")) end,
  },
  {
    name = "`diff`", unit = "rows", sizes = { 2000, 20000 },
    make = function(count)
      local items = shop.items(count)
      local old = files.write(items, ("old-%d.csv"):format(count))
      for index = 10, count, 10 do
        items[index].cents = items[index].cents + 1
      end
      return { old = old, new = files.write(items, ("new-%d.jsonl"):format(count)), expected = count / 10 }
    end,
    command = function(input)
      return { "diff", input.old, input.new, "--key", "id", "-o", input.output .. ".csv" }
    end,
    read_back = count_rows(function(row) return row["new.cents"] - row["old.cents"] == 1 end),
  },
}
