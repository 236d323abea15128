--- su-lua diff: the rows that were added, removed or changed between two outputs.
local Changes = require "su.compare.changes"
local Comparison = require "su.diff.comparison"
local listing = require "su.cli.listing"
local messages = require "su.util.messages"
local outcome = require "su.cli.outcome"
local scheduler = require "su.runtime.scheduler"

local command = {}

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

---@param args table
---@return integer
function command.run(args)
  return outcome.of(function()
    listing.check_output(args.output, { args.old, args.new }, "a diff", Changes.is_record)
    local wish = { keys = args.key[1] and args.key or { "url" }, ignored = args.ignore, sheet = args.sheet }
    local comparison = Comparison.open(args.old, args.new, wish)
    listing.write(args.output, function(visit)
      comparison:each(visit)
      return { first = comparison:first_columns() }
    end)
    comparison:close()
    for _, warning in ipairs(comparison.warnings) do
      scheduler.report(messages.printable(warning))
    end
    if not args.quiet then
      scheduler.report(comparison.changes:summary())
    end
  end)
end

return command
