-- What holds for every built-in provider, against the simulator; and the contract suite.
local NAMES = require "su.providers"
local provider = require "su.request.provider"
local servers = require "spec.support.servers"
local su = require "su"
local system = require "spec.support.system"

local function urls(count, pattern)
  local list = {}
  for index = 1, count do
    list[index] = (pattern or "https://any.test/%d"):format(index)
  end
  return list
end

local function count_pages(client, list, params)
  local pages, kinds = 0, {}
  for _, page, err in client:each(list, params) do
    pages = pages + (page and 1 or 0)
    kinds[err and err.kind or "page"] = true
  end
  return pages, kinds
end

for _, name in ipairs(NAMES) do
  describe(name, function()
    it("passes the contract suite #binary", function()
      local result = system.run { system.bin, "check-provider", name }
      assert.same({ 0, "" }, { result.code, result:err() }, result:out())
      assert.matches("ok +each rule gives its kind", result:out())
    end)

    it("buys a bare request for one credit, keeps to the limit, and counts what the API bills", function()
      local sim = servers.sim { limit = 4 }
      local client = sim:client { provider = name, concurrency = 4 }
      assert.equal(20, count_pages(client, urls(20)))
      local _, err = client:fetch("https://any.test/?sim_error=not_found")
      assert.same({ "not_found", true }, { err.kind, err.billed })
      assert.matches("^\137PNG\r\n", assert(client:image("https://shop.test/images/1.png")).body)
      assert.is_table(assert(client:usage()))
      local stats = sim:stats()
      assert.same({ 22, 22, 0, 4 }, { stats.credits, client:stats().credits, stats.refused, stats.peak })
    end)

    it("tells the errors of the account from those of a page", function()
      local sim = servers.sim()
      for _, kind in ipairs { "invalid_request", "forbidden", "blocked", "target_down", "unavailable" } do
        local _, err = sim:client { provider = name, retry = false }:fetch("https://any.test/?sim_error=" .. kind)
        assert.same({ kind, false }, { err.kind, err.billed })
      end
      local _, bad_key = sim:client { provider = name, key = "not-the-key" }:fetch("https://any.test/")
      assert.equal("bad_key", bad_key.kind)
      assert.is_nil(su.json.encode(bad_key):find("not-the-key", 1, true))
      sim:set { account = "quota" }
      assert.equal("quota", select(2, sim:client { provider = name }:fetch("https://any.test/")).kind)
    end)

    it("finds each site's cheapest route", function()
      local sim = servers.sim()
      local client = sim:client { provider = name, routes = "all", concurrency = 2 }
      for _, difficulty in ipairs { "api", "browser", "premium", "both" } do
        assert.equal(4, count_pages(client, urls(4, "https://" .. difficulty .. "-1.test/p/%d")))
      end
      local stats = sim:stats()
      assert.equal(stats.credits, client:stats().credits)
      assert.at_most(1.3 * stats.least_credits[name].without_direct, stats.credits)
    end)

    it("keeps the key out of a job's output, its log, its pages and its cache #binary", function()
      local sim, output, cache = servers.sim(), system.path(name .. ".jsonl"), system.path()
      local url = "https://any.test/?sim_echo=1"
      local run =
        sim:run { "fetch", url, url .. "&sim_error=not_found", "-v", "-o", output, "--cache", cache, provider = name }
      local cached = sim:run { "fetch", url, "--cache", cache, provider = name }
      assert.same({ 3, 2 }, { run.code, sim:stats().requests })
      for _, text in ipairs { system.read(output), sim:run { "show", output, url }:out(), cached:out() } do
        assert.matches("%*%*%*%*%*%*", text)
        assert.is_nil((text .. run:err()):find(sim.key, 1, true))
      end
    end)
  end)
end

