--- Finds the fields of a provider that are misspelt or missing, since those would be silently ignored.
local errors = require "su.errors"
local messages = require "su.util.messages"
local set_of = require "su.util.set_of"

--- By the kind of table. A star marks what must be there.
local FIELDS = {
  provider = [[
    name* base_url* sim_path key_variable url_variable auth* plans* time_limit* endpoints* headers* envelope
    error_fields own_errors rules* routes free defaults]],
  auth = "header prefix query",
  headers = [[
    origin_status error_code note credits limit remaining slots site_prefix cost credits_remaining request_id final_url
    content_type country cookies recommended_endpoint]],
  envelope = "body* format base64 link site_headers headers",
  error_fields = "code message",
  endpoint = [[
    method* methods target_headers path subject subject_param subject_last params_in_body params_for auth params
    no_params free check cost cap bills_over_cap highest_cost content_type charge mode passes_status]],
  target_headers = "switch header param",
  param = [[
    type* min max pattern expected one_of lower also default base64 spread item check acts effort routing own means when
    with unit xpath renders only_from]],
  route = "name* params* price* browser proxy*",
  rule = [[
    status* kind* origin target mode header value code starts contains field equals billed hint outcome permanent
    unstarted escalate whole_site over_cap slows_site]],
}

local TYPES = set_of "boolean integer string country list array object"
local MEANINGS = set_of "country device browser premium wait wait_for"

---@param problems string[]
---@param place string
---@param value any
---@param kind string
---@return table value Or an empty table.
local function check_table(problems, place, value, kind)
  if type(value) ~= "table" then
    table.insert(problems, ("%s must be a table, not %s"):format(place, messages.describe(value)))
    return {}
  end
  local known = {}
  for name, star in FIELDS[kind]:gmatch("([%w_]+)(%*?)") do
    known[name] = true
    if star ~= "" and value[name] == nil then
      table.insert(problems, ("%s lacks %s"):format(place, name))
    end
  end
  for _, name in ipairs(messages.sorted_keys(value)) do
    if not known[name] then
      table.insert(problems, ("%s: %s"):format(place, messages.unknown("field", name, known)))
    end
  end
  return value
end

---@param problems string[]
---@param place string
---@param what string
---@param value any
---@param known table<string, any>
local function check_word(problems, place, what, value, known)
  if value ~= nil and not known[value] then
    table.insert(problems, ("%s: %s"):format(place, messages.unknown(what, value, known)))
  end
end

---@param problems string[]
---@param place string
---@param value any
local function check_endpoint(problems, place, value)
  local endpoint = check_table(problems, place, value, "endpoint")
  check_table(problems, place .. ".target_headers", endpoint.target_headers or {}, "target_headers")
  for _, name in ipairs(messages.sorted_keys(endpoint.params or {})) do
    local param_place = ("%s.params.%s"):format(place, name)
    local param = check_table(problems, param_place, endpoint.params[name], "param")
    check_word(problems, param_place, "type", param.type, TYPES)
    check_word(problems, param_place, "meaning", param.means, MEANINGS)
  end
end

---@param source table
---@return string[] problems
return function(source)
  local problems = {}
  check_table(problems, "the provider", source, "provider")
  for _, kind in ipairs { "auth", "headers", "envelope", "error_fields" } do
    if source[kind] then
      check_table(problems, kind, source[kind], kind)
    end
  end
  if source.endpoints and not source.endpoints.fetch then
    table.insert(problems, "endpoints lacks fetch")
  end
  for _, name in ipairs(messages.sorted_keys(source.endpoints or {})) do
    check_endpoint(problems, "endpoints." .. name, source.endpoints[name])
  end
  for index, route in ipairs(source.routes or {}) do
    check_table(problems, "route " .. index, route, "route")
  end
  for index, rule in ipairs(source.rules or {}) do
    local place = "rule " .. index
    check_word(problems, place, "kind", check_table(problems, place, rule, "rule").kind, errors.kinds)
  end
  return problems
end
