--- Scrapfly's Web Scraping API. docs/own-provider.md explains the fields.
local first_set = require("su.request.params").first_set

local EFFORT = { type = "boolean", effort = true }
local UNBLOCKER = { type = "boolean", effort = true, routing = true }
local RESIDENTIAL = "public_residential_pool"
local MOST_SCREENSHOTS = 10

---@param screenshots table
---@return string? problem
local function check_screenshots(screenshots)
  local count = 0
  for name, what in pairs(screenshots) do
    count = count + 1
    if type(what) ~= "string" or not name:find("^[%w_-]+$") or count > MOST_SCREENSHOTS then
      return ('it takes up to %d plain names, each with "fullpage" or a selector'):format(MOST_SCREENSHOTS)
    end
  end
end

---@type table<string, su.Param>
local PARAMS = {
  render_js = { type = "boolean", effort = true, means = "browser" },
  asp = UNBLOCKER,
  unblocker = UNBLOCKER,
  cost_budget = { type = "integer", min = 1, effort = true, routing = true },
  proxy_pool = {
    type = "string", one_of = { "public_datacenter_pool", RESIDENTIAL }, effort = true, routing = true,
    means = "premium", when = RESIDENTIAL,
  },
  -- Or a list: "us,ca", "-gb" (any other), "us:1,ca:5" (weights).
  country = { type = "country", lower = true, also = "^[%l%d,:-]*[,:-][%l%d,:-]*$", means = "country", routing = true },
  session = { type = "string", max = 255, effort = true, own = true, routing = true },
  session_sticky_proxy = { type = "boolean", effort = true, routing = true },
  wait_for_selector = { type = "string", effort = true, means = "wait_for", xpath = true },
  rendering_wait = { type = "integer", min = 0, max = 25000, effort = true, means = "wait" },
  js = { type = "string", base64 = true, acts = true },
  js_scenario = { type = "array", base64 = true, acts = true, own = true },
  screenshots = { type = "object", spread = "screenshots[%s]", check = check_screenshots },
  format = { type = "string", one_of = { "raw", "clean_html", "markdown", "text", "json" } },
  retry = EFFORT,
  timeout = { type = "integer", min = 1000, max = 150000, effort = true, own = true },
  proxified_response = EFFORT,
}

local NEED_BROWSER = { "wait_for_selector", "rendering_wait", "js", "js_scenario", "screenshots" }

---@param params table
---@return string? problem
local function check(params)
  local rendered = not params.render_js and first_set(params, NEED_BROWSER)
  if rendered then
    return rendered .. " needs render_js = true"
  elseif params.timeout and params.retry ~= false then
    return "timeout needs retry = false"
  elseif params.proxified_response then
    -- How failures and large pages look in that mode is not confirmed.
    return "proxified_response is not needed: su-lua opens the envelope itself"
  end
end

--- The unblocker bills what it has had to switch on, and some sites carry fees beyond that.
---@param params table
---@return number
local function cost(params)
  if params.asp or params.unblocker then
    return 30
  end
  return (params.proxy_pool == RESIDENTIAL and 25 or 1) + (params.render_js and 5 or 0)
end

local FORMAT_TYPES = {
  clean_html = "text/html; charset=utf-8", markdown = "text/markdown; charset=utf-8",
  text = "text/plain; charset=utf-8", json = "application/json",
}

---@type su.Endpoint
local SCRAPE = {
  method = "GET",
  methods = { GET = true, POST = true, PUT = true, PATCH = true, OPTIONS = true },
  target_headers = { param = "headers[%s]" },
  path = "/scrape",
  subject = "url",
  params = PARAMS,
  check = check,
  cost = cost,
  cap = function(params)
    return (params.asp or params.unblocker) and "cost_budget" or nil
  end,
  bills_over_cap = true,
  highest_cost = 100,
  content_type = function(params)
    return FORMAT_TYPES[params.format]
  end,
}

--- Spells out codes such as "PROXY::TIMEOUT", and "BAD_PROTOCOL" of the group SCRAPE.
---@param names string
---@return string[]
local function codes(names)
  local list = {}
  for name in names:gmatch("%S+") do
    table.insert(list, (name:find("::") and "ERR::" or "ERR::SCRAPE::") .. name)
  end
  return list
end

local ANY, OK = { 200, 599 }, { 200, 299 }
local CODE, RETRYABLE = "X-Scrapfly-Reject-Code", "X-Scrapfly-Reject-Retryable"
local YES, NO = { "true", "yes" }, { "false", "no" }

