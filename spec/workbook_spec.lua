-- Reading .xlsx workbooks, which openpyxl makes.
local input = require "su.formats.input"
local json = require "su.json"
local rows = require "su.formats.rows"
local system = require "spec.support.system"

local A, B, C = "https://a.example/1", "https://b.example/2", "https://c.example/3"

-- A value, its format, and how it is shown.
local FORMATS = {
  { 4006381333931, "General", "4006381333931" },
  { 4006381333931, "0.00E+00", "4006381333931" },
  { 1e20, "General", "100000000000000000000" },
  { 0.1 + 0.2, "General", "0.3" },
  { -0.00001234, "General", "-0.00001234" },
  { 7, "00000", "00007" },
  { 123456789, "000-00-0000", "123-45-6789" },
  { 2.675, "0.00", "2.68" },
  { 999.996, "#,##0.00", "1,000.00" },
  { -0.001, "0.00", "0.00" },
  { 0.5, "#.##", ".5" },
  { 0.155, "0%", "16%" },
  { -0.07, "0.0%", "-7.0%" },
  { 1234567, '0.0,,"M"', "1.2M" },
  { 0.00012345, "0.00E+00", "1.23E-04" },
  { -1234.5, "#,##0.00_);[Red](#,##0.00)", "(1,234.50)" },
  { 19.9, "#,##0.00\\ [$€-407]", "19.90 €" },
  { 0, '0;-0;"none";@', "none" },
  { 5551234, "[<=9999999]###-####;(###) ###-####", "555-1234" },
  { 1.5, "# ?/?", "1.5" },
  { 46389, "mm-dd-yy", "2027-01-02" },
  { 46389, "dd.mm.yyyy", "02.01.2027" },
  { 46389, "dddd, d mmm yy", "Saturday, 2 Jan 27" },
  { 46389.5625, "m/d/yyyy h:mm AM/PM", "1/2/2027 1:30 PM" },
  { 46389.99999999, "yyyy-mm-dd hh:mm:ss", "2027-01-03 00:00:00" },
  { 59, "yyyy-mm-dd", "1900-02-28" },
  { 61, "yyyy-mm-dd", "1900-03-01" },
  { 1.5, "[h]:mm", "36:00" },
  { 61.25 / 86400, "mm:ss.00", "01:01.25" },
  { -1, "yyyy-mm-dd", "-1" },
}

local files = {}

local function reader(name)
  local chunks = { files[name] }
  return function() return table.remove(chunks) end
end

