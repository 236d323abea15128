-- Every row of both vendors' error tables, as raw answers written from their documentation and not by the simulator.
local servers = require "spec.support.servers"

local clients = 0

-- A key for each answer, since some close the gate.
local function ask(canned, provider, answer, endpoint, params)
  clients = clients + 1
  local client = canned:client { provider = provider, retry = false, gate = "process", key = "secret-" .. clients }
  return client[endpoint or "fetch"](client, answer, params)
end

describe("ScrapeUnblocker's answers", function()
  local TEXT, MORE = "Content-Type: text/plain\n", "\nSee the dashboard.\nQuota exceeded is another matter."
  local STEP = '{"error":"step_failed","step_index":1,"action":"click","reason":"not found","html":"<p>"}'
  local VALIDATION = '{"detail":[{"loc":["query","url"],"msg":"field required","type":"value_error.missing"}]}'

  it("each get their kind and their bill", function()
    local canned = servers.canned()
    for _, row in ipairs {
      { "missing_key", false, 400, TEXT, "Missing x-scrapeunblocker-key" .. MORE },
      { "missing_key", false, 401, TEXT, "Missing x-scrapeunblocker-key" },
      { "not_found", true, 400, TEXT, "Hostname cannot be resolved" },
      { "invalid_request", false, 400, TEXT, "Invalid proxy_country" },
      { "invalid_request", false, 400, "X-Recommended-Endpoint: /serpApi\n", "Use the search endpoint" },
      { "bad_key", false, 401, TEXT, "Unauthorized" },
      { "no_subscription", false, 401, TEXT, "No valid subscription" .. MORE },
      { "payment_failed", false, 402, TEXT, "Payment failed - update payment method" },
      { "credit_limit", false, 402, TEXT, "Credit limit exceeded\n" },
      { "quota", false, 402, TEXT, "Quota exceeded\nPayment failed? Credit limit exceeded?" },
      { "quota", false, 402, TEXT, "User set budget exceeded" },
      { "blocked", false, 403, TEXT, "Blocked by bot protection." },
      { "forbidden", false, 403, "x-su-error-code: restricted_target\n", "" },
      { "forbidden", false, 403, "X-SU-Error-Code: restricted_action\n", '{"error":"no"}' },
      { "forbidden", false, 403, "X-SU-Error-Code: secret_file_target\n", "" },
      { "forbidden", false, 403, "X-SU-Error-Code: crawler_only_target\n", "" },
      { "forbidden", false, 403, "X-SU-Error-Code: ip_target\n", "" },
      { "banned", false, 403, "X-SU-Error-Code: key_suspended\n", "" },
      { "not_found", true, 404, "X-Origin-Status: 404\n", "<html>" },
      { "not_found", true, 410, "X-Origin-Status: 410\n", "" },
      { "not_found", true, 200, "X-Origin-Status: 404\n", "<html>" },
      { "invalid_request", false, 404, "", '{"detail":"Not Found"}' },
      { "no_content", false, 404, "", "No image found", "image" },
      { "timeout", "maybe", 408, "", "", "image" },
      { "too_large", false, 413, "", "" },
      { "no_content", false, 415, "X-Resource-Content-Type: text/html\n", "", "image" },
      { "invalid_request", false, 422, "", VALIDATION },
      { "step_failed", true, 422, "", STEP },
      { "no_content", false, 422, "", '{"error":"no_data_extracted"}' },
      { "no_content", true, 200, "", '{"data":{},"data_extracted": false,"html":""}', "fetch", { parsed_data = true } },
      { "concurrency", false, 429, "X-SU-Deny-Reason: concurrency\nRetry-After: 1\n", "Concurrency limit exceeded" },
      { "concurrency", false, 429, "X-SU-Deny-Reason: rate\n", "" },
      { "unavailable", false, 500, "", "" },
      { "unavailable", false, 502, "", "Plugin timed out." },
      { "unavailable", false, 503, "", "<html><h1>503</h1>\nNo server is available to handle this request.\n</html>" },
      { "unavailable", false, 503, TEXT, "Render unavailable." },
      { "target_down", false, 503, "", "<html>Down for maintenance</html>" },
      { "timeout", false, 504, TEXT, "Request timed out." },
      { "target_down", false, 523, TEXT, "Origin unreachable" },
      { "target_down", true, 200, "X-Origin-Status: 503\nX-Upstream-Unavailable: true\n", "<html>" },
      { "target_down", true, 200, "X-Origin-Status: 500\n", "" },
      { "target_status", true, 200, "X-Origin-Status: 401\n", "Unauthorized" },
      { "target_status", true, 200, "X-Origin-Status: 451\n", "" },
      { "unknown", false, 418, "", "teapot" },
    } do
      local _, err = ask(canned, "scrapeunblocker", servers.answer(row[3], row[4], row[5]), row[6], row[7])
      assert.same({ row[1], row[2], row[3], row[5] }, { err.kind, err.billed, err.status, err.body })
      assert.at_least(11, #err.hint)
    end
  end)

  it("are pages when they only look like errors", function()
    local canned = servers.canned()
    for _, row in ipairs {
      { TEXT, "Quota exceeded" }, { "", STEP }, { "", VALIDATION }, { "", '{"data_extracted":false}' },
      { "X-Origin-Status: 204\n", "" }, { "X-Origin-Status: 200\n", "Unauthorized" },
    } do
      assert.equal(row[2], assert(ask(canned, "scrapeunblocker", servers.answer(200, row[1], row[2]))).body)
    end
  end)

  it("keep their detail", function()
    local canned = servers.canned()
    local _, invalid = ask(canned, "scrapeunblocker", servers.answer(422, "", VALIDATION))
    assert.same({ { loc = { "query", "url" }, msg = "field required", type = "value_error.missing" } }, invalid.detail)
    assert.equal("url: field required", invalid.message)
    local _, step = ask(canned, "scrapeunblocker", servers.answer(422, "", STEP))
    assert.same({ "step_failed", 1, "not found" }, { step.code, step.detail.step_index, step.message })
  end)

  it("give Retry-After in seconds, from a date, or not at all", function()
    local canned = servers.canned()
    local function retry_after(value)
      local headers = "Date: Sun, 06 Nov 1994 08:49:37 GMT\nRetry-After: " .. value .. "\n"
      return select(2, ask(canned, "scrapeunblocker", servers.answer(429, headers, ""))).retry_after or "none"
    end
    assert.same({ 7, 1.5, 30, 0 }, {
      retry_after "7",
      retry_after "1.5",
      retry_after "Sun, 06 Nov 1994 08:50:07 GMT",
      retry_after "Sun, 06 Nov 1994 08:00:00 GMT",
    })
    for _, junk in ipairs { "soon", "-5", "", "1e9", "nan", "12 monkeys" } do
      assert.equal("none", retry_after(junk))
    end
  end)
end)

describe("ZenRows' answers", function()
  local PROBLEM = "Content-Type: application/problem+json\nX-Request-Id: abc123\n"

  local function problem(code, status)
    return ('{"code":"%s","status":%d,"title":"It failed (%s)","detail":"Because.\\u001b[2J\\n","instance":"/v1",'
      .. '"type":"https://docs.zenrows.com/api-error-codes#%s"}'):format(code, status, code, code)
  end

  it("each get their kind and their bill by their code, with or without original_status", function()
    local canned = servers.canned()
    for code, row in pairs {
      REQS001 = { 400, "forbidden" }, REQS002 = { 400, "invalid_request" }, REQS004 = { 400, "invalid_request" },
      REQS005 = { 405, "invalid_request" }, REQS006 = { 400, "invalid_request" }, REQS007 = { 403, "forbidden" },
      RESP001 = { 422, "blocked" }, RESP002 = { 404, "not_found", true }, RESP003 = { 502, "no_content" },
      RESP004 = { 400, "invalid_request" }, RESP005 = { 413, "too_large" }, RESP006 = { 424, "blocked" },
      RESP007 = { 404, "not_found", true }, RESP008 = { 400, "target_down" }, RESP009 = { 503, "unavailable" },
      AUTH001 = { 401, "missing_key" }, AUTH002 = { 401, "bad_key" }, AUTH003 = { 401, "bad_key" },
      AUTH004 = { 402, "quota" }, AUTH005 = { 402, "no_subscription" }, AUTH006 = { 429, "concurrency" },
      AUTH007 = { 407, "bad_key" }, AUTH008 = { 429, "concurrency" }, AUTH009 = { 403, "no_subscription" },
      AUTH010 = { 402, "forbidden" }, AUTH011 = { 402, "no_subscription" }, AUTH012 = { 402, "no_subscription" },
      AUTH013 = { 402, "quota" }, AUTH014 = { 402, "quota" }, BLK0001 = { 403, "banned" },
      CTX0001 = { 499, "unavailable", "maybe" }, CTX0002 = { 504, "timeout" }, ERR0000 = { 500, "unavailable" },
      ERR0001 = { 500, "unavailable" }, no_data_extracted = { 422, "no_content" },
      blocked_document = { 422, "blocked" }, NEW0001 = { 409, "unknown" }, NEW0002 = { 429, "concurrency" },
      NEW0003 = { 402, "quota" },
    } do
      for _, params in ipairs { {}, { original_status = true } } do
        local _, err = ask(canned, "zenrows", servers.answer(row[1], PROBLEM, problem(code, row[1])), "fetch", params)
        assert.same({ code, row[2], row[3] or false }, { err.code, err.kind, err.billed })
      end
    end
  end)

  it("never take the target's status for the account's", function()
    local canned = servers.canned()
    for _, row in ipairs {
      { "target_status", 401, "Content-Type: application/json\n", problem("AUTH003", 401) },
      { "target_status", 402, PROBLEM, '{"code":"AUTH004","type":"https://shop.test/errors"}' },
      { "target_status", 429, "", "slow down" },
      { "blocked", 403, "", "" }, { "not_found", 404, "", "" }, { "target_down", 503, "", "" },
    } do
      local _, err = ask(canned, "zenrows", servers.answer(row[2], row[3], row[4]), "fetch", { original_status = true })
      assert.same({ row[1], row[2] }, { err.kind, err.target_status })
    end
  end)

  it("are pages when they only look like errors, or when their status was allowed", function()
    local canned = servers.canned()
    assert(ask(canned, "zenrows", servers.answer(200, PROBLEM, problem("AUTH003", 401))))
    local allowed = { allowed_status_codes = { 404, 500 } }
    assert.equal(404, assert(ask(canned, "zenrows", servers.answer(404, "", "gone"), "fetch", allowed)).status)
    local _, err = ask(canned, "zenrows", servers.answer(500, PROBLEM, problem("ERR0001", 500)), "fetch", allowed)
    assert.equal("unavailable", err.kind)
  end)

  it("hold what support asks for, and print as one harmless line", function()
    local url = servers.answer(422, PROBLEM, problem("RESP001", 422))
    local _, err = ask(servers.canned(), "zenrows", url, "fetch", { js_render = true })
    assert.same({ "abc123", { js_render = true }, url, 1 }, { err.request_id, err.params, err.url, err.attempts })
    assert.matches("^%d%d%d%d%-%d%d%-%d%dT%d%d:%d%d:%d%dZ$", err.time)
    assert.matches("^blocked: It failed %(RESP001%): Because.*HTTP 422.*request abc123", tostring(err))
    assert.is_nil(("" .. err):find("%c"))
  end)
end)
