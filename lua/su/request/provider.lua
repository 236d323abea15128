--- Finds a provider's data file, and reads its plans and rules.
local BUILT_IN = require "su.providers"
local errors = require "su.errors"
local json = require "su.json"
local options = require "su.util.options"
local messages = require "su.util.messages"
local set_of = require "su.util.set_of"
local signs = require "su.request.signs"

---@class su.Provider
---@field name string
---@field base_url? string Without one there is no API, and no key: requests go to the sites themselves.
---@field sim_path? string Where the simulator speaks this dialect.
---@field key_variable? string
---@field url_variable? string
---@field auth? su.Auth
---@field plans table<string, integer|false>
---@field time_limit number Seconds after which the API has surely given up on a request.
---@field endpoints table<string, su.Endpoint>
---@field headers su.HeaderNames
---@field envelope? su.Envelope
---@field error_fields? { code?: string, message?: string } Their paths in an error's JSON, if those are unusual.
---@field own_errors? { type: string, link: string }
---@field rules su.Rule[]
---@field routes? su.NamedRoute[] Cheapest first. By default one, "plain".
---@field free? boolean Nothing is ever billed.
---@field defaults? su.ClientOptions For what neither the script nor the command line sets.
---@field configure? fun(settings: su.Settings, run: su.Run) Sets `key`, `base_url`, `realm` and `account_name` itself.
---@field send? fun(attempt: su.Attempt, url: string, site: string, log: any, label?: string): su.Sender

--- The API's response headers, by what each tells. Those that an envelope adds count too.
---@class su.HeaderNames
---@field origin_status? string The target's status.
---@field error_code? string
---@field note? string An error's message, where the body has none.
---@field credits? string|string[] What the answer has cost. Of several, the highest counts.
---@field limit? string The account's slots.
---@field remaining? string Those that are free.
---@field slots? { used: string, remaining: string }[] In place of those two: pairs that add up to a limit.
---@field site_prefix? string What stands before the names of the site's own headers.
---@field cost? string This and the rest become the fields of a page or an error that have their names.
---@field credits_remaining? string
---@field request_id? string
---@field final_url? string
---@field content_type? string
---@field country? string
---@field cookies? string
---@field recommended_endpoint? string

--- The JSON in which an API wraps a page. A path is written like "result.content".
---@class su.Envelope
---@field body string The path of the page.
---@field format? string The path of what says how the page is given.
---@field base64? string[]|true The formats in which it is base64; true for always.
---@field link? string[] The formats in which it is an address to fetch.
---@field site_headers? string The path of the site's headers.
---@field headers? table<string, string> The paths of what is to become a header, by its name.

--- A way to ask for a page.
---@class su.NamedRoute
---@field name string
---@field params table
---@field price number Of a page, in credits.
---@field browser? boolean It runs the page's scripts.
---@field proxy integer How hard its addresses are to block: 0 the user's own, 1 data centres, 2 homes, 3 more still.

--- Carries out an attempt that takes more than one transfer. It calls `attempt:notify` as the engine would, and never
--- from within `send` or `withdraw`.
---@class su.Sender
---@field withdraw fun(self: su.Sender)

---@alias su.Auth { header?: string, prefix?: string, query?: string }

---@class su.Endpoint
---@field method string
---@field methods? table<string, true> The methods that pass to the target, with a body and headers.
---@field target_headers? su.TargetHeaders
---@field path? string
---@field subject? "url"|"keyword"|"path"
---@field subject_param? string Its name for the API, if that is another.
---@field subject_last? boolean It ends the query.
---@field params_in_body? boolean The subject and the parameters are sent as a JSON object.
---@field params_for? fun(subject: string): table? More parameters, unless the request has its own of those names.
---@field auth? su.Auth
---@field params? table<string, su.Param> Without it, any parameter goes.
---@field no_params? boolean A request with any parameter, the client's and `extra` included, is not valid.
---@field free? boolean Takes no slot and costs nothing.
---@field check? fun(params: table, options: su.RequestOptions): string?
---@field cost? fun(params: table): number? The most that it can cost, in credits, if the parameters tell.
---@field cap? fun(params: table): string? The parameter that caps the price, if the site may raise it above `cost`.
---@field bills_over_cap? boolean Too low a cap may be billed, so a site's first is `highest_cost`.
---@field highest_cost? number The most that it can cost with any parameters.
---@field content_type? fun(params: table): string? Of the answer, where the API makes something else of the page.
---@field charge? fun(body: string): number? What it did cost, where only the body says.
---@field mode? fun(params: table): string?
---@field passes_status? fun(params: table): boolean?, integer[]?

