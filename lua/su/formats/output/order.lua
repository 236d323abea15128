--- Puts a draft's records in the order of their start rows, by way of a temporary file. A crawl's records stand
--- together where its first one is, and a record with no place stays where it is.
local Database = require "su.util.database"
local native = require "su.native.os"
local options = require "su.util.options"
local places = require "su.formats.output.places"

local SCHEMA = [[CREATE TABLE lines (
  section INTEGER, row INTEGER, start INTEGER, size INTEGER, PRIMARY KEY (section, row, start)) WITHOUT ROWID]]

local NEXT_LINES = "SELECT * FROM lines WHERE (section, row, start) > (?, ?, ?) ORDER BY section, row, start LIMIT 500"

---@param database su.Database
---@param path string
local function index(database, path)
  local file, sections, start = options.open(path, "rb", "cannot read"), {}, 0
  local section, row
  for line, size in native.skim_line, file do
    local crawl, its_row = places.read(line)
    if crawl then
      sections[crawl] = sections[crawl] or start
      section, row = sections[crawl], tonumber(its_row)
    else
      database:run("INSERT INTO lines VALUES (?, ?, ?, ?)", section or start, row or 0, start, size)
      section, row = nil, nil
    end
    start = start + size
  end
  file:close()
end

--- Calls `use` with a function that goes through the records' lines, as often as it is called.
---@param draft su.Journal
---@param use fun(each: fun(visit: fun(line: string)))
return function(draft, use)
  local database = Database.temporary(SCHEMA)
  local fine, problem = pcall(function()
    index(database, draft.path)
    use(function(visit)
      local last = { -1, 0, 0 }
      while last do
        local lines = database:run(NEXT_LINES, last[1], last[2], last[3])
        for _, line in ipairs(lines) do
          visit(draft:read(line[3], line[3] + line[4]))
        end
        last = lines[#lines]
      end
    end)
  end)
  database:close()
  if not fine then
    error(problem, 0)
  end
end
