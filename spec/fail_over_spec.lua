-- A request that goes to another vendor asks there for the same, in that vendor's words.
local servers = require "spec.support.servers"
local su = require "su"

-- From Germany, in a browser, two seconds after #price has come.
local WISH = {
  scrapeunblocker = { proxy_country = "de", time_sleep = 2, method = "css", value = "#price" },
  zenrows = { proxy_country = "de", premium_proxy = true, js_render = true, wait = 2000, wait_for = "#price" },
  scrapingbee = { country_code = "de", premium_proxy = true, render_js = true, wait = 2000, wait_for = "#price" },
  scraperapi = { country_code = "de", render = true, wait_for_selector = "#price" },
  scrapfly = { country = "de", render_js = true, rendering_wait = 2000, wait_for_selector = "#price" },
}
local WAITS = { time_sleep = true, wait = true, rendering_wait = true }

describe("another vendor", function()
  local down, up

  before_each(function()
    down, up = servers.sim { account = "quota" }, servers.sim()
  end)

  local function fail_over(from, params, to, changes)
    local retry = su.policy.fail_over(up:client { provider = to }, false, changes)
    local page, err = down:client { provider = from, retry = retry }:fetch("https://any.test/", params)
    return page and page.params or err.message
  end

  it("is given the country, the browser and the waits, from each to each", function()
    for from, params in pairs(WISH) do
      for to, expected in pairs(WISH) do
        local got = fail_over(from, params, to)
        for name, value in pairs(expected) do
          local has_no_wait = from == "scraperapi" and WAITS[name]
          assert.equal(not has_no_wait and value or nil, got[name], from .. " to " .. to .. ": " .. name)
        end
      end
    end
  end)

  it("is given no more than was asked for, and what it needs for that", function()
    for _, row in ipairs {
      { "zenrows", {}, "scrapingbee", {} },
      { "zenrows", { js_render = "false", session_id = 99999999 }, "scrapingbee", {} },
      { "scrapfly", { country = "de" }, "zenrows", { proxy_country = "de", premium_proxy = true } },
      { "scrapingbee", { stealth_proxy = true }, "scraperapi", { premium = true, render = true } },
      { "scraperapi", { premium = true, max_cost = 30 }, "scrapfly", { proxy_pool = "public_residential_pool" } },
      { "scrapfly", { proxy_pool = "public_datacenter_pool" }, "scraperapi", {} },
      { "scrapingbee", { render_js = true, wait = 35000 }, "scrapfly", { render_js = true, rendering_wait = 25000 } },
      { "zenrows", { js_render = true, wait = 1200 }, "scrapeunblocker", { time_sleep = 2 } },
      { "scrapingbee", { render_js = true, wait_for = "//h1" }, "scraperapi", { render = true } },
      { "zenrows", { device = "mobile" }, "scraperapi", { device_type = "mobile" } },
    } do
      assert.same(row[4], fail_over(row[1], row[2], row[3]))
    end
  end)

  it("that says nothing of what its parameters mean gives and takes those of the same name", function()
    local own = require("su.util.options").merge((require "su.providers.zenrows"), { name = "own", routes = false })
    own.endpoints = { fetch = { method = "GET", path = "/", subject = "url", params = {
      js_render = { type = "boolean" }, wait = { type = "integer" }, session_id = { type = "integer" },
    } } }
    local params = { js_render = true, wait = 5, session_id = 7 }
    assert.same({ params, params }, { fail_over("zenrows", params, own), fail_over(own, params, "zenrows") })
  end)

  it("is not asked for something else", function()
    assert.matches("scrapfly has no parameter device", fail_over("zenrows", { device = "mobile" }, "scrapfly"))
    assert.matches("no parameter json_response",
      fail_over("zenrows", { js_render = true, json_response = true }, "scrapingbee"))
    assert.matches("country code", fail_over("scraperapi", { country_code = "eu" }, "scrapfly"))
    assert.equal(0, up:stats().requests)
  end)

  it("takes the policy's changes in either vendor's words", function()
    local params = { country = "de", render_js = true }
    assert.same({ country_code = "fr" },
      fail_over("scrapfly", params, "scraperapi", { country = "fr", render_js = su.json.null }))
    assert.same({ country_code = "fr", render = false },
      fail_over("scrapfly", params, "scraperapi", { country_code = "fr", render = false }))
  end)

  it("is a route that carries them too, by no dearer way than it allows", function()
    local function fetch(routes)
      local other = up:client { provider = "scrapingbee", routes = routes }
      return down:client { provider = "scraperapi", routes = { "plain", other } }
        :fetch("https://any.test/?sim_country=DE", { country_code = "de" })
    end
    assert.same({ 10, 10 }, { assert(fetch()).credits, assert(fetch "all").credits })
    assert.equal("quota", select(2, fetch "plain").kind)
  end)
end)
