-- A workbook is only refused, or gives rows of sound text. The input is cut at each "|" into what its XML parts hold,
-- and those are zipped here with the right checksums. What is left over overwrites bytes of the zip file.
local input = require "su.formats.input"
local rows = require "su.formats.rows"

local RELATION = '<Relationship Id="%s" Type="/%s" Target="%s"/>'

-- Each $N is the Nth field of the input.
local PARTS = {
  { "_rels/.rels", "<r>" .. RELATION:format("a", "officeDocument", "book") .. "</r>" },
  { "_rels/book.rels", "<r>" .. RELATION:format("a", "worksheet", "sheet") .. RELATION:format("b", "styles", "styles")
    .. RELATION:format("c", "sharedStrings", "texts") .. "$6</r>" },
  { "_rels/sheet.rels", "<r>" .. RELATION:format("a", "hyperlink", "https://b.test/") .. "</r>" },
  { "book", '<w><sheet name="A" id="a"/>$5</w>' },
  { "styles", '<s><cellXfs><xf/><xf numFmtId="14"/></cellXfs>$4</s>' },
  { "texts", "<s><si><t>url</t></si><si><t>https://a.test/</t></si>$3</s>" },
  { "sheet", '<worksheet><sheetData><row><c t="s"><v>0</v></c></row><row><c t="s"><v>1</v></c>$1</row></sheetData>'
    .. "$2</worksheet>" },
}

-- Random markup is seldom well-formed. So an input without any is values for these two fields, or keeps the usual ones.
local CELLS = '<c r="$5" t="$6" s="1"><f si="0">HYPERLINK($1)</f><v>$2</v></c></row><row r="$7">'
  .. '<c t="inlineStr"><is><t>$8</t></is></c><c t="str"><f si="0"/><v>x</v></c>'
local RANGES = '<mergeCell ref="$3"/><hyperlink ref="$4" id="a" location="$8"/>'
local ESCAPES = { ["&"] = "&amp;", ['"'] = "&quot;" }
local USUAL_VALUES = { '"https://c.test/"&A2', "46389", "C2:C3", "A3", "C2", "n", "3", "text" }

local function as_markup(values)
  local function value(index)
    index = tonumber(index)
    return (((values[index] or "") == "" and USUAL_VALUES or values)[index]:gsub('[&"]', ESCAPES))
  end
  return { CELLS:gsub("%$(%d)", value), (RANGES:gsub("%$(%d)", value)) }
end

-- A gzip file ends with the checksum that a zip file needs.
local function checksum(text)
  local compressor = require("su.native.deflate").compressor()
  return (compressor:compress(text) .. compressor:compress()):sub(-8, -5)
end

local function zipped(fields)
  local members, directory = "", ""
  for _, part in ipairs(PARTS) do
    local name, text = part[1], part[2]:gsub("%$(%d)", function(index) return fields[tonumber(index)] or "" end)
    local facts = ("<I2I2I2I4c4I4I4I2I2"):pack(10, 0, 0, 0, checksum(text), #text, #text, #name, 0)
    directory = directory .. "PK\1\2\10\0" .. facts .. ("<I2I2I2I4I4"):pack(0, 0, 0, 0, #members) .. name
    members = members .. "PK\3\4" .. facts .. name .. text
  end
  return members .. directory .. "PK\5\6" .. ("<I4I2I2I4I4I2"):pack(0, #PARTS, #PARTS, #directory, #members, 0)
end

local function damaged(file, edits)
  for place, byte in edits:sub(1, 30):gmatch("(..)(.)") do
    local at = ("<I2"):unpack(place) % #file + 1
    file = file:sub(1, at - 1) .. byte .. file:sub(at + 1)
  end
  return file
end

local function once(file)
  local chunks = { file }
  return function() return table.remove(chunks) end
end

-- Returns how many rows were read.
local function read(file, as_urls)
  local count = 0
  for row in as_urls and input.rows(once(file), "a.xlsx") or rows.read(once(file), "a.xlsx", { typed = true }) do
    assert(not as_urls or not row.url ~= not row.problem and utf8.len(row.url or row.problem))
    for name, value in pairs(as_urls and (row.data or {}) or row) do
      assert(utf8.len(name) and utf8.len(tostring(value)) and value == value)
    end
    count = count + 1
  end
  return count
end

assert(read(zipped(as_markup {}), true) == 2, "the frame is no workbook")

return function(bytes)
  local fields = {}
  for field in bytes:gmatch("[^|]*") do
    fields[#fields + 1] = field
  end
  fields = bytes:find("<") and fields or as_markup(fields)
  local ok, err = xpcall(read, debug.traceback, damaged(zipped(fields), fields[7] or ""), #bytes % 2 == 0)
  assert(ok or err.input_error, err)
end
