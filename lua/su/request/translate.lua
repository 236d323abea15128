--- Puts one provider's parameters into another's words, by what each parameter `means`.
local json = require "su.json"
local messages = require "su.util.messages"
local options = require "su.util.options"
local params = require "su.request.params"

---@alias su.Meaning "country"|"device"|"browser"|"premium"|"wait"|"wait_for"

---@param values table
---@param companions? table
---@return boolean
local function has_all(values, companions)
  for name, value in pairs(companions or {}) do
    if values[name] ~= value then
      return false
    end
  end
  return true
end

--- What a parameter asks for, in no provider's words: a wait is in milliseconds, and a selector is CSS or XPath.
---@param spec su.Param
---@param value any
---@param values table All of the request's.
---@return any Nil if it asks for nothing that others have.
local function meaning_of(spec, value, values)
  if spec.when then
    return value == spec.when or nil
  elseif not has_all(values, spec.with) then
    return nil
  elseif spec.means == "wait" then
    return (tonumber(value) or 0) > 0 and tonumber(value) * (spec.unit or 1) or nil
  end
  return params.is_set(value) and value or nil
end

--- The parameters that ask another provider for it, if it has any.
---@param meaning su.Meaning
---@param wanted any
---@param theirs table<string, su.Param>
---@return table?
local function saying(meaning, wanted, theirs)
  for name, spec in pairs(theirs) do
    if spec.means == meaning and not spec.only_from then
      if meaning == "wait" then
        wanted = math.min(math.ceil(wanted / (spec.unit or 1)), spec.max or math.huge)
      elseif meaning == "wait_for" and tostring(wanted):find("^%(*/") and not spec.xpath then
        return nil
      end
      return options.merge(spec.with, { [name] = spec.when or wanted })
    end
  end
end

--- What only says how hard to try is dropped if the other provider has no word for it; anything else is `lost`.
---@param asked table
---@param ours table<string, su.Param>
---@param theirs table<string, su.Param>
---@return table given
---@return string? lost
return function(asked, ours, theirs)
  local given, said, lost = {}, {}, nil
  for _, name in ipairs(messages.sorted_keys(asked)) do
    local value, spec = asked[name], ours[name] or {}
    local is_shared = theirs[name] and not (spec.own or theirs[name].own or theirs[name].means and ours[name])
    local is_carried = value == json.null
    if spec.means and not is_carried then
      local wanted = meaning_of(spec, value, asked)
      local words = wanted ~= nil and saying(spec.means, wanted, theirs)
      local needs_browser = wanted ~= nil and (spec.means == "wait" or spec.means == "wait_for" or spec.renders)
      said = options.merge(said, words or nil, needs_browser and saying("browser", true, theirs) or nil)
      is_carried = words and true
    elseif is_shared and not is_carried then
      given[name], is_carried = value, true
    end
    if not is_carried and params.is_set(value) and not spec.effort then
      lost = name
    end
  end
  return options.merge(said, given), lost
end
