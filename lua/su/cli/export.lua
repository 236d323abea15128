--- su-lua export: the whole output of a job that is in Redis, each record once.
local Job = require "su.job.job"
local Run = require "su.runtime.run"
local flags = require "su.cli.flags"
local options = require "su.util.options"
local outcome = require "su.cli.outcome"
local scheduler = require "su.runtime.scheduler"
local status = require "su.cli.status"

local command = {}

---@param parser table
function command.define(parser)
  flags.define(parser, "output")
  parser:flag("--fresh", "Replace the output if it exists.")
end

---@param args table
---@return integer
function command.run(args)
  return outcome.of(function()
    if not (args.store or ""):find("://") then
      options.misuse("export needs --store redis://HOST:PORT#JOB; any other job writes its output as it goes")
    end
    local store = status.open_store(args)
    local unfinished = store:status().unfinished
    local job = Job.open(Run.new(), { output = args.output, store = args.store, fresh = args.fresh })
    Job.export(store, job.destination)
    job:close()
    if unfinished > 0 then
      scheduler.report(("the job is not finished: %d pages are still to do"):format(unfinished))
    end
  end)
end

return command
