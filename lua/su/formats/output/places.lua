--- A place says which start row a record belongs to: "1.17" is row 17 of crawl 1. Until a table is written it is a line
--- of its own above the record. That line is a JSON string, as no record is.
local places = {}

local START = '"row '

---@param crawl integer
---@param row integer
---@return string
function places.new(crawl, row)
  return ("%d.%d"):format(crawl, row)
end

--- The lines, each under its place.
---@param place? string
---@param lines string[]
---@return string[]
function places.put(place, lines)
  if not place then
    return lines
  end
  local all, above = {}, START .. place .. '"\n'
  for index, line in ipairs(lines) do
    all[2 * index - 1], all[2 * index] = above, line
  end
  return all
end

--- Returns nothing for a record's line.
---@param line string
---@return string? crawl
---@return string row
function places.read(line)
  return line:match('^"row (%d+)%.(%d+)')
end

--- Goes through some lines, but for those of places unless they are wanted.
---@param text string
---@param with_places? boolean
---@return fun(): string? line
function places.lines(text, with_places)
  local start = 1
  return function()
    while start <= #text do
      local line = text:sub(start, text:find("\n", start, true) or #text)
      start = start + #line
      if with_places or line:sub(1, #START) ~= START then
        return line
      end
    end
  end
end

--- The records alone.
---@param text string
---@return string
function places.without(text)
  local lines = {}
  for line in places.lines(text) do
    lines[#lines + 1] = line
  end
  return table.concat(lines)
end

return places
