--- su-lua run SCRIPT [ARG...]
local core = require "su.core"
local flags = require "su.cli.flags"
local json = require "su.json"
local options = require "su.util.options"
local outcome = require "su.cli.outcome"
local session = require "su.cli.session"

local command = {}

---@param parser table
function command.define(parser)
  flags.define(parser, "client", "output", "job")
  parser:argument("script", "The Lua script. Flags stand before it, and are the defaults of su.client.")
  parser:argument("args", "For the script."):args("*")
end

--- What follows the script is the script's. A flag of ours there is a slip that could cost money, unless "--" comes
--- first.
---@param words string[]
---@return string[]? words
---@return string? problem
function command.prepare(words)
  local script = flags.skip(words, "--")
  if not words[script] or words[script] == "--" then
    return words
  end
  for index = script + 1, #words do
    local flag = words[index]:match("^[^=]*")
    if words[index] == "--" then
      table.remove(words, index)
      break
    elseif flags.known[flag] then
      return nil, flag .. ' is a flag of su-lua: put it before the script or, if it is for the script, after "--"'
    end
  end
  table.insert(words, script, "--")
  return words
end

--- Equal for the same script with the same arguments and parameters.
---@param args table
---@return string
local function digest_of(args)
  local file = options.open(args.script, "rb", "cannot read")
  local source = file:read("a")
  file:close()
  return core.digest(json.line { args = args.args, params = args.param } .. source)
end

---@param args table
---@param process su.Process
---@return integer
function command.run(args, process)
  return outcome.of(function()
    local script, problem = loadfile(args.script, "t")
    if not script then
      ---@cast problem -?
      if problem:find("^cannot") then
        options.misuse(problem)
      end
      error(problem, 0)
    end
    -- A recipe's own modules lie beside it.
    package.path = (args.script:match("^(.*/)") or "./") .. "?.lua;" .. package.path
    rawset(_G, "arg", options.merge(args.args, { [0] = args.script }))
    local run = flags.start_run(args, process, { command = digest_of(args) })
    return session.run(run, args, process, function()
      script(table.unpack(args.args))
    end)
  end)
end

return command
