-- Checks of an API call's parameters. A check takes a parameter's text, and returns a true value if it is good.

local url = require "su.sim.url"

---@alias su.sim.Check fun(text: string): any

local checks = {}

---@param ... string
---@return su.sim.Check
function checks.one_of(...)
  local allowed = {}
  for _, word in ipairs { ... } do allowed[word] = true end
  return function(text) return allowed[text] end
end

---@param least integer
---@param most? integer
---@return su.sim.Check
function checks.integer(least, most)
  most = most or math.maxinteger
  return function(text) return text:find("^%d+$") and tonumber(text) >= least and tonumber(text) <= most end
end

---@param pattern string
---@return su.sim.Check
function checks.matching(pattern)
  return function(text) return text:find(pattern) end
end

checks.boolean = checks.one_of("true", "false")
checks.country = checks.matching("^%l%l$")

---@param params table<string, string>
---@param ... string
---@return string? # the first of those names that is given, and is not "false"
function checks.first_set(params, ...)
  for index = 1, select("#", ...) do
    local name = select(index, ...)
    if params[name] and params[name] ~= "false" then return name end
  end
end

local function has_any(params, wanted)
  for _, setting in ipairs(wanted) do
    local name, value = setting:match("(.*)=(.*)")
    if params[name] == value then return true end
  end
end

---@class su.sim.Rules
---@field types table<string, su.sim.Check>
---@field needs? table<string, string[]> for a parameter, the settings of which it needs one, each as "name=value"
---@field excludes? table<string, string[]> for a parameter, those that cannot be set beside it

local function rule_problem(rules, params, name)
  local needs, excludes = rules.needs and rules.needs[name], rules.excludes and rules.excludes[name]
  if needs and not has_any(params, needs) then return name .. " needs " .. table.concat(needs, " or ") end
  local other = excludes and checks.first_set(params, table.unpack(excludes))
  if other then return name .. " does not combine with " .. other end
end

---Gives the call its target, and checks its other parameters. Those without a rule pass.
---@param call su.sim.Call
---@param rules su.sim.Rules
---@return string? problem
function checks.read(call, rules)
  local params = call.params
  call.target = url.parse(params.url or "")
  if not call.target then return "url must be an http or https URL" end
  for name, text in pairs(params) do
    if rules.types[name] and not rules.types[name](text) then return "invalid value for " .. name end
    local problem = text ~= "false" and rule_problem(rules, params, name)
    if problem then return problem end
  end
end

---@param given string?
---@param key string
---@return "missing_key"|"bad_key"|nil
function checks.key(given, key)
  if not given then return "missing_key" end
  if given ~= key then return "bad_key" end
end

return checks
