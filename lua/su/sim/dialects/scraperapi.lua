-- ScraperAPI's dialect: its checks, its prices by site, its output formats and headers.

local answers = require "su.sim.answers"
local checks = require "su.sim.checks"
local errors = require "su.sim.dialects.scraperapi_errors"
local files = require "su.sim.files"
local formats = require "su.sim.formats"
local html = require "su.sim.html"
local media = require "su.sim.media"
local routes = require "su.sim.routes"
local sites = require "su.sim.sites"
local web = require "su.sim.web"

local ULTRA_PRICES = { premium = 30, both = 75 }
local SCREENSHOT_PRICE = 10
local SITE_PRICES = { amazon = 5, walmart = 5, ebay = 5, google = 25, bing = 25, linkedin = 30 }
local PROTECTION_FEES = { cloudflare = 10, datadome = 10, perimeterx = 10 }

---@class su.sim.ScraperApi: su.sim.Dialect
local dialect = {
  folder = "scraperapi",
  environment = "SCRAPERAPI_BASE_URL=$url/scraperapi/ SCRAPERAPI_API_KEY=$key",
  key_names = { "api_key", "x-sapi-api_key" },
  cap_param = "max_cost",
  errors = errors,
  transient = { "unavailable" },
  prices = { plain = 1, browser = 10, premium = 10, both = 25 },
  stealth_price = ULTRA_PRICES.both,
  files = { path = "/scraperapi/screenshots/", needs_key = false },
  usage = {},
}

function dialect.check_key(call, key)
  return checks.key(call.params.api_key or call.headers["x-sapi-api_key"], key)
end

-- Checks

local boolean, one_of = checks.boolean, checks.one_of

local RULES = {
  types = {
    render = boolean, premium = boolean, ultra_premium = boolean, screenshot = boolean, keep_headers = boolean,
    autoparse = boolean, binary_target = boolean, follow_redirect = boolean, retry_404 = boolean,
    cache_control = one_of("no-cache"), device_type = one_of("desktop", "mobile"),
    output_format = one_of("markdown", "text", "json", "csv"),
    country_code = checks.country, session_number = checks.integer(0), max_cost = checks.integer(0),
  },
  needs = { wait_for_selector = { "render=true", "screenshot=true" } },
  excludes = { ultra_premium = { "premium" }, session_number = { "premium", "ultra_premium" } },
}

local is_allowed_method = one_of("GET", "POST", "PUT")

function dialect.check(call, settings)
  if not call.path:find("^/scraperapi/?$") then return "wrong_path" end
  if not is_allowed_method(call.method) then return "wrong_method" end
  local problem = checks.read(call, RULES)
  if problem then return "invalid_request", problem end
  if call.params.ultra_premium == "true" and settings.plan:lower() == "free" then return "forbidden" end
end

-- Routes and prices

function dialect.route(call)
  local params = call.params
  return routes.through_api(
    checks.first_set(params, "render", "screenshot"), checks.first_set(params, "premium", "ultra_premium"))
end

function dialect.has_stealth(call)
  return call.params.ultra_premium == "true"
end

-- How the site's price combines with the parameters' is not known. Here they add up.
function dialect.site_fee(site)
  local fee = site.surcharge + (PROTECTION_FEES[site.refusal] or 0)
  for label in site.name:gmatch("([^.]+)%.") do
    if SITE_PRICES[label] then return fee + SITE_PRICES[label] - dialect.prices.plain end
  end
  return fee
end

function dialect.price(call)
  local params = call.params
  local prices = params.ultra_premium == "true" and ULTRA_PRICES or dialect.prices
  local screenshot = params.screenshot == "true" and SCREENSHOT_PRICE or 0
  return prices[dialect.route(call)] + screenshot + dialect.site_fee(call.site)
end

function dialect.check_price(call)
  if call.params.max_cost and dialect.price(call) > tonumber(call.params.max_cost) then return "max_cost" end
end

local has_regions_only = one_of("hobby", "startup")

function dialect.country(call, settings)
  local code = call.params.country_code
  if code and code ~= "eu" and has_regions_only(settings.plan:lower()) then return "us" end
  return code
end

function dialect.target_headers(call)
  if call.params.keep_headers ~= "true" or call.params.ultra_premium == "true" then return {} end
  return web.passed_on(call.headers, "x-sapi-api_key")
end

function dialect.obstacle(call)
  call.refusal = sites.refusal(call)
  if not web.resolves(call.target) then return "no_such_host" end
end

-- Answers

local function render(page, params)
  if params.output_format == "markdown" then return formats.markdown(page) end
  if params.output_format == "text" then return formats.text(page) end
  if params.output_format == "csv" then
    return "text/csv", 'title\n"' .. html.title(page.body):gsub('"', '""') .. '"\n'
  end
  if params.output_format == "json" or params.autoparse == "true" then return formats.json(page) end
  return page.type, page.body
end

-- Whether a 410 is billed is not known, so it is.
local function relay(page, call, price)
  local answer
  local is_missing = page.status == 404 or page.status == 410
  if page.status < 300 or is_missing then
    local content_type, body = render(page, call.params)
    if call.params.binary_target ~= "true" then body = formats.to_utf8(body) end
    answer = answers.new(is_missing and page.status or 200, content_type, page.status == 204 and "" or body, price)
    answer.failed = is_missing
    answer.headers["sa-final-url"] = page.url
    answer.headers["sa-credit-cost"] = price
  else
    answer = dialect.failure("unavailable", 0, nil, call)
  end
  answer.headers["sa-statuscode"] = page.status
  return answer
end

function dialect.answer(call, account)
  local params = call.params
  local page = web.fetch(call, account.settings)
  local answer = relay(page, call, dialect.price(call))
  if answer.failed then return answer end
  if params.screenshot == "true" then
    answer.headers["sa-screenshot"] = files.add(call, account.settings, "image/png", media.png(page.body))
  end
  if params.ultra_premium == "true" and account:count_key("copies", call.subject) > 1 and not params.cache_control then
    answer.headers["sa-from-cache"] = 1
  end
  return answer
end

---@param call su.sim.Call
function dialect.failure(name, price, detail, call)
  local row = errors[name]
  if row.target then return relay(web.error_page(call, row.target, detail), call, price) end
  return answers.failure(row, html.TYPE, detail and row[2] .. " " .. detail or row[2], 0)
end

-- Usage

dialect.usage["/scraperapi/account"] = function(call, account)
  local refusal = dialect.check_key(call, account.settings.key)
  if refusal then return dialect.failure(refusal, 0, nil, call) end
  local usage = account:usage()
  return answers.json {
    concurrentRequests = usage.slots_in_use, concurrencyLimit = usage.limit,
    requestCount = usage.used, failedRequestCount = account.counts.failed, requestLimit = usage.quota,
  }
end

-- The shape of this answer is a guess.
dialect.usage["/scraperapi/account/urlcost"] = function(call, account)
  local refusal = dialect.check_key(call, account.settings.key)
  if refusal then return dialect.failure(refusal, 0, nil, call) end
  local problem = checks.read(call, RULES)
  if problem then return dialect.failure("invalid_request", 0, problem, call) end
  call.site = sites.find(account.settings, call.target.site, 0)
  return answers.json { credits = dialect.price(call) }
end

return dialect
