--- A JSON Lines file that one run at a time appends to, and that can be cut back to a known length.
local native = require "su.native.os"
local options = require "su.util.options"

---@class su.Journal
---@field name string
---@field path? string
---@field size integer
---@field file file*
---@field private reader? file*
---@field private cuttable boolean
local Journal = {}
Journal.__index = Journal

--- A pipe, a terminal or standard output.
---@param file file*
---@param name string
---@return su.Journal
function Journal.stream(file, name)
  return setmetatable({ file = file, name = name, size = 0, cuttable = false }, Journal)
end

--- Makes the file, and its folders, if they are missing.
---@param path string
---@param name string What the user calls it.
---@param private? boolean
---@return su.Journal
function Journal.open(path, name, private)
  local folder = path:match("^.*/")
  if folder and not native.stat(folder) then
    local made, obstacle = native.mkdir(folder)
    if not made then
      options.misuse("cannot make the folder " .. obstacle)
    end
  end
  if private then
    native.create_private(path)
  end
  local file, problem = io.open(path, "ab")
  if not file then
    options.misuse(("cannot write %s%s"):format(name, tostring(problem):sub(#path + 1)))
  end
  ---@cast file -?
  local kind, _, identity = native.stat(file)
  -- The run that had the lock may have just put another file in its place.
  if kind == "file" and not (native.lock(file) and identity == select(3, native.stat(path))) then
    file:close()
    options.misuse(("another run is writing %s"):format(name))
  end
  local _, size = native.stat(file)
  return setmetatable({ file = file, path = path, name = name, size = size, cuttable = kind == "file" }, Journal)
end

--- Writes all the lines or, in a file, none.
---@param lines string[]
function Journal:append(lines)
  local written, problem = native.write(self.file, lines)
  if not written then
    if self.cuttable then
      native.truncate(self.file, self.size)
    end
    error(("cannot write %s: %s"):format(self.name, problem), 0)
  end
  for index = 1, #lines do
    self.size = self.size + #lines[index]
  end
end

--- The bytes from one offset to another.
---@param first integer
---@param last integer
---@return string
function Journal:read(first, last)
  if last <= first then
    return ""
  end
  self.reader = self.reader or options.open(self.path, "rb", "cannot read")
  local bytes, problem = native.read_at(self.reader, first, last - first)
  return bytes or error(("cannot read %s: %s"):format(self.path, problem), 0)
end

---@param size integer
function Journal:truncate(size)
  assert(native.truncate(self.file, size))
  self.size = size
end

function Journal:close()
  if self.reader then
    self.reader:close()
  end
  if self.file ~= io.stdout then
    self.file:close()
  end
end

--- Replaces a file in one step with what `write` appends, by way of the file `part`.
---@param path string
---@param part string
---@param write fun(file: su.Journal)
---@param name? string What the user calls it.
function Journal.replace(path, part, write, name)
  local file = Journal.open(part, name or path)
  local fine, problem = pcall(function()
    file:truncate(0)
    write(file)
    assert(os.rename(part, path))
  end)
  file:close()
  if not fine then
    os.remove(part)
    error(problem, 0)
  end
end

return Journal
