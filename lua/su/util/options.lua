--- Checks a table of options, since a misspelt one would otherwise be silently ignored.
local messages = require "su.util.messages"

local options = {}

--- Raises a mistake in how su was called. The command line knows it by its prefix, and exits with 2.
---@param message string
function options.misuse(message)
  error("su: " .. message, 0)
end

--- Opens a file that the user named.
---@param path string
---@param mode string
---@param complaint string
---@return file*
function options.open(path, mode, complaint)
  local file, problem = io.open(path, mode)
  if not file then
    options.misuse(complaint .. " " .. problem)
  end
  return file --[[@as file*]]
end

---@type table<string, { meaning: string, holds: fun(value: any): boolean }>
local RANGES = {
  seconds = { meaning = "a number of seconds above 0", holds = function(n) return n > 0 end },
  amount = { meaning = "a number, 0 or more", holds = function(n) return n >= 0 end },
  count = { meaning = "a whole number, 0 or more", holds = function(n) return n >= 0 and n % 1 == 0 end },
  slots = {
    meaning = "a whole number from 1 to 100000",
    holds = function(n) return n >= 1 and n <= 100000 and n % 1 == 0 end,
  },
}

---@param owner string Whose options these are.
---@param given? table
---@param types table<string, string> Lua types, such as "string or table", or the name of a range.
function options.check(owner, given, types)
  if given ~= nil and type(given) ~= "table" then
    options.misuse(("%s takes a table of options, not %s"):format(owner, messages.describe(given)))
  end
  for name, value in pairs(given or {}) do
    local wanted = types[name] or options.misuse(messages.unknown(owner .. " option", name, types))
    local range = RANGES[wanted]
    local fits = wanted:find(type(value)) ~= nil
    if range then
      fits = type(value) == "number" and range.holds(value)
    end
    if not fits then
      local got = name == "key" and type(value) or messages.describe(value)
      options.misuse(("%s must be %s, not %s"):format(name, range and range.meaning or "a " .. wanted, got))
    end
  end
end

--- A new table with the fields of all; later ones win.
---@param ... table?
---@return table
function options.merge(...)
  local merged = {}
  for i = 1, select("#", ...) do
    for name, value in pairs(select(i, ...) or {}) do
      merged[name] = value
    end
  end
  return merged
end

return options
