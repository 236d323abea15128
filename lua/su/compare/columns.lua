--- The names of a file's flat columns, and finding one as people type it.
local names = require "su.formats.input.names"

--- Objects with a field for each id would make names without end. Those past this many are still compared.
local MOST_NAMES = 20000

---@class su.compare.Columns
---@field list string[]
---@field has table<string, true>
local Columns = {}
Columns.__index = Columns

---@return su.compare.Columns
function Columns.new()
  return setmetatable({ list = {}, has = {} }, Columns)
end

---@param name string
function Columns:add(name)
  if not self.has[name] and #self.list < MOST_NAMES then
    self.has[name] = true
    table.insert(self.list, name)
  end
end

--- SQLite cannot have `SKU` beside `sku`, so a database has the one as `SKU_2`.
---@param typed string
---@return string?
function Columns:find(typed)
  local name = self.list[names.find(self.list, typed)]
  return name and name ~= typed and self.has[typed .. "_2"] and typed .. "_2" or name
end

--- What is left of a name whatever the spelling and the format.
---@param name string
---@return string
function Columns:fold(name)
  local stem = name:match("^(.*)_2$")
  return names.fold(stem and self:find(stem) == name and stem or name)
end

--- The column of this name, and those of the fields of an object of this name.
---@param typed string
---@return string[]
function Columns:find_with_fields(typed)
  local found, start = { self:find(typed) }, names.fold(typed) .. "."
  for _, name in ipairs(self.list) do
    found[#found + 1] = names.fold(name):sub(1, #start) == start and name or nil
  end
  return found
end

--- For each column that the other file only spells differently, its name there.
---@param other su.compare.Columns
---@return table<string, string>
function Columns:spellings_in(other)
  local theirs, spellings = {}, {}
  for _, name in ipairs(other.list) do
    if not self.has[name] then
      theirs[other:fold(name)] = name
    end
  end
  for _, name in ipairs(self.list) do
    if not other.has[name] then
      local folded = self:fold(name)
      spellings[name], theirs[folded] = theirs[folded], nil
    end
  end
  return spellings
end

return Columns
