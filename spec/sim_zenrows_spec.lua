-- What only ZenRows' dialect does.
local wire = require "spec.support.wire"

local KEY, PAGE = wire.KEY, wire.PAGE
local zenrows = wire.zenrows

describe("the simulator as ZenRows #binary", function()
  local sim

  before_each(function() sim = wire.start() end)
  after_each(wire.stop_all)

  it("has each error", function()
    sim:has_errors("zenrows", {
      [400] = "invalid_request forbidden target_down REQS001 REQS002 REQS004 REQS006 RESP004 RESP008",
      [401] = "bad_key missing_key AUTH001 AUTH002 AUTH003",
      [402] = "quota no_subscription AUTH004 AUTH005 AUTH010 AUTH011 AUTH012 AUTH013 AUTH014",
      [403] = "banned AUTH009 BLK0001 REQS007",
      [404] = "not_found no_such_host RESP002 RESP007",
      [405] = "REQS005",
      [407] = "AUTH007",
      [413] = "too_large RESP005",
      [422] = "no_data_extracted blocked no_content RESP001 blocked_document",
      [424] = "RESP006",
      [429] = "concurrency AUTH006 AUTH008",
      [499] = "CTX0001",
      [500] = "ERR0000 ERR0001",
      [502] = "RESP003",
      [503] = "unavailable RESP009",
      [504] = "timeout CTX0002",
    })
  end)

  it("refuses bad combinations", function()
    for _, params in ipairs {
      { mode = "auto", js_render = false }, { proxy_country = "de" }, { screenshot = true }, { wait = 30001 },
      { response_type = "pdf" }, { outputs = "links", response_type = "markdown" }, { js_render = "yes" },
    } do
      local answer = sim:ask(zenrows(PAGE, params))
      assert.same({ 400, "application/problem+json", "REQS004" },
        { answer.status, answer.headers["content-type"], answer.json.code })
    end
    assert.equal("AUTH001", sim:ask({ "GET /v1/" }).json.code)
  end)

  it("charges by the setup", function()
    local function credits(params, needs)
      return tonumber(sim:ask(zenrows(PAGE .. "?sim_needs=" .. (needs or ""), params)).headers["x-request-credits"])
    end
    assert.same({ 1, 5, 10, 25 }, {
      credits {}, credits { js_render = true }, credits { premium_proxy = true },
      credits { js_render = true, premium_proxy = true },
    })
    local auto = { mode = "auto" }
    assert.same({ 0, 1, 5, 25 }, {
      credits({}, "js_render"), credits(auto), credits(auto, "js_render"), credits(auto, "js_render,premium_proxy"),
    })
    local usage = sim:ask({ "GET /v1/subscriptions/self/details", header = "X-API-Key: " .. KEY }).json
    assert.equal(72, usage.usage_credits)
    assert.same({ limit = 25, usage = 0 }, usage.plan.products.api.concurrency)
  end)

  it("sends its headers", function()
    local headers = sim:ask(zenrows(PAGE)).headers
    assert.same({ "25", "24", "0.001", PAGE, 32 }, {
      headers["concurrency-limit"], headers["concurrency-remaining"], headers["x-request-cost"],
      headers["zr-final-url"], #headers["x-request-id"],
    })
  end)

  it("shows the target's status as asked", function()
    local function outcome(status, params)
      local answer = sim:ask(zenrows(PAGE .. "?sim_status=" .. status, params))
      return { answer.status, answer.headers["x-request-credits"], answer.json and answer.json.code }
    end
    assert.same({ 404, "1", "RESP002" }, outcome(410))
    assert.same({ 422, "0", "RESP001" }, outcome(500))
    assert.same({ 429, "0", "RESP001" }, outcome(429, { original_status = true }))
    assert.same({ 200, "1" }, outcome(500, { allowed_status_codes = "404,500" }))
  end)

  it("has the output formats", function()
    local function get(params)
      return sim:ask(zenrows("https://shop.test/product/1", wire.with(params, "js_render", true)))
    end
    assert.matches("^\137PNG", get({ screenshot = true }).body)
    assert.matches("^\255\216", get({ screenshot = true, screenshot_format = "jpeg" }).body)
    assert.matches("^%%PDF", get({ response_type = "pdf" }).body)
    assert.matches("^Oak Lamp\n", get({ response_type = "plaintext" }).body)
    assert.matches("<h1>", get({ json_response = true }).json.html)
    assert.equal("SKU-0001", get({ autoparse = true }).json.sku)
    assert.same({ links = { "/" } }, get({ outputs = "links" }).json)
    assert.same({ name = "Oak Lamp" }, get({ css_extractor = '{"name":"h1"}' }).json)
  end)
end)
