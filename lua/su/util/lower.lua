--- Lower case beyond ASCII, for UTF-8 text in Latin, Greek or Cyrillic letters.
local SMALL = {}

---@param code integer
---@return string
local function two_bytes(code)
  return string.char(0xC0 + math.floor(code / 64), 0x80 + code % 64)
end

-- Capitals: the first, the last, the step, and how far on the small letter is.
for _, range in ipairs {
  { 0xC0, 0xD6, 1, 32 }, { 0xD8, 0xDE, 1, 32 }, { 0x100, 0x136, 2, 1 }, { 0x139, 0x147, 2, 1 }, { 0x14A, 0x176, 2, 1 },
  { 0x179, 0x17D, 2, 1 }, { 0x391, 0x3AB, 1, 32 }, { 0x400, 0x40F, 1, 80 }, { 0x410, 0x42F, 1, 32 },
} do
  for code = range[1], range[2], range[3] do
    SMALL[two_bytes(code)] = two_bytes(code + range[4])
  end
end

---@param text string
---@return string
return function(text)
  text = text:lower()
  return text:find("[\195-\208]") and text:gsub("[\195-\208][\128-\191]", SMALL) or text
end
