--- Works out a client's settings from its options, the command line's flags and the environment, in that order.
local core = require "su.core"
local options = require "su.util.options"
local provider = require "su.request.provider"
local messages = require "su.util.messages"

---@class su.ClientOptions
---@field provider? string|su.Provider A built-in one's name, or "direct"; by default the one whose key is set.
---@field key? string By default from the provider's environment variable.
---@field plan? string
---@field concurrency? integer With neither this nor `plan`, the limit is found.
---@field retry? su.Policy|false
---@field routes? su.Routes|false The ways that may be tried; each site gets the cheapest that works.
---@field expect? su.Expect|false What a good page has.
---@field params? table The vendor's parameters, for every request.
---@field extra? table Parameters to send unchecked.
---@field timeout? number Seconds, from when a request is sent.
---@field patience? number Seconds that a job or `each` waits out a pause; 600 by default.
---@field per_site? integer Requests in flight at each site.
---@field delay? number Seconds between the requests to each site.
---@field max_credits? number
---@field cache? string A file that keeps good answers.
---@field cache_age? number Seconds after which they are bought again.
---@field gate? string "machine" (the default), "process", or "redis://host:port".
---@field max_queue? integer
---@field max_wait? number Seconds in the queue.
---@field recheck? number Seconds between probes of a closed account; 60 by default.
---@field base_url? string
---@field cacert? string
---@field http2? boolean By default, only above 100 slots.
---@field allow_private? boolean Direct: also fetch from loopback and private addresses.
---@field robots? boolean Direct: false ignores robots.txt.
---@field user_agent? string Direct: what sites are told; robots.txt is read for its first word.

---@class su.Settings: su.ClientOptions
---@field provider su.Provider
---@field key string
---@field base_url string With no slash at the end.
---@field params table
---@field gate string
---@field redis? su.RedisAddress
---@field own su.Wish What the script gave the client, without the command line's flags.
---@field realm string Whose answers these are, for the cache.
---@field account_name string Clients with the same one share a gate.

local TYPES = {
  provider = "string or table", key = "string", plan = "string", concurrency = "slots", retry = "function or boolean",
  params = "table", extra = "table", timeout = "seconds", max_credits = "amount", cache = "string or boolean",
  cache_age = "seconds", gate = "string", max_queue = "count", max_wait = "seconds", recheck = "seconds",
  base_url = "string", cacert = "string", http2 = "boolean", patience = "amount", per_site = "slots", delay = "amount",
  allow_private = "boolean", robots = "boolean", user_agent = "string",
  routes = "string, table or boolean", expect = "string, function or boolean",
}

--- Flags that make no sense for a client of another provider.
local PROVIDERS_OWN = { "plan", "concurrency", "params", "extra", "base_url" }

local settings = {}

---@param name? string
---@return string?
local function from_environment(name)
  local value = name and os.getenv(name)
  return value and value:match("^%s*(.*%S)")
end

---@param source su.Provider
---@param given? string
---@param chosen boolean
---@return string
local function read_key(source, given, chosen)
  local key = (given or from_environment(source.key_variable) or ""):match("^%s*(.*%S)")
  if not key then
    local variables = chosen and source.key_variable or provider.key_variables()
    local help = "To rehearse without one, use su-lua --sim."
    if rawget(_G, "ngx") then
      help = "nginx's workers see it only through `env`; init_by_lua always does."
    end
    options.misuse(("no API key: set %s. %s"):format(variables or "the option key", help))
  end
  ---@cast key string
  if key:find("[^!-~]") then
    options.misuse("the API key has a space or another stray character inside it; copy it again")
  end
  return key
end

