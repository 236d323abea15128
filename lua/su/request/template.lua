--- A template is an endpoint with its parameters checked and encoded: all of a request but the URL, keyword or path.
local core = require "su.core"
local errors = require "su.errors"
local identity = require "su.request.identity"
local options = require "su.util.options"
local params = require "su.request.params"
local messages = require "su.util.messages"
local wire = require "su.request.wire"

---@class su.RequestOptions
---@field timeout? number Seconds, from when the request is sent.
---@field retry? su.Policy|false
---@field extra? table Parameters to send unchecked.
---@field credits? number The most that it can cost, where su-lua cannot know.
---@field expect? su.Expect|false What a good page has.
---@field routes? su.Routes|false The ways that may be tried.
---@field cache? false Neither read nor write the cache.
---@field method? string For the target, where the provider passes it on, as with the next two.
---@field body? string|table A table is sent as JSON.
---@field headers? table<string, string>

local OPTION_TYPES = {
  timeout = "seconds", retry = "function or boolean", extra = "table", credits = "amount", cache = "boolean",
  method = "string", body = "string or table", headers = "table",
  expect = "string, function or boolean", routes = "string, table or boolean",
}

local MAX_SUBJECT = 32768

---@class su.Template
---@field settings su.Settings
---@field name string
---@field endpoint su.Endpoint
---@field options su.RequestOptions
---@field params table As given, over the client's.
---@field values table As checked, with what is understood of `extra`.
---@field given? table The same without the client's.
---@field problem? string Why it cannot be sent.
---@field culprit? string The parameter at fault.
---@field cost su.Cost
---@field content_type? string Of the answer, where the parameters decide it.
---@field acts boolean It must not run twice.
---@field query string
---@field sent? table The parameters as they are written, if an attempt may have to write them anew.
---@field identity string With the subject, this tells one request from another. It holds no key.
---@field private wished? string
---@field expect? su.Expect
---@field plan? su.Plan Its routes. It is not sent itself, then.
---@field route? string The name of the route whose template it is.
---@field is_changed? boolean A policy has made it.
---@field private shown_params? table
---@field private hashed? string
---@field spec su.AttemptSpec
local Template = {}
Template.__index = Template

--- The client's parameters apply to each endpoint that knows them.
---@param settings su.Settings
---@param endpoint su.Endpoint
---@param given? table
---@return table
local function with_defaults(settings, endpoint, given)
  local defaults = {}
  for name, value in pairs(settings.params) do
    if endpoint.params and endpoint.params[name] then
      defaults[name] = value
    end
  end
  return options.merge(defaults, given)
end

--- For an endpoint with `no_params`; returns what params.check does.
---@param template su.Template
---@param owner string
---@return table? checked
---@return string? problem
---@return string? name
local function check_no_params(template, owner)
  local settings = template.settings
  local all = options.merge(settings.params, template.params, settings.extra, template.options.extra)
  for _, name in ipairs(messages.sorted_keys(all)) do
    if params.is_set(all[name]) then
      return nil, ("%s takes no parameters, so it cannot give %s"):format(owner, name), name
    end
  end
  return {}
end

---@param settings su.Settings
---@param name string The endpoint.
---@param given? table
---@param asked? su.RequestOptions
---@return su.Template
function Template.new(settings, name, given, asked)
  local owner = settings.provider.name
  local endpoint = settings.provider.endpoints[name] or options.misuse(("%s has no %s endpoint"):format(owner, name))
  if given ~= nil and type(given) ~= "table" then
    options.misuse("parameters must be a table, not " .. messages.describe(given))
  end
  options.check("request", asked, OPTION_TYPES)
  for option in pairs(endpoint.params and given or {}) do
    if OPTION_TYPES[option] and not endpoint.params[option] then
      options.misuse(
        ("%s is not a parameter of %s but an option, and options are the next argument"):format(option, owner)
      )
    end
  end

  local template = { settings = settings, name = name, endpoint = endpoint, options = asked or {} }
  setmetatable(template, Template)
  template.given = given
  template.expect = template.options.expect
  if template.expect == nil and name == "fetch" then
    template.expect = settings.expect
  end
  template.expect = template.expect or nil
  template.route = not settings.provider.base_url and owner or nil
  template.params = with_defaults(settings, endpoint, given)
  local values, problem, culprit
  if endpoint.no_params then
    values, problem, culprit = check_no_params(template, owner)
  else
    values, problem, culprit = params.check(template.params, endpoint.params, owner)
  end
  if values then
    params.add_defaults(values, endpoint.params)
  end
  if values and endpoint.check then
    problem = endpoint.check(values, template.options)
  end
  template.problem = problem
  template.culprit = culprit
  if values and not template.problem then
    wire.encode(template, values)
  end
  return template
