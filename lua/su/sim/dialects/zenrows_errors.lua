-- ZenRows' errors, by code and by the kind that su-lua gives them.

local errors = {
  REQS001 = { 400, "Requests to this domain are forbidden", refusal = "invalid", toward_ban = true },
  REQS002 = { 400, "This domain needs js_render or premium_proxy", refusal = "invalid", toward_ban = true },
  REQS004 = { 400, "Invalid params provided", refusal = "invalid", toward_ban = true },
  REQS005 = { 405, "Method not allowed", refusal = "invalid" },
  REQS006 = { 400, "Invalid CAPTCHA solver key", refusal = "invalid", toward_ban = true },
  REQS007 = { 403, "This domain is not prepared for extract", refusal = "invalid", reason = "domain_not_prepared" },

  AUTH001 = { 401, "API key is missing", refusal = "rejected", toward_ban = true },
  AUTH002 = { 401, "Invalid API key", refusal = "rejected", toward_ban = true },
  AUTH003 = { 401, "API key not found", refusal = "rejected", toward_ban = true },
  AUTH004 = { 402, "Usage exceeded", refusal = "rejected" },
  AUTH005 = { 402, "API key is no longer valid", refusal = "rejected" },
  AUTH006 = { 429, "Concurrency exceeded", refusal = "refused", toward_ban = true },
  AUTH007 = { 407, "Invalid proxy authorization", refusal = "rejected" },
  AUTH008 = { 429, "Rate limit exceeded", refusal = "refused", toward_ban = true },
  AUTH009 = { 403, "Email is not verified", refusal = "rejected", toward_ban = true },
  AUTH010 = { 402, "Feature is not included in the plan", refusal = "rejected" },
  AUTH011 = { 402, "No subscription found", refusal = "rejected" },
  AUTH012 = { 402, "The subscription does not cover this product", refusal = "rejected" },
  AUTH013 = { 402, "Account limit reached", refusal = "rejected" },
  AUTH014 = { 402, "This key's credit cap is reached", refusal = "rejected" },
  BLK0001 = { 403, "IP address blocked", refusal = "rejected" },

  RESP001 = { 422, "Could not get content" },
  RESP002 = { 404, "Page not found", billed = true },
  RESP003 = { 502, "Could not parse content" },
  RESP004 = { 400, "Invalid css_extractor", refusal = "invalid", toward_ban = true },
  RESP005 = { 413, "Response size exceeds the limit" },
  RESP006 = { 424, "Failed to solve CAPTCHA" },
  RESP007 = { 404, "Site not found", billed = true },
  RESP008 = { 400, "The target has a permanent fault", refusal = "invalid", toward_ban = true },
  RESP009 = { 503, "Service at capacity" },
  no_data_extracted = { 422, "No data extracted" },
  blocked_document = { 422, "The page is a challenge" },

  CTX0001 = { 499, "Request cancelled" },
  CTX0002 = { 504, "Operation timeout exceeded" },
  ERR0000 = { 500, "Unknown error" },
  ERR0001 = { 500, "Internal server error" },
}

for code, row in pairs(errors) do row.code = code end

local KINDS = {
  missing_key = "AUTH001", bad_key = "AUTH003", no_subscription = "AUTH011", quota = "AUTH004", banned = "BLK0001",
  concurrency = "AUTH006", invalid_request = "REQS004", forbidden = "REQS001", blocked = "RESP001",
  not_found = "RESP002", no_such_host = "RESP007", target_down = "RESP008", unavailable = "RESP009",
  timeout = "CTX0002", no_content = "no_data_extracted", too_large = "RESP005",
}

for kind, code in pairs(KINDS) do errors[kind] = errors[code] end

return errors
