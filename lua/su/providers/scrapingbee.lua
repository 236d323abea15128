--- ScrapingBee's HTML API. docs/own-provider.md explains the fields.
local first_set = require("su.request.params").first_set
local messages = require "su.util.messages"
local set_of = require "su.util.set_of"
local target = require "su.request.target"

local FLAG = { type = "boolean" }
local EFFORT = { type = "boolean", effort = true }
local PIXELS = { type = "integer", min = 1, effort = true }

local INSTRUCTIONS = set_of "click wait wait_for wait_for_and_click fill scroll_x scroll_y evaluate infinite_scroll"

---@param scenario table
---@return string? problem
local function check_scenario(scenario)
  if type(scenario.instructions) ~= "table" or scenario.instructions[1] == nil then
    return "it needs a list of instructions"
  end
  for index, instruction in ipairs(scenario.instructions) do
    local name = type(instruction) == "table" and next(instruction)
    if not name or next(instruction, name) then
      return ("instruction %d must be a table with one name"):format(index)
    elseif not INSTRUCTIONS[name] then
      return messages.unknown("instruction", name, INSTRUCTIONS)
    end
  end
end

---@type table<string, su.Param>
local PARAMS = {
  -- Left to itself, the API renders, at five times the price.
  render_js = { type = "boolean", effort = true, means = "browser", default = false },
  premium_proxy = { type = "boolean", effort = true, means = "premium", routing = true },
  stealth_proxy = {
    type = "boolean", effort = true, means = "premium", only_from = true, renders = true, routing = true,
  },
  mode = { type = "string", one_of = { "auto" }, effort = true, own = true, routing = true },
  max_cost = { type = "integer", min = 1, effort = true, own = true, routing = true },
  country_code = { type = "country", lower = true, means = "country", routing = true },
  session_id = { type = "integer", min = 0, max = 10000000, effort = true, own = true, routing = true },
  wait = { type = "integer", min = 0, max = 35000, effort = true, means = "wait" },
  wait_for = { type = "string", effort = true, means = "wait_for", xpath = true },
  wait_browser = {
    type = "string", one_of = { "domcontentloaded", "load", "networkidle0", "networkidle2" }, effort = true,
  },
  js_scenario = { type = "object", check = check_scenario, acts = true, own = true },
  block_resources = { type = "boolean", effort = true, own = true },
  block_ads = EFFORT,
  window_width = PIXELS,
  window_height = PIXELS,
  screenshot = FLAG,
  screenshot_full_page = FLAG,
  screenshot_selector = { type = "string" },
  cookies = { type = "string" },
  device = { type = "string", one_of = { "desktop", "mobile" }, means = "device" },
  return_page_markdown = FLAG,
  return_page_text = FLAG,
  return_page_source = FLAG,
  extract_rules = { type = "object" },
  json_response = { type = "boolean", own = true },
  transparent_status_code = { type = "boolean", effort = true, routing = true },
  custom_google = { type = "boolean", effort = true, routing = true },
  timeout = { type = "integer", min = 1000, max = 140000, effort = true, own = true },
  forward_headers = EFFORT,
  forward_headers_pure = EFFORT,
}

local PICTURES = { "screenshot", "screenshot_full_page", "screenshot_selector" }
local NEED_BROWSER = {
  "wait", "wait_for", "wait_browser", "js_scenario", "block_resources", "block_ads", "window_width", "window_height",
}

---@param params table
---@param options su.RequestOptions
---@return string? problem
local function check(params, options)
  local auto, stealth = params.mode == "auto", params.stealth_proxy
  local chosen = first_set(params, { "render_js", "premium_proxy", "stealth_proxy", "transparent_status_code" })
  if auto and chosen then
    return 'mode = "auto" cannot be combined with ' .. chosen
  elseif auto then
    -- The API may reject them even as false.
    params.render_js, params.premium_proxy, params.stealth_proxy, params.transparent_status_code = nil, nil, nil, nil
  elseif stealth then
    params.render_js = true
  end

  local rendered = not (params.render_js or auto)
    and (first_set(params, NEED_BROWSER) or first_set(params, PICTURES))
  local not_with_stealth = next(options.headers or {}) and "headers" or first_set(params, { "cookies", "timeout" })
  if rendered then
    return rendered .. " needs render_js = true"
  elseif (params.render_js or auto) and target.method(options) ~= "GET" then
    return 'render_js, stealth_proxy and mode = "auto" are for a GET only'
  elseif stealth and not_with_stealth then
    return "stealth_proxy cannot be combined with " .. not_with_stealth
  elseif params.max_cost and not auto then
    return 'max_cost needs mode = "auto"'
  elseif params.country_code and not (params.premium_proxy or stealth) then
    -- The basic pool lacks most countries, and then takes the US without a word.
    return "country_code needs premium_proxy = true or stealth_proxy = true"
  end
end

