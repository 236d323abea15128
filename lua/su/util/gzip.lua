--- Reads a gzip file, or a body that may be one, such as sitemap.xml.gz. The transport has undone any Content-Encoding.
local gzip = {}

local PIECE_BYTES = 2 ^ 16

---@param bytes string
---@return boolean
function gzip.is_packed(bytes)
  return bytes:find("^\31\139\8") ~= nil
end

--- The function gives the content a piece at a time; then nil, and what is wrong if it ends early.
---@param read fun(): string? Gives the gzip file's bytes.
---@return fun(): string?, string?
function gzip.stream(read)
  local unpacker = require("su.native.gzip").unpacker()
  return function()
    while true do
      local piece, problem = unpacker:take()
      if piece or problem then
        return piece, problem and "its gzip is damaged: " .. problem
      end
      local bytes = read()
      if not bytes then
        return nil, not unpacker:is_whole() and "its gzip is damaged: it is cut short" or nil
      end
      unpacker:feed(bytes)
    end
  end
end

--- The same for a body, packed or not.
---@param bytes string
---@param megabytes integer The most that it may unpack to.
---@return fun(): string?, string?
function gzip.pieces(bytes, megabytes)
  local size = 0
  if not gzip.is_packed(bytes) then
    return function()
      size = size + PIECE_BYTES
      return size - PIECE_BYTES < #bytes and bytes:sub(size - PIECE_BYTES + 1, size) or nil
    end
  end
  local unread = { bytes }
  local next_piece = gzip.stream(function() return table.remove(unread) end)
  return function()
    local piece, problem = next_piece()
    size = size + #(piece or "")
    if size > megabytes * 2 ^ 20 then
      return nil, ("it unpacks to more than %d MiB"):format(megabytes)
    end
    return piece, problem
  end
end

---@param bytes string
---@param megabytes integer
---@return string? content
---@return string? problem
function gzip.unpack(bytes, megabytes)
  if not gzip.is_packed(bytes) then
    return bytes
  end
  local pieces, next_piece = {}, gzip.pieces(bytes, megabytes)
  while true do
    local piece, problem = next_piece()
    if not piece then
      return not problem and table.concat(pieces) or nil, problem
    end
    pieces[#pieces + 1] = piece
  end
end

return gzip
