-- ScrapeUnblocker's dialect: its endpoints, checks, prices and output formats.

local answers = require "su.sim.answers"
local checks = require "su.sim.checks"
local errors = require "su.sim.dialects.scrapeunblocker_errors"
local formats = require "su.sim.formats"
local html = require "su.sim.html"
local json = require "su.sim.json"
local search = require "su.sim.search"
local url = require "su.sim.url"
local web = require "su.sim.web"

local USAGE_CALLS_A_MINUTE = 10

---@class su.sim.ScrapeUnblocker: su.sim.Dialect
local dialect = {
  environment = "SCRAPEUNBLOCKER_BASE_URL=$url SCRAPEUNBLOCKER_KEY=$key",
  key_names = { "x-scrapeunblocker-key" },
  search_param = "keyword",
  errors = errors,
  transient = { "internal", "bad_gateway", "unavailable", "render_unavailable", "timeout", "gateway_timeout" },
  prices = { plain = 1, browser = 1, premium = 1, both = 1 },
  usage = {},
}

-- A table replaces a JSON body's `detail`. Text follows a text body's first line, which clients match.
function dialect.failure(name, _, detail)
  local row = errors[name]
  local body = row[2]
  if type(detail) == "table" then body = json.encode { detail = detail } end
  if type(detail) == "string" and row.type ~= json.TYPE then body = body .. "\n" .. detail end
  local answer = answers.failure(row, row.type or "text/plain", body, 1)
  answer.reason = row.reason
  for header, value in pairs(row.headers or {}) do answer.headers[header] = value end
  return answer
end

function dialect.check_key(call, key)
  return checks.key(call.headers["x-scrapeunblocker-key"], key)
end

-- Output formats

local function exit_country(call)
  return call.country or "US"
end

local function parsed_data(page)
  if page.status == 404 or page.status == 410 then return { data = { page_type = "not_found", data = {} } } end
  if page.data then return { data = { page_type = page.kind, source = "rules", data = page.data } } end
  return {
    data = { page_type = "unknown", data = {} }, data_extracted = false, detail = "No data found.", html = page.body,
  }
end

local function get_cookies(page, call)
  local cookie = {
    name = web.COOKIE.name, value = web.COOKIE.value, domain = call.target.site, path = "/",
    expires = -1, httpOnly = true, secure = false, sameSite = "Lax",
  }
  return { html = page.body, cookies = { cookie }, proxy = exit_country(call) }
end

local function get_headers(page, call)
  return {
    html = page.body, status_code = page.status, final_url = page.url, proxy = exit_country(call),
    headers = { ["content-type"] = page.type, ["set-cookie"] = { web.COOKIE.text } },
    request_headers = { ["user-agent"] = "Mozilla/5.0" },
  }
end

