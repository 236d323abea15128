-- Scrapfly's errors: by code, less its ERR:: or ERR::SCRAPE::, and by the kind that su-lua gives them.

---@class su.sim.ScrapflyError: su.sim.ErrorRow
---@field code? string
---@field retryable? boolean
---@field flat? boolean it comes with no envelope

---@type table<string, su.sim.ScrapflyError>
local errors = {
  invalid_request = { 400, "Invalid parameter", refusal = "invalid", flat = true },
  bad_key = { 401, "Invalid API key", refusal = "rejected", flat = true },
  no_permission = { 403, "This key lacks the permission", refusal = "rejected", flat = true },
  wrong_path = { 404, "Not found", refusal = "invalid", flat = true },
  wrong_method = { 405, "Method not allowed", refusal = "invalid", flat = true },
  bad_gateway = { 502, "Bad gateway", retryable = true, flat = true },
  unavailable = { 503, "Service unavailable", retryable = true, flat = true },

  not_found = { target = 404 },
  gone = { target = 410 },
  blocked = { target = 403 },
  target_429 = { target = 429 },
  target_status = { target = 451 },
  target_5xx = { target = 503 },
}

local function add(status, message, traits, names)
  for name in names:gmatch("%S+") do
    local row = { status, message, code = (name:find("::") and "ERR::" or "ERR::SCRAPE::") .. name }
    for trait, value in pairs(traits) do row[trait] = value end
    -- Many 429s can get an account suspended.
    row.toward_ban = status == 429 and name ~= "ACCOUNT::SUSPENDED"
    errors[name] = row
  end
end

local FINAL, RETRYABLE, BILLED = {}, { retryable = true }, { billed = true }

add(200, "The target answered with an error", FINAL, "BAD_UPSTREAM_RESPONSE")
errors.BAD_UPSTREAM_RESPONSE.target = 400

add(400, "Invalid configuration", { refusal = "invalid", flat = true },
  "CONFIG_ERROR PROXY::POOL_NOT_FOUND PROXY::POOL_UNAVAILABLE_COUNTRY")
add(402, "A payment is due", { refusal = "rejected", flat = true }, "ACCOUNT::PAYMENT_REQUIRED")
add(429, "The account is suspended", { refusal = "rejected", flat = true }, "ACCOUNT::SUSPENDED")
add(429, "The credits are spent", { refusal = "rejected" },
  "QUOTA_LIMIT_REACHED PROJECT_QUOTA_LIMIT_REACHED THROTTLE::MAX_API_CREDIT_BUDGET_EXCEEDED")
add(429, "Too many requests at once", { refusal = "refused", retryable = true, flat = true },
  "TOO_MANY_CONCURRENT_REQUEST")
add(429, "A throttle or a session is full", { refusal = "refused", retryable = true },
  "THROTTLE::MAX_CONCURRENT_REQUEST_EXCEEDED THROTTLE::MAX_REQUEST_RATE_EXCEEDED SESSION::CONCURRENT_ACCESS")

add(422, "The protection was not passed", RETRYABLE, [[ASP::SHIELD_PROTECTION_FAILED ASP::SHIELD_EXPIRED
  ASP::CAPTCHA_ERROR ASP::CAPTCHA_TIMEOUT ASP::UNABLE_TO_SOLVE_CAPTCHA ASP::TIMEOUT]])
add(422, "The protection cannot be passed", FINAL,
  "ASP::SHIELD_ERROR ASP::SHIELD_NOT_ELIGIBLE ASP::UPSTREAM_UNEXPECTED_RESPONSE")
-- Whether this one is billed is not known, so it is.
add(422, "The protection cannot be passed", BILLED, "ASP::SHIELD_UNDER_MAINTENANCE")
add(422, "These settings do not suit the target", FINAL, [[BAD_PROTOCOL COUNTRY_NOT_AVAILABLE_FOR_TARGET
  PLATFORM_NOT_AVAILABLE_FOR_TARGET SCENARIO_DEADLINE_OVERFLOW TIMEOUT_TOO_LOW_FOR_TARGET
  PROXY::POOL_NOT_AVAILABLE_FOR_TARGET]])
add(422, "The selector is not valid", BILLED, "DOM_SELECTOR_INVALID")
add(422, "This domain is not allowed", { refusal = "invalid" }, "DOMAIN_NOT_ALLOWED")
add(422, "The request would pass its cost_budget", { refusal = "invalid" }, "COST_BUDGET_LIMIT")
errors.cost_budget_spent = { 422, "The cost_budget ran out", code = errors.COST_BUDGET_LIMIT.code, billed = true }
add(422, "The name does not resolve", BILLED, "DNS_NAME_NOT_RESOLVED")
add(422, "The network failed", RETRYABLE, "NETWORK_ERROR")
add(422, "The connection to the target failed", FINAL, "NETWORK_SERVER_DISCONNECTED SSL_ERROR")
add(422, "The target failed", BILLED, "UPSTREAM_TIMEOUT UPSTREAM_WEBSITE_ERROR")
add(422, "A step in the browser failed", BILLED,
  "DOM_SELECTOR_NOT_FOUND DOM_SELECTOR_INVISIBLE JAVASCRIPT_EXECUTION SCENARIO_EXECUTION SCENARIO_TIMEOUT")
add(422, "The output could not be made", BILLED, "FORMAT_CONVERSION_ERROR UNABLE_TO_TAKE_SCREENSHOT")
add(422, "No browser or proxy is free", RETRYABLE, [[DRIVER_CRASHED DRIVER_INSUFFICIENT_RESOURCES NO_BROWSER_AVAILABLE
  PROXY::RESOURCES_SATURATION PROXY::UNAVAILABLE]])
add(422, "The browser or proxy timed out", RETRYABLE, "DRIVER_TIMEOUT PROXY::TIMEOUT")
add(500, "Internal error", { retryable = true, flat = true }, "API::INTERNAL_ERROR")
add(504, "The request timed out", RETRYABLE, "OPERATION_TIMEOUT")

-- The vendor's list grows. These two are in no list, so a client can go only by `retryable`.
add(422, "A new error", RETRYABLE, "UNLISTED_RETRYABLE")
add(422, "A new error", FINAL, "UNLISTED_FINAL")

local KINDS = {
  missing_key = "bad_key", payment_failed = "ACCOUNT::PAYMENT_REQUIRED", banned = "ACCOUNT::SUSPENDED",
  quota = "QUOTA_LIMIT_REACHED", concurrency = "TOO_MANY_CONCURRENT_REQUEST", forbidden = "DOMAIN_NOT_ALLOWED",
  no_such_host = "DNS_NAME_NOT_RESOLVED", target_down = "NETWORK_ERROR", step_failed = "SCENARIO_EXECUTION",
  no_content = "FORMAT_CONVERSION_ERROR", internal = "API::INTERNAL_ERROR", timeout = "OPERATION_TIMEOUT",
}

for kind, name in pairs(KINDS) do errors[kind] = errors[name] end

return errors
