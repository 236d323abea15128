-- Writing records as CSV.
local csv = require "su.formats.csv"
local input = require "su.formats.input"
local json = require "su.json"

local function each(records)
  return function()
    local i = 0
    return function()
      i = i + 1
      return records[i]
    end
  end
end

local function written(records, first_columns)
  local batches = {}
  csv.write(each(records), function(text) batches[#batches + 1] = text end, first_columns)
  return table.concat(batches), batches
end

local function cell_for(value)
  return written({ { a = value, b = 1 } }):match("a,b\r\n(.*),1\r\n$")
end

describe("csv.write", function()
  it("orders columns: the given ones, url, then by appearance and alphabet", function()
    local records = { { b = 1, url = "u", C = 2, a = 3, sku = "s" }, { late = 4, also = 5 } }
    assert.equal("sku,url,a,b,C,also,late\r\ns,u,3,1,2,,\r\n,,,,,5,4\r\n", written(records, { "absent", "sku", "sku" }))
  end)

  it("writes only the given columns when there are no records", function()
    assert.equal("sku,url\r\n", written({}, { "sku", "url" }))
    assert.equal("", written({}))
  end)

  it("flattens objects and writes lists as JSON", function()
    assert.equal('error.kind,tags\r\nblocked,"[""a"",true]"\r\n',
      written { { error = { kind = "blocked" }, tags = { "a", true } } })
  end)

  it("keeps apart columns that get the same name", function()
    assert.equal("a.b,a.b_3,a,a.b_2\r\n1,2,,\r\n,,3,4\r\n",
      written { { ["a.b"] = 1, a = { b = 2 } }, { a = 3, ["a.b_2"] = 4 } })
  end)

  it("writes what is nested past 16 levels as JSON, and raises on a cycle", function()
    local deep, cycle = { a = true }, {}
    for _ = 1, 16 do
      deep = { a = deep }
    end
    assert.equal(("a."):rep(15) .. 'a\r\n"{""a"":true}"\r\n', written { deep })
    cycle.self = cycle
    assert.has_error(function() written { cycle } end)
  end)

  it("writes numbers exactly", function()
    local numbers = { [5.0] = "5", [-5] = "-5", [19.99] = "19.99", [0.1 + 0.2] = "0.30000000000000004",
      [2 ^ 53] = "9007199254740992", [-1.5e-9] = "-1.5e-09", [1e300] = "1e+300", [-math.huge] = "" }
    for number, text in pairs(numbers) do
      assert.equal(text, cell_for(number * 1.0))
    end
    local suffix = rawget(_G, "jit") and "LL" or ""
    for _, integer in ipairs { "0", "9223372036854775807", "-9007199254740993" } do
      assert.equal(integer, cell_for(assert(load("return " .. integer .. suffix))()))
    end
  end)

  it("writes booleans as words and null as nothing", function()
    assert.same({ "true", "false", "" }, { cell_for(true), cell_for(false), cell_for(json.null) })
  end)

  it("keeps formulas as text, and negative numbers as numbers", function()
    for _, text in ipairs { "=1+1", "+cmd", "-2+3", "@x", "-", "-5." } do
      assert.equal("'" .. text, cell_for(text))
    end
    assert.same({ "\"'\tx\"", "\"'\rx\"", "' =1" }, { cell_for("\tx"), cell_for("\rx"), cell_for(" =1") })
    assert.same({ "-5", "-5.25", "a=1" }, { cell_for("-5"), cell_for("-5.25"), cell_for("a=1") })
    assert.equal("'=x\r\n1\r\n", written { { ["=x"] = 1 } })
  end)

  it("quotes only what needs it", function()
    assert.same({ '"a,b"', '"a""b"', '"a\nb"', '"a;=1"', '" a"', "a b" },
      { cell_for("a,b"), cell_for('a"b'), cell_for("a\nb"), cell_for("a;=1"), cell_for(" a"), cell_for("a b") })
    assert.equal('"ID"\r\n""\r\n', written { { ID = "" } })
  end)

  it("starts with a byte-order mark only if some text is not ASCII", function()
    assert.equal("\u{FEFF}a\r\nx\r\né\r\n", written { { a = "x" }, { a = "é" } })
    assert.equal("\u{FEFF}é\r\n1\r\n", written { { ["é"] = 1 } })
    assert.matches("^\u{FEFF}", written { { a = { "é" } } })
  end)

  it("writes in batches that read back the same", function()
    local records = {}
    for i = 1, 3000 do
      records[i] = { url = "https://a.example/" .. i .. ",x", note = 'é, "so"\nand so; ' .. i }
    end
    local _, batches = written(records)
    assert.at_least(2, #batches)
    assert.at_most(66 * 1024 - 1, #batches[1])
    local read_back = {}
    for row in input.rows(each(batches)(), "out.csv") do
      read_back[#read_back + 1] = { url = row.url, note = row.data.note }
    end
    assert.same(records, read_back)
  end)

  it("raises rather than drop a column that the first pass did not see", function()
    local passes = { each { { a = 1 } }, each { { a = 1, b = 2 } } }
    local function growing() return table.remove(passes, 1)() end
    assert.error_matches(function() csv.write(growing, function() end) end, "changed between passes")
  end)
end)