describe("a provider", function()
  it("is named nowhere in the client but in its own file and the list", function()
    local found = system.run {
      "grep", "-rilE", table.concat(NAMES, "|"), system.root .. "/lua", system.root .. "/csrc", "--exclude-dir=sim",
    }
    local files = {}
    for path in found:out():gmatch("[^\n]+") do
      files[#files + 1] = not path:find("/su/providers/") and path:match("[^/]*$") or nil
    end
    assert.same({ "providers.lua" }, files)
  end)

  it("has plans whose names differ only by a plus", function()
    local source = provider.find "scrapingbee"
    for plan, slots in pairs { Business = 200, ["Business +"] = 400, ["business-plus"] = 400 } do
      assert.equal(slots, provider.slots(source, plan))
    end
  end)

  it("takes a base_url with or without the path of its endpoint", function()
    local sim = servers.sim()
    local client = sim:client { provider = "scrapfly", base_url = sim.url .. "/scrapfly/scrape" }
    assert(client:fetch("https://any.test/"))
    assert(client:usage())
  end)

  it("refuses what its API would refuse or silently change", function()
    local sim = servers.sim()
    for _, row in ipairs {
      { "scrapingbee", { wait = 500 }, "wait needs render_js" },
      { "scrapingbee", { country_code = "de" }, "country_code needs premium_proxy" },
      { "scrapingbee", { mode = "auto", premium_proxy = true }, "cannot be combined with premium_proxy" },
      { "scrapingbee", { max_cost = 5 }, "max_cost needs mode" },
      { "scrapingbee", { stealth_proxy = true, cookies = "a=1" }, "cannot be combined with cookies" },
      { "scrapingbee", { render_js = true }, "for a GET only", { body = "a=1" } },
      { "scrapingbee", { render_js = true, js_scenario = { instructions = { { clik = "a" } } } }, 'mean "click"' },
      { "scraperapi", { premium = true, ultra_premium = true }, "cannot be combined" },
      { "scraperapi", { premium = true, session_number = 1 }, "session_number cannot" },
      { "scraperapi", { ultra_premium = true }, "would ignore them", { headers = { Referer = "a" } } },
      { "scraperapi", { wait_for_selector = "h1" }, "needs render" },
      { "scrapfly", { rendering_wait = 25001, render_js = true }, "to 25000" },
      { "scrapfly", { js = "1" }, "js needs render_js" },
      { "scrapfly", { timeout = 30000 }, "needs retry = false" },
      { "scrapfly", { country = "germany" }, "country code" },
      { "scrapfly", { proxified_response = true }, "not needed" },
    } do
      local _, err = sim:client { provider = row[1] }:fetch("https://any.test/", row[2], row[4])
      assert.matches(row[3], err.message, 1, true)
    end
    assert.equal(0, sim:stats().requests)
  end)

  it("writes parameters and the target's headers as its API takes them", function()
    local sim = servers.sim()
    local function sent(name, params, asked)
      assert(sim:client { provider = name }:fetch("https://any.test/", params, asked))
      return table.remove(sim:log())
    end
    local asked = { body = { a = 1 }, headers = { Referer = "https://from.test/" } }
    for _, name in ipairs { "scrapingbee", "scraperapi", "scrapfly" } do
      local call = sent(name, nil, asked)
      assert.same({ "POST", '{"a":1}' }, { call.method, call.body })
      assert.same({ "https://from.test/", "application/json" },
        { call.target_headers.referer, call.target_headers["content-type"] })
    end
    assert.equal("Bearer " .. sim.key, sent("scrapingbee").headers.authorization)
    assert.same({ url = "https://any.test/", mode = "auto" }, sent("scrapingbee", { mode = "auto" }).params)
    assert.matches("^country_code=eu&.*&url=[^&]*$", sent("scraperapi", { country_code = "EU" }).query)
    local params = sent("scrapfly", {
      render_js = true, js = "a>>>b???", country = "US,ca", screenshots = { all = "fullpage" },
    }).params
    assert.same({ "YT4-PmI_Pz8=", "us,ca", "fullpage" }, { params.js, params.country, params["screenshots[all]"] })
  end)

  it("never hands over a file that its API has ruined", function()
    local client = servers.sim():client { provider = "scraperapi" }
    assert.matches("^\137PNG", assert(client:fetch("https://any.test/a.PNG?v=1")).body)
    local _, err = client:fetch("https://any.test/a.png", { binary_target = false })
    assert.same({ "no_content", true }, { err.kind, err.billed })
    assert.matches("binary_target", err.hint)
  end)
end)

describe("a provider of the user's own #binary", function()
  local OWN = [[
    return {
      name = "own", base_url = "https://api.own.test", key_variable = "OWN_KEY", url_variable = "OWN_URL",
      auth = { header = "Authorization", prefix = "Token " }, plans = {}, time_limit = 60,
      endpoints = { fetch = {
        method = "POST", path = "/extract", subject = "url", subject_param = "target", params_in_body = true,
        params = { actions = { type = "array" } },
      } },
      envelope = { body = "page", base64 = true, headers = { Status = "meta.status" } },
      headers = { origin_status = "Status" },
      rules = {
        { status = 401, kind = "bad_key" }, { status = 429, kind = "concurrency" },
        { status = 403, field = "error.type", equals = "spent", kind = "quota" },
        { status = 200, origin = { 404, 404 }, kind = "not_found", billed = true }, %s
      },
    }]]

  local function check(more, ...)
    return system.run { system.bin, "check-provider", system.write("own.lua", OWN:format(more)), ... }
  end

  it("passes the suite, with its recordings", function()
    local quota = system.write("quota-2.txt", 'HTTP/2 403 \r\ncontent-length: 9\r\n\r\n{"error":{"type":"spent"}}')
    local page = system.write("page.txt", 'HTTP/1.1 100 Continue\n\nHTTP/1.1 200 OK\n\n{"page":"aGk="}')
    local result = check("", quota, page)
    assert.equal(0, result.code, result:out() .. result:err())
    assert.matches("quota%-2.txt gives quota", result:out())
  end)

  it("fails it for a misspelt field, a hidden rule, or a recording that means something else", function()
    for _, row in ipairs {
      { 'rule 5: unknown field "biled"; did you mean', '{ status = 500, kind = "unavailable", biled = true }' },
      { "rule 5 (quota): its reply gives concurrency", '{ status = 429, code = "SPENT", kind = "quota" }' },
      { "it gives concurrency", "", system.write("quota.txt", "HTTP/1.1 429 X\r\n\r\n") },
    } do
      local result = check(row[2], row[3])
      assert.equal(3, result.code)
      assert.matches(row[1], result:out(), 1, true)
    end
  end)

  it("fetches by --provider FILE.lua", function()
    local canned = servers.canned()
    local url = servers.answer(200, "", '{"page":"aGk=","meta":{"status":200}}')
    local file = system.write("own.lua", OWN:format(""):gsub("params_in_body = true,", ""))
    local result = system.run {
      system.bin, "fetch", "--provider", file, url, env = { OWN_KEY = canned.key, OWN_URL = canned.url },
    }
    assert.equal("hi", su.json.decode(result:out()).body, result:err())
  end)
end)
