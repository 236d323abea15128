--- su-lua export: the whole output of a job that is in Redis, each record once.
local Output = require "su.formats.output"
local Reader = require "su.job.reader"
local flags = require "su.cli.flags"
local json = require "su.json"
local options = require "su.util.options"
local outcome = require "su.cli.outcome"
local scheduler = require "su.runtime.scheduler"
local stores = require "su.store.store"
local summary = require "su.cli.summary"

local command = {}

---@param parser table
function command.define(parser)
  flags.define(parser, "output")
  parser:flag("--fresh", "Replace the output if it exists.")
end

---@param store su.Store
---@param output su.Output
local function write(store, output)
  output:open()
  store:export({
    import = function(_, lines)
      output:write(output:adapt(lines))
    end,
  } --[[@as any]])
  output:publish(json.decode(store:note("leading columns") or "{}"))
end

---@param args table
---@return integer
function command.run(args)
  return outcome.of(function()
    local output = Output.new(args.output)
    if not stores.is_url(args.store) then
      options.misuse("export needs --store redis://HOST:PORT#JOB; any other job writes its output as it goes")
    elseif output.file and Output.fingerprint(output.file) and not args.fresh then
      options.misuse(output.path .. " already exists. Choose another output, or replace it with --fresh.")
    end
    Reader.with(nil, args.store, function(reader)
      reader:enter_current_round()
      local status = reader.store:status()
      local fine, problem = pcall(write, reader.store, output)
      output:close()
      if not fine then
        error(problem, 0)
      elseif status.unfinished > 0 or status.input_unread then
        scheduler.report("the job is not finished: " .. summary.counts(status))
      end
    end)
  end)
end

return command
