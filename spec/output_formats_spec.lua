-- The formats of -o other than CSV, as Python reads them.
local Output = require "su.formats.output"
local jobs = require "spec.support.jobs"
local json = require "su.json"
local servers = require "spec.support.servers"
local system = require "spec.support.system"
local tables = require "spec.support.tables"

local NULL = json.null

local function wide(count)
  local record = {}
  for index = 1, count do
    record[("c%05d"):format(index)] = index
  end
  return record
end

local function listing(folder)
  return (system.check { "ls", "-A", system.path(folder) }:gsub("\n", " "))
end

describe("a workbook", function()
  it("has typed cells and no formulas, and keeps any text", function()
    local texts = { "007", "=1+1", "1e5", "a\0b\1c\r\n", "_x0041_x0042_", "\u{FFFF}", " <r>&</r> ", "<r><t>x</t></r>" }
    local records = { { a = 19.99, b = true, c = 999999999999999, d = json.decode("1234567890123456789") } }
    for _, text in ipairs(texts) do
      table.insert(records, { a = text })
    end
    table.insert(records, { a = { "\255" }, b = "\255", c = NULL })
    local file = tables.read((tables.write("out.xlsx", records)))
    assert.same({ "a", "b", "c", "d", "b_encoding" }, file.rows[1])
    assert.same({ 19.99, true, 999999999999999, "1234567890123456789", NULL }, file.rows[2])
    assert.equal("nbnsn", file.types[2])
    for index, text in ipairs(texts) do
      assert.same({ text, "snnnn" }, { file.rows[index + 2][1], file.types[index + 2] })
    end
    assert.same({ '["\u{FFFD}"]', "/w==", NULL, NULL, "base64" }, file.rows[#file.rows])
    assert.same({ "A2", 10, 21 }, { file.frozen, file.widths[2], file.widths[4] })
  end)

  it("says what it has cut, counting characters as Excel does", function()
    local records = { { a = ("é"):rep(32767) }, { a = ("\u{1F600}"):rep(16384) }, { a = ("x"):rep(45000) } }
    local path, said = tables.write("out.xlsx", records)
    assert.matches("32,767 characters in a cell, and 2 cells have more %(first a in row 3%).* cut off; a .csv", said)
    local rows = { { "a" }, { records[1].a }, { ("\u{1F600}"):rep(16383) }, { ("x"):rep(32767) } }
    assert.same(rows, tables.read(path).rows)
  end)

  it("says so where columns do not fit #slow", function()
    local path, said = tables.write("out.xlsx", { wide(16385) })
    assert.matches("16,384 columns, and there are 16385. The rest is left out", said)
    assert.equal(16384, #tables.read(path).rows[2])
  end)

  it("goes on in another sheet after Excel's last row #slow #unsanitized", function()
    local path, said = tables.write("out.xlsx", { ('{"a":1}\n'):rep(1048574), { a = 2 }, { a = 3 } })
    assert.matches("1,048,576 rows in a sheet, and there are 1048577", said)
    local function ending(sheet)
      return system.check { "sh", "-c", 'unzip -p "$0" xl/worksheets/sheet$1.xml | tail -c 400', path, sheet }
    end
    assert.matches('"A1048576"[^>]*><v>2</v></c></row></sheetData>', ending(1))
    assert.matches('<t>a</t>.*"A2"[^>]*><v>3</v></c></row></sheetData>', ending(2))
  end)
end)

describe("a database", function()
  it("has typed columns, and tells apart names that differ in case", function()
    local long = json.decode("9007199254740993")
    local file, broad, empty = tables.read(tables.write("out.db", {
      { Status = "007", status = 200, ['a "b"'] = 0.1 + 0.2, id = long, mixed = "1", ok = true, x = { y = { 1 } } },
      { Status = "a\0b", ['a "b"'] = 5, id = 0.5, mixed = 1, ok = false, status = NULL },
    }), tables.write("wide.sqlite", { wide(2001), { c00001 = 1 } }), (tables.write("empty.db", {})))
    assert.same({
      { 'a "b"', "id", "mixed", "ok", "Status_2", "status", "x.y" },
      { 0.1 + 0.2, long, "1", 1, "007", 200, "[1]" },
      { 5, 0.5, 1, 0, "a\0b", NULL, NULL },
    }, file.rows)
    assert.same({ "REAL", "NUMERIC", "", "BOOLEAN", "TEXT", "INTEGER", "TEXT" }, file.types)
    assert.same({ 1999, '{"c02000":2000,"c02001":2001}' }, { broad.rows[2][1999], broad.rows[2][2000] })
    assert.same({ "other_columns", NULL }, { broad.rows[1][2000], broad.rows[3][2000] })
    assert.same({ { "url" } }, empty.rows)
  end)
end)

describe("an output's name", function()
  it("gives an array for .json, even with no records", function()
    local path = tables.write("a.json", { { a = 1 }, { b = json.array() } })
    assert.equal('[\n{"a":1},\n{"b":[]}\n]\n', system.read(path))
    assert.equal("[]\n", system.read((tables.write("b.JSON", {}))))
  end)

  it("gives JSON Lines where it promises nothing else", function()
    for _, name in ipairs { "a.ndjson", "a.txt", "a.out", "a", "a.2027-01-02", "a.1", "a.v2", "tmp.Xk3fLq09Za" } do
      assert.equal('{"a":1}\n', system.read((tables.write(name, { { a = 1 } }))))
    end
    Output.new("/dev/null"):close()
  end)

  it("is refused where we cannot write it, and nothing is made", function()
    for _, ending in ipairs { "parquet", "xls", "ods", "xml", "zip", "7z", "zst", "xlsx.gz", "tar.gz" } do
      local path = system.path("new/a." .. ending)
      assert.error_matches(function() Output.new(path) end, "cannot write ." .. ending .. " files", nil, true)
    end
    assert.equal("", system.check { "find", system.path(""), "-name", "new" })
  end)
end)

describe("a job's output in each format #binary", function()
  local NAMES = { "a/b/p.xlsx", "a/b/p.db", "a/b/p.json", "a/b/p.jsonl.gz", "a/b/p.tsv" }

  it("is resumed, is not written over once edited, and leaves only its job beside it", function()
    local sim, list, expected = servers.sim { page_bytes = 200 }, jobs.list(6), {}
    local function fetch(name, ...)
      return sim:run { "fetch", "--concurrency", 1, "-i", list, "-o", name, ... }
    end
    for _, name in ipairs(NAMES) do
      assert.same({ 4, 0 }, { fetch(name, "--max-credits", 3).code, fetch(name).code })
      table.insert(expected, (("@ @.job "):gsub("@", name:sub(5))))
    end
    assert.equal(6 * #NAMES, sim:stats().billed)
    for _, file in ipairs { tables.read((table.unpack or unpack)(NAMES)) } do
      assert.equal(table.concat(jobs.urls(6), " "), tables.column(file, "url"))
    end
    assert.equal(#table.concat(expected), #listing("a/b"))

    for _, name in ipairs(NAMES) do
      local edited = system.read(system.path(name)):sub(1, -2) .. "!"
      system.write(name, edited)
      assert.matches("was changed", fetch(name):err())
      assert.equal(edited, system.read(system.path(name)))
    end
    system.write("theirs.xlsx", "PK")
    assert.matches("already exists", fetch("theirs.xlsx"):err())
    assert.same({ 2, 6 * #NAMES }, { fetch("p.parquet").code, sim:stats().billed })
  end)

  it("is left as it was by a kill, and is written by the next run", function()
    local sim, urls = servers.sim { page_bytes = 200, latency = 1000 }, jobs.urls(3, "sim_latency=0")
    local fetch = { "fetch", "--gate", "process", "--concurrency", 1, "-o", "p.db" }
    sim:run(system.words(fetch, urls[1]))
    local before = system.read(system.path("p.db"))
    table.insert(urls, "https://site.test/slow") -- of the same site, so that it is sent last
    local killed = sim:start(system.words(fetch, urls))
    system.eventually(function() return sim:stats().requests == 4 end)
    killed:signal("kill"):wait()
    assert.is_true(before == system.read(system.path("p.db")))
    sim:set { latency = 0 }
    assert.same({ 0, 5 }, { sim:run(system.words(fetch, urls)).code, sim:stats().requests })
    assert.equal(table.concat(urls, " "), tables.column(tables.read("p.db"), "url"))
  end)

  it("says where the whole of a long page is", function()
    local said = servers.sim { page_bytes = 45000 }:run { "fetch", "-q", "-o", "p.xlsx", "https://a.test/" }:err()
    assert.matches("32,767 .*%(body in row 2%).*a .csv or .db output would have it all", said)
    assert.at_least(45000, #system.check { system.bin, "show", "p.xlsx", "https://a.test/" })
  end)

  it("stays whole at every size of a full disk #namespace", function()
    system.write("many.lua", [[
      local su = require "su"
      for n = 1, tonumber(arg[1]) do su.emit { a = n, b = n, c = n, d = n, e = "x" } end]])
    local sweep = [[
      mount -t tmpfs tmpfs disk
      for size in $(seq 100 48 2000); do
        mount -o remount,size=9m disk && rm -rf disk/* && "$0" -q -o disk/$1 many.lua 1 && cp disk/$1 old
        mount -o remount,size=${size}k disk
        if "$0" -q --fresh -o disk/$1 many.lua 3000; then cp disk/$1 whole-$1; exit; fi
        cmp old disk/$1 && [ ! -e disk/$1.job-part ] || exit 1
      done; exit 1]]
    system.check { "mkdir", system.path("disk") }
    for _, name in ipairs { "p.xlsx", "p.db", "p.json" } do
      local process = system.run { "unshare", "-rm", "sh", "-c", sweep, system.bin, name }
      assert.equal(0, process.code, process:err())
      assert.matches("cannot write disk/" .. name, process:err())
      assert.equal(3001, #tables.read("whole-" .. name).rows)
    end
  end)
end)
