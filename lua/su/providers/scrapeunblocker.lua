--- ScrapeUnblocker. docs/own-provider.md explains the fields.
local json = require "su.json"
local messages = require "su.util.messages"
local set_of = require "su.util.set_of"

local FLAG = { type = "boolean" }
local SECONDS = { type = "integer", min = 0, effort = true }
local COUNTRY = { type = "country", means = "country", routing = true }

local ELEMENT = "selector selector_type timeout_ms"
local ACTIONS = {
  wait_for = set_of(ELEMENT),
  click = set_of(ELEMENT),
  select = set_of(ELEMENT .. " value"),
  type = set_of(ELEMENT .. " value clear"),
  wait_for_text = set_of "value timeout_ms",
  wait = set_of "value",
  scroll = set_of "value",
  press_key = set_of "value",
}
local SELECTOR_TYPES = set_of "css xPath className tagName"
local KEYS =
  set_of "Enter Tab Escape Backspace Delete Space ArrowUp ArrowDown ArrowLeft ArrowRight Home End PageUp PageDown"

---@param step any
---@return string? problem
local function check_step(step)
  local fields = type(step) == "table" and ACTIONS[step.action]
  if not fields then
    return messages.unknown("action", type(step) == "table" and step.action, ACTIONS)
  end
  for name in pairs(step) do
    if name ~= "action" and not fields[name] then
      return messages.unknown("field", name, fields)
    end
  end
  if fields.selector and not step.selector then
    return step.action .. " needs a selector"
  elseif fields.value and not step.value then
    return step.action .. " needs a value"
  elseif step.selector_type and not SELECTOR_TYPES[step.selector_type] then
    return messages.unknown("selector_type", step.selector_type, SELECTOR_TYPES)
  elseif step.action == "press_key" and not KEYS[step.value] then
    return messages.unknown("key", step.value, KEYS)
  end
end

---@param steps any[]
---@return string? problem
local function check_steps(steps)
  for index, step in ipairs(steps) do
    local problem = check_step(step)
    if problem then
      return ("step %d: %s"):format(index, problem)
    end
  end
end

---@param params table
---@return string? problem
local function check_formats(params)
  local chosen = {}
  -- These three go together, so they count as one.
  for _, name in ipairs { "get_headers", "get_cookies", "parsed_data" } do
    if params[name] then
      chosen[1] = name
    end
  end
  for _, name in ipairs { "markdown", "list_elements", "capture_xhr" } do
    if params[name] then
      table.insert(chosen, name)
    end
  end
  if #chosen > 1 then
    return table.concat(chosen, " and ") .. " cannot be combined; only parsed_data, get_cookies and get_headers can"
  end
end

---@param body string
---@return number?
local function pages_fetched(body)
  local valid, answer = pcall(json.decode, body)
  local pages = valid and type(answer) == "table" and answer.pagesFetched
  if type(pages) == "table" then
    return #pages
  end
  local count = tonumber(pages)
  return count and count >= 0 and count or nil
end

local REVIEWS_PER_CALL, MOST_REVIEW_CALLS = 20, 10

--- A plugin that pages bills each page.
---@param params table
---@return number? credits Nil if no parameter says how many there may be.
local function plugin_cost(params)
  local reviews = tonumber(params.max_reviews)
  local most = reviews and math.min(math.ceil(reviews / REVIEWS_PER_CALL), MOST_REVIEW_CALLS)
  for _, name in ipairs { "pages", "max_pages", "pages_to_check" } do
    local pages = tonumber(params[name])
    if pages then
      most = math.max(most or 1, pages)
    end
  end
  return most and math.max(most, 1)
end

---@return number
local function one_credit()
  return 1
end