local function all(next_row)
  local list = {}
  for row in next_row do
    list[#list + 1] = row
  end
  return list
end

local function listed(name, given)
  return all(input.rows(reader(name), name, given))
end

local function table_of(name, given)
  return all(rows.read(reader(name), name, given or {}))
end

local function refusal(name, given)
  local ok, err = pcall(listed, name, given)
  assert(not ok and err.input_error, tostring(err))
  return err.message
end

describe("a workbook", function()
  lazy_setup(function()
    system.write("formats.json", json.encode(FORMATS))
    system.check { "/usr/bin/python3", system.root .. "/spec/support/workbooks.py" }
    for name in require("lfs").dir(system.path("")) do
      files[name] = name:find("^%w") and system.read(system.path(name))
    end
  end)

  it("gives links below a title, and bad rows with their place", function()
    local found = listed("links.xlsx")
    assert.same({ A, 4, { Code = "007", Product = "Hat", Group = "Heads" } },
      { found[1].url, found[1].line, found[1].data })
    assert.same({ B, "Heads" }, { found[2].url, found[2].data.Group })
    assert.same({ "https://a.example/9", "Cap" }, { found[3].url, found[3].data.Product })
    assert.equal('links.xlsx:8: "no link" does not start with http:// or https://', found[4].problem)
    assert.same({ B, 5 }, { found[5].url, #found })
    assert.equal("https://s.test/007", listed("links.xlsx", { url_template = "https://s.test/{code}" })[1].url)
    assert.equal(A .. "?x=1", listed("links.xlsx", { url_template = "{product}?x=1" })[1].url)
    assert.same({ Code = "007", Product = "Hat", Product_url = A, Group = "Heads" }, table_of("links.xlsx")[1])
  end)

  it("shows numbers and dates by their formats", function()
    local found = table_of("formats.xlsx")
    assert.equal(#FORMATS, #found)
    for index, case in ipairs(FORMATS) do
      assert.equal(case[3], found[index].shown, case[2])
    end
    for _, name in ipairs { "1904.xlsx", "iso.xlsx" } do
      assert.same({ { day = "2027-01-02", yes = "TRUE", price = "19.50" } }, table_of(name))
      assert.same({ { day = "2027-01-02", yes = true, price = 19.5 } }, table_of(name, { typed = true }))
    end
  end)

  it("reads rich and inline text, cached values, errors and shared formulas", function()
    local found = listed("by_hand.xlsx")
    assert.same({ A, "a b\n&_x0041_" }, { found[1].url, found[1].data.n })
    assert.same({ "https://b.example/1", "#N/A" }, { found[2].url, found[2].data.n })
    assert.equal("by_hand.xlsx:4: a cell refers to a text that the workbook lacks", found[3].problem)
    assert.same({ C .. "#top", 900000000, "4006381333931" }, { found[4].url, found[4].line, found[4].data.n })
  end)

  it("keeps texts and links apart that do not fit in memory", function()
    local found = listed("many.xlsx")
    assert.equal(600, #found)
    for number, row in ipairs(found) do
      assert.same({ C .. "#" .. number, number }, { row.url, tonumber(row.data.column_1:match("%d+")) })
    end
  end)

  it("takes the one visible sheet with URLs, or the one that is named", function()
    assert.equal(A, listed("one.xlsx")[1].url)
    assert.equal('two.xlsx: any of the sheets "Übersicht", "More" could be meant; choose one with --sheet NAME',
      refusal("two.xlsx"))
    for sheet, url in pairs { ["üBERSICHT"] = A, [2] = A, ["4"] = B, old = C } do
      assert.equal(url, listed("two.xlsx", { sheet = sheet })[1].url)
    end
    assert.matches('no sheet "x"; the sheets are "Notes", "Übersicht", "Empty", "More"',
      refusal("two.xlsx", { sheet = "x" }))
    assert.matches("two.xlsx[Notes]: no URL found", refusal("two.xlsx", { sheet = 1 }), 1, true)
  end)

  it("goes on in the sheets that su-lua adds to a full one", function()
    assert.same({ { url = A }, { url = B } }, table_of("full.xlsx"))
  end)

  it("is refused if it is something else, damaged or too large", function()
    files["half.xlsx"] = files["links.xlsx"]:sub(1, 2000)
    for name, cause in pairs {
      ["sheet.ods"] = "OpenDocument", ["other.zip"] = "no .xlsx workbook", ["half.xlsx"] = "damaged or cut short",
      ["cut.xlsx"] = "cut short", ["long.xlsx"] = "longer than 1 MiB", ["bomb.xlsx"] = "more than 200 times",
      ["styled.xlsx"] = "larger than 32 MiB", ["parts.xlsx"] = "more than 10000 parts",
    } do
      assert.matches(cause, refusal(name))
    end
  end)

  it("is fetched with parameters from its columns #binary", function()
    local function fetch(words)
      return system.run(system.words({ system.bin, "--sim", "fetch", "-q" }, words))
    end
    local watchlist = fetch { "-i", system.root .. "/examples/watchlist.xlsx", "--dry-run" }
    assert.matches("^12 URLs", watchlist:out())

    local list = system.write("items.csv", "item,country\n1,\n2,de\n3,Germany\n")
    local given = { "-i", list, "--url-template", "https://shop.test/product/{item}", "--param-column" }
    local process, outcomes = fetch(system.words(given, { "proxy_country=country" })), {}
    for line in process:out():gmatch("[^\n]+") do
      local record = json.decode(line)
      outcomes[tonumber(record.item)] = record.ok or record.error.kind
    end
    assert.same({ true, true, "invalid_request" }, outcomes)
    process = fetch(system.words(given, { "proxy_contry=country" }))
    assert.same({ 2, "" }, { process.code, process:out() })
    assert.matches("proxy_contry", process:err())
  end)
end)