local function list_elements(page, call)
  local elements = {}
  for index, link in ipairs(html.links(page.body)) do
    elements[index] = { tag = "a", selector = ('a[href="%s"]'):format(link.href), text = link.text, href = link.href }
  end
  return { url = call.target.text, count = #elements, elements = json.list(elements) }
end

local function capture_xhr(page, call)
  local xhr = {
    url = ("https://%s/%s"):format(call.target.site, call.params.capture_xhr:gsub("^/", "")),
    method = "GET", status = 200, content_type = json.TYPE, body = '{"ok":true}',
  }
  return { html = page.body, xhr = { xhr }, xhr_truncated = false, proxy = exit_country(call) }
end

local FORMATS = {
  { name = "parsed_data", fields = parsed_data, combines = true },
  { name = "get_cookies", fields = get_cookies, combines = true },
  { name = "get_headers", fields = get_headers, combines = true },
  { name = "list_elements", fields = list_elements },
  { name = "capture_xhr", fields = capture_xhr, takes_text = true },
  { name = "markdown" },
}

local function chosen_formats(params)
  local chosen = {}
  for _, format in ipairs(FORMATS) do
    local value = params[format.name]
    if value == "true" or value and format.takes_text then chosen[#chosen + 1] = format end
  end
  return chosen
end

local function render(page, call)
  local chosen = chosen_formats(call.params)
  if page.type == "application/pdf" then return page.type, page.body end
  if not chosen[1] then return "text/html; charset=utf-8", page.body end
  if chosen[1].name == "markdown" then return formats.markdown(page) end
  local merged = {}
  for _, format in ipairs(chosen) do
    for name, value in pairs(format.fields(page, call)) do merged[name] = value end
  end
  return json.TYPE, json.encode(merged)
end

-- Endpoints

-- A target's status shows in headers. Only a dead page lends the answer its own.
local function relay(page, content_type, body)
  if page.status == 403 or page.status == 429 then return dialect.failure("blocked", 0) end
  local dead = page.status == 404 or page.status == 410
  local answer = answers.new(dead and page.status or 200, content_type, page.status == 204 and "" or body, 1)
  local headers = answer.headers
  if content_type == "application/pdf" then headers["Content-Disposition"] = 'inline; filename="document.pdf"' end
  if page.status >= 400 then
    answer.failed = true
    headers["X-Origin-Status"] = page.status
    headers["X-ScrapeUnblocker-Note"] = ("The target site answered with HTTP %d."):format(page.status)
    if page.status >= 500 then headers["X-Upstream-Unavailable"] = "true" end
    if dead then headers["X-Destination-Url"] = page.url end
  end
  return answer
end

local function get_page_source(call, settings)
  local page = web.fetch(call, settings)
  if page.type:find("^image/") then
    local answer = dialect.failure("wrong_type", 0)
    answer.headers["X-Resource-Content-Type"] = page.type
    return answer
  end
  return relay(page, render(page, call))
end

local function get_image(call, settings)
  local page = web.fetch(call, settings)
  if page.status < 400 and not page.type:find("^image/") then return dialect.failure("wrong_type", 0) end
  return relay(page, page.type, page.body)
end

local function serp_api(call, settings)
  local pages = dialect.price(call)
  local organic = search.results(call.params.keyword, pages, settings.seed)
  return answers.json({
    keyword = call.params.keyword, proxyCountry = exit_country(call), totalResults = 1000 * #organic,
    pagesFetched = pages, resultsCollected = #organic, organicResultsCount = #organic, organic = organic,
    topAdsCount = 0, topAds = json.list {}, bottomAdsCount = 0, bottomAds = json.list {},
    aiOverview = json.null, knowledgeGraph = json.null, peopleAlsoAsk = json.list {}, relatedSearches = json.list {},
  }, pages)
end

local function plugin(call, settings)
  local results = search.results(call.params.keyword or call.params.q or call.path, 1, settings.seed)
  return answers.json({ plugin = call.path:sub(2), params = url.all_params(call.query), results = results }, 1)
end

local PLUGIN = { answer = plugin }
local ENDPOINTS = {
  ["/getPageSource"] = { answer = get_page_source, requires = "url" },
  ["/getImage"] = { answer = get_image, requires = "url" },
  ["/serpApi"] = { answer = serp_api, requires = "keyword" },
}

local function endpoint_of(call)
  if call.path:find("^/[%w-]+/[%w-]+$") then return PLUGIN end
  return ENDPOINTS[call.path]
end

function dialect.answer(call, account)
  return endpoint_of(call).answer(call, account.settings)
end

function dialect.own_limit(call, settings)
  local most = settings.plugin_limit
  return most and endpoint_of(call) == PLUGIN and { name = call.path, most = most, error = "plugin_cap" } or nil
end

function dialect.price(call)
  if call.path ~= "/serpApi" then return 1 end
  return tonumber(call.params.pages_to_check or "1", 10) or 1
end

-- It has one route, which renders and unblocks whatever needs it.
function dialect.route()
  return "plain"
end

function dialect.country(call)
  return call.params.proxy_country
end

function dialect.obstacle(call)
  if call.target and not web.resolves(call.target) then return "no_such_host" end
  if call.has_passing_block then return "blocked" end
end

-- Checks

local BOOLEAN = { "type_error.bool", "value could not be parsed to a boolean", checks.boolean }
local INTEGER = { "type_error.integer", "value is not a valid integer", checks.matching("^%d+$") }

local PARAM_TYPES = {
  parsed_data = BOOLEAN, markdown = BOOLEAN, get_cookies = BOOLEAN, get_headers = BOOLEAN, list_elements = BOOLEAN,
  main_content_only = BOOLEAN, refresh_rules = BOOLEAN, full_urls = BOOLEAN,
  time_sleep = INTEGER, method_timeout = INTEGER, wait_after_load = INTEGER, captcha_pause = INTEGER,
  pages_to_check = { "value_error.number", "value must be from 1 to 10",
    function(text) return text:find("^[1-9]$") or text == "10" end },
  session = { "value_error.str.regex", "string does not match [A-Za-z0-9_.-]{1,64}",
    function(text) return #text <= 64 and text:find("^[%w_.-]+$") end },
  capture_xhr = { "value_error.any_str.max_length", "ensure this value has at most 500 characters",
    function(text) return #text <= 500 end },
  steps = { "value_error.json", "value is not a JSON array", json.decode_list },
}

local function invalid(param, id, message)
  return "validation", { { loc = { "query", param }, msg = message, type = id } }
end

local function check_target(call)
  call.target = url.parse(call.params.url)
  if not call.target then return "invalid_request", "url must be an http or https URL" end
  if call.target.site:find("^[%d.]+$") or call.target.site:find("^%[") then return "ip_target" end
  if call.target.site:find("%f[%w]google%.com$") and call.target.path == "/search" then return "use_plugin" end
end

function dialect.check(call)
  local endpoint = endpoint_of(call)
  local params = call.params
  if not endpoint then return "wrong_path" end
  if call.method ~= "POST" then return "wrong_method" end
  if endpoint.requires and not params[endpoint.requires] then
    return invalid(endpoint.requires, "value_error.missing", "field required")
  end
  for name, text in pairs(params) do
    local rule = PARAM_TYPES[name]
    if rule and not rule[3](text) then return invalid(name, rule[1], rule[2]) end
  end
  local chosen = chosen_formats(params)
  for _, format in ipairs(chosen) do
    if chosen[2] and not format.combines then
      return invalid(format.name, "value_error", "this output format does not combine with another")
    end
  end
  if not (params.proxy_country or "us"):find("^%a%a$") then
    return "invalid_request", "proxy_country must be an ISO country code"
  end
  if endpoint.requires == "url" then return check_target(call) end
end

-- Usage

local ACCOUNT_STATUS = {
  quota = "quota_exceeded", quota_old = "quota_exceeded", user_budget = "budget_exceeded",
  credit_limit = "credit_limit_exceeded", payment_failed = "payment_failed",
  no_subscription = "no_subscription", no_subscription_old = "no_subscription",
}

local function status_of(account)
  local forced = ACCOUNT_STATUS[account.settings.account]
  if forced then return forced end
  if account:credits_left() == 0 then return "quota_exceeded" end
  return "active"
end

dialect.usage["/api/v1/usage"] = function(call, account)
  local refusal = dialect.check_key(call, account.settings.key)
    or account:recent(call.path, 60) > USAGE_CALLS_A_MINUTE and "usage_rate"
  if refusal then return dialect.failure(refusal, 0) end
  local usage = account:usage()
  return answers.json {
    status = status_of(account),
    plan = { name = account.settings.plan, included_requests = usage.quota },
    billing_period = { start = usage.starts_at, ["end"] = usage.ends_at },
    usage = {
      requests_used = usage.used, requests_limit = usage.quota, requests_remaining = usage.left,
      overage_cost = "0.00", period_cost = ("%.2f"):format(usage.used / 1000),
    },
    budget = { monthly_limit = json.null, daily_limit = json.null },
    generated_at = os.date("!%Y-%m-%dT%H:%M:%SZ"),
  }
end

return dialect
