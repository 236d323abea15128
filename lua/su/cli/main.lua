--- The su-lua command.
local argparse = require "argparse"

--- What only the binary can do.
---@class su.Process
---@field catch_interrupts fun(): integer Returns a descriptor that the first signal makes readable.
---@field halt fun() Makes that descriptor readable, as a signal would.
---@field was_signalled fun(): boolean
---@field start_simulator fun(...: string): string

local COMMANDS = {
  { "run", "Run a scrape script. Also: su-lua SCRIPT.lua" },
  { "fetch", "Fetch URLs, and write one JSON line for each." },
  { "usage", "Show the account's plan and quota." },
  { "status", "Show how far a job has come." },
  { "export", "Write the whole output of a job that is in Redis." },
  { "sim", "Serve a simulator of both APIs on loopback." },
}

local EPILOG = [[
Keys come from SCRAPEUNBLOCKER_KEY or ZENROWS_API_KEY.
Exit codes: 0 all done; 1 script error; 2 wrong usage or unreadable input;
3 some requests failed; 4 stopped by the account or the budget; 130 interrupted.
"su-lua COMMAND --help" lists a command's flags.]]

---@param message string
local function refuse(message)
  io.stderr:write("su-lua: ", require("su.util.messages").printable(message), '\nSee "su-lua --help".\n')
  os.exit(2, true)
end

--- The command is the first word that names one; flags may stand before it. A script needs no "run".
---@param words string[]
---@return string? command
---@return string[] rest
local function split_command(words)
  local is_command = {}
  for _, command in ipairs(COMMANDS) do
    is_command[command[1]] = true
  end
  local index = require("su.cli.flags").skip(words)
  local word = words[index]
  if word and is_command[word] then
    table.remove(words, index)
    return word, words
  elseif word and not (word:find("%.lua$") or word:find("/")) then
    refuse(require("su.util.messages").unknown("command", word, is_command))
  end
  return word and "run", words
end

---@param words string[]
---@return integer
local function show_overview(words)
  if words[1] == "--version" or words[1] == "-V" then
    io.stdout:write("su-lua ", require("su.core").version, "\n")
    return 0
  end
  local asked = words[1] == "--help" or words[1] == "-h"
  local lines = { "Usage: su-lua COMMAND [FLAG...]\n\nScrapes through ScrapeUnblocker and ZenRows.\n\nCommands:" }
  for _, command in ipairs(COMMANDS) do
    lines[#lines + 1] = ("   %-8s %s"):format(command[1], command[2])
  end
  local flags = argparse("su-lua"):add_help(false):help_max_width(100)
  require("su.cli.flags").define(flags, "client", "output", "job")
  lines[#lines + 1] = flags:get_help():match("\nOptions:.*"):gsub("Options", "Flags of run and fetch", 1)
  local stream = asked and io.stdout or io.stderr
  stream:write(table.concat(lines, "\n"), "\n\n", EPILOG, "\n")
  return asked and 0 or 2
end

---@param words string[]
---@param process su.Process
---@return integer exit_code
return function(words, process)
  local name, rest = split_command(words)
  if not name then
    return show_overview(words)
  end
  local command = require("su.cli." .. name)
  local parser = argparse("su-lua " .. name):help_max_width(100)
  for _, entry in ipairs(COMMANDS) do
    if entry[1] == name then
      parser:description(entry[2])
    end
  end
  command.define(parser)
  if command.prepare then
    local prepared, problem = command.prepare(rest)
    if problem then
      refuse(problem)
    end
    rest = prepared
  end
  local parsed, args = parser:pparse(rest)
  if not parsed then
    -- A key given as a flag by mistake must not be echoed, nor a password in a URL.
    refuse(args:gsub("://[^%s']*@", "://...@"):gsub("(%-%-[%w-]*key)=[^%s']*", "%1"))
  end
  return command.run(args, process)
end
