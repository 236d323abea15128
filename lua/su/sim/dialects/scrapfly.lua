-- Scrapfly's dialect: its checks, prices, headers and usage.

local answers = require "su.sim.answers"
local checks = require "su.sim.checks"
local errors = require "su.sim.dialects.scrapfly_errors"
local json = require "su.sim.json"
local native = require "su.native.sim"
local routes = require "su.sim.routes"
local scrapfly_answers = require "su.sim.dialects.scrapfly_answers"
local sites = require "su.sim.sites"
local web = require "su.sim.web"

local MOST_SCREENSHOTS = 10
local OVERAGE = 1.25
local RESIDENTIAL = "public_residential_pool"

---@class su.sim.Scrapfly: su.sim.Dialect
local dialect = {
  folder = "scrapfly",
  environment = "SCRAPFLY_BASE_URL=$url/scrapfly/ SCRAPFLY_API_KEY=$key",
  cap_param = "cost_budget",
  errors = errors,
  transient = { "internal", "bad_gateway", "unavailable", "timeout" },
  prices = { plain = 1, browser = 6, premium = 25, both = 30 },
  files = { path = "/scrapfly/scrape/large_object/", needs_key = true },
  failure = scrapfly_answers.failure,
  usage = {},
}

function dialect.check_key(call, key)
  return checks.key(call.params.key, key)
end

-- Checks

local boolean, integer, one_of = checks.boolean, checks.integer, checks.one_of