---@class su.Rule
---@field status integer|integer[]
---@field kind string
---@field origin? integer[]
---@field target? boolean
---@field mode? string
---@field header? string
---@field value? string|string[] Of `header`. Here and in `code`, a star at the end stands for any text.
---@field code? string|string[]
---@field starts? string
---@field contains? string
---@field field? string
---@field equals? any
---@field billed? true|"maybe"
---@field hint? string
---@field outcome? "struck" It counts toward a ban, although its kind does not.
---@field permanent? boolean
---@field unstarted? boolean
---@field escalate? boolean
---@field whole_site? boolean
---@field over_cap? boolean The price is above what the parameter named by `cap` allows.
---@field slows_site? boolean A 429 that concerns only the site, or the plugin.

local provider = {}

--- All that come with su-lua.
---@type table<string, true>
provider.names = set_of(table.concat(BUILT_IN, " ") .. " direct")

---@param name? string|su.Provider Without one, the first provider whose key is set.
---@return su.Provider
function provider.find(name)
  if type(name) == "table" then
    return name
  end
  for _, candidate in ipairs(name and {} or BUILT_IN) do
    if (os.getenv(provider.find(candidate).key_variable) or ""):find("%S") then
      name = candidate
      break
    end
  end
  local module = "su.providers." .. tostring(name or BUILT_IN[1]):lower()
  if not (package.loaded[module] or package.preload[module] or package.searchpath(module, package.path)) then
    options.misuse(messages.unknown("provider", name, provider.names))
  end
  return (require(module))
end

--- Reads a provider from a file of the user's. Its name finds it from then on.
---@param path string
---@return su.Provider
function provider.load(path)
  local chunk, problem = loadfile(path, "t")
  ---@type any
  local source = chunk and chunk()
  if type(source) ~= "table" or type(source.name) ~= "string" then
    options.misuse(problem or path .. " must return a provider: a table with a name")
  end
  package.loaded["su.providers." .. source.name:lower()] = source
  return source
end

--- For a message: where the built-in providers' keys come from.
---@return string
function provider.key_variables()
  local variables = {}
  for index, name in ipairs(BUILT_IN) do
    variables[index] = provider.find(name).key_variable
  end
  return table.concat(variables, ", ", 1, #variables - 1) .. " or " .. variables[#variables]
end

---@param name string
---@return string
local function plain(name)
  return (name:lower():gsub("%+", "plus"):gsub("%W", ""))
end

--- The slots of a plan, or nil for one with no fixed size.
---@param source su.Provider
---@param plan string
---@return integer?
function provider.slots(source, plan)
  for name, slots in pairs(source.plans) do
    if plain(name) == plain(plan) then
      return slots or nil
    end
  end
  if not next(source.plans) then
    options.misuse(source.name .. " has no plans; concurrency sets its limit")
  end
  options.misuse(messages.unknown(source.name .. " plan", plan, source.plans))
end

---@param value? string|string[]
---@return string[]?
local function as_list(value)
  return type(value) == "string" and { value } or value --[[@as string[]?]]
end

---@param source su.Provider
---@return table?
local function describe_envelope(source)
  local envelope, auth = source.envelope, source.auth or {}
  return envelope and options.merge(envelope, {
    site_prefix = source.headers.site_prefix or "Site-",
    always_base64 = envelope.base64 == true,
    key_query = (auth.query or "key") .. "=",
    key_header = auth.header and ("%s: %s"):format(auth.header, auth.prefix or ""),
  })
end

--- The rules as the core's classifier reads them.
---@param source su.Provider
---@return string
function provider.describe(source)
  local rules = json.array()
  for index, rule in ipairs(source.rules) do
    local kind = errors.kinds[rule.kind] or options.misuse(messages.unknown("error kind", rule.kind, errors.kinds))
    local outcome = rule.outcome == "struck" and "ban_risk" or kind.outcome or "answered"
    local trouble = rule.unstarted and "api" or kind.trouble
    rules[index] = options.merge(rule, {
      status = type(rule.status) == "table" and rule.status or { rule.status, rule.status },
      code = as_list(rule.code),
      value = as_list(rule.value),
      outcome = (rule.slows_site or rule.over_cap) and "answered" or outcome,
      trouble = not rule.permanent and trouble or nil,
    })
  end
  return json.encode {
    headers = source.headers, own_errors = source.own_errors, no_api = not source.base_url,
    error_fields = source.error_fields, envelope = describe_envelope(source), rules = rules, signs = signs,
  }
end

--- The provider that a kept answer names, if this run knows it.
---@param name string
---@param asked? su.Provider It may be a script's own, which no name leads to.
---@return su.Provider?
function provider.named(name, asked)
  return asked and asked.name == name and asked or provider.names[name] and provider.find(name) or nil
end

return provider
