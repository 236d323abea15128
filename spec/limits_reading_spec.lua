-- The limits of docs/limits.md on reading pages and files, where no other file meets them in passing.
local html = require "su.html"
local limits = require "su.formats.input.limits"
local rows = require "su.formats.rows"
local sitemap_entries = require "su.sitemap.entries"
local su = require "su"
local system = require "spec.support.system"

local MEGABYTE = 2 ^ 20

local function numbered(pattern, count)
  local parts = {}
  for number = 1, count do
    parts[number] = pattern:gsub("#", number)
  end
  return table.concat(parts)
end

local function ld(text)
  return '<script type="application/ld+json">' .. text .. "</script>"
end

local function gzipped(bytes)
  return system.check { "gzip", "-c", system.write(nil, bytes) }
end

local function megabytes_of_spaces(count)
  return gzipped((" "):rep(MEGABYTE)):rep(count)
end

-- Gives `start`, and then `more` so many times.
local function reader(start, more, times)
  local given = -1
  return function()
    given = given + 1
    return given == 0 and start or given <= times and more or nil
  end
end

local function refusal(...)
  local fine, err = pcall(function(...)
    for _ in rows.read(...) do end
  end, ...)
  return not fine and err.message
end

describe("a limit holds for", function()
  it("the attributes of an XML element", function()
    local xml = require "su.xml"
    assert.truthy(xml.parse("<a" .. numbered(' a#=""', 2048) .. "/>"))
    assert.matches("more than 2048 attributes", select(2, xml.parse("<a" .. numbered(' a#=""', 2049) .. "/>")))
  end)

  it("the size of XML", function()
    assert.matches("64 MiB", select(2, require("su.xml").parse((" "):rep(1024):rep(64 * 1024 + 1))))
  end)

  it("a saved page", function()
    local file = system.write("page.html.gz", megabytes_of_spaces(65))
    assert.error_matches(function() su.test(function() end, { url = "https://a.test/", file = file }) end, "64 MiB")
  end)

  it("a line of a list of URLs that is read as a sitemap", function()
    local next_entries = sitemap_entries.of { body = "https://a.test/\n" .. ("x"):rep(200000) }
    local entries, problem
    repeat
      entries, problem = next_entries()
    until not entries
    assert.matches("far too long", problem)
  end)

  it("an unpacked sitemap #slow #unsanitized", function()
    local next_entries = sitemap_entries.of { body = gzipped("<urlset>") .. megabytes_of_spaces(256) }
    local entries, problem
    repeat
      entries, problem = next_entries()
    until not entries
    assert.matches("more than 256 MiB", problem)
  end)

  it("the values in a script", function()
    assert.equal(100, #html.parse(ld(numbered('{"n":#}', 101))):json_ld())
    local function data_after(count)
      return html.parse("<script>" .. ("data = f();"):rep(count) .. "data = [7]</script>"):script_json("data")
    end
    assert.same({ { 7 } }, { data_after(31), (data_after(32)) })
  end)

  it("what a page declares of products", function()
    local function product(others, offers, sku)
      local own = ('{"@type":"Product","name":"Blue Mug","sku":"%s","offers":[%s{"price":5}]}'):format(
        ("x"):rep(sku), ('{"name":"none"},'):rep(offers))
      local declared = ld("[" .. numbered('{"@type":"Product","name":"Plate #"},', others) .. own .. "]")
      return html.parse("<title>Blue Mug</title><h1>Blue Mug</h1>" .. declared):product() or {}
    end
    assert.same({ 5 }, { product(499, 0, 1).price, product(500, 0, 1).price })
    assert.same({ 5 }, { product(0, 999, 1).price, product(0, 1000, 1).price })
    assert.same({ ("x"):rep(4096) }, { product(0, 0, 4096).sku, product(0, 0, 4097).sku })
  end)

  it("the digits of a price", function()
    assert.same({ 999999999999999 }, { su.price(("9"):rep(15)), (su.price(("9"):rep(16))) })
  end)

  it("a row of a table, whose limit is lowered here to spare the memory", function()
    assert.equal(512 * MEGABYTE, limits.page_row_bytes)
    finally(function() limits.page_row_bytes = 512 * 1024 * 1024 end)
    limits.page_row_bytes = 10000
    assert.is_false(refusal(reader("a,b\n1,", "xxxxxxxxx", 1000), "a.csv", {}))
    assert.matches("longer than", refusal(reader("a,b\n1,", "xxxxxxxxxxx", 1000), "a.csv", {}))
  end)

  it("a workbook's file", function()
    local tmpfile = stub(io, "tmpfile", function() return io.open("/dev/null", "w") end)
    finally(function() tmpfile:revert() end)
    assert.matches("larger than 2048 MiB", refusal(reader("PK\3\4", ("x"):rep(MEGABYTE), 2048), "a.xlsx", {}))
  end)

  it("a workbook's number formats and formulas", function()
    local compile = require("su.formats.input.workbook.number_format").compile
    assert.same({ 255, 1 }, { #compile(("0"):rep(255), false)("7"), #compile(("0"):rep(256), false)("7") })
    local formula, link = require "su.formats.input.workbook.formula", 'HYPERLINK("https://a.test/")'
    assert.is_true(formula.is_link(link .. (" "):rep(8192 - #link)))
    assert.is_false(formula.is_link(link .. (" "):rep(8193 - #link)))
  end)

  it("the column names that diff knows", function()
    local columns = require("su.compare.columns").new()
    for number = 1, 20001 do
      columns:add("c" .. number)
    end
    assert.same({ "c20000" }, { columns:find("c20000"), columns:find("c20001") })
  end)
end)
