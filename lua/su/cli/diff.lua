--- su-lua diff: the rows that were added, removed or changed between two outputs.
local Comparison = require "su.diff.comparison"
local Output = require "su.formats.output"
local Side = require "su.diff.side"
local messages = require "su.util.messages"
local native = require "su.native.os"
local options = require "su.util.options"
local outcome = require "su.cli.outcome"
local place = require "su.job.place"
local scheduler = require "su.runtime.scheduler"

local command = {}

local BATCH_BYTES = 64 * 1024

---@param parser table
function command.define(parser)
  parser:argument("old", "The earlier output, in any format.")
  parser:argument("new", "The later one.")
  parser:option("--key", "The column that names a row (default: url); repeatable."):argname("COLUMN"):count("*")
  parser:option("--ignore", "A column to leave out; repeatable."):argname("COLUMN"):count("*")
  parser:option("--sheet", "Which sheet of a workbook."):argname("NAME")
  parser:option("-o --output", "A file in any format; an earlier diff is replaced (default: print)."):argname("FILE")
  parser:flag("-q --quiet", "Do not show the counts.")
end

---@param path string
---@return boolean
local function is_a_diff(path)
  local fine, first = pcall(function()
    return (Side.open_rows(path)())
  end)
  return fine and (first == nil or Comparison.CHANGES[first.change] == true)
end

--- A diff can be made again, and what else may be there cannot.
---@param args table
local function check_output(args)
  local kind, size, identity = native.stat(Side.file_of(args.output or ""))
  if kind ~= "file" or args.output == "/dev/stdout" then
    return
  end
  for _, input in ipairs { args.old, args.new } do
    if identity == select(3, native.stat(Side.file_of(input))) then
      options.misuse("the output would overwrite " .. input)
    end
  end
  if place.has_job(place.beside(args.output)) or size > 0 and not is_a_diff(args.output) then
    options.misuse(("%s exists and is not a diff. Choose another output, or remove it."):format(args.output))
  end
end

---@param comparison su.diff.Comparison
---@param output su.Output
local function write(comparison, output)
  output:open()
  local lines, bytes = {}, 0
  comparison:each(function(record)
    lines[#lines + 1] = output:line(record)
    bytes = bytes + #lines[#lines]
    if bytes >= BATCH_BYTES then
      output:write(lines)
      lines, bytes = {}, 0
    end
  end)
  output:write(lines)
  output:publish { first = comparison:first_columns() }
end

---@param counts table<string, integer>
---@return string
local function summary_of(counts)
  local parts = { ("%d added, %d removed, %d changed"):format(counts.added, counts.removed, counts.changed) }
  if counts.failed > 0 then
    local not_found = counts.not_found > 0 and (" (%d not found)"):format(counts.not_found) or ""
    table.insert(parts, ("%d failed%s"):format(counts.failed, not_found))
  end
  if counts.recovered > 0 then
    table.insert(parts, ("%d recovered"):format(counts.recovered))
  end
  table.insert(parts, ("%d unchanged"):format(counts.unchanged))
  return table.concat(parts, ", ")
end

---@param args table
---@return integer
function command.run(args)
  return outcome.of(function()
    check_output(args)
    local wish = { keys = args.key[1] and args.key or { "url" }, ignored = args.ignore, sheet = args.sheet }
    local comparison = Comparison.open(args.old, args.new, wish)
    local output = Output.new(args.output)
    local fine, problem = pcall(write, comparison, output)
    output:close()
    comparison:close()
    if not fine then
      error(problem, 0)
    end
    for _, warning in ipairs(comparison.warnings) do
      scheduler.report(messages.printable(warning))
    end
    if not args.quiet then
      scheduler.report(summary_of(comparison.counts))
    end
  end)
end

return command