---@param params table
---@return number
local function cost(params)
  local credits = params.render_js == false and 1 or 5
  if params.mode == "auto" then
    credits = math.min(75, tonumber(params.max_cost) or 75)
  elseif params.stealth_proxy then
    credits = 75
  elseif params.premium_proxy then
    credits = params.render_js == false and 10 or 25
  end
  return math.max(credits, params.custom_google and 20 or 0)
end

---@param params table
---@return string?
local function content_type(params)
  if params.json_response or params.extract_rules then
    return "application/json"
  elseif first_set(params, PICTURES) then
    return "image/png"
  end
  return params.return_page_markdown and "text/markdown; charset=utf-8"
    or params.return_page_text and "text/plain; charset=utf-8" or nil
end

---@type su.Endpoint
local SCRAPE = {
  method = "GET",
  methods = { GET = true, POST = true, PUT = true },
  target_headers = { switch = "forward_headers", header = "Spb-%s" },
  path = "/",
  subject = "url",
  params = PARAMS,
  check = check,
  cost = cost,
  highest_cost = 80, -- stealth, with AI extraction
  content_type = content_type,
  passes_status = function(params)
    return params.transparent_status_code
  end,
}

--- The API gives the target's first status only if it has reached the target.
local REACHED = { 100, 599 }

---@type su.Provider
return {
  name = "scrapingbee",
  base_url = "https://app.scrapingbee.com/api/v1/",
  sim_path = "/scrapingbee/api/v1/",
  key_variable = "SCRAPINGBEE_API_KEY",
  url_variable = "SCRAPINGBEE_BASE_URL",
  auth = { header = "Authorization", prefix = "Bearer " },
  -- Older subscriptions have fewer slots; `usage` tells.
  plans = {
    trial = 5, hobby = 25, freelance = 50, startup = 100, business = 200, ["business+"] = 400, enterprise = false,
  },
  time_limit = 155,

  endpoints = { fetch = SCRAPE, image = SCRAPE, usage = { method = "GET", path = "/usage", params = {}, free = true } },

  routes = {
    { name = "plain", params = {}, price = 1, proxy = 1 },
    { name = "render_js", params = { render_js = true }, price = 5, proxy = 1, browser = true },
    { name = "premium_proxy", params = { premium_proxy = true }, price = 10, proxy = 2 },
    {
      name = "render_js+premium_proxy", params = { render_js = true, premium_proxy = true }, price = 25, proxy = 2,
      browser = true,
    },
    { name = "stealth_proxy", params = { stealth_proxy = true }, price = 75, proxy = 3, browser = true },
  },

  headers = {
    site_prefix = "Spb-",
    origin_status = "Spb-initial-status-code",
    credits = { "Spb-cost", "Spb-auto-cost" },
    request_id = "Spb-request-id",
    final_url = "Spb-resolved-url",
  },
  error_fields = { code = "code" }, -- its `error` is a sentence

  -- The first match wins.
  rules = {
    -- The target's own status, under transparent_status_code. All below 500 are billed.
    { target = true, status = 403, kind = "blocked", billed = true },
    { target = true, status = 404, kind = "not_found", billed = true },
    { target = true, status = 410, kind = "not_found", billed = true },
    { target = true, status = 429, kind = "blocked", billed = true, slows_site = true },
    { target = true, status = { 500, 599 }, kind = "target_down" },
    { target = true, status = { 300, 499 }, kind = "target_status", billed = true },

    { status = 404, origin = REACHED, kind = "not_found", billed = true },
    { status = 404, header = "Spb-cost", kind = "not_found", billed = true },
    { status = 410, kind = "not_found", billed = true },
    { status = 413, kind = "too_large", billed = true },
    { status = { 300, 499 }, origin = REACHED, kind = "target_status", billed = "maybe" },

    { status = 400, contains = "custom_google", kind = "invalid_request", hint = "Set custom_google for Google only." },
    { status = 400, kind = "invalid_request" },
    { status = 401, contains = "limit reached", kind = "quota" },
    { status = 401, kind = "bad_key" },
    { status = 403, kind = "forbidden", hint = "The site is refused, or the account is banned. Ask support." },
    { status = 404, kind = "invalid_request", hint = "The API has no such path. Check base_url." },
    { status = 429, kind = "concurrency" },

    { status = 500, origin = { 400, 499 }, kind = "blocked" },
    { status = 500, origin = { 503, 503 }, kind = "blocked" },
    -- After a redirect, only the body tells the last status.
    { status = 500, contains = "Server responded with 4", kind = "blocked" },
    { status = 500, contains = "Server responded with 503", kind = "blocked" },
    { status = { 500, 599 }, origin = REACHED, kind = "target_down" },
    { status = 503, contains = "Proxy connection error", kind = "target_down", hint = "Check that the host exists." },
    { status = { 500, 599 }, kind = "unavailable" },
  },
}
