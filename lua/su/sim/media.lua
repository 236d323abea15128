-- Small binary files that real viewers open.

local native = require "su.native.sim"

local media = {}

local function png_chunk(name, data)
  return (">I4"):pack(#data) .. name .. data .. (">I4"):pack(native.crc32(name .. data))
end

---@param subject string chooses the colour
---@return string # a plain square
function media.png(subject)
  local side = 32
  local colour = (">I3"):pack(native.crc32(subject) >> 8)
  local rows = ("\0" .. colour:rep(side)):rep(side)
  return "\x89PNG\r\n\26\n" .. png_chunk("IHDR", (">I4I4BBBBB"):pack(side, side, 8, 2, 0, 0, 0))
    .. png_chunk("IDAT", native.compress(rows, "zlib")) .. png_chunk("IEND", "")
end

local function jpeg_segment(marker, data)
  return (">BBI2"):pack(0xFF, marker, #data + 2) .. data
end

-- One grey block of 8 by 8, whose Huffman tables hold a single code each.
media.JPEG = "\xFF\xD8" .. jpeg_segment(0xDB, "\0" .. ("\1"):rep(64))
  .. jpeg_segment(0xC0, "\8\0\8\0\8\1\1\x11\0")
  .. jpeg_segment(0xC4, "\x00\1" .. ("\0"):rep(16)) .. jpeg_segment(0xC4, "\x10\1" .. ("\0"):rep(16))
  .. jpeg_segment(0xDA, "\1\1\0\0\63\0") .. "\x3F\xFF\xD9"

local function pdf(objects)
  local file = "%PDF-1.4\n%\xE2\xE3\xCF\xD3\n"
  local index = ("xref\n0 %d\n0000000000 65535 f \n"):format(#objects + 1)
  for number, object in ipairs(objects) do
    index = index .. ("%010d 00000 n \n"):format(#file)
    file = file .. ("%d 0 obj\n<< %s >>\nendobj\n"):format(number, object)
  end
  return file .. index .. ("trailer\n<< /Size %d /Root 1 0 R >>\nstartxref\n%d\n%%%%EOF\n"):format(#objects + 1, #file)
end

-- One blank page.
media.PDF = pdf {
  "/Type /Catalog /Pages 2 0 R",
  "/Type /Pages /Kids [3 0 R] /Count 1",
  "/Type /Page /Parent 2 0 R /MediaBox [0 0 595 842]",
}

return media
