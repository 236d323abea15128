--- The commands, and the flags that each takes.
local argparse = require "argparse"

local commands = {}

commands.list = {
  { "run", "Run a scrape script. Also: su-lua SCRIPT.lua" },
  { "fetch", "Fetch URLs, and write one record for each." },
  { "changes", "List what has changed in a job's last round." },
  { "history", "List the values that a job's rows have had." },
  { "diff", "List the rows that differ between two outputs." },
  { "status", "Show how far a job has come." },
  { "show", "List a job's failures, or print one of its pages." },
  { "shell", "Try Lua on a page, at a prompt." },
  { "export", "Write the whole output of a job that is in Redis." },
  { "usage", "Show the account's plan and quota." },
  { "check-provider", "Check a provider's file, on loopback." },
  { "sim", "Serve a simulator of the providers on loopback." },
  { "completion", "Print the completion script for bash or zsh." },
}

---@type table<string, string>
commands.descriptions = {}
for _, entry in ipairs(commands.list) do
  commands.descriptions[entry[1]] = entry[2]
end

---@param name string
---@return table command Its module.
---@return table parser
function commands.load(name)
  local command = require("su.cli." .. name:gsub("%-", "_"))
  local parser = argparse("su-lua " .. name, commands.descriptions[name]):help_max_width(100)
  command.define(parser)
  return command, parser
end

---@class su.Flag
---@field spellings string[]
---@field value? string The name of its value, if it takes one.
---@field help string
---@field is_repeatable boolean

--- argparse has no public way to list them.
---@param name string A command.
---@return su.Flag[]
function commands.flags_of(name)
  local found = {}
  local is_built, _, parser = pcall(commands.load, name) -- it may need a part that was left out
  for index, option in ipairs(is_built and parser._options or {}) do
    found[index] = {
      spellings = { table.unpack(option._aliases) },
      value = option._maxargs > 0 and (option._argname or "VALUE") or nil,
      help = option._description or "",
      is_repeatable = option._maxcount > 1 and option._maxargs > 0,
    }
  end
  return found
end

--- The commands that take each flag, by its spellings.
---@return table<string, string[]>
function commands.by_flag()
  local owners = {}
  for _, entry in ipairs(commands.list) do
    for _, flag in ipairs(commands.flags_of(entry[1])) do
      for _, spelling in ipairs(flag.spellings) do
        owners[spelling] = owners[spelling] or {}
        table.insert(owners[spelling], entry[1])
      end
    end
  end
  return owners
end

return commands