-- The URL-safe alphabet only, with or without padding.
local function from_base64(text)
  local digits = text:match("^([%w_-]+)=?=?$")
  return digits and native.from_base64(digits:gsub("[_-]", { ["-"] = "+", _ = "/" }) .. ("="):rep(-#digits % 4))
end

local function is_country_list(text)
  for entry in (text .. ","):gmatch("([^,]*),") do
    if not (entry:find("^%-?%l%l$") or entry:find("^%l%l:%d+$")) then return false end
  end
  return true
end

local RENDERING = { "render_js=true" }

local RULES = {
  types = {
    render_js = boolean, asp = boolean, unblocker = boolean, session_sticky_proxy = boolean, cache = boolean,
    retry = boolean, proxified_response = boolean, format = one_of("raw", "clean_html", "markdown", "text", "json"),
    cost_budget = integer(1), rendering_wait = integer(0, 25000), timeout = integer(1, 150000),
    country = is_country_list, js = from_base64,
    js_scenario = function(text) return json.decode_list(from_base64(text) or "") end,
  },
  needs = {
    wait_for_selector = RENDERING, rendering_wait = RENDERING, js = RENDERING, js_scenario = RENDERING,
    timeout = { "retry=false" },
  },
  excludes = { session = { "cache" } },
}

local function screenshots_problem(params)
  local count = 0
  for name in pairs(params) do
    if name:find("^screenshots%[.+%]$") then count = count + 1 end
  end
  if count > 0 and params.render_js ~= "true" then return "screenshots needs render_js=true" end
  if count > MOST_SCREENSHOTS then return "there are too many screenshots" end
end

local is_pool = one_of("public_datacenter_pool", RESIDENTIAL)

function dialect.check(call)
  if call.path ~= "/scrapfly/scrape" then return "wrong_path" end
  if call.method == "DELETE" then return "wrong_method" end
  local problem = checks.read(call, RULES) or screenshots_problem(call.params)
  if problem then return "invalid_request", problem end
  if call.params.proxy_pool and not is_pool(call.params.proxy_pool) then return "PROXY::POOL_NOT_FOUND" end
end

function dialect.own_limit(call)
  local session = call.params.session
  return session and { name = "session " .. session, most = 1, error = "SESSION::CONCURRENT_ACCESS" }
end

-- Routes and prices

local function unblocks(call)
  return checks.first_set(call.params, "asp", "unblocker")
end

dialect.has_stealth = unblocks

local function asked_route(call)
  return routes.through_api(call.params.render_js == "true", call.params.proxy_pool == RESIDENTIAL)
end

local function unblocking_route(call)
  return routes.automatic(call.difficulty, call.params.render_js == "true", call.params.proxy_pool == RESIDENTIAL)
end

-- A site's fee is for unblocking it.
local function unblocking_price(route, call)
  return dialect.prices[route] + call.site.surcharge
end

-- cost_budget caps nothing but `asp`.
local function is_over_budget(route, call)
  local budget = unblocks(call) and call.params.cost_budget
  return budget and unblocking_price(route, call) > tonumber(budget)
end

function dialect.check_price(call)
  if is_over_budget(asked_route(call), call) then return "COST_BUDGET_LIMIT" end
end

function dialect.route(call)
  local route = unblocks(call) and unblocking_route(call)
  return route and not is_over_budget(route, call) and route or asked_route(call)
end

function dialect.price(call)
  local route = dialect.route(call)
  return unblocks(call) and unblocking_price(route, call) or dialect.prices[route]
end

local has_overage = one_of("pro", "startup", "enterprise", "custom")

function dialect.overage(settings)
  return has_overage(settings.plan:lower()) and OVERAGE or 0
end

-- Of a list, the first that is not excluded.
function dialect.country(call)
  return ("," .. (call.params.country or "")):match(",(%l%l)")
end

local passes_the_browser = one_of("cookie", "referer")

function dialect.target_headers(call)
  local headers = {}
  for param, value in pairs(call.params) do
    local name = param:lower():match("^headers%[(.+)%]$")
    if name and (call.params.render_js ~= "true" or passes_the_browser(name)) then headers[name] = value end
  end
  return headers
end

function dialect.obstacle(call)
  if not web.resolves(call.target) then return "no_such_host" end
  if is_over_budget(unblocking_route(call), call) then return "cost_budget_spent" end
  call.refusal = sites.refusal(call)
  if call.refusal and unblocks(call) then return "ASP::SHIELD_PROTECTION_FAILED" end
end

-- Answers

function dialect.answer(call, account)
  return scrapfly_answers.relay(web.fetch(call, account.settings), call, dialect.price(call), account.settings)
end

function dialect.stamp(answer, account, call)
  local headers = answer.headers
  headers["X-Request-Id"] = answers.new_id()
  if call.path ~= "/scrapfly/scrape" or answer.refusal and answer.status <= 401 then return end
  local idle = account:idle_slots()
  headers["X-Scrapfly-Api-Cost"] = answer.credits
  headers["X-Scrapfly-Remaining-Api-Credit"] = math.max(0, account:quota() - account.counts.credits)
  for _, scope in ipairs { "Account", "Project" } do
    headers["X-Scrapfly-" .. scope .. "-Concurrent-Usage"] = account.settings.limit - idle
    headers["X-Scrapfly-" .. scope .. "-Remaining-Concurrent-Usage"] = idle
  end
end

dialect.usage["/scrapfly/account"] = function(call, account)
  local settings = account.settings
  local refusal = dialect.check_key(call, settings.key)
  if refusal then return dialect.failure(refusal, 0, nil, call) end
  local usage, forced = account:usage(), errors[settings.account]
  local scrape = {
    current = usage.used, limit = usage.quota, remaining = usage.left, extra = math.max(0, usage.used - usage.quota),
    concurrent_limit = usage.limit, concurrent_usage = usage.slots_in_use, concurrent_remaining = account:idle_slots(),
  }
  return answers.json {
    account = { suspended = account:is_banned() or forced == errors.banned },
    project = { concurrency_limit = json.null, quota_reached = forced == errors.PROJECT_QUOTA_LIMIT_REACHED },
    subscription = {
      plan_name = settings.plan:upper(), max_concurrency = usage.limit, usage = { scrape = scrape },
      period = { start = usage.starts_at, ["end"] = usage.ends_at },
    },
  }
end

return dialect
