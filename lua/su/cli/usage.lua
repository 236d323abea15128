--- su-lua usage: the account's plan and quota, as the vendor's JSON.
local Client = require "su.client"
local errors = require "su.errors"
local flags = require "su.cli.flags"
local json = require "su.json"
local outcome = require "su.cli.outcome"
local policy = require "su.policy"
local scheduler = require "su.runtime.scheduler"
local messages = require "su.util.messages"

local command = {}

---@param parser table
function command.define(parser)
  flags.define(parser, "client")
end

--- Somebody is waiting at a prompt, so a long Retry-After is reported rather than sat out.
---@type su.Policy
local function briefly(err, try)
  if (err.retry_after or 0) <= 5 and try.attempt < 3 then
    return policy.backoff()(err, try)
  end
end

---@param args table
---@param process su.Process
---@return integer
function command.run(args, process)
  return outcome.of(function()
    local run = flags.start_run(args, process)
    local usage, err = Client.new(run, { retry = not args.policy and briefly or nil }):usage()
    if err then
      scheduler.report(tostring(err))
      return errors.stops_work(err.kind) and outcome.STOPPED or outcome.SOME_FAILED
    end
    print(messages.printable(json.encode(usage)))
  end)
end

return command
