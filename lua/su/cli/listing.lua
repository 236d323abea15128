--- Writes the records of `diff`, `changes` or `history`, to a file or to standard output.
local Output = require "su.formats.output"
local Side = require "su.diff.side"
local native = require "su.native.os"
local options = require "su.util.options"
local place = require "su.job.place"

local listing = {}

local BATCH_BYTES = 64 * 1024

--- A listing can be made again, and what else may be in its place cannot.
---@param path? string
---@param inputs string[]
---@param what string Such as "a diff".
---@param is_own fun(first_row: table): boolean
function listing.check_output(path, inputs, what, is_own)
  local kind, size, identity = native.stat(Side.file_of(path or ""))
  if not path or kind ~= "file" or path == "/dev/stdout" then
    return
  end
  for _, input in ipairs(inputs) do
    if identity == select(3, native.stat(Side.file_of(input))) then
      options.misuse("the output would overwrite " .. input)
    end
  end
  local is_readable, first = pcall(function()
    return size > 0 and Side.open_rows(path)() or nil
  end)
  if place.has_job(place.beside(path)) or not is_readable or first and not is_own(first) then
    options.misuse(("%s exists and is not %s. Choose another output, or remove it."):format(path, what))
  end
end

---@param output su.Output
---@param each fun(visit: fun(record: table)): su.Columns
local function write(output, each)
  output:open()
  local lines, bytes = {}, 0
  local columns = each(function(record)
    lines[#lines + 1] = output:line(record)
    bytes = bytes + #lines[#lines]
    if bytes >= BATCH_BYTES then
      output:write(lines)
      lines, bytes = {}, 0
    end
  end)
  output:write(lines)
  output:publish(columns)
end

---@param path? string
---@param each fun(visit: fun(record: table)): su.Columns Gives the records, and then the order of their columns.
function listing.write(path, each)
  local output = Output.new(path)
  local fine, problem = pcall(write, output, each)
  output:close()
  if not fine then
    error(problem, 0)
  end
end

return listing
