-- Runs the scripts in examples/ against the simulator.
local jobs = require "spec.support.jobs"
local system = require "spec.support.system"

local function run(name, output, argument)
  return system.check(system.words({ system.bin, "--sim" }, output and { "-o", output } or {},
    { system.root .. "/examples/" .. name .. ".lua", argument }))
end

local function values(text, field)
  local records = jobs.records(text)
  local list = {}
  table.sort(records, function(a, b) return (a.url or a.keyword) < (b.url or b.keyword) end)
  for index, record in ipairs(records) do
    list[index] = record[field]
  end
  return list
end

describe("the example #binary", function()
  it("shop makes a CSV of 60 products", function()
    run("shop", "shop.csv")
    local csv = system.read(system.path("shop.csv"))
    assert.matches("^\239\187\191sku,name,price,url\r\n", csv)
    assert.equal(60, select(2, csv:gsub(",[%d.]+,https://shop.test/product/%d+\r\n", "")))
    assert.matches("'=", csv)
  end)

  it("prices keeps the spreadsheet's columns", function()
    assert.same(
      { "007", "008", "009" },
      values(run("prices", nil, system.root .. "/examples/products.csv"), "Our code")
    )
  end)

  it("search_ranks finds the site", function()
    local ranks = values(run "search_ranks", "rank")
    assert.equal(3, #ranks)
    assert.at_most(10, math.max(ranks[1], ranks[2], ranks[3]))
  end)

  it("images fills a folder", function()
    run("images", "images/")
    local files = values(system.read(system.path("images/index.jsonl")), "file")
    assert.same({ 12, "\137PNG" }, { #files, system.read(system.path("images/" .. files[1])):sub(1, 4) })
  end)

  it("country_rotation gets through from the third country", function()
    assert.same({ 4 }, values(run "country_rotation", "attempts"))
  end)

  it("escalation pays what each page needs", function()
    assert.same({ 1, 5, 25 }, values(run "escalation", "credits"))
  end)

  it("failover uses the second provider for one page", function()
    assert.same({ "zenrows", "scrapeunblocker" }, values(run "failover", "provider"))
  end)
end)
