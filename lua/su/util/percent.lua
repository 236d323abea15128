--- Percent escapes, as in a URL.
local percent = {}

---@param byte string
---@return string
local function escape_byte(byte)
  return ("%%%02X"):format(byte:byte())
end

---@param text string
---@param unsafe string A pattern for one byte that is to be escaped.
---@return string
function percent.escape(text, unsafe)
  return (text:gsub(unsafe, escape_byte))
end

return percent
