-- ScraperAPI's errors by name. Each is a line of English, of which only the start is known.

local errors = {
  invalid_request = { 400, "Bad request.", refusal = "invalid" },
  bad_key = { 401, "Unauthorized request. Check your API key.", refusal = "rejected" },
  quota = { 403, "You have exhausted the API Credits of this period.", refusal = "rejected" },
  max_cost = { 403, "This request would cost more than your max_cost allows.", refusal = "invalid" },
  forbidden = { 403, "Your plan does not include this feature.", refusal = "invalid" },
  banned = { 403, "This account is suspended.", refusal = "rejected" },
  wrong_path = { 404, "Not found.", refusal = "invalid" },
  wrong_method = { 405, "Method not allowed.", refusal = "invalid" },
  concurrency = { 429, "Too many requests at once.", refusal = "refused" },

  not_found = { target = 404 },
  gone = { target = 410 },
  blocked = { target = 403 },
  target_429 = { target = 429 },
  target_status = { target = 451 },
  target_down = { target = 503 },
  timeout = { target = 504 },

  unavailable = { 500, "Request failed. You will not be charged for it." },
}

errors.missing_key, errors.no_such_host, errors.target_5xx = errors.bad_key, errors.timeout, errors.target_down

return errors
