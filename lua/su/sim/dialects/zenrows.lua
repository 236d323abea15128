-- ZenRows' dialect: its checks, prices, output formats and headers.

local answers = require "su.sim.answers"
local checks = require "su.sim.checks"
local errors = require "su.sim.dialects.zenrows_errors"
local formats = require "su.sim.formats"
local html = require "su.sim.html"
local json = require "su.sim.json"
local media = require "su.sim.media"
local refusals = require "su.sim.refusals"
local routes = require "su.sim.routes"
local sites = require "su.sim.sites"
local web = require "su.sim.web"

local DOLLARS_A_CREDIT = 0.001

---@class su.sim.ZenRows: su.sim.Dialect
local dialect = {
  folder = "v1",
  environment = "ZENROWS_BASE_URL=$url/v1/ ZENROWS_API_KEY=$key",
  key_names = { "apikey" },
  errors = errors,
  transient = { "ERR0000", "ERR0001", "RESP009", "CTX0002" },
  refusals = { reqs002 = { status = 403, body = refusals.PAGES.error.body, lasting = true } },
  route_names = { browser = "js_render", premium = "premium_proxy" },
  prices = { plain = 1, browser = 5, premium = 10, both = 25 },
  usage = {},
}

function dialect.failure(name, price, detail)
  local row = errors[name]
  return answers.failure(row, "application/problem+json", json.encode {
    code = row.code, status = row[1], title = ("%s (%s)"):format(row[2], row.code), detail = detail or nil,
    reason = row.reason, instance = "/v1", type = "https://docs.zenrows.com/api-error-codes#" .. row.code,
  }, price)
end

-- The request being answered still holds its slot, as in the vendor's example of 200 and 199.
function dialect.stamp(answer, account)
  local headers = answer.headers
  headers["Concurrency-Limit"] = account.settings.limit
  headers["Concurrency-Remaining"] = account:idle_slots()
  headers["X-Request-Cost"] = ("%g"):format(answer.credits * DOLLARS_A_CREDIT)
  headers["X-Request-Credits"] = answer.credits
  headers["X-Key-Credits-Remaining"] = account:credits_left()
  headers["X-Request-Id"] = answers.new_id()
end

local function key_error(given, key)
  if not given or given == "" then return "AUTH001" end
  if given == key then return nil end
  if given:find("^[%w_-]+$") then return "AUTH003" end
  return "AUTH002"
end

function dialect.check_key(call, key)
  return key_error(call.params.apikey, key)
end

-- Checks

local boolean, integer, one_of = checks.boolean, checks.integer, checks.one_of

local PARAM_TYPES = {
  js_render = boolean, premium_proxy = boolean, custom_headers = boolean, original_status = boolean,
  json_response = boolean, autoparse = boolean, screenshot = boolean, screenshot_fullpage = boolean,
  mode = one_of("auto"), extract = one_of("auto", "native", "standard"), device = one_of("desktop", "mobile"),
  response_type = one_of("markdown", "plaintext", "pdf"), screenshot_format = one_of("png", "jpeg"),
  wait = integer(0, 30000), session_id = integer(0, 99999), screenshot_quality = integer(1, 100),
  proxy_country = checks.country, allowed_status_codes = checks.matching("^%d[%d,]*$"),
  js_instructions = json.decode_list,
}

local NEEDS = {
  proxy_country = { "premium_proxy=true", "mode=auto" },
  js_instructions = { "js_render=true", "mode=auto" },
  json_response = { "js_render=true", "mode=auto" },
  screenshot = { "js_render=true", "mode=auto" },
  block_resources = { "js_render=true" },
  screenshot_fullpage = { "screenshot=true" },
  screenshot_selector = { "screenshot=true" },
  screenshot_format = { "screenshot=true" },
  screenshot_quality = { "screenshot_format=jpeg" },
}

local RULES = { types = PARAM_TYPES, needs = NEEDS }

local function combination_problem(params, method)
  local renders = params.js_render == "true"
  if params.mode and (params.js_render or params.premium_proxy) then
    return "mode does not combine with js_render or premium_proxy"
  end
  if params.outputs and params.response_type then return "outputs does not combine with response_type" end
  if params.response_type == "pdf" and not renders then return "response_type=pdf needs js_render=true" end
  if renders and method ~= "GET" then return "js_render works with GET only" end
end

local is_allowed_method = one_of("GET", "POST", "PUT")

