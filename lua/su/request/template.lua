--- A template is an endpoint with its parameters checked and encoded: all of a request but the URL, keyword or path.
local core = require "su.core"
local errors = require "su.errors"
local json = require "su.json"
local options = require "su.util.options"
local params = require "su.request.params"
local messages = require "su.util.messages"

---@class su.RequestOptions
---@field timeout? number Seconds, from when the request is sent.
---@field retry? su.Policy|false
---@field extra? table Parameters to send unchecked.
---@field credits? number The most that it can cost, where su-lua cannot know.
---@field cache? false Neither read nor write the cache.
---@field method? string ZenRows: GET, POST or PUT.
---@field body? string|table ZenRows: for the target; a table is sent as JSON.
---@field headers? table<string, string> ZenRows: for the target.

local OPTION_TYPES = {
  timeout = "seconds", retry = "function or boolean", extra = "table", credits = "amount", cache = "boolean",
  method = "string", body = "string or table", headers = "table",
}

local MAX_SUBJECT = 32768

--- With a connection for each request, one that dies loses one page. Past this many slots they cost too much memory.
local HTTP2_ABOVE = 100

---@class su.Template
---@field settings su.Settings
---@field name string
---@field endpoint su.Endpoint
---@field options su.RequestOptions
---@field params table As given, over the client's.
---@field problem? string Why it cannot be sent.
---@field culprit? string The parameter at fault.
---@field credits number The most that it can cost.
---@field acts boolean It must not run twice.
---@field query string
---@field identity string With the subject, this tells one request from another. It holds no key.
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

