--- Puts one provider's parameters into another's words, by what each parameter `means`.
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
  local by_meaning, by_name, lost = {}, {}, nil
  for _, name in ipairs(messages.sorted_keys(asked)) do
    local value, spec, namesake = asked[name], ours[name] or {}, theirs[name]
    local wanted = spec.means and meaning_of(spec, value, asked)
    local words = wanted and saying(spec.means, wanted, theirs)
    if wanted and (spec.means == "wait" or spec.means == "wait_for" or spec.renders) then
      by_meaning = options.merge(by_meaning, saying("browser", true, theirs))
    end
    if words then
      by_meaning = options.merge(by_meaning, words)
    elseif namesake and not (spec.own or namesake.own or spec.means and namesake.means) then
      by_name[name] = value
    elseif params.is_set(value) and not spec.effort then
      lost = name
    end
  end
  return options.merge(by_meaning, by_name), lost
end
