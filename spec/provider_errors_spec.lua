-- Every row of ScrapingBee's, ScraperAPI's and Scrapfly's error tables, as raw answers and not by the simulator.
local json = require "su.json"
local servers = require "spec.support.servers"

local clients = 0

-- A key for each answer, since some close the gate.
local function ask(canned, provider, status, headers, body, params)
  clients = clients + 1
  local client = canned:client { provider = provider, retry = false, gate = "process", key = "secret-" .. clients }
  return client:fetch(servers.answer(status, headers, body), params)
end

describe("ScrapingBee's answers", function()
  local function first(status)
    return "Spb-initial-status-code: " .. status .. "\n"
  end
  local function refused(status)
    return ('{"error":"Error with your request","reason":"Server responded with %d","help":"..."}'):format(status)
  end

  it("each get their kind and their bill", function()
    local canned = servers.canned()
    for _, row in ipairs {
      { "invalid_request", false, 400, "", '{"errors":{"query":{"wait":["Not a valid integer."]}}}' },
      { "bad_key", false, 401, "", '{"message":"Invalid api key: abc"}' },
      { "quota", false, 401, "", '{"message":"Monthly API calls limit reached: 1000"}' },
      { "forbidden", false, 403, "", "" },
      { "not_found", true, 404, first(404), "<html>" },
      { "not_found", true, 404, first(301), "<html>" },
      { "not_found", true, 410, first(410), "" },
      { "invalid_request", false, 404, "", "<html>" },
      { "too_large", true, 413, "", "" },
      { "concurrency", false, 429, "", "" },
      { "blocked", false, 500, first(403), refused(403) },
      { "blocked", false, 500, first(429) .. "Spb-cost: 0\n", refused(429) },
      { "blocked", false, 500, first(503), refused(503) },
      { "blocked", false, 500, first(302), refused(451) },
      { "target_down", false, 500, first(500), refused(500) },
      { "unavailable", false, 500, "", "" },
      { "unavailable", false, 502, "", "" },
    } do
      local _, err = ask(canned, "scrapingbee", row[3], row[4], row[5])
      assert.same({ row[1], row[2], row[3] }, { err.kind, err.billed, err.status })
      assert.is_true(err.code == nil and math.floor((err.target_status or 0) / 100) ~= 3)
    end
  end)

  it("never take the target's status for the account's", function()
    local canned = servers.canned()
    for _, row in ipairs {
      { "target_status", true, 401, first(401), '{"message":"Invalid api key: abc"}', 401 },
      { "blocked", true, 403, first(302), "", 403 },
      { "blocked", true, 429, first(429), "", 429 },
      { "target_down", false, 503, first(503), "", 503 },
      { "target_down", false, 503, "", "Proxy connection error" },
      { "concurrency", false, 429, "", "" },
    } do
      local _, err = ask(canned, "scrapingbee", row[3], row[4], row[5], { transparent_status_code = true })
      assert.same({ row[1], row[2], row[6] }, { err.kind, err.billed, err.target_status })
    end
  end)

  it("cost the higher of its two headers, and are pages after a redirect", function()
    local headers = first(302) .. "Spb-cost: 0\nSpb-auto-cost: 25\nSpb-resolved-url: https://a.test/b\n"
    local page = assert(ask(servers.canned(), "scrapingbee", 200, headers, "", { mode = "auto" }))
    assert.same({ 25, "https://a.test/b" }, { page.credits, page.final_url })
  end)
end)

it("ScraperAPI's answers each get their kind and their bill", function()
  local canned, failed = servers.canned(), "Request failed. You will not be charged for this request."
  for _, row in ipairs {
    { "invalid_request", false, 400, "", "Malformed" },
    { "bad_key", false, 401, "", "Unauthorized request, please make sure that your API key is valid." },
    { "quota", false, 403, "", "You have exhausted the API Credits available in this monthly cycle." },
    { "forbidden", false, 403, "", "This request would cost more than your max_cost of 1." },
    { "forbidden", false, 403, "", "Not in your plan" },
    { "not_found", true, 404, "sa-statuscode: 404\n", "<html>" },
    { "not_found", "maybe", 410, "sa-statuscode: 410\n", "" },
    { "concurrency", false, 429, "", "" },
    { "blocked", false, 500, "sa-statuscode: 429\n", failed },
    { "blocked", false, 500, "sa-statuscode: 403\n", failed },
    { "target_down", false, 500, "sa-statuscode: 503\n", failed },
    { "target_down", false, 500, "sa-statuscode: 504\n", failed },
    { "unavailable", false, 500, "", failed },
    { "no_content", true, 200, "", ("\239\191\189"):rep(4) .. "\0\16JFIF" },
    { "no_content", true, 200, "Content-Type: application/pdf\n", "%PDF-1.4\n%" .. ("\239\191\189"):rep(4) },
  } do
    local _, err = ask(canned, "scraperapi", row[3], row[4], row[5])
    assert.same({ row[1], row[2], row[3] }, { err.kind, err.billed, err.status })
  end
  assert(ask(canned, "scraperapi", 200, "Content-Type: text/html\n", "<p>Caf" .. ("\239\191\189"):rep(2)))
end)