---@param asked su.RequestOptions
---@param endpoint su.Endpoint
---@param owner string
---@return string method
---@return string? body
---@return string headers
local function read_target_request(asked, endpoint, owner)
  local method = (asked.method or asked.body and "POST" or endpoint.method):upper()
  if not endpoint.methods and (asked.method or asked.body or asked.headers) then
    options.misuse(owner .. " passes no method, body or headers to the target")
  elseif endpoint.methods and not endpoint.methods[method] then
    options.misuse(messages.unknown("method", method, endpoint.methods))
  elseif asked.body and method == "GET" then
    options.misuse("a GET has no body")
  end
  local lines, body, typed = {}, asked.body, false
  for _, name in ipairs(messages.sorted_keys(asked.headers or {})) do
    local value = tostring(asked.headers[name])
    if not tostring(name):find("^[%w!#$%%&'*+.^_`|~-]+$") or value:find("[%z\r\n]") then
      options.misuse(("the header %s has a character that HTTP does not allow there"):format(messages.describe(name)))
    end
    typed = typed or name:lower() == "content-type"
    lines[#lines + 1] = value:find("%S") and ("%s: %s\n"):format(name, value) or name .. ";\n"
  end
  if type(body) == "table" then
    body = json.encode(body)
    lines[#lines + 1] = not typed and "Content-Type: application/json\n" or nil
  elseif not body and method ~= "GET" then
    lines[#lines + 1] = "Content-Length: 0\n"
  end
  return method, body, table.concat(lines)
end

---@param template su.Template
---@param values table
---@param owner string
local function encode(template, values, owner)
  local settings, endpoint, asked = template.settings, template.endpoint, template.options
  local auth, limit = endpoint.auth or settings.provider.auth, settings.provider.time_limit
  local method, body, headers = read_target_request(asked, endpoint, owner)
  local extra = endpoint.free and {} or options.merge(settings.extra, asked.extra)
  local sent = options.merge(values, extra)
  if auth.query and sent[auth.query] or endpoint.subject ~= "path" and sent[endpoint.subject] then
    options.misuse("the key and the URL are not parameters; su-lua adds them")
  end
  local query = params.query(sent, endpoint.params)
  local target_status, allowed
  if endpoint.passes_status then
    target_status, allowed = endpoint.passes_status(values)
  end

  template.credits = endpoint.free and 0 or asked.credits or endpoint.cost and endpoint.cost(values) or 1
  template.acts = endpoint.methods ~= nil and method ~= "GET"
  for name in pairs(sent) do
    template.acts = template.acts or endpoint.params and (endpoint.params[name] or {}).acts or false
  end
  template.query = query .. (auth.query and ("&%s=%s"):format(auth.query, core.escape(settings.key)) or "")
  template.identity = table.concat({ method, endpoint.path or "", query, headers, #(body or ""), body or "" }, " ")
  template.spec = {
    method = method,
    body = body,
    -- With custom_headers the target would see libcurl's defaults and our name.
    headers = headers .. "Expect:\n" .. (auth.header and ("%s: %s\n"):format(auth.header, settings.key) or "")
      .. (not values.custom_headers and "User-Agent: su-lua/" .. core.version .. "\n"
        or ("\n" .. headers:lower()):find("\naccept[:;]") and "" or "Accept:\n"),
    mode = endpoint.mode and endpoint.mode(values) or template.name,
    target_status = target_status,
    allowed = allowed and "," .. table.concat(allowed, ",") .. ",",
    takes_slot = not endpoint.free,
    timeout = asked.timeout or settings.timeout,
    time_limit = math.max(limit, asked.timeout or settings.timeout or 0),
    ceiling = settings.concurrency,
    cacert = settings.cacert,
    http2_above = settings.http2 and -1 or settings.http2 == nil and not template.acts and HTTP2_ABOVE or nil,
    max_queue = settings.max_queue,
    max_wait = settings.max_wait,
  }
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
  template.params = with_defaults(settings, endpoint, given)
  local values, problem, culprit = params.check(template.params, endpoint.params, owner)
  if values and endpoint.check then
    problem = endpoint.check(values, template.options)
  end
  template.problem = problem
  template.culprit = culprit
  if values and not template.problem then
    encode(template, values, owner)
  end
  return template
end

--- The same template with some parameters changed, perhaps for another provider. What only says how hard to try is
--- dropped if that provider does not know it; anything else would change the result, so it makes the copy invalid.
---@param settings su.Settings
---@param changes? table
---@return su.Template
function Template:amend(settings, changes)
  local given, lost = options.merge(self.params, changes), nil
  local theirs = (settings.provider.endpoints[self.name] or {}).params
  local asked = self.options
  if theirs and settings.provider ~= self.settings.provider then
    for name in pairs(self.params) do
      if not theirs[name] then
        local needed = given[name] and given[name] ~= json.null and not self.endpoint.params[name].effort
        given[name], lost = nil, needed and name or lost
      end
    end
    asked = options.merge(asked)
    asked.extra = nil
  end
  local template = Template.new(settings, self.name, given, asked)
  if lost then
    template.problem = ("%s has no parameter %s; set it to su.json.null to fail over without it"):format(
      settings.provider.name, lost)
  end
  template.spec = template.spec and options.merge(template.spec, { needs_lease = self.spec.needs_lease })
  return template
end

--- The site of an http(s) URL, or nil and what is wrong.
---@param url string
---@return string? site
---@return string? problem
function Template.site_of(url)
  if not url:find("^[Hh][Tt][Tt][Pp][Ss]?://[^/]") then
    return nil, "the URL must start with http:// or https://"
  end
  local site, problem = core.url_parts(url, "host")
  return site and site:lower(), not site and "the URL is not valid: " .. (problem or "it has no host") or nil
end

--- Where to send the request for `subject`.
---@param subject? string
---@return string? address
---@return string site_or_problem
function Template:address(subject)
  local kind, path, site, first = self.endpoint.subject, self.endpoint.path, "", ""
  if self.problem then
    return nil, self.problem
  elseif subject and #subject > MAX_SUBJECT then
    return nil, ("the %s is longer than %d bytes"):format(kind, MAX_SUBJECT)
  elseif subject and kind == "path" then
    path = "/" .. subject:gsub("^/", "")
    if not path:find("^/%w[%w_./-]*$") or path:find("..", 1, true) then
      return nil, "the path must look like /group/name, with its parameters in a table"
    end
  elseif subject and kind == "url" then
    local named, problem = Template.site_of(subject)
    if not named then
      return nil, problem --[[@as string]]
    end
    site, first = named, "?url=" .. core.escape(subject)
  elseif subject then
    if not subject:find("%S") then
      return nil, ("the %s is empty"):format(kind)
    end
    first = "?" .. kind .. "=" .. core.escape(subject)
  end
  local query = first == "" and self.query:gsub("^&", "?") or self.query
  return self.settings.base_url .. path .. first .. query, site
end

--- The error for a request that fails our own check.
---@param subject? string
---@param problem string
---@return su.Error
function Template:rejection(subject, problem)
  local culprit = self.culprit or not self.problem and self.endpoint.subject or nil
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
