--- su-lua status: how far a job has come.
local Reader = require "su.job.reader"
local counters = require "su.request.counters"
local flags = require "su.cli.flags"
local options = require "su.util.options"
local outcome = require "su.cli.outcome"
local summary = require "su.cli.summary"

local command = {}

---@param parser table
function command.define(parser)
  parser:argument("file", "The job's output, in place of -o."):args("?"):argname("FILE")
  flags.define(parser, "output")
  parser:flag("--json", "Print the counts as JSON.")
end

---@param reader su.JobReader
---@param as_json? boolean
local function print_status(reader, as_json)
  local status = reader.store:status()
  if as_json then
    return print(require("su.json").encode(status))
  end
  local line = (reader.rounds.refresh and "a new round: " or "") .. summary.counts(status)
    .. (status.workers and (" (%d of them claimed); %d workers"):format(status.held, status.workers) or "")
  local failures = {}
  reader.store:failures(function(failure)
    counters.group(failures, failure)
  end)
  io.stdout:write(summary.text { lines = { line }, groups = summary.groups(failures) })
end

---@param args table
---@return integer
function command.run(args)
  return outcome.of(function()
    if args.file and args.output then
      options.misuse("status takes one job")
    end
    Reader.with(args.output or args.file, args.store, function(reader)
      print_status(reader, args.json)
    end)
  end)
end

return command
