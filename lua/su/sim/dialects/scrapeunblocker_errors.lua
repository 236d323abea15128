-- ScrapeUnblocker's errors by name. A name that ends in _old is the form in the vendor's earlier docs.

local json = require "su.sim.json"

local HTML = "text/html"

local function html(title)
  return ("<html><head><title>%s</title></head><body><h1>%s</h1></body></html>\n"):format(title, title)
end

local function with_help(line)
  return line .. "\nSee your dashboard to put this right.\nDocs: https://docs.scrapeunblocker.com/errors"
end

local function policy(code, body, content_type, refusal)
  return { 403, body, type = content_type, refusal = refusal or "invalid", headers = { ["X-SU-Error-Code"] = code } }
end

local function too_many(body, reason, wait)
  return { 429, body, refusal = "refused", headers = { ["X-SU-Deny-Reason"] = reason, ["Retry-After"] = wait } }
end

local function from_target(status, origin_status, title)
  local headers = {
    ["X-Origin-Status"] = origin_status,
    ["X-ScrapeUnblocker-Note"] = ("The target site answered with HTTP %d."):format(origin_status),
    ["X-Upstream-Unavailable"] = origin_status >= 500 and "true" or nil,
  }
  return { status, html(title), type = HTML, billed = true, headers = headers }
end

local STEP_FAILED = json.encode {
  error = "step_failed", step_index = 0, action = "click", reason = "selector not found", selector = "#go",
  html = html("Page"),
}
local FIELD_REQUIRED = json.encode {
  detail = { { loc = { "query", "url" }, msg = "field required", type = "value_error.missing" } },
}

local errors = {
  missing_key = { 400, with_help("Missing x-scrapeunblocker-key"), refusal = "rejected" },
  missing_key_old = { 401, "Missing x-scrapeunblocker-key", refusal = "rejected" },
  no_such_host = { 400, "Hostname cannot be resolved", billed = true },
  invalid_request = { 400, "Invalid request", refusal = "invalid" },
  use_plugin = { 400, "This URL has an endpoint of its own", refusal = "invalid",
    headers = { ["X-Recommended-Endpoint"] = "/serpApi" } },

  bad_key = { 401, "Unauthorized", refusal = "rejected" },
  no_subscription = { 401, with_help("No valid subscription"), refusal = "rejected" },
  no_subscription_old = { 401, "No valid subscription", refusal = "rejected" },
  payment_failed = { 402, "Payment failed - update payment method", refusal = "rejected" },
  credit_limit = { 402, "Credit limit exceeded", refusal = "rejected" },
  quota = { 402, with_help("Quota exceeded"), refusal = "rejected" },
  quota_old = { 402, "Quota exceeded", refusal = "rejected" },
  user_budget = { 402, "User set budget exceeded", refusal = "rejected", reason = "User set budget exceeded" },

  blocked = { 403, "Blocked by bot protection." },
  restricted_target = policy("restricted_target", "Login and payment pages are not fetched."),
  restricted_action = policy("restricted_action", '{"error":"restricted_action","detail":"password field"}', json.TYPE),
  secret_file_target = policy("secret_file_target", "Files that hold secrets are not fetched."),
  crawler_only_target = policy("crawler_only_target", "This URL is for crawlers only."),
  ip_target = policy("ip_target", "IP addresses are not fetched."),
  key_suspended = policy("key_suspended", "This key is suspended.", nil, "rejected"),

  not_found = from_target(404, 404, "Not Found"),
  not_found_old = from_target(200, 404, "Not Found"),
  gone = from_target(410, 410, "Gone"),
  target_status = from_target(200, 451, "Unavailable For Legal Reasons"),
  target_5xx = from_target(200, 503, "Down for maintenance"),
  target_5xx_old = { 503, html("Down for maintenance"), type = HTML },
  target_down = { 523, "Origin unreachable" },

  wrong_path = { 404, '{"detail":"Not Found"}', type = json.TYPE, refusal = "invalid" },
  wrong_method = { 405, '{"detail":"Method Not Allowed"}', type = json.TYPE, refusal = "invalid" },
  no_image_old = { 404, "No image found on the page" },
  too_large = { 413, "The file is larger than 50 MB" },
  wrong_type = { 415, "Wrong content type for this endpoint", headers = { ["X-Resource-Content-Type"] = HTML } },
  validation = { 422, FIELD_REQUIRED, type = json.TYPE, refusal = "invalid" },
  step_failed = { 422, STEP_FAILED, type = json.TYPE, billed = true },
  no_data_extracted = { 422, '{"error":"no_data_extracted"}', type = json.TYPE },

  concurrency = too_many("Concurrency limit exceeded", "concurrency", 1),
  usage_rate = too_many("Too many usage calls", "usage_rate", 60),
  rate_old = too_many("Rate limit exceeded", "rate"),
  plugin_cap = too_many("This plugin allows 2 requests at a time"),

  internal = { 500, "Internal Server Error" },
  bad_gateway = { 502, html("502 Bad Gateway"), type = HTML },
  plugin_timeout = { 502, "The search timed out." },
  unavailable = { 503, "No server is available to handle this request" },
  render_unavailable = { 503, "Render unavailable." },
  timeout = { 504, "Request timed out." },
  timeout_old = { 408, "The browser timed out." },
  gateway_timeout = { 504, html("504 Gateway Time-out"), type = HTML },
}

errors.banned, errors.forbidden, errors.no_content = errors.key_suspended, errors.restricted_target, errors.wrong_type

return errors
