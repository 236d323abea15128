-- What only ScraperAPI's dialect does.
local wire = require "spec.support.wire"

local KEY, PAGE = wire.KEY, wire.PAGE
local scraperapi = wire.scraperapi

describe("the simulator as ScraperAPI #binary", function()
  local sim

  local function get(url, params) return sim:ask(scraperapi(url, params)) end

  before_each(function() sim = wire.start() end)
  after_each(wire.stop_all)

  it("has each error, and tells its 500s apart by a header alone", function()
    sim:has_errors("scraperapi", {
      [400] = "invalid_request", [401] = "missing_key bad_key", [403] = "quota max_cost forbidden banned",
      [404] = "not_found wrong_path", [405] = "wrong_method", [410] = "gone", [429] = "concurrency",
      [500] = "blocked target_429 target_status target_down target_5xx timeout no_such_host unavailable",
    })
    for name, status in pairs { blocked = "403", target_down = "503", no_such_host = "504", unavailable = false } do
      local answer = get(PAGE .. "?sim_error=" .. name)
      assert.matches("^Request failed%. You will not be charged", answer.body)
      assert.equal(status or nil, answer.headers["sa-statuscode"])
      assert.is_nil(answer.headers["sa-credit-cost"])
    end
    assert.matches("^You have exhausted the API Credits", get(PAGE .. "?sim_error=quota").body)
  end)

  it("refuses bad parameters, and what the plan lacks", function()
    for _, params in ipairs {
      { render = 1 }, { premium = true, ultra_premium = true }, { session_number = 1, premium = true },
      { wait_for_selector = "h1" }, { output_format = "html" }, { max_cost = "1.5" },
    } do
      assert.equal(400, get(PAGE, params).status)
    end
    sim:config { plan = "Free" }
    assert.equal(403, get(PAGE, { ultra_premium = true }).status)
    sim:config { plan = "Hobby" }
    assert.equal("US", get(PAGE .. "?sim_echo=1", { country_code = "de" }).json.country)
  end)

  it("prices by site, and refuses for free what is over max_cost", function()
    sim:config { sites = { ["dear.test"] = { surcharge = 40 } } }
    for site, price in pairs {
      ["www.amazon.test"] = 5, ["google.test"] = 25, ["linkedin.test"] = 30, ["open-cloudflare-1.test"] = 11,
      ["dear.test"] = 41, ["notamazon.test"] = 1,
    } do
      local url = "https://" .. site .. "/"
      local quote = sim:ask { ("GET /scraperapi/account/urlcost?api_key=%s&url=%s"):format(KEY, url) }
      assert.equal(price, quote.json.credits)
      assert.equal(tostring(price), get(url, { max_cost = price }).headers["sa-credit-cost"])
      local refused = get(url, { max_cost = price - 1 })
      assert.equal(403, refused.status)
      assert.matches("^This request would cost more than your max_cost", refused.body)
    end
    sim:counted { credits = 113, invalid = 6 }
  end)

  it("converts every body to UTF-8, which ruins a binary one, unless told not to", function()
    assert.matches("^\239\191\189PNG", get(PAGE .. ".png").body)
    assert.matches("^\137PNG", get(PAGE .. ".png", { binary_target = true }).body)
    assert.matches('charset="iso%-8859%-1".*Crème brûlée', get(PAGE .. "?sim_latin1=1").body)
  end)

  it("takes its key from a header too, and keeps the others when told to", function()
    local function passed_on(params)
      local call = "GET /scraperapi/?url=" .. PAGE .. "?sim_echo=1" .. params
      return sim:ask({ call, header = "Accept: a\r\nx-sapi-api_key: " .. KEY }).json.target_headers
    end
    assert.same({}, passed_on(""))
    assert.same({ accept = "a" }, passed_on("&keep_headers=true"))
    assert.same({}, passed_on("&keep_headers=true&ultra_premium=true"))
  end)

  it("has the output formats, links to a screenshot, and keeps copies for ultra_premium", function()
    local product = "https://shop.test/product/1"
    assert.matches("^# Oak Lamp\n", get(product, { output_format = "markdown" }).body)
    assert.equal("SKU-0001", get(product, { autoparse = true }).json.sku)
    local headers = get(product, { screenshot = true }).headers
    assert.same({ "20", product }, { headers["sa-credit-cost"], headers["sa-final-url"] })
    assert.matches("^\137PNG", sim:follow(headers["sa-screenshot"]).body)
    local function is_copy(cache_control)
      return get(PAGE, { ultra_premium = true, cache_control = cache_control }).headers["sa-from-cache"] == "1"
    end
    assert.same({ false, true, false }, { is_copy(), is_copy(), is_copy("no-cache") })
  end)
end)
