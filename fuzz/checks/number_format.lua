-- A workbook's number format shows any stored value as text, and plain digits keep the value.
-- The first line is the value, and the rest is the format.
local number_format = require "su.formats.input.workbook.number_format"

local USUAL_VALUES = { "0", "-1234.5", "46389.999999", "9.995e-7", "2958465.99999999" }

local function check(format, code, stored)
  assert(utf8.len((format(stored, true))))
  local shown, number = format(stored)
  assert(utf8.len(shown) and (number == nil or number == tonumber(stored)))
  local decimals = code:match("^[#,]*0%.(0+)$") or code:find("^0+$") and ""
  if number and decimals and #code < 256 and not code:find(",0") then
    local slip = math.abs(tonumber((shown:gsub(",", ""))) + 0.0 - number)
    assert(slip <= 0.5 * 10 ^ -#decimals + math.abs(number + 0.0) * 1e-14 or math.abs(number) > 1e308, shown)
  end
end

return function(bytes)
  if not utf8.len(bytes) or bytes:find("\0") then -- XML has no such text
    return
  end
  local stored, code = bytes:match("^([^\n]*)\n?(.*)")
  local format = number_format.compile(code, #code % 2 == 0)
  check(format, code, stored)
  check(format, code, USUAL_VALUES[#bytes % #USUAL_VALUES + 1])
  check(number_format.compile("#,##0.00", false), "#,##0.00", stored)
end