--- Free only under the vendor's fair-use protection. The cost header tells, where there is one.
local FAIR_USE = "maybe"

---@type su.Provider
return {
  name = "scrapfly",
  base_url = "https://api.scrapfly.io",
  sim_path = "/scrapfly",
  key_variable = "SCRAPFLY_API_KEY",
  url_variable = "SCRAPFLY_BASE_URL",
  auth = { query = "key" },
  plans = { free = 5, discovery = 5, pro = 20, startup = 50, enterprise = 100, custom = false },
  time_limit = 160,

  endpoints = {
    fetch = SCRAPE,
    image = SCRAPE,
    usage = { method = "GET", path = "/account", params = {}, free = true },
  },

  routes = {
    { name = "plain", params = {}, price = 1, proxy = 1 },
    { name = "render_js", params = { render_js = true }, price = 6, proxy = 1, browser = true },
    { name = "residential", params = { proxy_pool = RESIDENTIAL }, price = 25, proxy = 2 },
    {
      name = "render_js+residential", params = { render_js = true, proxy_pool = RESIDENTIAL }, price = 30, proxy = 2,
      browser = true,
    },
    { name = "asp", params = { asp = true }, price = 30, proxy = 3 },
    { name = "render_js+asp", params = { render_js = true, asp = true }, price = 30, proxy = 3, browser = true },
  },

  envelope = {
    body = "result.content",
    format = "result.format",
    base64 = { "binary" },
    link = { "clob", "blob" },
    site_headers = "result.response_headers",
    headers = {
      ["Content-Type"] = "result.content_type",
      ["X-Scrapfly-Status-Code"] = "result.status_code",
      ["X-Scrapfly-Url"] = "result.url",
      ["X-Scrapfly-Screenshots"] = "result.screenshots",
      ["X-Scrapfly-Reject-Description"] = "result.error.message",
      [CODE] = "result.error.code",
      [RETRYABLE] = "result.error.retryable",
    },
  },
  headers = {
    site_prefix = "Site-",
    origin_status = "X-Scrapfly-Status-Code",
    final_url = "X-Scrapfly-Url",
    error_code = CODE,
    note = "X-Scrapfly-Reject-Description",
    credits = "X-Scrapfly-Api-Cost",
    credits_remaining = "X-Scrapfly-Remaining-Api-Credit",
    request_id = "X-Request-Id",
    slots = {
      { used = "X-Scrapfly-Account-Concurrent-Usage", remaining = "X-Scrapfly-Account-Remaining-Concurrent-Usage" },
      { used = "X-Scrapfly-Project-Concurrent-Usage", remaining = "X-Scrapfly-Project-Remaining-Concurrent-Usage" },
    },
  },
  error_fields = { code = "code", message = "message" },

  -- The first match wins. The code decides: a 429 may be the quota, and a 200 the target's failure.
  rules = {
    { status = ANY, code = codes "ACCOUNT::PAYMENT_REQUIRED", kind = "payment_failed" },
    { status = ANY, code = codes "ACCOUNT::SUSPENDED", kind = "banned", hint = "It is suspended. Ask support." },
    {
      status = ANY, kind = "quota",
      code = codes "QUOTA_LIMIT_REACHED PROJECT_QUOTA_LIMIT_REACHED THROTTLE::MAX_API_CREDIT_BUDGET_EXCEEDED",
    },
    { status = ANY, code = codes "TOO_MANY_CONCURRENT_REQUEST", kind = "concurrency" },
    {
      status = ANY, kind = "concurrency", slows_site = true, hint = "A throttle of your own, or the session, is full.",
      code = codes [[
        THROTTLE::MAX_CONCURRENT_REQUEST_EXCEEDED THROTTLE::MAX_REQUEST_RATE_EXCEEDED SESSION::CONCURRENT_ACCESS]],
    },
    {
      status = ANY, kind = "blocked", billed = FAIR_USE,
      code = codes [[
        ASP::SHIELD_PROTECTION_FAILED ASP::SHIELD_EXPIRED ASP::CAPTCHA_ERROR ASP::CAPTCHA_TIMEOUT
        ASP::UNABLE_TO_SOLVE_CAPTCHA ASP::TIMEOUT]],
    },
    {
      status = ANY, kind = "blocked", billed = FAIR_USE, permanent = true,
      code = codes [[
        ASP::SHIELD_ERROR ASP::SHIELD_NOT_ELIGIBLE ASP::UPSTREAM_UNEXPECTED_RESPONSE ASP::SHIELD_UNDER_MAINTENANCE]],
    },
    {
      status = ANY, kind = "invalid_request",
      code = codes [[
        CONFIG_ERROR PROXY::POOL_NOT_FOUND PROXY::POOL_UNAVAILABLE_COUNTRY BAD_PROTOCOL COUNTRY_NOT_AVAILABLE_FOR_TARGET
        PLATFORM_NOT_AVAILABLE_FOR_TARGET SCENARIO_DEADLINE_OVERFLOW TIMEOUT_TOO_LOW_FOR_TARGET]],
    },
    { status = ANY, code = codes "DOM_SELECTOR_INVALID", kind = "invalid_request", billed = true },
    {
      status = ANY, code = codes "PROXY::POOL_NOT_AVAILABLE_FOR_TARGET", kind = "invalid_request", escalate = true,
      hint = 'This site needs the residential pool; routes = "all" finds that.',
    },
    { status = ANY, code = codes "DOMAIN_NOT_ALLOWED", kind = "forbidden", whole_site = true },
    {
      status = ANY, code = codes "COST_BUDGET_LIMIT", kind = "forbidden", over_cap = true,
      hint = "Unblocking this page costs more than cost_budget. Raise that, or leave the site out.",
    },
    { status = ANY, code = codes "DNS_NAME_NOT_RESOLVED", kind = "not_found", billed = true },
    { status = ANY, code = codes "NETWORK_ERROR", kind = "target_down" },
    { status = ANY, code = codes "NETWORK_SERVER_DISCONNECTED SSL_ERROR", kind = "target_down", permanent = true },
    { status = ANY, code = codes "UPSTREAM_TIMEOUT UPSTREAM_WEBSITE_ERROR", kind = "target_down", billed = true },
    {
      status = ANY, kind = "step_failed", billed = true, hint = "Check the selector, the script or the scenario.",
      code = codes [[
        DOM_SELECTOR_NOT_FOUND DOM_SELECTOR_INVISIBLE JAVASCRIPT_EXECUTION SCENARIO_EXECUTION SCENARIO_TIMEOUT]],
    },
    {
      status = ANY, kind = "no_content", billed = true,
      code = codes "FORMAT_CONVERSION_ERROR UNABLE_TO_TAKE_SCREENSHOT",
    },
    {
      status = ANY, kind = "unavailable",
      code = codes [[
        DRIVER_CRASHED DRIVER_INSUFFICIENT_RESOURCES NO_BROWSER_AVAILABLE PROXY::RESOURCES_SATURATION PROXY::UNAVAILABLE
        API::INTERNAL_ERROR]],
    },
    { status = ANY, code = codes "DRIVER_TIMEOUT PROXY::TIMEOUT OPERATION_TIMEOUT", kind = "timeout" },

    -- BAD_UPSTREAM_RESPONSE: the target answered 400 or more.
    { status = OK, origin = { 404, 404 }, kind = "not_found", billed = true },
    { status = OK, origin = { 410, 410 }, kind = "not_found", billed = true },
    { status = OK, origin = { 403, 403 }, kind = "blocked", billed = FAIR_USE },
    { status = OK, origin = { 429, 429 }, kind = "blocked", billed = FAIR_USE },
    { status = OK, origin = { 500, 599 }, kind = "target_down", billed = FAIR_USE },
    { status = OK, origin = { 400, 999 }, kind = "target_status", billed = true },

    -- A code that is new to us, or none.
    { status = 400, kind = "invalid_request" },
    { status = 401, kind = "bad_key", hint = "Check the key, and that this machine's address may use it." },
    { status = 402, kind = "payment_failed" },
    { status = 403, kind = "forbidden", hint = "The key lacks the permission. See the vendor's dashboard." },
    { status = 404, kind = "invalid_request", hint = "The API has no such path. Check base_url." },
    { status = ANY, code = "ERR::*", header = RETRYABLE, value = NO, kind = "unknown", billed = "maybe" },
    { status = ANY, code = "ERR::*", field = "retryable", equals = false, kind = "unknown" },
    { status = 429, kind = "concurrency" },
    { status = 504, kind = "timeout" },
    { status = { 500, 599 }, kind = "unavailable" },
    { status = ANY, header = RETRYABLE, value = YES, kind = "unavailable", billed = "maybe" },
    { status = ANY, field = "retryable", equals = true, kind = "unavailable" },
    { status = OK, header = CODE, kind = "unknown", billed = "maybe" },
    { status = OK, field = "result.success", equals = false, kind = "unknown", billed = "maybe" },
  },
}
