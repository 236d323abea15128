--- ZenRows' Universal Scraper API. docs/own-provider.md explains the fields.
local first_set = require("su.request.params").first_set

local FLAG = { type = "boolean" }
local EFFORT = { type = "boolean", effort = true }
local PIXELS = { type = "integer", min = 1, effort = true }

---@type table<string, su.Param>
local PARAMS = {
  mode = { type = "string", one_of = { "auto" }, effort = true, routing = true },
  js_render = { type = "boolean", effort = true, means = "browser" },
  premium_proxy = { type = "boolean", effort = true, means = "premium", routing = true },
  proxy_country = { type = "country", lower = true, means = "country", routing = true },
  session_id = { type = "integer", min = 0, effort = true, routing = true },
  custom_headers = EFFORT,
  original_status = { type = "boolean", effort = true, routing = true },
  allowed_status_codes = { type = "list", item = { type = "integer", min = 100, max = 599 } },
  wait = { type = "integer", min = 0, max = 30000, effort = true, means = "wait" },
  wait_for = { type = "string", effort = true, means = "wait_for" },
  js_instructions = { type = "array", acts = true },
  block_resources = {
    type = "list",
    effort = true,
    item = {
      type = "string",
      one_of = {
        "none", "stylesheet", "image", "media", "font", "script", "texttrack", "xhr", "fetch", "eventsource",
        "websocket", "manifest", "other",
      },
    },
  },
  json_response = FLAG,
  css_extractor = { type = "object" },
  autoparse = FLAG,
  extract = { type = "string", one_of = { "auto", "native", "standard" } },
  extract_fields = { type = "list", item = { type = "string" } },
  outputs = {
    type = "list",
    item = {
      type = "string",
      one_of = {
        "*", "emails", "phone_numbers", "headings", "images", "audios", "videos", "links", "tables", "menus",
        "hashtags", "metadata", "favicon",
      },
    },
  },
  response_type = { type = "string", one_of = { "markdown", "plaintext", "pdf" } },
  screenshot = FLAG,
  screenshot_fullpage = FLAG,
  screenshot_selector = { type = "string" },
  screenshot_format = { type = "string", one_of = { "png", "jpeg" } },
  screenshot_quality = { type = "integer", min = 1, max = 100 },
  window_width = PIXELS,
  window_height = PIXELS,
  device = { type = "string", one_of = { "desktop", "mobile" }, means = "device" },
}

---@param params table
---@return string? problem
local function check(params)
  local auto = params.mode == "auto"
  if auto and (params.js_render or params.premium_proxy) then
    return 'mode = "auto" chooses js_render and premium_proxy itself; leave them out'
  elseif auto then
    -- The API rejects them even as false.
    params.js_render, params.premium_proxy = nil, nil
  end

  local rendered = first_set(params, { "js_instructions", "json_response", "screenshot", "wait_for", "wait" })
  local browser_only = first_set(params, { "block_resources", "window_width", "window_height" })
    or params.response_type == "pdf" and 'response_type = "pdf"'
  local pictured =
    first_set(params, { "screenshot_fullpage", "screenshot_selector", "screenshot_format", "screenshot_quality" })
  if not params.js_render and (browser_only or rendered and not auto) then
    return (browser_only or rendered) .. " needs js_render = true"
  elseif params.proxy_country and not (params.premium_proxy or auto) then
    return 'proxy_country needs premium_proxy = true or mode = "auto"'
  elseif pictured and not params.screenshot then
    return pictured .. " needs screenshot = true"
  elseif params.screenshot_quality and params.screenshot_format ~= "jpeg" then
    return 'screenshot_quality needs screenshot_format = "jpeg"'
  elseif params.outputs and (params.response_type or params.screenshot) then
    return "outputs cannot be combined with " .. (params.screenshot and "screenshot" or "response_type")
  elseif params.extract_fields and not params.extract then
    return "extract_fields needs extract"
  end
end

--- A country is served by a premium proxy, and billed as one.
---@param params table
---@return number
local function cost(params)
  local premium = params.premium_proxy or params.proxy_country
  if params.mode == "auto" or (params.js_render and premium) then
    return 25
  elseif premium then
    return 10
  end
  return params.js_render and 5 or 1
end

local JSON_OUTPUTS = { "extract", "json_response", "css_extractor", "autoparse", "outputs" }
local RESPONSE_TYPES = {
  markdown = "text/markdown; charset=utf-8", plaintext = "text/plain; charset=utf-8", pdf = "application/pdf",
}

---@param params table
---@return string?
local function content_type(params)
  if first_set(params, JSON_OUTPUTS) then
    return "application/json"
  elseif params.screenshot then
    return params.screenshot_format == "jpeg" and "image/jpeg" or "image/png"
  end
  return RESPONSE_TYPES[params.response_type]
end

---@type su.Endpoint
local SCRAPE = {
  method = "GET",
  methods = { GET = true, POST = true, PUT = true },
  target_headers = { switch = "custom_headers" },
  path = "/",
  subject = "url",
  params = PARAMS,
  check = check,
  cost = cost,
  highest_cost = 25,
  content_type = content_type,
  passes_status = function(params)
    return params.original_status, params.allowed_status_codes
  end,
}

local ANY = { 400, 599 }
local ESCALATE = "This site needs js_render or premium_proxy; routes = \"all\" finds which."

