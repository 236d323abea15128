--- Writes a template's checked parameters as what is sent: the address, the headers and the body.
local core = require "su.core"
local cost = require "su.request.cost"
local json = require "su.json"
local options = require "su.util.options"
local params = require "su.request.params"
local target = require "su.request.target"

local wire = {}

--- With a connection for each request, one that dies loses one page. Past this many slots they cost too much memory.
local HTTP2_ABOVE = 100

---@param template su.Template
---@return su.Auth?
local function auth_of(template)
  return template.endpoint.auth or template.settings.provider.auth
end

--- The target's headers, then the API's. A header with no value switches off libcurl's default.
---@param template su.Template
---@param target_lines string
---@return string
local function all_headers(template, target_lines)
  local auth, lines = auth_of(template), { target_lines, "Expect:\n" }
  if not auth then
    return target_lines
  elseif auth.header then
    table.insert(lines, ("%s: %s%s\n"):format(auth.header, auth.prefix or "", template.settings.key))
  end
  if template.endpoint.params_in_body then
    table.insert(lines, "Content-Type: application/json\n")
  end
  if not target.sees_all_headers(template.endpoint, template.values) then
    table.insert(lines, "User-Agent: su-lua/" .. core.version .. "\n")
  elseif not ("\n" .. target_lines:lower()):find("\naccept[:;]") then
    table.insert(lines, "Accept:\n")
  end
  return table.concat(lines)
end

---@param endpoint su.Endpoint
---@param method string
---@param sent table The parameters.
---@return boolean
local function acts_on_target(endpoint, method, sent)
  for name, param in pairs(endpoint.params or {}) do
    if param.acts and sent[name] ~= nil then
      return true
    end
  end
  return endpoint.methods ~= nil and method ~= "GET"
end

--- The number of slots above which HTTP/2 is used, or nil for never.
---@param template su.Template
---@return integer?
local function http2_threshold(template)
  local wanted = template.settings.http2
  if wanted then
    return -1
  elseif wanted == nil and not template.acts then
    return HTTP2_ABOVE
  end
end

---@param template su.Template
---@param query string The parameters.
---@return string
local function with_key(template, query)
  local name = (auth_of(template) or {}).query
  query = template.endpoint.params_in_body and "" or query
  return name and ("%s&%s=%s"):format(query, name, core.escape(template.settings.key)) or query
end

---@param template su.Template
---@param values table
---@return string
local function mode_of(template, values)
  return template.endpoint.mode and template.endpoint.mode(values) or template.name
end

---@param template su.Template
---@param request su.TargetRequest
---@return su.AttemptSpec
local function spec_of(template, request)
  local settings, endpoint = template.settings, template.endpoint
  local timeout = template.options.timeout or settings.timeout
  local target_status, allowed
  if endpoint.passes_status then
    target_status, allowed = endpoint.passes_status(template.values)
  end
  return {
    method = request.method,
    body = request.body,
    headers = all_headers(template, request.lines),
    mode = mode_of(template, template.values),
    target_status = target_status,
    allowed = type(allowed) == "table" and "," .. table.concat(allowed, ",") .. "," or nil,
    acts = template.acts,
    takes_slot = not endpoint.free,
    timeout = timeout,
    time_limit = math.max(settings.provider.time_limit, timeout or 0),
    ceiling = settings.concurrency,
    per_site = settings.per_site,
    delay = settings.delay,
    patience = settings.patience,
    cacert = settings.cacert,
    http2_above = http2_threshold(template),
    max_queue = settings.max_queue,
    max_wait = settings.max_wait,
  }
end

---@param endpoint su.Endpoint
---@return string?
local function subject_param(endpoint)
  return endpoint.subject_param or endpoint.subject ~= "path" and endpoint.subject or nil
end

--- Fills in all of a template that follows from its checked parameters.
---@param template su.Template
---@param checked table
function wire.encode(template, checked)
  local settings, endpoint = template.settings, template.endpoint
  local request = target.read(template.options, endpoint, settings.provider.name)
  local extra = (endpoint.free or endpoint.no_params) and {} or options.merge(settings.extra, template.options.extra)
  local values = options.merge(checked, request.params)
  local sent = options.merge(params.spell_out(values, endpoint.params), extra)
  if sent[(auth_of(template) or {}).query] or sent[subject_param(endpoint)] then
    options.misuse("the key and the URL are not parameters; su-lua adds them")
  end
  local query, body = params.query(sent, endpoint.params), request.body or ""
  local all_known
  template.values, all_known = params.with_extra(values, extra, endpoint.params)
  template.cost = cost.of(template, template.values, all_known)
  template.content_type = endpoint.content_type and endpoint.content_type(template.values)
  template.acts = acts_on_target(endpoint, request.method, template.values)
  template.identity = table.concat({ request.method, endpoint.path or "", query, request.lines, #body, body }, " ")
  template.query = with_key(template, query)
  template.spec = spec_of(template, request)
  if template.cost.cap or endpoint.params_for or endpoint.params_in_body then
    template.sent = sent
  end
end

---@param template su.Template
---@param path string
---@param subject? string Unless it is the path.
---@param query string
---@return string
function wire.address(template, path, subject, query)
  local endpoint = template.endpoint
  local start = template.settings.base_url .. path
  if not subject or endpoint.params_in_body then
    return start .. query:gsub("^&", "?")
  elseif endpoint.subject_last and query ~= "" then
    return start .. "?" .. query:sub(2) .. "&" .. subject_param(endpoint) .. "=" .. core.escape(subject)
  end
  return start .. "?" .. subject_param(endpoint) .. "=" .. core.escape(subject) .. query
end

---@param sent table
---@param specs? table<string, su.Param>
---@return string
local function as_json(sent, specs)
  for name, spec in pairs(specs or {}) do
    if (spec.type == "array" or spec.type == "object") and not spec.base64 and type(sent[name]) == "string" then
      sent[name] = json.decode(sent[name])
    end
  end
  return json.encode(sent)
end

--- What one attempt sends, where that depends on its subject or on the budget.
---@param attempt su.Attempt
---@param address string The template's own.
---@return string address
---@return su.AttemptSpec
function wire.of_attempt(attempt, address)
  local template, subject = attempt.template, attempt.subject
  local endpoint, spec = template.endpoint, template.spec
  local added = template.sent and endpoint.params_for and endpoint.params_for(subject or "")
  if not (added or attempt.cap or endpoint.params_in_body) then
    return address, spec
  end
  local sent = options.merge(added, template.sent, attempt.cap and { [template.cost.cap] = attempt.cap })
  if added then
    spec = options.merge(spec, { mode = mode_of(template, options.merge(added, template.values)) })
  end
  if endpoint.params_in_body then
    local name = subject_param(endpoint)
    local body = as_json(options.merge(sent, name and { [name] = subject }), endpoint.params)
    return address, options.merge(spec, { body = body })
  end
  return template:address(subject, with_key(template, params.query(sent, endpoint.params))) --[[@as string]], spec
end

return wire
