--- su-lua status: how far a job has come.
local Destination = require "su.formats.destination"
local Job = require "su.job.job"
local flags = require "su.cli.flags"
local native = require "su.native.os"
local options = require "su.util.options"
local outcome = require "su.cli.outcome"
local stores = require "su.job.store"
local summary = require "su.cli.summary"

local command = {}

---@param parser table
function command.define(parser)
  flags.define(parser, "output")
  parser:flag("--json", "Print the counts as JSON.")
end

--- Opens the job's store without joining it or making one.
---@param args table
---@return su.Store
function command.open_store(args)
  local place = args.store or args.output and Destination.job_path(args.output)
    or options.misuse("name the job with --store URL, or its output with -o FILE")
  if stores.is_shared(place) then
    local store = stores.open(place) --[[@as su.RedisStore]]
    if not store:exists() then
      options.misuse("Redis has no job called " .. place:match("#([^#]*)$"))
    end
    return store
  elseif not native.stat(place) then
    options.misuse("there is no job at " .. place)
  end
  return stores.open(place)
end

---@param args table
---@return integer
function command.run(args)
  return outcome.of(function()
    local store = command.open_store(args)
    local status = store:status()
    if args.json then
      return print(require("su.json").encode(status))
    end
    local line = summary.counts(status)
      .. (status.workers and (" (%d of them claimed); %d workers"):format(status.held, status.workers) or "")
    io.stdout:write(summary.text { lines = { line }, groups = summary.groups(Job.failures_of(store)) })
  end)
end

return command
