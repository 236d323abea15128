-- The sim_* parameters, by which a target's own URL says how it behaves.

local answers = require "su.sim.answers"
local dialects = require "su.sim.dialects"
local routes = require "su.sim.routes"
local url = require "su.sim.url"

---@class su.sim.Steering
---@field error? string
---@field times? integer
---@field latency? number
---@field bytes? integer
---@field status? integer
---@field country? string upper case
---@field needs? su.sim.Difficulty
---@field echo? boolean
---@field latin1? boolean
---@field redirect? string
---@field download_fails? integer

local function within(least, most, convert)
  return function(text)
    local value = tonumber(text)
    if value and value >= least and value <= most then return convert(value) end
  end
end

local NEEDS = { stealth = "stealth" }
for _, route in ipairs { "browser", "premium" } do NEEDS[route], NEEDS[dialects.route_name(route)] = route, route end

local function difficulty(text)
  local needs = {}
  for name in text:gmatch("[^,]+") do
    if not NEEDS[name] then return nil end
    needs[NEEDS[name]] = true
  end
  if needs.stealth then return "stealth" end
  return next(needs) and routes.through_api(needs.browser, needs.premium) or "open"
end

local function flag(text)
  return text ~= "0"
end

local READERS = {
  error = tostring,
  times = within(0, math.maxinteger, math.tointeger),
  latency = within(0, 86400, tonumber),
  bytes = within(0, answers.MAX_BODY_BYTES, math.tointeger),
  status = within(200, 599, math.tointeger),
  country = string.upper,
  needs = difficulty,
  echo = flag,
  latin1 = flag,
  redirect = function(text) return url.parse(text) and text end,
  download_fails = within(0, math.maxinteger, math.tointeger),
}

local steering = {}

---@param subject string a target's URL, or a keyword that ends in a query
---@return su.sim.Steering?
---@return string? problem
function steering.read(subject)
  local found = {}
  if not subject:find("sim_", 1, true) then return found end
  for param, text in pairs(url.params(subject:match("%?([^#]*)") or "")) do
    local name = param:match("^sim_(.*)")
    if name then
      if not READERS[name] then return nil, "the simulator has no " .. param end
      found[name] = READERS[name](text)
      if found[name] == nil then return nil, ("%s cannot be %s"):format(param, text) end
    end
  end
  return found
end

return steering
