-- What the dialects of ScrapingBee, ScraperAPI and Scrapfly have in common, each in its own words.
local cjson = require "cjson"
local system = require "spec.support.system"
local wire = require "spec.support.wire"

local KEY, PAGE = wire.KEY, wire.PAGE

local function body_of(answer) return answer.body end

-- `ways` go from plain through browser, premium and both to stealth. `usage` returns used, quota, in flight and limit.
local DIALECTS = {
  scrapingbee = {
    ways = {
      { render_js = false }, {}, { render_js = false, premium_proxy = true }, { premium_proxy = true },
      { stealth_proxy = true },
    },
    prices = { 1, 5, 10, 25, 75 }, cost_header = "spb-cost", country = "country_code", quota_status = 401,
    capped = function(cap) return { mode = "auto", max_cost = cap } end,
    page = body_of,
    usage_call = "GET /scrapingbee/api/v1/usage?api_key=",
    usage = function(it)
      return { it.used_api_credit, it.max_api_credit, it.current_concurrency, it.max_concurrency }
    end,
  },
  scraperapi = {
    ways = {
      {}, { render = true }, { premium = true }, { render = true, premium = true },
      { render = true, ultra_premium = true },
    },
    prices = { 1, 10, 10, 25, 75 }, cost_header = "sa-credit-cost", country = "country_code", quota_status = 403,
    capped = function(cap) return { max_cost = cap } end,
    page = body_of,
    usage_call = "GET /scraperapi/account?api_key=",
    usage = function(it) return { it.requestCount, it.requestLimit, it.concurrentRequests, it.concurrencyLimit } end,
  },
  scrapfly = {
    ways = {
      {}, { render_js = true }, { proxy_pool = "public_residential_pool" },
      { render_js = true, proxy_pool = "public_residential_pool" }, { asp = true },
    },
    prices = { 1, 6, 25, 30, 30 }, cost_header = "x-scrapfly-api-cost", country = "country", quota_status = 429,
    capped = function(cap) return { asp = true, cost_budget = cap } end,
    page = function(answer) return answer.json.result.content end,
    usage_call = "GET /scrapfly/account?key=",
    usage = function(it)
      local scrape = it.subscription.usage.scrape
      return { scrape.current, scrape.limit, scrape.concurrent_usage, it.subscription.max_concurrency }
    end,
  },
}

-- For each difficulty, the ways that reach it.
local REACHED_BY = { api = "12345", browser = "245", premium = "345", both = "45", stealth = "5" }

for name, dialect in pairs(DIALECTS) do
  describe("the simulator as " .. name .. " #binary", function()
    local sim

    local function plain(url, params, key)
      for param, value in pairs(dialect.ways[1]) do params = wire.with(params, param, value) end
      return wire[name](url, params, key)
    end

    before_each(function() sim = wire.start() end)
    after_each(wire.stop_all)

    it("keeps to the key, the limit and the quota, and tells its usage", function()
      assert.same({ 401, 401, 401 }, {
        sim:ask(plain(PAGE, {}, "wrong")).status, sim:ask({ (plain(PAGE)[1]:gsub("key=", "other=")) }).status,
        sim:ask({ dialect.usage_call .. "wrong" }).status,
      })
      sim:config { limit = 3, stranger = 1, credits = 4 }
      assert.equal(200, sim:ask(plain(PAGE)).status)
      sim:send(plain(PAGE .. "?sim_latency=60"))
      sim:send(wire.zenrows(PAGE .. "?sim_latency=60"))
      sim:await("in_flight", 2)
      assert.equal(429, sim:ask(plain(PAGE)).status)
      assert.same({ 1, 4, 3, 3 }, dialect.usage(sim:ask({ dialect.usage_call .. KEY }).json))
      sim:config { limit = 10, credits = 3 }
      assert.equal(dialect.quota_status, sim:ask(plain(PAGE)).status)
      sim:counted { accepted = 3, refused = 1, rejected = 3, peak = 2, credits = 1, usage_calls = 2 }
    end)

    it("reaches a site only by a way that is strong enough, at that way's price", function()
      local reached, prices = {}, {}
      for difficulty in pairs(REACHED_BY) do
        reached[difficulty] = ""
        for index, params in ipairs(dialect.ways) do
          local answer = sim:ask(wire[name](("https://%s-1.test/p/1"):format(difficulty), params))
          if dialect.page(answer):find('id="shop"') then
            reached[difficulty] = reached[difficulty] .. index
            local price = tonumber(answer.headers[dialect.cost_header])
            if index < 5 or difficulty == "stealth" then prices[index] = price end
          end
        end
      end
      assert.same(REACHED_BY, reached)
      assert.same(dialect.prices, prices)
      local stealth = sim:ask({ "GET /_sim/sites" }).json["stealth-1.test"]
      assert.same({ prices[5], prices[5] }, { stealth.credits, stealth.least_credits[name].without_direct })
    end)

    it("passes on a method, a body and a country", function()
      for _, method in ipairs { "POST", "PUT" } do
        local request = plain(PAGE .. "?sim_echo=1&sim_country=DE", { [dialect.country] = "de" })
        local seen = cjson.decode(dialect.page(sim:ask(wire.as(method, request, { body = "a=1" }))))
        assert.same({ name, method, "a=1", "DE" }, { seen.provider, seen.method, seen.body, seen.country })
      end
      assert.equal(405, sim:ask(wire.as("DELETE", plain(PAGE))).status)
      sim:ask(plain(PAGE .. "?sim_country=DE"))
      sim:counted { billed = 2, failed = 1, invalid = 1 }
    end)

    it("bills a missing page, and no other failure of these", function()
      for _, failure in ipairs { "not_found", "blocked", "target_down", "timeout", "unavailable", "reset" } do
        sim:ask(plain(PAGE .. "?sim_error=" .. failure))
        sim:counted { credits = 1 }
      end
      sim:config { fail = 1 }
      assert.at_least(500, sim:ask(plain(PAGE)).status)
      sim:config { fail = 0, outage = "unavailable" }
      system.eventually(function() return sim:ask(plain("no url")).status >= 500 end)
      sim:counted { failed = 7, rejected = 1, credits = 1 }
    end)

    it("notices a page billed twice under different caps", function()
      for _, cap in ipairs { 50, 49 } do sim:ask(wire[name](PAGE, dialect.capped(cap))) end
      sim:counted { billed = 2, billed_twice = 1 }
    end)
  end)
end
