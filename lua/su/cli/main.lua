--- The su-lua command.
local argparse = require "argparse"
local commands = require "su.cli.commands"
local flags = require "su.cli.flags"
local messages = require "su.util.messages"

--- What only the binary can do.
---@class su.Process
---@field catch_interrupts fun(): integer Returns a descriptor that the first signal makes readable.
---@field halt fun() Makes that descriptor readable, as a signal would.
---@field was_signalled fun(): boolean
---@field hook_interrupts fun(callback: fun()) It runs before each instruction, from a Ctrl-C until that is taken.
---@field take_interrupt fun(): boolean
---@field start_simulator fun(...: string): string

local EPILOG = [[
Exit codes: 0 all done; 1 script error; 2 wrong usage or unreadable input;
3 some requests failed; 4 stopped with work left; 130 interrupted.
"su-lua COMMAND --help" lists a command's flags.]]

---@param message string
local function refuse(message)
  io.stderr:write("su-lua: ", messages.printable(message), '\nSee "su-lua --help".\n')
  os.exit(2, true)
end

local OVERVIEW_FLAGS = { ["--help"] = true, ["-h"] = true, ["--version"] = true, ["-V"] = true }

--- How many words a flag takes, itself included.
---@param word string
---@return integer
local function length_of(word)
  return flags.skip { word, "value" } - 1
end

--- Makes "-q", "-o" of "-qo" among the first flags, so that the word after it is seen to be a value.
---@param words string[]
local function split_short_flags(words)
  local index = 1
  while (words[index] or ""):find("^%-.") and words[index] ~= "--" do
    local first, rest = words[index]:match("^(%-%a)(%a.*)")
    if flags.known[first] and length_of(first) == 1 then
      words[index] = first
      table.insert(words, index + 1, "-" .. rest)
    end
    index = index + length_of(words[index])
  end
end

--- Nothing tells whether a flag that is not known takes a value, so the words after it cannot be read. They are not
--- echoed either: one may be a key.
---@param words string[]
local function refuse_unknown_flag(words)
  local index = 1
  while (words[index] or ""):find("^%-.") and words[index] ~= "--" do
    local flag = words[index]:match("^%-%-[^=]*") or words[index]:sub(1, 2)
    if not (flags.known[flag] or OVERVIEW_FLAGS[flag]) then
      local owners = commands.by_flag()
      if owners[flag] then
        refuse(('%s is a flag of "su-lua %s", and stands after that'):format(flag, owners[flag][1]))
      end
      local suggestion = messages.unknown("option", flag, owners):match('did you mean "(.*)"%?$')
      refuse(("unknown option '%s'%s"):format(flag, suggestion and ("; did you mean '%s'?"):format(suggestion) or ""))
    end
    index = index + length_of(words[index])
  end
end

--- The command is the first word that names one; flags may stand before it. A script needs no "run".
---@param words string[]
---@return string? command
---@return string[] rest
local function split_command(words)
  split_short_flags(words)
  local index = flags.skip(words)
  local word = words[index]
  local name = commands.descriptions[word] and table.remove(words, index)
  if name and name ~= "run" then
    return name, words
  end
  refuse_unknown_flag(words)
  if word and not (name or word:find("%.lua$") or word:find("/")) then
    refuse(messages.unknown("command", word, commands.descriptions))
  elseif not word and index > 2 and not OVERVIEW_FLAGS[words[1]] and length_of(words[#words - 1] or "") == 2 then
    refuse(("there is no command or script: the last word is the value of %s"):format(words[#words - 1]))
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
  local lines = { "Usage: su-lua COMMAND [FLAG...]\n\nScrapes through a paid scraping API.\n\nCommands:" }
  for _, command in ipairs(commands.list) do
    lines[#lines + 1] = ("   %-14s %s"):format(command[1], command[2])
  end
  local parser = argparse("su-lua"):add_help(false):help_max_width(100)
  flags.define(parser, "client", "output", "job")
  lines[#lines + 1] = parser:get_help():match("\nOptions:.*"):gsub("Options", "Flags of run and fetch", 1)
  local stream = asked and io.stdout or io.stderr
  local keys = "Keys come from " .. require("su.request.provider").key_variables() .. ".\n"
  stream:write(table.concat(lines, "\n"), "\n\n", keys, EPILOG, "\n")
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
  local command, parser = commands.load(name)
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
