-- The names of columns and sheets, and how people type them.
local cell = require "su.formats.input.cell"
local lower = require "su.util.lower"
local problems = require "su.formats.input.problems"

local names = {}

local MOST_LISTED = 50

---What is left of a name without its case, spaces, hyphens and underscores.
---@param name string
---@return string
function names.fold(name)
  return (lower(cell.trim(name)):gsub("[%s_-]", ""):gsub("\u{A0}", ""))
end

---@param list string[]
---@return string
function names.listed(list)
  local quoted = {}
  for index = 1, math.min(#list, MOST_LISTED) do
    quoted[index] = '"' .. cell.excerpt(list[index]) .. '"'
  end
  return table.concat(quoted, ", ") .. (#list > MOST_LISTED and ", ..." or "")
end

---@param list string[]
---@param typed string
---@return integer? index of the name itself, else of the first that differs only in how it is typed
---@return integer? rival a second one of those
function names.find(list, typed)
  local folded, first, second = names.fold(typed), nil, nil
  for index, name in ipairs(list) do
    if name == typed then return index end
    if names.fold(name) == folded then first, second = first or index, second or first and index end
  end
  return first, second
end

---The same for a column that must be there.
---@param file string
---@param columns string[]
---@param typed string
---@param hint? string
---@return integer
function names.column(file, columns, typed, hint)
  local index, rival = names.find(columns, typed)
  if not index then
    problems.lacks(file, 'no column is named "%s"; the columns are %s%s', typed, names.listed(columns), hint or "")
  elseif rival then
    problems.refuse(file, '"%s" could be any of %s; type it exactly', typed,
      names.listed { columns[index], columns[rival] })
  end
  return index --[[@as integer]]
end

---Whether a column is called `Product URL`, `Link` or the like.
---@param name string
---@return boolean
function names.hints_at_url(name)
  local word = not name:find("[,;/]") and name:gsub("(%l)(%u)", "%1 %2"):lower():match("%f[%a]%a+$")
  return word == "url" or word == "link" or word == "href"
end

---Returns a function that gives each column a name of its own: the header's, `price_2` or `column_3`.
---@param header string[]
---@return fun(index: integer): string
function names.namer(header)
  local given, taken, copies = {}, {}, {}
  for index, name in ipairs(header) do
    if name ~= "" and not taken[name] then
      given[index] = name
      taken[name] = true
    end
  end
  return function(index)
    if given[index] then return given[index] end
    local base = header[index] or ""
    if base == "" then base = "column_" .. index end
    local name = base
    while taken[name] do
      copies[base] = (copies[base] or 1) + 1
      name = base .. "_" .. copies[base]
    end
    given[index] = name
    taken[name] = true
    return name
  end
end

---The names of all the columns of a table.
---@param layout su.input.Layout
---@return string[]
function names.of(layout)
  local name_of, all = names.namer(layout.header or {}), {}
  for index = 1, math.max(#(layout.sample or {}), #(layout.header or {})) do
    all[index] = name_of(index)
  end
  return all
end

return names
