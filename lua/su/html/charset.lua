-- Decides which charset a page is in, and gives its text as UTF-8.
local native = require "su.native.html"

local charset = {}

-- iconv's name for each charset that browsers know, then its labels (https://encoding.spec.whatwg.org) with only their
-- letters and digits. A label often means a superset of what it names: latin1 is windows-1252.
local LABELS = {
  ["UTF-8"] = "utf8 unicode11utf8 unicode20utf8 xunicode20utf8",
  ["UTF-16LE"] = "utf16 utf16le unicode unicodefeff ucs2 iso10646ucs2 csunicode",
  ["UTF-16BE"] = "utf16be unicodefffe",
  ["ISO-8859-2"] = "iso88592 latin2 l2 csisolatin2",
  ["ISO-8859-3"] = "iso88593 latin3 l3 csisolatin3",
  ["ISO-8859-4"] = "iso88594 latin4 l4 csisolatin4",
  ["ISO-8859-5"] = "iso88595 cyrillic csisolatincyrillic",
  ["ISO-8859-6"] = "iso88596 iso88596e iso88596i arabic asmo708 ecma114 csisolatinarabic",
  ["ISO-8859-7"] = "iso88597 greek greek8 ecma118 elot928 csisolatingreek",
  ["ISO-8859-8"] = "iso88598 iso88598e iso88598i hebrew visual logical csisolatinhebrew",
  ["ISO-8859-10"] = "iso885910 latin6 l6 csisolatin6",
  ["ISO-8859-13"] = "iso885913",
  ["ISO-8859-14"] = "iso885914",
  ["ISO-8859-15"] = "iso885915 l9 csisolatin9",
  ["ISO-8859-16"] = "iso885916",
  ["KOI8-R"] = "koi8r koi8 koi cskoi8r",
  ["KOI8-U"] = "koi8u koi8ru",
  ["MACINTOSH"] = "macintosh mac xmacroman csmacintosh",
  ["MAC-CYRILLIC"] = "xmaccyrillic xmacukrainian",
  ["CP866"] = "ibm866 cp866 866 csibm866",
  ["CP874"] = "windows874 dos874 iso885911 tis620",
  ["CP1250"] = "windows1250 cp1250 xcp1250",
  ["CP1251"] = "windows1251 cp1251 xcp1251",
  ["CP1252"] = "windows1252 cp1252 xcp1252 iso88591 latin1 l1 csisolatin1 ascii usascii ansix341968 cp819 ibm819",
  ["CP1253"] = "windows1253 cp1253 xcp1253",
  ["CP1254"] = "windows1254 cp1254 xcp1254 iso88599 latin5 l5 csisolatin5",
  ["CP1255"] = "windows1255 cp1255 xcp1255",
  ["CP1256"] = "windows1256 cp1256 xcp1256",
  ["CP1257"] = "windows1257 cp1257 xcp1257",
  ["CP1258"] = "windows1258 cp1258 xcp1258",
  ["GB18030"] = "gb18030 gbk xgbk gb2312 gb231280 csgb2312 chinese",
  ["BIG5-HKSCS"] = "big5 big5hkscs cnbig5 csbig5 xxbig5",
  ["CP932"] = "shiftjis sjis xsjis ms932 mskanji windows31j csshiftjis",
  ["EUC-JP-MS"] = "eucjp xeucjp cseucpkdfmtjapanese",
  ["ISO-2022-JP-2"] = "iso2022jp csiso2022jp",
  ["CP949"] = "euckr cseuckr windows949 korean ksc5601 ksc56011987 ksc56011989",
}

local BY_LABEL = {}
for name, labels in pairs(LABELS) do
  for label in labels:gmatch("%S+") do
    BY_LABEL[label] = name
  end
end

local BYTE_ORDER_MARKS = { ["\239\187\191"] = "UTF-8", ["\255\254"] = "UTF-16LE", ["\254\255"] = "UTF-16BE" }

-- A <meta> belongs in the first kilobyte, but browsers also heed one that comes late.
local HEAD_SIZES = { 1024, 65536 }

---@param label string?
---@return string?
local function from_label(label)
  return label and BY_LABEL[label:lower():gsub("%W", "")]
end

---@param content_type string?
---@return string?
local function from_content_type(content_type)
  return content_type and from_label(content_type:lower():match("charset%s*=%s*[\"']?([^%s\"';,]+)"))
end

---@param bytes string
---@return string?
local function from_meta(bytes)
  for _, size in ipairs(HEAD_SIZES) do
    local head = native.parse(bytes:sub(1, size))
    for _, meta in ipairs(head and head:select("meta[charset], meta[http-equiv=content-type]") or {}) do
      local name = from_label(meta:attr("charset")) or from_content_type(meta:attr("content"))
      if name and name:find("^UTF") then
        return "UTF-8" -- in UTF-16, this <meta> would have been unreadable
      elseif name then
        return name
      end
    end
  end
end

---@param bytes string
---@param content_type string? the HTTP header
---@return string
function charset.to_utf8(bytes, content_type)
  for mark, name in pairs(BYTE_ORDER_MARKS) do
    if bytes:sub(1, #mark) == mark then
      return native.to_utf8(bytes:sub(#mark + 1), name)
    end
  end

  -- The bytes outrank a declaration: scraping APIs convert pages to UTF-8 and leave the old <meta> in place, and text
  -- in another charset hardly ever passes for UTF-8.
  local multibyte, malformed = native.census(bytes)
  if multibyte > 0 and malformed == 0 then
    return bytes
  elseif multibyte > 8 * malformed then
    return native.to_utf8(bytes, "UTF-8")
  end
  -- Seven-bit text is ASCII, unless it has the zeros of UTF-16 or the escapes of ISO-2022-JP.
  if malformed == 0 and not bytes:find("\0", 1, true) and not bytes:find("\27", 1, true) then
    return bytes
  end
  return native.to_utf8(bytes, from_content_type(content_type) or from_meta(bytes) or "CP1252")
end

return charset
