--- su-lua run SCRIPT [ARG...]
local flags = require "su.cli.flags"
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

--- Whatever follows the script is the script's, even if it looks like a flag.
---@param words string[]
---@return string[]
function command.prepare(words)
  local index = flags.skip(words, "--")
  if words[index] and words[index] ~= "--" then
    table.insert(words, index, "--")
  end
  return words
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
    local run = flags.start_run(args, process)
    return session.run(run, args, process, function()
      script(table.unpack(args.args))
    end)
  end)
end

return command
