--- A list of strings as one string, whatever bytes they hold.
local list_bytes = {}

---@param list string[]
---@return string
function list_bytes.join(list)
  local sizes = {}
  for index = 1, #list do
    sizes[index] = #list[index]
  end
  return table.concat(sizes, " ") .. "\n" .. table.concat(list)
end

---@param bytes string
---@return string[]
function list_bytes.split(bytes)
  local list, start = {}, assert(bytes:find("\n", 1, true)) + 1
  for size in bytes:sub(1, start - 1):gmatch("%d+") do
    local after = start + tonumber(size)
    list[#list + 1], start = bytes:sub(start, after - 1), after
  end
  return list
end

return list_bytes