---@param url string
---@return string base_url
---@return string site
local function read_base_url(url)
  local scheme, site = core.url_parts(url, "scheme", "host")
  if (scheme ~= "http" and scheme ~= "https") or url:find("[?#@%s]") then
    options.misuse("base_url must be an https:// URL with no query or user name")
  end
  local loopback = site:lower() == "localhost" or site == "[::1]" or site:find("^127%.%d+%.%d+%.%d+$")
  if scheme == "http" and not loopback then
    options.misuse(("the key would travel unencrypted to %s: base_url must be https://, unless it is loopback"):format(
      messages.describe(site)))
  end
  return (url:gsub("/+$", "")), site
end

---@param run su.Run
---@param given su.ClientOptions
---@param source su.Provider
---@return su.ClientOptions
local function applicable_defaults(run, given, source)
  local defaults = options.merge(run.defaults)
  -- Without --provider, an address or a plan is that of the provider whose key is set; the rest suits any.
  local bound = defaults.provider or defaults.base_url or defaults.plan
  if bound and source ~= provider.find(defaults.provider) then
    for _, name in ipairs(PROVIDERS_OWN) do
      defaults[name] = nil
    end
  end
  if given.plan or given.concurrency then
    defaults.plan, defaults.concurrency = nil, nil
  end
  return defaults
end

--- A fleet that shares a job shares the limit too, on the same server.
---@param store? string
---@return string?
function settings.gate_for(store)
  return store and store:match("^%a+://[^#]*")
end

--- Finds the API and the key.
---@param result su.Settings
---@param run su.Run
---@param chosen boolean The provider was asked for.
local function configure_api(result, run, chosen)
  local source, simulator = result.provider, run.simulator
  if simulator then
    result.key = simulator.key
    if result.gate == "machine" then
      result.gate = "process"
    end
    if not source.sim_path then
      options.misuse("the simulator does not speak " .. source.name)
    end
    result.base_url = simulator.url .. source.sim_path
  end
  local base_url, site = read_base_url(result.base_url or from_environment(source.url_variable) or source.base_url)
  local path = (source.endpoints.fetch or {}).path or "/"
  if #path > 1 and base_url:sub(-#path) == path then -- vendors' docs show the whole address
    base_url = base_url:sub(1, -#path - 1)
  end
  result.key = read_key(source, run.replay and "never-sent" or result.key, chosen)
  result.base_url = base_url
  result.realm = source.name .. " " .. (simulator and "simulator" or site)
  result.account_name = table.concat({ base_url, result.key, result.gate }, " ")
end

--- Who allows only the direct route needs no key.
---@param run su.Run
---@param given su.ClientOptions
---@return string?
local function provider_of_routes(run, given)
  local routes = given.routes == nil and run.defaults.routes or given.routes
  local only = type(routes) == "table" and not routes[2] and routes[1] or routes
  return only == "direct" and only or nil
end

---@param given? su.ClientOptions
function settings.check(given)
  options.check("su.client", given, TYPES)
end

---@param run su.Run
---@param given? su.ClientOptions
---@return su.Settings
function settings.resolve(run, given)
  settings.check(given)
  given = given or {}
  local source = provider.find(given.provider or run.defaults.provider or provider_of_routes(run, given))
  local defaults = applicable_defaults(run, given, source)
  local result = options.merge({ gate = "machine", recheck = 60, patience = 600 }, source.defaults, defaults, given,
    run.overrides)
  local chosen = result.provider ~= nil
  local plan_slots = result.plan and provider.slots(source, result.plan)
  result.provider = source
  if source.configure then
    source.configure(result, run)
  else
    configure_api(result, run, chosen)
  end
  result.own = { provider = given.provider and source.name, params = given.params, extra = given.extra }
  result.concurrency = result.concurrency or plan_slots
  result.params = options.merge(defaults.params, given.params)
  result.cacert = result.cacert or from_environment("SU_CACERT")
  if result.cacert then
    options.open(result.cacert, "r", "cannot read cacert"):close()
  end
  if result.gate:find("://") then
    result.redis = require("su.runtime.redis").parse(result.gate)
  elseif result.gate ~= "machine" and result.gate ~= "process" then
    options.misuse('gate must be "machine", "process" or a redis:// URL')
  end
  return result
end

return settings