---@type su.Provider
return {
  name = "zenrows",
  base_url = "https://api.zenrows.com/v1/",
  sim_path = "/v1/",
  key_variable = "ZENROWS_API_KEY",
  url_variable = "ZENROWS_BASE_URL",
  auth = { query = "apikey" },
  -- The vendor's tables conflict, so a lower Concurrency-Limit header wins. Enterprise has no fixed size.
  plans = {
    free = 5, trial = 5, build = 20, developer = 20, launch = 50, startup = 50, growth = 100, business = 100,
    ["business 500"] = 150, scale = 200, ["business 1k"] = 200, ["business 2k"] = 300, ["business 3k"] = 400,
    enterprise = false,
  },
  time_limit = 190,

  endpoints = {
    fetch = SCRAPE,
    image = SCRAPE,
    usage = {
      method = "GET", path = "/subscriptions/self/details", auth = { header = "X-API-Key" }, params = {}, free = true,
    },
  },

  routes = {
    { name = "plain", params = {}, price = 1, proxy = 1 },
    { name = "js_render", params = { js_render = true }, price = 5, proxy = 1, browser = true },
    { name = "premium_proxy", params = { premium_proxy = true }, price = 10, proxy = 2 },
    {
      name = "js_render+premium_proxy", params = { js_render = true, premium_proxy = true }, price = 25, proxy = 2,
      browser = true,
    },
  },

  headers = {
    site_prefix = "Zr-",
    limit = "Concurrency-Limit",
    remaining = "Concurrency-Remaining",
    cost = "X-Request-Cost",
    credits = "X-Request-Credits",
    credits_remaining = "X-Key-Credits-Remaining",
    request_id = "X-Request-Id",
    final_url = "Zr-Final-Url",
    content_type = "Zr-Content-Type",
    cookies = "Zr-Cookies",
  },
  own_errors = { type = "application/problem+json", link = "zenrows.com" },

  -- The first match wins. The code decides, since the status of many codes is unconfirmed.
  rules = {
    { status = ANY, code = "AUTH001", kind = "missing_key" },
    { status = ANY, code = "AUTH002", kind = "bad_key" },
    { status = ANY, code = "AUTH003", kind = "bad_key" },
    { status = ANY, code = "AUTH004", kind = "quota" },
    { status = ANY, code = "AUTH005", kind = "no_subscription", hint = "The key has expired. Renew the plan." },
    { status = ANY, code = "AUTH006", kind = "concurrency" },
    { status = ANY, code = "AUTH007", kind = "bad_key" },
    { status = ANY, code = "AUTH008", kind = "concurrency" },
    { status = ANY, code = "AUTH009", kind = "no_subscription", hint = "Verify the account's email address." },
    { status = ANY, code = "AUTH010", kind = "forbidden", hint = "The plan lacks this feature. Drop it, or upgrade." },
    { status = ANY, code = "AUTH011", kind = "no_subscription" },
    { status = ANY, code = "AUTH012", kind = "no_subscription", hint = "The plan does not cover this product." },
    { status = ANY, code = "AUTH013", kind = "quota" },
    { status = ANY, code = "AUTH014", kind = "quota", hint = "This key's credit cap is reached. Raise it, or wait." },
    { status = ANY, code = "BLK0001", kind = "banned" },
    { status = ANY, code = "REQS001", kind = "forbidden", whole_site = true },
    { status = ANY, code = "REQS002", kind = "invalid_request", escalate = true, hint = ESCALATE },
    { status = ANY, code = "REQS004", kind = "invalid_request" },
    { status = ANY, code = "REQS005", kind = "invalid_request" },
    { status = ANY, code = "REQS006", kind = "invalid_request" },
    { status = ANY, code = "REQS007", kind = "forbidden", hint = "extract is not prepared for this page. Drop it." },
    { status = ANY, code = "RESP001", kind = "blocked" },
    { status = ANY, code = "RESP002", kind = "not_found", billed = true },
    { status = ANY, code = "RESP003", kind = "no_content", hint = "Parsing failed. Ask again without autoparse." },
    { status = ANY, code = "RESP004", kind = "invalid_request", hint = "Mend css_extractor." },
    { status = ANY, code = "RESP005", kind = "too_large" },
    { status = ANY, code = "RESP006", kind = "blocked" },
    { status = ANY, code = "RESP007", kind = "not_found", billed = true },
    {
      status = ANY, code = "RESP008", kind = "target_down", permanent = true, outcome = "struck",
      hint = "The site has a lasting fault, such as a bad certificate. Leave it out.",
    },
    { status = ANY, code = "RESP009", kind = "unavailable", unstarted = true },
    { status = ANY, code = "no_data_extracted", kind = "no_content" },
    { status = ANY, code = "blocked_document", kind = "blocked" },
    { status = ANY, code = "CTX0001", kind = "unavailable", billed = "maybe" },
    { status = ANY, code = "CTX0002", kind = "timeout" },
    { status = ANY, code = "ERR0000", kind = "unavailable" },
    { status = ANY, code = "ERR0001", kind = "unavailable" },

    -- The target's own status, under original_status.
    { target = true, status = 403, kind = "blocked" },
    { target = true, status = 404, kind = "not_found", billed = true },
    { target = true, status = 410, kind = "not_found", billed = true },
    { target = true, status = 429, kind = "target_status", slows_site = true },
    { target = true, status = { 500, 599 }, kind = "target_down" },
    { target = true, status = { 300, 499 }, kind = "target_status" },

    -- A code that is new to us, or none.
    { status = 401, kind = "bad_key" },
    { status = 402, kind = "quota", hint = "The account cannot pay for this. See the vendor's dashboard." },
    { status = 404, header = "Zr-Final-Url", kind = "not_found", billed = true },
    { status = 410, kind = "not_found", billed = true },
    { status = 413, kind = "too_large" },
    { status = 429, kind = "concurrency" },
    { status = 504, kind = "timeout" },
    { status = { 500, 599 }, kind = "unavailable" },
  },
}
