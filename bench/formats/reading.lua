-- Times `su.input` on a file that another program wrote.
local measure = require "bench.measure"
local sqlite = require "su.native.sqlite"
local system = require "spec.support.system"

local READ = [[
  local count = 0
  for row in require("su").input(arg[1]) do
    count = count + (row.url and 1 or 0)
  end
  assert(count == tonumber(arg[2]), count)
]]

-- The workbook is as Excel saves it: every text is shared, and every row has a link.
local ZIP = [[
import sys, zipfile
with zipfile.ZipFile(sys.argv[1], "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
    for name in sys.argv[2:]:
        archive.write(name, name.replace("+", "/"))
]]

local function write(name, count, ...)
  local file = assert(io.open(system.path(name), "w"))
  for _, part in ipairs { ... } do
    for number = 1, part:find("@") and count or 1 do
      file:write((part:gsub("@", number)))
    end
  end
  file:close()
  return name
end

local function relation(id, kind, target)
  return ('<Relationship Id="%s" Type="office/%s" Target="%s"/>'):format(id, kind, target)
end

local function make_workbook(name, count)
  system.check { "/usr/bin/python3", "-c", ZIP, name,
    write("_rels+.rels", 1, "<Relationships>", relation("b", "officeDocument", "book.xml"), "</Relationships>"),
    write("book.xml", 1, '<workbook><sheets><sheet name="S" r:id="s"/></sheets></workbook>'),
    write("_rels+book.xml.rels", 1, "<Relationships>", relation("s", "worksheet", "sheet.xml"),
      relation("t", "sharedStrings", "texts.xml"), "</Relationships>"),
    write("texts.xml", count, "<sst><si><t>url</t></si>", "<si><t>Product @</t></si>", "</sst>"),
    write("_rels+sheet.xml.rels", count, "<Relationships>", relation("r@", "hyperlink", "https://shop.test/p/@"),
      "</Relationships>"),
    write("sheet.xml", count, '<worksheet><sheetData><row r="1"><c r="B1" t="s"><v>0</v></c></row>',
      '<row r="@0"><c r="A@0"><v>@</v></c><c r="B@0" t="s"><v>@</v></c><c r="C@0"><v>19.99</v></c></row>',
      "</sheetData><hyperlinks>", '<hyperlink ref="B@0" r:id="r@"/>', "</hyperlinks></worksheet>"),
  }
end

local OBJECT = '{"sku":"@","url":"https://shop.test/p/@","price":19.99}'

local MAKERS = {
  [".csv"] = function(name, count) write(name, count, "sku,url,price\n", "@,https://shop.test/p/@,19.99\n") end,
  [".jsonl"] = function(name, count) write(name, count, OBJECT .. "\n") end,
  [".jsonl.gz"] = function(name, count)
    system.check { "gzip", "-1", write(name:gsub("%.gz$", ""), count, OBJECT .. "\n") }
  end,
  [".json"] = function(name, count) write(name, count, "[", OBJECT .. ",", "null]") end,
  [".db"] = function(name, count)
    local database = sqlite.open(system.path(name))
    database:exec(([[CREATE TABLE records AS
      WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < %d)
      SELECT n AS sku, 'https://shop.test/p/' || n AS url, 19.99 AS price FROM numbers]]):format(count))
    database:close()
  end,
  [".xlsx"] = make_workbook,
}

return function(ending, rows)
  local script = system.write(nil, READ)
  MAKERS[ending](rows .. ending, rows)
  return measure.time { system.bin, script, rows .. ending, rows }
end
