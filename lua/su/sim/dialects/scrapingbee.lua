-- ScrapingBee's dialect: its checks, prices, output formats and headers.

local answers = require "su.sim.answers"
local checks = require "su.sim.checks"
local errors = require "su.sim.dialects.scrapingbee_errors"
local formats = require "su.sim.formats"
local json = require "su.sim.json"
local media = require "su.sim.media"
local native = require "su.native.sim"
local routes = require "su.sim.routes"
local sites = require "su.sim.sites"
local web = require "su.sim.web"

local AI_PRICE = 5
-- The higher of the two that are published.
local GOOGLE_PRICE = 20
local USAGE_CALLS_A_MINUTE = 6

---@class su.sim.ScrapingBee: su.sim.Dialect
local dialect = {
  folder = "scrapingbee",
  environment = "SCRAPINGBEE_BASE_URL=$url/scrapingbee/api/v1/ SCRAPINGBEE_API_KEY=$key",
  key_names = { "api_key" },
  cap_param = "max_cost",
  errors = errors,
  transient = { "internal", "bad_gateway", "unavailable", "gateway_timeout" },
  prices = { plain = 1, browser = 5, premium = 10, both = 25 },
  stealth_price = 75,
  usage = {},
}

local function given_key(call)
  return (call.headers.authorization or ""):match("^Bearer (.+)") or call.params.api_key
end

function dialect.check_key(call, key)
  return checks.key(given_key(call), key)
end

-- Checks

local boolean, integer, one_of = checks.boolean, checks.integer, checks.one_of

local is_instruction = one_of(
  "click", "wait", "wait_for", "wait_for_and_click", "fill", "scroll_x", "scroll_y", "evaluate", "infinite_scroll")

local function is_scenario(text)
  local instructions = (json.decode_object(text) or {}).instructions
  if type(instructions) ~= "table" then return false end
  for index, instruction in pairs(instructions) do
    local name = type(index) == "number" and type(instruction) == "table" and next(instruction)
    if not is_instruction(name or "") or next(instruction, name) then return false end
  end
  return true
end

local RULES = {
  types = {
    render_js = boolean, premium_proxy = boolean, stealth_proxy = boolean, block_resources = boolean,
    block_ads = boolean, screenshot = boolean, screenshot_full_page = boolean, return_page_markdown = boolean,
    return_page_text = boolean, return_page_source = boolean, json_response = boolean, custom_google = boolean,
    transparent_status_code = boolean, forward_headers = boolean, forward_headers_pure = boolean,
    mode = one_of("auto"), device = one_of("desktop", "mobile"),
    wait_browser = one_of("domcontentloaded", "load", "networkidle0", "networkidle2"),
    max_cost = integer(1), session_id = integer(0, 10000000), wait = integer(0, 35000), timeout = integer(1000, 140000),
    window_width = integer(1), window_height = integer(1),
    country_code = checks.country, js_scenario = is_scenario, extract_rules = json.decode_object,
  },
  needs = { max_cost = { "mode=auto" } },
  excludes = { stealth_proxy = { "forward_headers", "forward_headers_pure", "cookies", "timeout" } },
}

local function needs_browser(params)
  return checks.first_set(params, "stealth_proxy", "wait", "wait_for", "wait_browser", "js_scenario", "block_resources",
    "block_ads", "window_width", "window_height", "screenshot", "screenshot_full_page", "screenshot_selector")
end

local function is_google(site)
  return site:find("%f[%w-]google%.") ~= nil
end

local function combination_problem(call)
  local params = call.params
  local setup = params.render_js or params.premium_proxy or params.stealth_proxy or params.transparent_status_code
  if params.mode and setup then
    return "mode does not combine with render_js, premium_proxy, stealth_proxy or transparent_status_code"
  end
  if params.render_js == "false" and needs_browser(params) then return needs_browser(params) .. " needs render_js" end
  if params.render_js ~= "false" and call.method ~= "GET" then return call.method .. " needs render_js=false" end
  if is_google(call.target.site) ~= (params.custom_google == "true") then
    return "custom_google must be true for Google, and for no other site"
  end
end

local is_allowed_method = one_of("GET", "POST", "PUT")

function dialect.check(call)
  if not call.path:find("^/scrapingbee/api/v1/?$") then return "wrong_path" end
  if not is_allowed_method(call.method) then return "wrong_method" end
  local problem = checks.read(call, RULES) or combination_problem(call)
  if problem then return "invalid_request", problem end
end

-- Routes and prices

local function automatic_route(call)
  return routes.automatic(call.difficulty, needs_browser(call.params))
end

function dialect.has_stealth(call)
  return call.params.stealth_proxy == "true" or call.params.mode and call.difficulty == "stealth"
end

local function price_on(route, call)
  local params = call.params
  local price = route == "both" and dialect.has_stealth(call) and dialect.stealth_price or dialect.prices[route]
  if params.custom_google == "true" then price = math.max(price, GOOGLE_PRICE) end
  return price + (checks.first_set(params, "ai_query", "ai_extract_rules") and AI_PRICE or 0)
end

local function is_over_max_cost(call)
  return call.params.max_cost and price_on(automatic_route(call), call) > tonumber(call.params.max_cost)
