-- What only ScrapeUnblocker's dialect does.
local wire = require "spec.support.wire"

local KEY, PAGE = wire.KEY, wire.PAGE
local su, call = wire.scrapeunblocker, wire.scrapeunblocker_call

describe("the simulator as ScrapeUnblocker #binary", function()
  local sim

  before_each(function() sim = wire.start() end)
  after_each(wire.stop_all)

  it("has each error", function()
    sim:has_errors("scrapeunblocker", {
      [200] = "target_status target_5xx not_found_old",
      [400] = "invalid_request missing_key no_such_host use_plugin",
      [401] = "bad_key no_subscription no_subscription_old missing_key_old",
      [402] = "quota credit_limit payment_failed user_budget quota_old",
      [403] = [[banned blocked forbidden restricted_target restricted_action secret_file_target crawler_only_target
        ip_target key_suspended]],
      [404] = "not_found wrong_path no_image_old",
      [405] = "wrong_method",
      [408] = "timeout_old",
      [410] = "gone",
      [413] = "too_large",
      [415] = "no_content wrong_type",
      [422] = "no_data_extracted validation step_failed",
      [429] = "concurrency usage_rate plugin_cap rate_old",
      [500] = "internal",
      [502] = "bad_gateway plugin_timeout",
      [503] = "unavailable render_unavailable target_5xx_old",
      [504] = "timeout gateway_timeout",
      [523] = "target_down",
    })
  end)

  it("checks the key and the parameters", function()
    assert.matches("^Missing x%-scrapeunblocker%-key\n", sim:ask({ "POST /getPageSource" }).body)
    assert.equal("Unauthorized", sim:ask(su(PAGE, {}, "wrong")).body)
    assert.same({ { loc = { "query", "url" }, msg = "field required", type = "value_error.missing" } },
      sim:ask(su(nil)).json.detail)
    assert.equal(422, sim:ask(su(PAGE, { markdown = true, get_cookies = true })).status)
    assert.equal(422, sim:ask(su(PAGE, { session = "a b" })).status)
    assert.equal(400, sim:ask(su(PAGE, { proxy_country = "Germany" })).status)
    assert.equal(400, sim:ask(su("ftp://any.test/")).status)
    assert.equal(404, sim:ask(call("/nothing", {})).status)
    sim:counted { accepted = 0 }
  end)

  it("shows the target's status", function()
    for status, expected in pairs {
      [404] = { 404, "404" }, [451] = { 200, "451" }, [503] = { 200, "503", "true" }, [429] = { 403 },
    } do
      local answer = sim:ask(su(PAGE .. "?sim_status=" .. status))
      local headers = answer.headers
      assert.same(expected, { answer.status, headers["x-origin-status"], headers["x-upstream-unavailable"] })
    end
    sim:counted { billed = 3 }
  end)

  it("has the output formats", function()
    local product = "https://shop.test/product/3"
    local merged = sim:ask(su(product, { parsed_data = true, get_cookies = true, get_headers = true })).json
    assert.same({ "product_detail", "EUR", "session", 200 },
      { merged.data.page_type, merged.data.data.price.currency, merged.cookies[1].name, merged.status_code })
    assert.is_false(sim:ask(su(PAGE, { parsed_data = true })).json.data_extracted)
    assert.matches("^# Crème Brûlée Torch\n", sim:ask(su(product, { markdown = true })).body)
    assert.equal("/", sim:ask(su(product, { list_elements = true })).json.elements[1].href)
    assert.equal("https://shop.test/api", sim:ask(su(product, { capture_xhr = "/api" })).json.xhr[1].url)
  end)

  it("serves searches, images and plugins", function()
    local search = sim:ask(call("/serpApi", { keyword = "lamp", pages_to_check = 3 }))
    assert.equal(30, #search.json.organic)
    assert.matches('"domain":"shop.test"', search.body, 1, true)
    assert.matches("^\137PNG", sim:ask(call("/getImage", { url = "https://shop.test/images/1.png" })).body)
    assert.equal(415, sim:ask(call("/getImage", { url = PAGE })).status)
    assert.equal("B01", sim:ask(call("/marketplace/amazon-product", { asin = "B01" })).json.params.asin)
    sim:counted { credits = 5 }
  end)

  it("allows ten usage calls a minute", function()
    local usage = { "GET /api/v1/usage", header = "x-scrapeunblocker-key: " .. KEY }
    sim:ask(su(PAGE))
    for _ = 1, 10 do assert.equal(1, sim:ask(usage).json.usage.requests_used) end
    assert.equal("usage_rate", sim:ask(usage).headers["x-su-deny-reason"])
  end)
end)