describe("Scrapfly's answers", function()
  local function failure(code, retryable, status_code)
    return json.encode { result = {
      content = "", success = false, status_code = status_code or json.null,
      error = { code = code, message = "It failed.", retryable = retryable },
    } }
  end

  it("each get their kind and their bill by their code, flat or in an envelope", function()
    local canned = servers.canned()
    for _, row in ipairs {
      { 400, "invalid_request", false, "SCRAPE::CONFIG_ERROR PROXY::POOL_NOT_FOUND PROXY::POOL_UNAVAILABLE_COUNTRY" },
      { 402, "payment_failed", false, "ACCOUNT::PAYMENT_REQUIRED" },
      { 429, "banned", false, "ACCOUNT::SUSPENDED" },
      { 429, "quota", false, [[SCRAPE::QUOTA_LIMIT_REACHED SCRAPE::PROJECT_QUOTA_LIMIT_REACHED
        THROTTLE::MAX_API_CREDIT_BUDGET_EXCEEDED]] },
      { 429, "concurrency", false, [[SCRAPE::TOO_MANY_CONCURRENT_REQUEST THROTTLE::MAX_CONCURRENT_REQUEST_EXCEEDED
        THROTTLE::MAX_REQUEST_RATE_EXCEEDED SESSION::CONCURRENT_ACCESS]] },
      { 422, "blocked", "maybe", "ASP::SHIELD_PROTECTION_FAILED ASP::CAPTCHA_ERROR ASP::SHIELD_ERROR" },
      { 422, "invalid_request", false, "SCRAPE::BAD_PROTOCOL PROXY::POOL_NOT_AVAILABLE_FOR_TARGET" },
      { 422, "invalid_request", true, "SCRAPE::DOM_SELECTOR_INVALID" },
      { 422, "forbidden", false, "SCRAPE::DOMAIN_NOT_ALLOWED SCRAPE::COST_BUDGET_LIMIT" },
      { 422, "not_found", true, "SCRAPE::DNS_NAME_NOT_RESOLVED" },
      { 422, "target_down", false, "SCRAPE::NETWORK_ERROR SCRAPE::SSL_ERROR" },
      { 422, "target_down", true, "SCRAPE::UPSTREAM_TIMEOUT SCRAPE::UPSTREAM_WEBSITE_ERROR" },
      { 422, "step_failed", true, "SCRAPE::DOM_SELECTOR_NOT_FOUND SCRAPE::SCENARIO_TIMEOUT" },
      { 422, "no_content", true, "SCRAPE::FORMAT_CONVERSION_ERROR SCRAPE::UNABLE_TO_TAKE_SCREENSHOT" },
      { 422, "unavailable", false, "SCRAPE::DRIVER_CRASHED PROXY::UNAVAILABLE API::INTERNAL_ERROR" },
      { 504, "timeout", false, "SCRAPE::OPERATION_TIMEOUT PROXY::TIMEOUT" },
    } do
      for name in row[4]:gmatch("%S+") do
        local code = "ERR::" .. name
        local flat = json.encode { code = code, reason = "Unprocessable", message = "It failed." }
        for _, body in ipairs { flat, failure(code, false) } do
          local _, err = ask(canned, "scrapfly", row[1], "", body)
          assert.same({ code, row[2], row[3], "It failed." }, { err.code, err.kind, err.billed, err.message })
        end
      end
    end
  end)

  it("are failures in a 200 when the target has failed, billed as the header says", function()
    local canned = servers.canned()
    for _, row in ipairs {
      { 404, "not_found", 1 }, { 403, "blocked", 0 }, { 429, "blocked", 0 }, { 503, "target_down", 0 },
      { 503, "target_down", 1 }, { 401, "target_status", 1 },
    } do
      local body = failure("ERR::SCRAPE::BAD_UPSTREAM_RESPONSE", false, row[1])
      local _, err = ask(canned, "scrapfly", 200, "X-Scrapfly-Api-Cost: " .. row[3] .. "\n", body)
      assert.same({ row[2], row[1], row[3] > 0, row[3] == 0 },
        { err.kind, err.target_status, err.billed, err.retryable })
    end
  end)

  it("go by retryable where the code is new, and by the status where there is none", function()
    local canned = servers.canned()
    for _, row in ipairs {
      { "unavailable", 422, "", failure("ERR::NEW::ONE", true) },
      { "unknown", 422, "", failure("ERR::NEW::ONE", false) },
      { "unknown", 200, "", failure("ERR::NEW::ONE", false) },
      { "unknown", 429, "X-Scrapfly-Reject-Retryable: no\n", '{"code":"ERR::NEW::ONE"}' },
      { "unknown", 200, "", '{"result":{"success":false,"content":"half a page"}}' },
      { "invalid_request", 400, "X-Scrapfly-Reject-Code: 400\nX-Scrapfly-Reject-Retryable: no\n", '{"message":"url"}' },
      { "bad_key", 401, "", '{"http_code":401,"reason":"Unauthorized","message":"Invalid API key"}' },
      { "forbidden", 403, "", "{}" }, { "concurrency", 429, "", "" }, { "unavailable", 502, "", "<html>" },
    } do
      local _, err = ask(canned, "scrapfly", row[2], row[3], row[4])
      assert.equal(row[1], err.kind)
      assert.matches("^ERR", err.code or "ERR")
    end
  end)
end)