function dialect.check(call)
  local params = call.params
  if not call.path:find("^/v1/?$") then return "REQS004", "no such endpoint" end
  if not is_allowed_method(call.method) then return "REQS005" end
  local problem = checks.read(call, RULES) or combination_problem(params, call.method)
  if problem then return "REQS004", problem end
  if params.css_extractor and not json.decode_object(params.css_extractor) then return "RESP004" end
end

-- Routes and prices

-- mode=auto takes the least that works.
function dialect.route(call)
  local params = call.params
  if not params.mode then return routes.through_api(params.js_render == "true", params.premium_proxy == "true") end
  local browser = params.js_instructions or params.json_response == "true" or params.screenshot == "true"
  return routes.automatic(call.difficulty, browser, params.proxy_country)
end

function dialect.price(call)
  return dialect.prices[dialect.route(call)]
end

function dialect.country(call)
  return call.params.proxy_country
end

function dialect.target_headers(call)
  return call.params.custom_headers == "true" and web.passed_on(call.headers) or {}
end

function dialect.obstacle(call)
  call.refusal = sites.refusal(call)
  if call.refusal == "reqs002" then return "REQS002" end
  -- mode=auto bills only a setup that worked.
  if call.refusal == "error" or call.refusal and call.params.mode then return "RESP001" end
  if not web.resolves(call.target) then return "RESP007" end
end

-- Output formats

local function outputs(page, names)
  local found = { links = {}, headings = { html.title(page.body) } }
  for index, link in ipairs(html.links(page.body)) do found.links[index] = link.href end
  local result = {}
  if names == "*" then names = "links,headings,emails,images" end
  for name in names:gmatch("[^,]+") do
    result[name] = json.list(found[name] or {})
  end
  return result
end

local function render(page, params)
  if params.screenshot == "true" and not params.extract then
    if params.outputs then return "text/plain", "" end
    if params.screenshot_format == "jpeg" then return "image/jpeg", media.JPEG end
    if params.json_response ~= "true" then return "image/png", media.png(page.body) end
  end
  if params.extract then
    return json.TYPE, json.encode { html = page.body, parsed = page.data or { title = html.title(page.body) } }
  end
  if params.css_extractor then return formats.extracted(page, params.css_extractor) end
  if params.outputs then return json.TYPE, json.encode(outputs(page, params.outputs)) end
  if params.autoparse == "true" then return formats.json(page) end
  if params.json_response == "true" then
    return json.TYPE, json.encode { html = page.body, xhr = json.list {}, js_instructions_report = {} }
  end
  if params.response_type == "markdown" then return formats.markdown(page) end
  if params.response_type == "plaintext" then return formats.text(page) end
  if params.response_type == "pdf" then return "application/pdf", media.PDF end
  return page.type, page.body
end

function dialect.answer(call, account)
  local params = call.params
  local page = web.fetch(call, account.settings)
  local price = dialect.price(call)
  local answer
  if call.refusal then page.status = 200 end
  if page.status < 400 or (params.allowed_status_codes or ""):find("%f[%d]" .. page.status .. "%f[%D]") then
    local content_type, body = render(page, params)
    answer = answers.new(200, content_type, page.status == 204 and "" or body, price)
    answer.headers["Zr-Content-Type"] = page.type
    answer.headers["Zr-Cookies"] = web.COOKIE.text
    for name, value in pairs(page.headers or {}) do answer.headers["Zr-" .. name] = value end
  elseif page.status == 404 or page.status == 410 then
    answer = dialect.failure("RESP002", price)
  else
    answer = dialect.failure("RESP001", price)
  end
  answer.headers["Zr-Final-Url"] = page.url
  if params.original_status == "true" then answer.status = page.status end
  return answer
end

-- Usage

dialect.usage["/v1/subscriptions/self/details"] = function(call, account)
  local refusal = account:is_banned() and "BLK0001" or key_error(call.headers["x-api-key"], account.settings.key)
  if refusal then return dialect.failure(refusal, 0) end
  local usage = account:usage()
  local api = { concurrency = { limit = usage.limit, usage = usage.slots_in_use } }
  return answers.json {
    status = "ACTIVE", period_starts_at = usage.starts_at, period_ends_at = usage.ends_at,
    usage = usage.used * DOLLARS_A_CREDIT, usage_credits = usage.used, credit_limit = usage.quota,
    usage_percent = usage.left == 0 and 100 or 100 * usage.used / usage.quota,
    plan = { name = account.settings.plan, price = 0, recurrence = "MONTHLY", products = { api = api } },
    top_ups = json.list {}, api_key = { caps = json.list {} },
  }
end

return dialect
