--- Makes a template with other parameters, or for another provider, as a policy or a route asks.
local Template = require "su.request.template"
local options = require "su.util.options"
local translate = require "su.request.translate"

--- A change may be in either provider's words.
---@param template su.Template
---@param theirs table<string, su.Param>
---@param changes? table
---@return table asked In our words.
---@return table their_changes
local function sort_out(template, theirs, changes)
  local ours = template.endpoint.params or {}
  local asked, their_changes = options.merge(template.params), {}
  for name, value in pairs(options.merge(template.settings.extra, template.options.extra)) do
    if ours[name] or theirs[name] then
      asked[name] = value
    end
  end
  for name, value in pairs(changes or {}) do
    if theirs[name] or not ours[name] then
      asked[name], their_changes[name] = nil, value
    else
      asked[name] = value
    end
  end
  return asked, their_changes
end

--- What one provider gives as it is, another gives only with a browser or a dearer proxy: a country, for one.
---@param template su.Template
---@param settings su.Settings
---@param changes? table
---@param as_it_is? boolean
---@return su.Template
local function translated(template, settings, changes, as_it_is)
  local theirs = (settings.provider.endpoints[template.name] or {}).params
  if not theirs then
    return Template.new(settings, template.name, options.merge(template.params, changes), template.options)
  end
  local asked, their_changes = sort_out(template, theirs, changes)
  local given, lost = translate(asked, template.endpoint.params or {}, theirs)
  local asked_options = options.merge(template.options)
  asked_options.extra = nil
  local copy = Template.new(settings, template.name, options.merge(given, their_changes), asked_options)
  if lost then
    copy.problem = ("%s has no parameter %s; set it to su.json.null to fail over without it"):format(
      settings.provider.name, lost)
    return copy
  end
  for _, route in ipairs(copy.problem and not as_it_is and settings.provider.routes or {}) do
    local by_route = options.merge(given, route.params, their_changes)
    local dearer = Template.new(settings, template.name, by_route, asked_options)
    if not dearer.problem then
      return dearer
    end
  end
  return copy
end

--- What the other provider cannot do is no mistake of the caller's, so it makes the copy invalid and does not raise.
---@param template su.Template
---@param settings su.Settings
---@param changes? table
---@param as_it_is? boolean
---@return su.Template
local function for_other_provider(template, settings, changes, as_it_is)
  local made, copy = pcall(translated, template, settings, changes, as_it_is)
  if not made then
    local problem = "cannot fail over: " .. tostring(copy):gsub("^su: ", "")
    copy = setmetatable(options.merge(template, { settings = settings, problem = problem }), Template)
    copy.plan = nil
  end
  return copy
end

--- The same template with some parameters changed, perhaps for another provider.
---@param old su.Template
---@param settings su.Settings
---@param changes? table
---@param as_it_is? boolean The user has said which of the other provider's routes may be taken.
---@return su.Template
local function amend(old, settings, changes, as_it_is)
  local template
  if settings.provider == old.settings.provider then
    template = Template.new(settings, old.name, options.merge(old.params, changes), old.options)
  else
    template = for_other_provider(old, settings, changes, as_it_is)
  end
  template.spec = template.spec and options.merge(template.spec, { needs_lease = (old.spec or {}).needs_lease })
  template.is_changed = true
  return template
end

return amend