end

--- If it cannot be sent as it is, its first route's template stands in for it.
---@param plan su.Plan
function Template:set_plan(plan)
  self.plan = plan
  if self.problem then
    local first = plan[1].template
    self.problem, self.culprit = nil, nil
    self.identity, self.query, self.cost, self.acts, self.spec =
      first.identity, first.query, first.cost, first.acts, first.spec
  end
end

--- The template that a kept answer was sent by, as far as that can be told.
---@param route? string
---@return su.Template
function Template:by_route(route)
  for _, each in ipairs(route and self.plan or {}) do
    if each.name == route then
      return each.template
    end
  end
  return self
end

--- Its attempts are not sent after this process has been out of touch with its fleet.
function Template:require_lease()
  if self.spec then
    self.spec.needs_lease = true
  end
  for _, route in ipairs(self.plan or {}) do
    route.template:require_lease()
  end
end

--- The parameters for a page or an error to show.
---@return table
function Template:shown()
  self.shown_params = self.shown_params or options.merge(self.params, self.options.extra)
  return self.shown_params
end

--- Differs between templates that would send different requests.
---@return string
function Template:digest()
  if not self.hashed then
    local routes = self.plan and self.plan.signature or ""
    self.hashed = core.digest(self.settings.provider.name .. (self.identity or "") .. routes):sub(1, 16)
  end
  return self.hashed
end

--- What the script has said of its requests, apart from their URLs.
---@return string
function Template:wish()
  self.wished = self.wished or identity.of_wish(
    options.merge(self.options, { endpoint = self.name, params = self.given }), self.settings.own)
  return self.wished
end

--- The site of an http(s) URL, or nil and what is wrong.
---@param url string
---@return string? site
---@return string? problem
function Template.site_of(url)
  local plain = url:match("^https?://([a-z][a-z0-9.-]*)/[!-~]*$")
  if plain then
    return plain
  elseif not url:find("^[Hh][Tt][Tt][Pp][Ss]?://[^/]") then
    return nil, "the URL must start with http:// or https://"
  end
  local site, problem = core.url_parts(url, "host")
  if not site then
    return nil, "the URL is not valid: " .. (problem or "it has no host")
  end
  return site:lower()
end

--- Where to send the request for `subject`.
---@param subject? string
---@param query? string In place of its own.
---@return string? address
---@return string site_or_problem
function Template:address(subject, query)
  local kind, path = self.endpoint.subject, self.endpoint.path
  local site = ""
  if self.problem then
    return nil, self.problem
  elseif subject and #subject > MAX_SUBJECT then
    return nil, ("the %s is longer than %d bytes"):format(kind, MAX_SUBJECT)
  elseif subject and kind == "path" then
    path = "/" .. subject:gsub("^/", "")
    if not path:find("^/%w[%w_./-]*$") or path:find("..", 1, true) then
      return nil, "the path must look like /group/name, with its parameters in a table"
    end
    site, subject = path, nil -- a plugin may have a limit of its own
  elseif subject and kind == "url" then
    local named, problem = Template.site_of(subject)
    if not named then
      return nil, problem --[[@as string]]
    elseif not self.settings.provider.base_url then
      return subject, named
    end
    site = named
  elseif subject and not subject:find("%S") then
    return nil, ("the %s is empty"):format(kind)
  end
  return wire.address(self, path or "", subject, query or self.query), site
end

--- The error for a request that fails our own check.
---@param subject? string
---@param problem string
---@return su.Error
function Template:rejection(subject, problem)
  local culprit = self.culprit
  if not self.problem then
    culprit = self.endpoint.subject
  end
  return errors.new {
    kind = "invalid_request",
    message = problem,
    url = subject,
    provider = self.settings.provider.name,
    params = self.params,
    sent = false,
    retryable = false,
    detail = { { loc = { "query", culprit }, msg = problem, type = "value_error" } },
  }
end

return Template
