--- How people write an age.
local messages = require "su.util.messages"
local options = require "su.util.options"

--- By so many seconds the clocks of two machines, or one before and after a correction, may differ.
local age = { CLOCK_SKEW = 300 }

local SECONDS = { s = 1, m = 60, min = 60, h = 3600, d = 86400, w = 604800 }

--- Reads "90s", "20h" or "1d12h". Only a script may give a bare number, which is seconds.
---@param given string|number
---@param what string The flag or option that was given it.
---@return number seconds
function age.read(given, what)
  if type(given) == "number" and given >= 0 then
    return given
  end
  local seconds = 0
  local rest, parts = tostring(given):lower():gsub("%s*(%d+%.?%d*)%s*(%a+)%s*", function(count, unit)
    seconds = seconds + tonumber(count) * (SECONDS[unit] or 0)
    return SECONDS[unit] and ""
  end)
  if (rest ~= "" or parts == 0) and given ~= "0" then
    options.misuse(what .. " takes an age such as 90s, 30m, 20h or 7d, not " .. messages.describe(given))
  end
  return seconds
end

--- Whether something is at least so old. A time in the future shows that the clock was wrong, and so tells no age.
---@param time number
---@param seconds number
---@return boolean
function age.is_reached(time, seconds)
  local passed = os.time() - time
  return passed >= seconds or passed < -age.CLOCK_SKEW
end

---@param seconds number
---@return string
function age.describe(seconds)
  for _, unit in ipairs { { "days", 86400 }, { "hours", 3600 }, { "minutes", 60 } } do
    if seconds >= 2 * unit[2] then
      return ("%d %s"):format(math.floor(seconds / unit[2]), unit[1])
    end
  end
  return ("%d s"):format(math.max(0, math.floor(seconds)))
end

return age
