-- ScrapingBee's errors by name. It has no codes, and few of its texts are known.

local errors = {
  invalid_request = { 400, "Invalid parameters", refusal = "invalid" },
  missing_key = { 401, "Missing api key", refusal = "rejected" },
  bad_key = { 401, "Invalid api key: $key", refusal = "rejected" },
  quota = { 401, "Monthly API calls limit reached: 1000", refusal = "rejected" },
  forbidden = { 403, "Forbidden", refusal = "invalid" },
  banned = { 403, "Forbidden", refusal = "rejected" },
  wrong_path = { 404, "Not found", refusal = "invalid" },
  wrong_method = { 405, "Method not allowed", refusal = "invalid" },
  concurrency = { 429, "Too many concurrent requests", refusal = "refused" },
  usage_rate = { 429, "Too many usage calls", refusal = "refused" },

  not_found = { target = 404 },
  gone = { target = 410 },
  too_large = { target = 413 },
  blocked = { target = 403 },
  target_429 = { target = 429 },
  target_status = { target = 451 },
  target_down = { target = 500 },
  target_5xx = { target = 503 },

  internal = { 500, "Internal server error" },
  bad_gateway = { 502, "Bad gateway" },
  unavailable = { 503, "Service unavailable" },
  gateway_timeout = { 504, "Gateway timeout" },
}

-- A silent or slow target looks like one that failed.
errors.timeout, errors.no_such_host = errors.target_down, errors.target_down

return errors