---@type su.Provider
return {
  name = "scrapeunblocker",
  base_url = "https://api.scrapeunblocker.com",
  sim_path = "",
  key_variable = "SCRAPEUNBLOCKER_KEY",
  url_variable = "SCRAPEUNBLOCKER_BASE_URL",
  auth = { header = "x-scrapeunblocker-key" },
  plans = { ["pay as you go"] = 20, payg = 20, starter = 25, pro = 100, business = 200, scale = 300, ultimate = 400 },
  -- Browser steps may take 90 s, after up to 60 s in the API's queue.
  time_limit = 160,

  endpoints = {
    fetch = {
      method = "POST",
      path = "/getPageSource",
      subject = "url",
      params = {
        proxy_country = COUNTRY,
        parsed_data = FLAG,
        markdown = FLAG,
        main_content_only = FLAG,
        get_cookies = FLAG,
        get_headers = FLAG,
        list_elements = FLAG,
        capture_xhr = { type = "string", max = 500 },
        steps = { type = "array", check = check_steps, acts = true },
        session = {
          type = "string", max = 64, pattern = "^[%w_.-]+$", expected = "1 to 64 of A-Z a-z 0-9 _ . -", effort = true,
          routing = true,
        },
        refresh_rules = FLAG,
        rules_hint = { type = "string" },
        time_sleep = { type = "integer", min = 0, effort = true, means = "wait", unit = 1000 },
        method = { type = "string", effort = true },
        value = { type = "string", effort = true, means = "wait_for", with = { method = "css" } },
        method_timeout = SECONDS,
      },
      check = check_formats,
      cost = one_credit,
      mode = function(params)
        return params.parsed_data and "parsed_data" or nil
      end,
    },
    serp = {
      method = "POST",
      path = "/serpApi",
      subject = "keyword",
      params = {
        proxy_country = COUNTRY,
        pages_to_check = { type = "integer", min = 1, max = 10 },
        wait_after_load = SECONDS,
        captcha_pause = SECONDS,
        full_urls = FLAG,
      },
      cost = function(params)
        return math.max(tonumber(params.pages_to_check) or 1, 1)
      end,
      highest_cost = 10,
      charge = pages_fetched,
    },
    image = {
      method = "POST",
      path = "/getImage",
      subject = "url",
      params = { proxy_country = COUNTRY, method_timeout = SECONDS },
      cost = one_credit,
    },
    call = {
      method = "POST",
      subject = "path",
      cost = plugin_cost,
      charge = pages_fetched,
    },
    usage = { method = "GET", path = "/api/v1/usage", params = {}, free = true },
  },

  -- The API chooses browser and proxy itself, at one price.
  routes = { { name = "plain", params = {}, price = 1, proxy = 2, browser = true } },

  headers = {
    origin_status = "X-Origin-Status",
    error_code = "X-SU-Error-Code",
    final_url = "X-Destination-Url",
    request_id = "X-Request-Id",
    note = "X-ScrapeUnblocker-Note",
    country = "X-Proxy-Country",
    recommended_endpoint = "X-Recommended-Endpoint",
  },

  -- The first match wins.
  rules = {
    { status = { 200, 410 }, origin = { 404, 404 }, kind = "not_found", billed = true },
    { status = { 200, 410 }, origin = { 410, 410 }, kind = "not_found", billed = true },
    { status = { 200, 299 }, header = "X-Upstream-Unavailable", kind = "target_down", billed = true },
    { status = { 200, 299 }, origin = { 500, 599 }, kind = "target_down", billed = true },
    { status = { 200, 299 }, origin = { 429, 429 }, kind = "target_status", billed = true, slows_site = true },
    { status = { 200, 299 }, origin = { 400, 499 }, kind = "target_status", billed = true },
    {
      status = 200, mode = "parsed_data", contains = '"data_extracted"', field = "data_extracted", equals = false,
      kind = "no_content", billed = true,
    },

    { status = { 400, 401 }, starts = "Missing x-scrapeunblocker-key", kind = "missing_key" },
    { status = 400, contains = "Hostname cannot be resolved", kind = "not_found", billed = true },
    {
      status = 400, header = "X-Recommended-Endpoint", kind = "invalid_request",
      hint = "This URL has an endpoint of its own: pass err.recommended_endpoint to client:call.",
    },
    { status = 400, kind = "invalid_request" },
    { status = 401, starts = "No valid subscription", kind = "no_subscription" },
    { status = 401, kind = "bad_key" },
    { status = 402, starts = "Payment failed", kind = "payment_failed" },
    { status = 402, starts = "Credit limit exceeded", kind = "credit_limit" },
    {
      status = 402, starts = "User set budget exceeded", kind = "quota",
      hint = "Your own cap in the vendor's dashboard is reached. Raise it, or wait for the next day or period.",
    },
    { status = 402, kind = "quota" },
    { status = 403, code = "key_suspended", kind = "banned", hint = "The key is suspended. Ask the vendor's support." },
    { status = 403, code = "ip_target", kind = "forbidden", whole_site = true, hint = "Use the site's host name." },
    { status = 403, header = "X-SU-Error-Code", kind = "forbidden" },
    { status = 403, kind = "blocked" },
    { status = 404, mode = "image", kind = "no_content" },
    { status = 404, mode = "call", kind = "not_found", hint = "No such item, or the plugin's path is wrong." },
    { status = 404, kind = "invalid_request", hint = "The API has no such path. Check base_url." },
    { status = 408, kind = "timeout", billed = "maybe", hint = "Try again with a higher method_timeout." },
    { status = 410, kind = "not_found" },
    { status = 413, kind = "too_large" },
    { status = 415, kind = "no_content", hint = "The URL holds another type of content: use fetch or image to match." },
    { status = 422, code = "step_failed", kind = "step_failed", billed = true },
    { status = 422, code = "no_data_extracted", kind = "no_content" },
    { status = 422, kind = "invalid_request" },
    { status = 429, header = "X-SU-Deny-Reason", kind = "concurrency" },
    { status = 429, starts = "Concurrency limit exceeded", kind = "concurrency" },
    {
      status = 429, mode = "call", kind = "concurrency", slows_site = true,
      hint = "This plugin has a limit of its own. Call it less often.",
    },
    { status = 429, kind = "concurrency" },
    { status = 503, contains = "No server is available", kind = "unavailable", unstarted = true },
    { status = 503, starts = "Render unavailable", kind = "unavailable", unstarted = true },
    { status = 503, mode = "usage", kind = "unavailable" },
    { status = 503, kind = "target_down" },
    { status = 504, kind = "timeout" },
    { status = 523, kind = "target_down" },
    { status = { 500, 599 }, kind = "unavailable" },
  },
}
