-- What only ScrapingBee's dialect does.
local wire = require "spec.support.wire"

local KEY, PAGE = wire.KEY, wire.PAGE
local scrapingbee = wire.scrapingbee

describe("the simulator as ScrapingBee #binary", function()
  local sim

  local function get(url, params) return sim:ask(scrapingbee(url, params)) end

  before_each(function() sim = wire.start() end)
  after_each(wire.stop_all)

  it("has each error", function()
    sim:has_errors("scrapingbee", {
      [400] = "invalid_request", [401] = "missing_key bad_key quota", [403] = "forbidden banned",
      [404] = "not_found wrong_path", [405] = "wrong_method", [410] = "gone", [413] = "too_large",
      [429] = "concurrency usage_rate",
      [500] = "blocked target_429 target_status target_down target_5xx timeout no_such_host internal",
      [502] = "bad_gateway", [503] = "unavailable", [504] = "gateway_timeout",
    })
    sim:counted { billed = 3 }
  end)

  it("takes a bearer key, repeats a wrong one, and allows six usage calls a minute", function()
    local function with_key(path, key)
      return sim:ask { "GET /scrapingbee/api/v1/" .. path, header = "Authorization: Bearer " .. key }
    end
    assert.equal("5", with_key("?url=" .. PAGE, KEY).headers["spb-cost"])
    local refused = with_key("?url=" .. PAGE, "100%wrong")
    assert.equal("Invalid api key: 100%wrong", refused.json.message)
    assert.is_nil(refused.headers["spb-initial-status-code"])
    for _ = 1, 6 do assert.equal(5, with_key("usage", KEY).json.used_api_credit) end
    assert.equal(429, with_key("usage", KEY).status)
  end)

  it("refuses bad parameters, and names them", function()
    for cause, params in pairs {
      render_js = { render_js = "no" }, wait = { wait = 35001 }, wait_for = { wait_for = "h1", render_js = false },
      mode = { mode = "auto", render_js = false }, max_cost = { max_cost = 5 }, country_code = { country_code = "DE" },
      cookies = { stealth_proxy = true, cookies = "a=1" }, custom_google = { custom_google = true },
      js_scenario = { js_scenario = '{"instructions":[{"jump":1}]}' },
      transparent_status_code = { mode = "auto", transparent_status_code = true },
    } do
      local answer = get(PAGE, params)
      assert.equal(400, answer.status, cause)
      assert.matches(cause, answer.json.detail)
    end
    assert.equal(400, sim:ask(wire.as("POST", scrapingbee(PAGE))).status)
    assert.equal(400, get("https://www.google.com/").status)
    assert.equal("20", get("https://www.google.com/", { custom_google = true }).headers["spb-cost"])
    assert.equal(200, get(PAGE, { js_scenario = '{"instructions":[{"click":"a"}]}' }).status)
  end)

  it("bills mode=auto for the setup that worked, up to max_cost", function()
    local function outcome(difficulty, cap)
      local answer = get(("https://%s-1.test/"):format(difficulty), { mode = "auto", max_cost = cap })
      return answer.status .. " " .. answer.headers["spb-auto-cost"]
    end
    assert.same({ "200 1", "200 5", "200 25", "200 75", "200 10", "500 0", "500 0" }, {
      outcome("open"), outcome("browser"), outcome("both"), outcome("stealth"), outcome("premium", 10),
      outcome("premium", 9), outcome("stealth", 74),
    })
  end)

  it("shows the target's status as asked", function()
    local function outcome(url, transparent)
      local answer = get(url, { render_js = false, transparent_status_code = transparent })
      return { answer.status, answer.headers["spb-cost"], answer.headers["spb-initial-status-code"] }
    end
    assert.same({ 200, "1", "201" }, outcome(PAGE .. "?sim_status=201"))
    assert.same({ 500, "0", "429" }, outcome(PAGE .. "?sim_status=429"))
    assert.same({ 429, "1", "429" }, outcome(PAGE .. "?sim_status=429", true))
    assert.same({ 503, "0", "503" }, outcome(PAGE .. "?sim_status=503", true))
    assert.same({ 503, "0" }, outcome("http://a.invalid/", true))
    assert.equal("Server responded with 451", get(PAGE .. "?sim_status=451").json.reason)
    local moved = get(PAGE .. "?sim_redirect=http://new.test/").headers
    assert.same({ "302", "http://new.test/" }, { moved["spb-initial-status-code"], moved["spb-resolved-url"] })
  end)

  it("forwards only Spb- headers, when told to, and has few countries in its basic pool", function()
    local function seen(params)
      local request = scrapingbee(PAGE .. "?sim_echo=1", params)
      return sim:ask(wire.as("GET", request, { header = "Spb-Accept: a\r\nReferer: b" })).json
    end
    assert.same({}, seen({}).target_headers)
    assert.same({ accept = "a", cookie = "c=1" }, seen({ forward_headers = true, cookies = "c=1" }).target_headers)
    assert.equal("US", seen({ country_code = "fj" }).country)
    assert.equal("FJ", seen({ country_code = "fj", premium_proxy = true }).country)
  end)

  it("has the output formats", function()
    local product = "https://shop.test/product/1"
    assert.matches("^\255\216", get(PAGE .. ".jpg").body)
    assert.matches("^\137PNG", get(product, { screenshot = true }).body)
    assert.matches("^# Oak Lamp\n", get(product, { return_page_markdown = true }).body)
    assert.same({ name = "Oak Lamp" }, get(product, { extract_rules = '{"name":"h1"}' }).json)
    local envelope = get(product, { json_response = true, screenshot = true }).json
    assert.same({ get(product).body, 5, product }, { envelope.body, envelope.cost, envelope["resolved-url"] })
    assert.matches("^iVBORw0KGg", envelope.screenshot)
  end)
end)