end

function dialect.route(call)
  local params = call.params
  if params.mode then return is_over_max_cost(call) and "plain" or automatic_route(call) end
  return routes.through_api(params.render_js ~= "false", checks.first_set(params, "premium_proxy", "stealth_proxy"))
end

function dialect.price(call)
  return price_on(dialect.route(call), call)
end

-- The basic pool has 42 countries. Which ones is not known, so these stand for them.
local is_in_basic_pool = one_of("au", "br", "ca", "de", "es", "fr", "gb", "in", "it", "jp", "nl", "us")

function dialect.country(call)
  local code = call.params.country_code
  if not code or is_in_basic_pool(code) or checks.first_set(call.params, "premium_proxy", "stealth_proxy") then
    return code
  end
  return "us"
end

function dialect.target_headers(call)
  local headers = { cookie = call.params.cookies }
  if not checks.first_set(call.params, "forward_headers", "forward_headers_pure") then return headers end
  for name, value in pairs(call.headers) do
    if name:find("^spb%-") then headers[name:sub(5)] = value end
  end
  return headers
end

function dialect.obstacle(call)
  call.refusal = sites.refusal(call)
  -- mode=auto bills only a setup that worked.
  if call.params.mode and (call.refusal or is_over_max_cost(call)) then return "blocked" end
  if not web.resolves(call.target) then return "no_such_host" end
end

-- Answers

local function takes_screenshot(params)
  return checks.first_set(params, "screenshot", "screenshot_full_page", "screenshot_selector")
end

local function convert(page, params)
  if params.extract_rules then return formats.extracted(page, params.extract_rules) end
  if params.return_page_markdown == "true" then return formats.markdown(page) end
  if params.return_page_text == "true" then return formats.text(page) end
  return page.type, page.body
end

local function render(page, params, price)
  local screenshot = takes_screenshot(params) and media.png(page.body)
  if screenshot and params.json_response ~= "true" then return "image/png", screenshot end
  local content_type, body = convert(page, params)
  if params.json_response ~= "true" then return content_type, body end
  local is_text = formats.is_text(content_type)
  return json.TYPE, json.encode {
    body = is_text and formats.to_utf8(body) or native.to_base64(body), type = is_text and "html" or "b64_bytes",
    headers = web.headers(page), cost = price, ["initial-status-code"] = page.first_status or page.status,
    ["resolved-url"] = page.url, cookies = { { name = web.COOKIE.name, value = web.COOKIE.value } },
    xhr = json.list {}, screenshot = screenshot and native.to_base64(screenshot) or nil,
  }
end

local PASSED_ON = { [404] = true, [410] = true, [413] = true }

local function relay(page, call, price)
  local status = page.status
  local answer
  local is_transparent = call.params.transparent_status_code == "true"
  if status < 300 then
    local content_type, body = render(page, call.params, price)
    answer = answers.new(is_transparent and status or 200, content_type, status == 204 and "" or body, price)
  elseif is_transparent or PASSED_ON[status] then
    answer = answers.new(status, page.type, page.body, status < 500 and price or 0)
  else
    answer = answers.new(500, json.TYPE, json.encode {
      error = "The page could not be fetched. This request is free.", reason = "Server responded with " .. status,
      help = "Try premium_proxy=true or stealth_proxy=true.",
    })
  end
  answer.failed = status >= 300
  for name, value in pairs(web.headers(page)) do answer.headers["Spb-" .. name] = value end
  answer.headers["Spb-initial-status-code"] = page.first_status or status
  answer.headers["Spb-resolved-url"] = page.url
  return answer
end

function dialect.answer(call, account)
  return relay(web.fetch(call, account.settings), call, dialect.price(call))
end

---@param call su.sim.Call
function dialect.failure(name, price, detail, call)
  local row = errors[name]
  if name == "no_such_host" and call.params.transparent_status_code == "true" then
    return answers.failure({ 503 }, "text/plain", "Proxy connection error", 0)
  end
  if row.target then return relay(web.error_page(call, row.target, detail), call, price) end
  local message = row[2]:gsub("%$(%l+)", { key = given_key(call) or "" })
  return answers.failure(row, json.TYPE, json.encode { message = message, detail = detail or nil }, 0)
end

-- Whether Spb-cost also comes with mode=auto is not known, so a client must do without it.
function dialect.stamp(answer, _, call)
  answer.headers[call.params.mode and "Spb-auto-cost" or "Spb-cost"] = answer.credits
  answer.headers["Spb-request-id"] = answers.new_id()
end

dialect.usage["/scrapingbee/api/v1/usage"] = function(call, account)
  local refusal = dialect.check_key(call, account.settings.key)
    or account:recent(call.path, 60) > USAGE_CALLS_A_MINUTE and "usage_rate"
  if refusal then return dialect.failure(refusal, 0, nil, call) end
  local usage = account:usage()
  return answers.json {
    max_api_credit = usage.quota, used_api_credit = usage.used, renewal_subscription_date = usage.ends_at,
    max_concurrency = usage.limit, current_concurrency = usage.slots_in_use,
  }
end

return dialect
