-- The simulator's sites, reached directly and through ZenRows and ScrapeUnblocker.
local cjson = require "cjson"
local escape = require("socket.url").escape
local http = require "socket.http"
local ltn12 = require "ltn12"
local servers = require "spec.support.servers"
local socket = require "socket"
local system = require "spec.support.system"

local ROUTES = { "direct", "plain", "js_render", "premium_proxy", "both" }
local PARAMS = {
  plain = "", js_render = "&js_render=true", premium_proxy = "&premium_proxy=true",
  both = "&js_render=true&premium_proxy=true", auto = "&mode=auto",
}
local SIGNS = {
  { "good", '<main id="shop">' }, { "shell", '<div id="root"></div>' }, { "RESP001", "RESP001" },
  { "REQS002", "REQS002" }, { "cloudflare", "_cf_chl_opt" }, { "homemade", "We cannot show you this" },
}

describe("the simulator's sites #binary", function()
  local sim

  local function start(flags)
    sim = servers.sim({ latency = 0, ban_after = 0 }, flags)
  end

  local function get(route, url, headers)
    local request = { url = url, proxy = sim.url, headers = headers }
    if route == "scrapeunblocker" then
      request = {
        url = sim.url .. "/getPageSource?url=" .. escape(url), method = "POST",
        headers = { ["x-scrapeunblocker-key"] = sim.key, ["content-length"] = 0 },
      }
    elseif route ~= "direct" then
      request = { url = ("%s/v1/?apikey=%s&url=%s%s"):format(sim.url, sim.key, escape(url), PARAMS[route]) }
    end
    local parts = {}
    request.sink = ltn12.sink.table(parts)
    local _, status, answer_headers = assert(http.request(request))
    return table.concat(parts), status, answer_headers
  end

  -- One word for what came back.
  local function outcome(route, url)
    local body, status = get(route, url)
    for _, sign in ipairs(SIGNS) do
      if body:find(sign[2], 1, true) then return sign[1] end
    end
    return tostring(status)
  end

  local function on_each_route(url)
    local words = {}
    for index, route in ipairs(ROUTES) do words[index] = outcome(route, url) end
    return table.concat(words, " ")
  end

  local function on_products(route, site, count)
    local words = {}
    for id = 1, count do words[id] = outcome(route, ("http://%s/p/%d"):format(site, id)) end
    return table.concat(words, " ")
  end

  local function count(text, word)
    return select(2, text:gsub(word, ""))
  end

  before_each(function() start() end)

  it("answer each route as their names say", function()
    for site, expected in pairs {
      ["open-1.test"] = "good good good good good",
      ["api-1.localhost"] = "403 good good good good",
      ["browser-3.sim.localhost"] = "shell shell good shell good",
      ["premium-1.test"] = "403 RESP001 RESP001 good good",
      ["both-1.test"] = "403 RESP001 RESP001 shell good",
      ["both-shell-1.test"] = "403 RESP001 RESP001 shell good",
      ["both-cloudflare-1.test"] = "cloudflare cloudflare cloudflare shell good",
      ["browser-error-1.test"] = "403 RESP001 good RESP001 good",
      ["browser-reqs002-1.test"] = "403 REQS002 good REQS002 good",
      ["premium-homemade-1.test"] = "homemade homemade homemade good good",
      ["premium-1.example.com"] = "200 200 200 200 200",
      ["api.test"] = "200 200 200 200 200",
    } do
      assert.equal(expected, on_each_route("http://" .. site .. "/p/7"), site)
    end
  end)

  it("refuse for free what sim_needs rules out", function()
    assert.equal("403 RESP001 RESP001 RESP001 200", on_each_route("http://a.test/?sim_needs=js_render,premium_proxy"))
    assert.equal("403 RESP001 200 RESP001 200", on_each_route("http://a.test/?sim_needs=js_render"))
  end)

  it("are all within reach of ScrapeUnblocker and of mode=auto", function()
    for kind, price in pairs { open = 1, api = 1, browser = 5, premium = 10, both = 25 } do
      for route, credits in pairs { scrapeunblocker = 1, auto = price } do
        local before = sim:stats().credits
        assert.equal("good", outcome(route, ("https://%s-challenge-1.test/p/1"):format(kind)))
        assert.equal(credits, sim:stats().credits - before)
      end
    end
  end)

  it("give each vendor's challenge, which ZenRows bills as a 200", function()
    for number, vendor in ipairs {
      { "_cf_chl_opt", 403, "cf-mitigated" }, { "captcha-delivery.com", 403, "x-dd-b" }, { "px-captcha", 403 },
      { "Reference #", 403 }, { "Incapsula incident ID", 200 }, { "gokuProps", 202, "x-amzn-waf-action" },
      { "anubis_challenge", 200 },
    } do
      local url = ("http://premium-challenge-%d.test/"):format(number)
      local body, status, headers = get("direct", url)
      local bought, api_status, api_headers = get("js_render", url)
      assert.matches(vendor[1], body, 1, true)
      assert.same({ vendor[2], body, 200, "5" }, { status, bought, api_status, api_headers["x-request-credits"] })
      if vendor[3] then assert.truthy(headers[vendor[3]] and api_headers["zr-" .. vendor[3]]) end
      assert.not_matches(vendor[1], (get("both", url)), 1, true)
    end
    assert.matches("js.datadome.co/tags.js", (get("both", "http://premium-datadome-1.test/")), 1, true)
  end)

  it("are shops with linked lists, and pages that are missing", function()
    sim:set { sites = { ["open-1.test"] = { products = 45, missing_every = 3 } } }
    local link, lists, paths = "", 0, {}
    while link do
      local body = get("direct", "http://open-1.test/" .. link)
      for path in body:gmatch('<h2><a href="(.-)"') do paths[#paths + 1] = path end
      link, lists = body:match('<a rel="next" href="(.-)"'), lists + 1
    end
    assert.same({ 3, 45, "/p/45" }, { lists, #paths, paths[45] })
    assert.equal("good good 404 good", on_products("direct", "open-1.test", 4))
    assert.equal("good", outcome("direct", "http://open-1.test/p/1000000"))
    assert.equal("403 RESP001 RESP001 404 404", on_each_route("http://premium-1.test/nothing"))
  end)

  it("differ by section, or page by page", function()
    local list = get("direct", "http://mixed-1.test/")
    assert.matches('"/open/p/1".*"/api/p/2".*"/browser/p/3".*"/premium/p/4".*"/both/p/5"', list)
    assert.equal("shell shell good shell good", on_each_route("http://mixed-1.test/browser/p/3"))
    assert.equal("403 good good good good", on_each_route("http://mixed-1.test/api/p/2"))

    sim:set { sites = { ["scattered-1.test"] = { mix = { "open", "open", "open", "browser" } } } }
    local seen = on_products("direct", "scattered-1.test", 100)
    assert.near(25, count(seen, "shell"), 12)
    assert.equal(100, count(seen, "shell") + count(seen, "good"))
    assert.equal(seen, on_products("plain", "scattered-1.test", 100))
  end)

  it("change when told, or after so many good pages", function()
    start { "--sites", '{"open-1.test": {"after": 2, "becomes": "browser"}}' }
    sim:set { sites = { ["both-1.test"] = { difficulty = "api" }, ["any.test"] = { difficulty = "premium" } } }
    assert.equal("good good shell", on_products("direct", "open-1.test", 3))
    assert.equal("403 good good good good", on_each_route("http://both-1.test/"))
    assert.equal("403 RESP001 RESP001 200 200", on_each_route("http://any.test/"))
    assert.equal("good good good", on_products("js_render", "open-1.test", 3))
    assert.same({ with_direct = 5, without_direct = 7 }, sim:control("sites")["open-1.test"].least_credits.zenrows)
    sim:set { sites = { ["open-1.test"] = {} } }
    assert.equal("good", on_products("direct", "open-1.test", 1))
  end)

  it("have seeded blocks that pass, on any route", function()
    sim:set { block_share = 0.3 }
    local first, again = on_products("direct", "open-1.test", 100), on_products("direct", "open-1.test", 100)
    assert.near(30, count(first, "403"), 13)
    assert.not_equal(first, again)
    sim:control("reset", "")
    assert.equal(first, on_products("direct", "open-1.test", 100))
    start { "--seed", 2, "--block-share", 0.3 }
    assert.not_equal(first, on_products("direct", "open-1.test", 100))

    sim:set { block_share = 1, sites = { ["open-2.test"] = { block_share = 0 } } }
    assert.equal("403 RESP001 RESP001 RESP001 RESP001", on_each_route("http://open-reqs002-1.test/"))
    assert.equal("cloudflare", outcome("both", "http://open-cloudflare-1.test/"))
    assert.equal("RESP001", outcome("auto", "http://open-cloudflare-1.test/"))
    assert.equal("403", outcome("scrapeunblocker", "http://open-1.test/"))
    assert.equal("good", outcome("direct", "http://open-2.test/"))
    assert.equal("200", outcome("direct", "http://open-1.test/robots.txt"))
  end)

  it("give anyone their robots.txt", function()
    assert.equal("User-agent: *\nDisallow: /cart\n", (get("direct", "http://both-1.test/robots.txt")))
    sim:set { sites = { ["both-1.test"] = { robots = "Crawl-delay: 1" }, ["shop.test"] = { robots = 503 } } }
    assert.equal("Crawl-delay: 1", (get("direct", "http://both-1.test/robots.txt")))
    assert.equal("503", outcome("direct", "http://shop.test/robots.txt"))
    local stats = sim:stats()
    assert.same({ 3, 3, 0, 0 }, { stats.direct_requests, stats.robots_requests, stats.sends, stats.good })
  end)

  it("refuse bad settings whole, and name the cause", function()
    for cause, site in pairs {
      ["difficulty must be one of"] = { difficulty = "hard" }, ["no setting named robot"] = { robot = "" },
      ["go together"] = { after = 1 }, ["mix must be"] = { mix = {} }, ["robots must be"] = { robots = 7 },
      ["missing_every must be"] = { missing_every = 0 }, ["an object of settings"] = "browser",
    } do
      local changes = { sites = { ["open-1.test"] = { difficulty = "both" }, ["open-2.test"] = site } }
      local body, status = http.request(sim.url .. "/_sim/config", cjson.encode(changes))
      assert.equal(400, status)
      assert.matches(cause, body, 1, true)
    end
    assert.equal("good", outcome("direct", "http://open-1.test/"))
    local process = system.run { system.bin, "sim", "--port", 0, "--until-stdin-closes", "--sites", "{" }
    assert.equal(2, process.code)
    assert.matches("sites must be a JSON object", process:err())
  end)

  it("are reached by curl, by name and through the proxy, on one connection", function()
    local by_name = sim.url:gsub("127%.0%.0%.1", "open-1.localhost")
    local function curl(proxy, ...)
      local command = { "curl", "-sf", "--noproxy", "", "--proxy", proxy, "-w", "connects=%{num_connects}", ... }
      local printed = system.check(command)
      return { count(printed, 'id="shop"'), count(printed, "connects=1") }
    end
    assert.same({ 2, 1 }, curl("", by_name .. "/p/1", by_name .. "/p/2"))
    assert.same({ 2, 1 }, curl(sim.url, "http://open-2.test/p/1", "http://open-3.test", sim.url .. "/_sim/stats"))
    local stats = sim:stats()
    assert.same({ 4, 2, 0 }, { stats.direct_requests, stats.connections, stats.requests })
    assert.equal("open-2.test", sim:control("direct_log")[3].headers.host)
    assert.not_equal(0, system.run { "curl", "-s", "--noproxy", "", "--proxy", sim.url, "https://open-1.test/" }.code)
  end)

  it("follow a direct request's steering", function()
    local flaky = "http://open-1.test/?sim_status=503&sim_times=1"
    assert.same({ 503, 200 }, { (select(2, get("direct", flaky))), (select(2, get("direct", flaky))) })
    assert.equal("400", outcome("direct", "http://a.test/?sim_nonsense=1"))
    assert.equal("502", outcome("direct", "http://a.invalid/"))
    assert.is_nil((http.request { url = "http://a.test/?sim_error=reset", proxy = sim.url }))
    assert.equal(1, sim:stats().good)
  end)

  it("count sends, good pages and credits, and the least that those pages could cost", function()
    on_each_route("http://browser-1.test/p/1")
    on_each_route("http://premium-1.test/nothing")
    get("both", "https://open-1.test/p/1")
    get("scrapeunblocker", "http://open-1.test:8080/p/1#top")
    get("both", "http://both-1.test/p/1")
    local function counts(good, credits) return { sends = 1, good = good, credits = credits } end
    assert.same({
      direct = counts(0, 0), plain = counts(0, 1), js_render = counts(1, 5), premium_proxy = counts(0, 10),
      both = counts(1, 25),
    }, sim:control("sites")["browser-1.test"].routes)
    local stats = sim:stats()
    assert.same({ 13, 5, 3, 127 }, { stats.sends, stats.good, stats.distinct_good, stats.credits })
    assert.same({ sends = 4, good = 3, credits = 100 }, stats.routes.both)
    assert.same({
      zenrows = { with_direct = 30, without_direct = 31 }, scrapeunblocker = { with_direct = 2, without_direct = 3 },
      scrapingbee = { with_direct = 30, without_direct = 31 }, scraperapi = { with_direct = 35, without_direct = 36 },
      scrapfly = { with_direct = 36, without_direct = 37 },
    }, stats.least_credits)
    sim:control("reset", "")
    assert.same({}, sim:control("sites"))
  end)

  it("count the most direct requests at once, which take no slot", function()
    sim:set { limit = 0 }
    local connections = {}
    for index, site in ipairs { "a.test", "a.test", "a.test", "b.test" } do
      connections[index] = assert(socket.connect("127.0.0.1", sim.url:match("%d+$")))
      connections[index]:send(("GET http://%s/?sim_latency=60 HTTP/1.1\r\nHost: %s\r\n\r\n"):format(site, site))
    end
    system.eventually(function() return sim:stats().direct_requests == 4 end)
    assert.equal("good good good", on_products("direct", "open-1.test", 3))
    local sites = sim:control("sites")
    assert.equal(3, sim:stats().direct_peak)
    for site, peak in pairs { ["a.test"] = 3, ["b.test"] = 1, ["open-1.test"] = 1 } do
      assert.equal(peak, sites[site].direct_peak)
    end
    for _, connection in ipairs(connections) do connection:close() end
  end)

  it("notice an API key in a direct request", function()
    get("direct", "http://a.test/", { authorization = "Bearer the-site's-own" })
    assert.equal(0, sim:stats().direct_with_key)
    get("direct", "http://a.test/?k=" .. escape(sim.key))
    get("direct", "http://a.test/robots.txt", { referer = sim.key })
    get("direct", "http://a.test/?apikey=another")
    get("direct", "http://a.test/", { ["x-scrapeunblocker-key"] = "another" })
    assert.equal(4, sim:stats().direct_with_key)
  end)
end)
