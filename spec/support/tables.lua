-- Writes outputs with no job, and reads them back with other people's code.
local Output = require "su.formats.output"
local json = require "su.json"
local scheduler = require "su.runtime.scheduler"
local system = require "spec.support.system"

local tables = {}

-- Returns the file's path, and what the run would say.
function tables.write(name, records, columns, input_columns)
  local output, said = Output.new(system.path(name)), {}
  local host = scheduler.host
  scheduler.host = { report = function(message) table.insert(said, message) end }
  local fine, problem = pcall(function()
    output:open()
    for _, record in ipairs(records) do
      output:write { type(record) == "string" and record or output:line(record) }
    end
    output:publish { first = columns, input = input_columns }
  end)
  scheduler.host = host
  output:close()
  assert(fine, problem)
  return output.path, table.concat(said, "\n")
end

-- For each file: its `rows`, with the header first, and what else read_tables.py tells of it.
function tables.read(...)
  local command = { "/usr/bin/python3", system.root .. "/spec/support/read_tables.py", ... }
  local results = json.decode(system.check(command))
  return (table.unpack or unpack)(results)
end

-- One column of a file that was read, as words.
function tables.column(file, name)
  local values = {}
  for index, heading in ipairs(file.rows[1]) do
    for row = 2, heading == name and #file.rows or 0 do
      values[row - 1] = tostring(file.rows[row][index])
    end
  end
  return table.concat(values, " ")
end

return tables
