-- What only Scrapfly's dialect does.
local cjson = require "cjson"
local mime = require "mime"
local wire = require "spec.support.wire"

local KEY, PAGE = wire.KEY, wire.PAGE
local scrapfly = wire.scrapfly

describe("the simulator as Scrapfly #binary", function()
  local sim

  local function get(url, params) return sim:ask(scrapfly(url, params)) end
  local function result(url, params) return get(url, params).json.result end

  local function outcome(url, params)
    local answer = get(url, params)
    return { answer.status, answer.headers["x-scrapfly-api-cost"], answer.headers["x-scrapfly-reject-code"] }
  end

  before_each(function() sim = wire.start() end)
  after_each(wire.stop_all)

  it("has each error", function()
    sim:has_errors("scrapfly", {
      [200] = "BAD_UPSTREAM_RESPONSE not_found gone blocked target_429 target_status target_5xx",
      [400] = "invalid_request CONFIG_ERROR PROXY::POOL_NOT_FOUND PROXY::POOL_UNAVAILABLE_COUNTRY",
      [401] = "bad_key missing_key", [402] = "payment_failed ACCOUNT::PAYMENT_REQUIRED", [403] = "no_permission",
      [404] = "wrong_path", [405] = "wrong_method",
      [422] = [[forbidden no_such_host target_down step_failed no_content cost_budget_spent
        ASP::SHIELD_PROTECTION_FAILED ASP::SHIELD_EXPIRED ASP::CAPTCHA_ERROR ASP::CAPTCHA_TIMEOUT
        ASP::UNABLE_TO_SOLVE_CAPTCHA ASP::TIMEOUT ASP::SHIELD_ERROR ASP::SHIELD_NOT_ELIGIBLE
        ASP::UPSTREAM_UNEXPECTED_RESPONSE ASP::SHIELD_UNDER_MAINTENANCE BAD_PROTOCOL COUNTRY_NOT_AVAILABLE_FOR_TARGET
        PLATFORM_NOT_AVAILABLE_FOR_TARGET SCENARIO_DEADLINE_OVERFLOW TIMEOUT_TOO_LOW_FOR_TARGET DOM_SELECTOR_INVALID
        PROXY::POOL_NOT_AVAILABLE_FOR_TARGET DOMAIN_NOT_ALLOWED COST_BUDGET_LIMIT DNS_NAME_NOT_RESOLVED NETWORK_ERROR
        NETWORK_SERVER_DISCONNECTED SSL_ERROR UPSTREAM_TIMEOUT UPSTREAM_WEBSITE_ERROR DOM_SELECTOR_NOT_FOUND
        DOM_SELECTOR_INVISIBLE JAVASCRIPT_EXECUTION SCENARIO_EXECUTION SCENARIO_TIMEOUT FORMAT_CONVERSION_ERROR
        UNABLE_TO_TAKE_SCREENSHOT DRIVER_CRASHED DRIVER_INSUFFICIENT_RESOURCES NO_BROWSER_AVAILABLE
        PROXY::RESOURCES_SATURATION PROXY::UNAVAILABLE DRIVER_TIMEOUT PROXY::TIMEOUT
        UNLISTED_RETRYABLE UNLISTED_FINAL]],
      [429] = [[banned quota concurrency ACCOUNT::SUSPENDED QUOTA_LIMIT_REACHED PROJECT_QUOTA_LIMIT_REACHED
        THROTTLE::MAX_API_CREDIT_BUDGET_EXCEEDED TOO_MANY_CONCURRENT_REQUEST THROTTLE::MAX_CONCURRENT_REQUEST_EXCEEDED
        THROTTLE::MAX_REQUEST_RATE_EXCEEDED SESSION::CONCURRENT_ACCESS]],
      [500] = "internal API::INTERNAL_ERROR", [502] = "bad_gateway", [503] = "unavailable",
      [504] = "timeout OPERATION_TIMEOUT",
    })
    assert.same({ 422, "1", "ERR::SCRAPE::UPSTREAM_TIMEOUT" }, outcome(PAGE .. "?sim_error=UPSTREAM_TIMEOUT"))
    local answer = get(PAGE .. "?sim_error=ASP::TIMEOUT")
    local failure = answer.json.result.error
    assert.same({ "ERR::ASP::TIMEOUT", 422, true, cjson.null },
      { failure.code, failure.http_code, failure.retryable, answer.json.result.status_code })
    assert.equal("5", answer.headers["retry-after"])
  end)

  it("refuses bad parameters with no envelope", function()
    for _, params in ipairs {
      { rendering_wait = 10 }, { render_js = true, rendering_wait = 25001 }, { timeout = 1000 }, { country = "DE" },
      { session = "a", cache = true }, { render_js = true, js_scenario = "[]" }, { render_js = true, js = "Pz8/" },
      { ["screenshots[a]"] = "fullpage" },
    } do
      local answer = get(PAGE, params)
      assert.same({ 400, 400, "400" },
        { answer.status, answer.json.http_code, answer.headers["x-scrapfly-reject-code"] })
      assert.is_nil(answer.headers["x-scrapfly-api-cost"])
    end
    assert.equal("ERR::PROXY::POOL_NOT_FOUND", get(PAGE, { proxy_pool = "mine" }).json.code)
    assert.equal(200, get(PAGE, { render_js = true, js = "Pz8_", js_scenario = "W10", country = "-gb,us:5" }).status)
  end)

  it("answers in an envelope that repeats the key, with a target's failure as a 200", function()
    local answer = get(PAGE)
    local page, headers = answer.json.result, answer.headers
    assert.matches(KEY, sim:ask({ ("GET /scrapfly/scrape?key=%s&url=%s"):format(KEY, PAGE) }).body, 1, true)
    assert.same({ true, 200, "text", 2000, PAGE },
      { page.success, page.status_code, page.format, #page.content, page.url })
    assert.same({ "1", "24" },
      { headers["x-scrapfly-account-concurrent-usage"], headers["x-scrapfly-account-remaining-concurrent-usage"] })
    for status, cost in pairs { [404] = "1", [403] = "0", [503] = "0" } do
      assert.same({ 200, cost, "ERR::SCRAPE::BAD_UPSTREAM_RESPONSE" }, outcome(PAGE .. "?sim_status=" .. status))
      page = result(PAGE .. "?sim_status=" .. status)
      assert.same({ false, status }, { page.success, page.status_code })
    end
    assert.matches("^# Oak Lamp\n", result("https://shop.test/product/1", { format = "markdown" }).content)
    assert.same({ 404, "1", "ERR::SCRAPE::BAD_UPSTREAM_RESPONSE" },
      outcome(PAGE .. "?sim_status=404", { proxified_response = true }))
  end)

  it("gives a binary body in base64, and a large one by a link that needs the key", function()
    local image, text = get(PAGE .. ".png", { proxified_response = true }).body, result(PAGE).content
    local packed = result(PAGE .. ".png")
    assert.matches("^\137PNG", image)
    assert.same({ "binary", image }, { packed.format, (mime.unb64(packed.content)) })

    sim:config { large_body_bytes = 10 }
    for url, expected in pairs { [PAGE] = { "clob", text }, [PAGE .. ".png"] = { "blob", image } } do
      local large = result(url)
      assert.matches("/scrapfly/scrape/large_object/%d+$", large.content)
      assert.equal(401, sim:follow(large.content).status)
      assert.same(expected, { large.format, sim:follow(large.content .. "?key=" .. KEY).body })
    end
    local flaky = result(PAGE .. "?sim_download_fails=1").content .. "?key=" .. KEY
    assert.same({ 503, 200 }, { sim:follow(flaky).status, sim:follow(flaky).status })
    local shot = result(PAGE, { render_js = true, ["screenshots[top]"] = "fullpage" }).screenshots.top.url
    assert.matches("^\137PNG", sim:follow(shot .. "?key=" .. KEY).body)
    sim:counted { downloads = 7, billed = 7 }
    sim:config { download_origin = "http://other.localhost" }
    assert.matches("^http://other%.localhost/scrapfly/", result(PAGE).content)
  end)

  it("lets asp spend what a site needs, up to cost_budget", function()
    local over = "ERR::SCRAPE::COST_BUDGET_LIMIT"
    sim:config { sites = { ["dear.test"] = { surcharge = 40 } } }
    assert.same({ 200, "1" }, outcome(PAGE, { asp = true }))
    assert.same({ 200, "41" }, outcome("http://dear.test/", { unblocker = true }))
    assert.same({ 200, "25" }, outcome("http://premium-1.test/", { asp = true, cost_budget = 25 }))
    assert.same({ 422, "1", over }, outcome("http://premium-1.test/", { asp = true, cost_budget = 24 }))
    assert.same({ 422, "0", over }, outcome(PAGE, { asp = true, render_js = true, cost_budget = 5 }))
    assert.same({ 200, "6" }, outcome(PAGE, { render_js = true, cost_budget = 5 }))
  end)

  it("sends its quota error as a 429, later from Pro up, and suspends after many 429s", function()
    sim:config { credits = 4, ban_after = 3 }
    local spent = { 429, "0", "ERR::SCRAPE::QUOTA_LIMIT_REACHED" }
    assert.same(spent, outcome(PAGE, { render_js = true }))
    sim:config { plan = "Pro" }
    assert.same({ 200, "6" }, outcome(PAGE, { render_js = true }))
    for _ = 1, 2 do assert.same(spent, outcome(PAGE, { render_js = true })) end
    assert.equal("ERR::ACCOUNT::SUSPENDED", get(PAGE).json.code)
    local account = sim:ask({ "GET /scrapfly/account?key=" .. KEY }).json
    assert.same({ true, 2 }, { account.account.suspended, account.subscription.usage.scrape.extra })
  end)

  it("allows one request at a time in a session", function()
    sim:send(scrapfly(PAGE .. "?sim_latency=60", { session = "a" }))
    sim:await("in_flight", 1)
    assert.same({ 429, "0", "ERR::SESSION::CONCURRENT_ACCESS" }, outcome(PAGE, { session = "a" }))
    for _ = 1, 2 do assert.same({ 200, "1" }, outcome(PAGE, { session = "b" })) end
  end)

  it("takes the target's headers as parameters, and more methods than the others", function()
    for render_js, expected in pairs { [false] = { accept = "a", cookie = "c=1" }, [true] = { cookie = "c=1" } } do
      sim:ask(scrapfly(PAGE, { ["headers[Accept]"] = "a", ["headers[cookie]"] = "c=1", render_js = render_js }))
      assert.same(expected, table.remove(sim:log()).target_headers)
    end
    local connection = sim:connect()
    for _, method in ipairs { "HEAD", "OPTIONS", "PATCH" } do
      assert.equal(200, wire.receive(sim:send(wire.as(method, scrapfly(PAGE)), connection)).status)
      assert.equal(method, table.remove(sim:log()).method)
    end
  end)
end)
