local native = require "su.native.os"

--- Deletes a folder that holds only files, if it is there.
---@param path string
return function(path)
  for _, name in ipairs(native.list(path)) do
    os.remove(path .. "/" .. name)
  end
  os.remove(path)
end
