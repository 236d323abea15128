-- A client's options, its calls, and the pages that they give.
local jobs = require "spec.support.jobs"
local servers = require "spec.support.servers"
local su = require "su"
local system = require "spec.support.system"

local URL = "https://a.test/p?a=1&b=x%20y+z#f"

local function last_request(sim)
  local log = sim:log()
  return log[#log]
end

describe("a ScrapeUnblocker client", function()
  it("sends an empty POST with the key in a header and all else in the query", function()
    local sim = servers.sim()
    local page = assert(sim:client { key = " " .. sim.key .. "\n", params = { proxy_country = "DE" } }:fetch(URL, {
      parsed_data = false, time_sleep = 2.0, steps = { { action = "type", selector = "#q", value = "a&b é" } },
    }, { extra = { novel = { 1, 2 } } }))
    local request = last_request(sim)
    assert.same({ "POST", "/getPageSource", "", sim.key }, {
      request.method, request.path, request.body, request.headers["x-scrapeunblocker-key"] })
    assert.same({
      url = URL, proxy_country = "DE", parsed_data = "false", time_sleep = "2", novel = { "1", "2" },
      steps = '[{"action":"type","selector":"#q","value":"a&b é"}]',
    }, request.params)
    assert.same({ URL, URL, 200, 1, 1 }, { page.url, page.final_url, page.status, page.attempts, page.credits })
    assert.matches("^text/html", page.headers["Content-Type"])
  end)

  it("searches, fetches images, calls plugins and reads the usage", function()
    local client = servers.sim():client { params = { markdown = true } }
    local results = assert(client:serp("red shoes", { pages_to_check = 3 }))
    assert.same({ "red shoes", 3 }, { results:json().keyword, results.credits })
    assert.equal("\137PNG", client:image("https://shop.test/images/1.png").body:sub(1, 4))
    assert.is_table(client:call("/marketplace/amazon-product", { asin = "B01" }):json())
    assert.equal(5, client:usage().usage.requests_used)
    assert.equal(5, client:stats().credits)
  end)
end)

describe("a ZenRows client", function()
  it("writes lists, JSON and countries as the API wants them, and reads its headers", function()
    local sim = servers.sim()
    local page = assert(sim:client { provider = "ZenRows" }:fetch(URL, {
      js_render = true, premium_proxy = true, proxy_country = "DE", block_resources = { "image", "font" },
      css_extractor = { links = "a @href" }, js_instructions = { { click = "#go" }, { wait = 500 } },
    }))
    assert.same({
      apikey = sim.key, url = URL, js_render = "true", premium_proxy = "true", proxy_country = "de",
      block_resources = "image,font", css_extractor = '{"links":"a @href"}',
      js_instructions = '[{"click":"#go"},{"wait":500}]',
    }, last_request(sim).params)
    assert.same(
      { 25, 25, 24, URL },
      { page.credits, page.concurrency_limit, page.concurrency_remaining, page.final_url }
    )
    assert.is_true(page.cost > 0)
    assert.matches("^%x+$", page.request_id)
  end)

  it("sends what the API accepts", function()
    local canned = servers.canned()
    for _, params in ipairs { { session_id = 123456 }, { wait = 0 } } do
      assert(canned:client { provider = "zenrows" }:fetch(servers.answer(200, "", "fine"), params))
    end
  end)

  it("names the type of what it got, which is not always the target's", function()
    local canned, path = servers.canned(), system.path()
    local url = servers.answer(200, "Content-Type: text/plain\nZr-Content-Type: text/html\n", "bytes")
    local client = canned:client { provider = "zenrows", cache = path, params = { js_render = true } }
    for expected, params in pairs {
      ["text/html"] = {},
      ["image/png"] = { screenshot = true },
      ["image/jpeg"] = { screenshot = true, screenshot_format = "jpeg" },
      ["application/pdf"] = { response_type = "pdf" },
      ["text/markdown; charset=utf-8"] = { response_type = "markdown" },
      ["application/json"] = { screenshot = true, json_response = true },
    } do
      assert.equal(expected, assert(client:fetch(url, params)).content_type)
      assert.equal(expected, assert(client:fetch(url, params)).content_type) -- from the cache
    end
  end)

  it("saves a screenshot or a PDF under its own extension, whatever its label #binary", function()
    local canned, label = servers.canned(), "Zr-Content-Type: text/html\n"
    for extension, case in pairs {
      png = { "\137PNG\r\n\26\n", "--param", "js_render=true", "--param", "screenshot=true" },
      pdf = { "%PDF-1.4" },
      html = { "<p>%PDF-1.4" },
    } do
      local url, folder = servers.answer(200, label, table.remove(case, 1)), system.path()
      assert.equal(0, canned:run(system.words({ "fetch", url, "-o", folder .. "/", provider = "zenrows" }, case)).code)
      assert.matches("%x%." .. extension .. "\n", system.check { "ls", folder })
    end
  end)

  it("passes a method, a body and only the caller's headers to the target", function()
    local sim = servers.sim()
    local client = sim:client { provider = "zenrows" }
    assert(client:fetch(URL, nil, { method = "put", body = { a = 1 }, headers = { Referer = "https://b.test/" } }))
    local request = last_request(sim)
    assert.same({ "PUT", '{"a":1}', "true" }, { request.method, request.body, request.params.custom_headers })
    assert.same({ "application/json", "https://b.test/" }, { request.headers["content-type"], request.headers.referer })
    assert.same({}, { request.headers.accept, request.headers["user-agent"] })

    assert(client:fetch(URL, nil, { body = "a=1" }))
    assert.same({ "POST", "a=1" }, { last_request(sim).method, last_request(sim).body })
    assert(client:fetch(URL, { mode = "auto", js_render = false }))
    assert.same({ "GET", "" }, { last_request(sim).method, last_request(sim).body, last_request(sim).params.js_render })
    assert.is_table(client:usage().plan)
  end)
end)

describe("checks before sending", function()
  local function client(provider, params)
    return su.client { provider = provider, params = params, key = "k", base_url = "http://127.0.0.1:1" }
  end

  it("raise on a caller's mistake, with a suggestion", function()
    for pattern, mistake in pairs {
      ['did you mean "proxy_country"'] = function() client():fetch(URL, { proxy_contry = "US" }) end,
      ['did you mean "js_render"'] = function() client("zenrows", { jsrender = 1 }) end,
      ['did you mean "concurrency"'] = function() su.client { concurency = 5 } end,
      ['did you mean "starter"'] = function() su.client { key = "k", plan = "startr" } end,
      ['did you mean "zenrows"'] = function() su.client { provider = "zenrow" } end,
      ["concurrency must be a whole number from 1 to 100000"] = function() su.client { concurrency = 100001 } end,
      ["options are the next argument"] = function() client():fetch(URL, { timeout = 5 }) end,
      ["with a colon"] = function() client().fetch(URL) end,
      ["url must be a string"] = function() client():fetch() end,
      ["zenrows has no serp"] = function() client("zenrows"):serp("a") end,
      ["passes no method"] = function() client():fetch(URL, nil, { method = "PUT" }) end,
      ["HTTP does not allow"] = function() client("zenrows"):fetch(URL, nil, { headers = { A = "b\r\nC: d" } }) end,
      ["not parameters"] = function() client("zenrows"):fetch(URL, nil, { extra = { apikey = "x" } }) end,
      ["unencrypted"] = function() su.client { key = "k", base_url = "http://127.0.0.1.example.test" } end,
      ["no query or user name"] = function() su.client { key = "k", base_url = "http://127.0.0.1@a.test" } end,
      ["stray character"] = function() su.client { key = "a\nb" } end,
      ["set ZENROWS_API_KEY"] = function() su.client { provider = "zenrows", key = " " } end,
    } do
      assert.error_matches(mistake, pattern)
    end
  end)

  it("return invalid_request for a value that may have come from data", function()
    for _, case in ipairs {
      { "must start with http", nil, "a.test" },
      { "not valid", nil, "https://a.test/\n" },
      { "longer than 32768", nil, URL .. ("x"):rep(32768) },
      { "two%-letter", nil, URL, { proxy_country = "Germany" } },
      { "ISO country code", nil, URL, { proxy_country = "XX" } },
      { 'did you mean "Enter"', nil, URL, { steps = { { action = "press_key", value = "enter" } } } },
      { "cannot be combined", nil, URL, { markdown = true, get_cookies = true } },
      { "1 to 64", nil, URL, { session = "a b" } },
      { 'step 1: unknown action "clik"; did you mean "click"', nil, URL, { steps = { { action = "clik" } } } },
      { "needs a selector", nil, URL, { steps = '[{"action":"click"}]' } },
      { "from 0 to 30000", "zenrows", URL, { js_render = true, wait = 30001 } },
      { "needs premium_proxy", "zenrows", URL, { proxy_country = "us" } },
      { "screenshot needs js_render", "zenrows", URL, { screenshot = true } },
      { "leave them out", "zenrows", URL, { mode = "auto", js_render = true } },
      { "each item one of", "zenrows", URL, { outputs = { "emails", "faxes" } } },
    } do
      local _, err = client(case[2]):fetch(case[3], case[4])
      assert.same({ "invalid_request", 0, false }, { err.kind, err.attempts, err.billed })
      assert.matches(case[1], err.detail[1].msg)
    end
  end)

  it("know every plan, in any spelling", function()
    local function limit(provider, plan)
      return su.client { provider = provider, key = "k", plan = plan }:stats().limit
    end
    assert.same({ 20, 25, 200, 400 }, {
      limit(nil, "Pay-as-you-go"), limit(nil, "STARTER"), limit(nil, "business"), limit(nil, "Ultimate") })
    assert.same({ 5, 100, 200 }, {
      limit("zenrows", "Free"),
      limit("zenrows", "business"),
      limit("zenrows", "business_1K"),
      limit("zenrows", "enterprise"),
    })
  end)
end)

describe("the key", function()
  it("is in no page, error or printed client, even when the server echoes it", function()
    local sim = servers.sim()
    for _, provider in ipairs { "scrapeunblocker", "zenrows" } do
      local client = sim:client { provider = provider, retry = false }
      local page = assert(client:fetch("https://a.test/?sim_echo=1"))
      local _, err = client:fetch("https://a.test/?sim_echo=1&sim_error=unavailable")
      assert.matches(("%*"):rep(#sim.key), page.body)
      assert.matches(("%*"):rep(#sim.key), err.body)
      assert.is_nil((su.json.encode { page, err, client } .. tostring(err)):find(sim.key, 1, true))
    end
  end)

  it("is blotted out however it is escaped, and nothing else is", function()
    local client = servers.canned():client { key = "se/cret+key-42" }
    for _, spelling in ipairs {
      [[se\/cret+key-42]], [[\u0073e/cret\u002Bkey\u002d4\u0032]], [[se\\\/cret\\u002bkey-42]],
      "se%2fcret%2Bkey-42", "se&#x2F;cret&#43;key-42",
    } do
      local body = '{"detail":"%s, \\"se\\/cret+key-41\\" %s"}'
      local stars = ("*"):rep(#spelling)
      local _, err = client:fetch(servers.answer(422, "X-Echo: " .. spelling .. "\n", body:format(spelling, spelling)))
      assert.same({ body:format(stars, stars), stars }, { err.body, err.headers["x-echo"] })
      assert.equal(('%s, "se/cret+key-41" %s'):format(stars, stars), err.detail)
    end
    for _, cut_short in ipairs { "se\\", "se\\u002", "se%2", "se&#4", "se\\/cret+key-4" } do
      assert.equal(cut_short, assert(client:fetch(servers.answer(200, "", cut_short))).body)
    end
  end)

  it("is in none of a job's files when it is echoed with JSON escapes #binary", function()
    local canned, folder = servers.canned(), system.path()
    local url = servers.answer(422, "", '{"detail":"no \\u0073ecret\\u002dcanned-key here"}')
    system.check { "mkdir", folder }
    local process = canned:run { "fetch", url, "-o", folder .. "/out.jsonl", "--report", folder .. "/report" }
    assert.matches("no %*+ here", system.read(folder .. "/out.jsonl"))
    assert.is_nil(process:err():find("canned%-key"))
    assert.equal("", system.run { "grep", "-rl", "canned-key", folder }:out())
  end)

  it("follows no redirect, and goes through no proxy over plain HTTP", function()
    local sim, canned = servers.sim(), servers.canned()
    local _, err = canned:client():fetch(servers.answer(307, "Location: " .. sim.url .. "/getPageSource\n", ""))
    assert.same({ "unknown", 307 }, { err.kind, err.status })
    assert.equal(0, canned:run { "fetch", servers.answer(200, "", "a"), env = { http_proxy = sim.url } }.code)
    assert.equal(0, sim:stats().connections)
  end)
end)

describe("each", function()
  it("gives results in order of completion, and takes what is added to its list", function()
    local urls, order = { "https://a.test/slow?sim_latency=1", "https://a.test/quick", "nonsense" }, {}
    for url, page, err in servers.sim():client():each(urls) do
      order[#order + 1] = page and url:match("test/(%a+)") or err.kind
      urls[4] = "https://a.test/added"
    end
    table.sort(order, function(a, b) return a ~= "slow" and (b == "slow" or a < b) end)
    assert.same({ "added", "invalid_request", "quick", "slow" }, order)
  end)

  it("takes input lazily, and holds back for a slow reader", function()
    local taken, read = 0, 0
    local function endless()
      taken = taken + 1
      return "https://a.test/" .. taken
    end
    for _ in servers.sim():client { concurrency = 5 }:each(endless) do
      read = read + 1
      su.sleep(0.02)
      assert.at_most(12, taken - read)
      if read == 30 then
        break
      end
    end
  end)

  it("keeps the gate fed while other requests back off", function()
    local urls, served = jobs.urls(20, "sim_error=unavailable"), 0
    for index, url in ipairs(jobs.urls(50)) do
      urls[20 + index] = url
    end
    local client = servers.sim():client { concurrency = 2, retry = function() return { after = 1000 } end }
    for _, page in client:each(urls) do
      served = served + (page and 1 or 0)
      if served == 50 then
        break
      end
    end
    assert.equal(20, client:stats().retries)
  end)

  it("sends nothing more once its task is cancelled", function()
    local sim = servers.sim { limit = 2, latency = 1, spread = 0 }
    local client = sim:client { concurrency = 2 }
    local task = su.spawn(jobs.fetch_all, client, jobs.urls(100))
    system.eventually(function() return client:stats().in_flight == 2 end, 60, su.sleep)
    task:cancel()
    system.eventually(function() return client:stats().in_flight + client:stats().queued == 0 end, 60, su.sleep)
    assert.at_most(2, sim:stats().requests)
  end)
end)

describe("a provider of the user's own", function()
  it("needs only a table", function()
    local canned = servers.canned()
    local client = su.client {
      key = "secret-key", base_url = canned.url,
      provider = {
        name = "third", base_url = "https://api.third.test", key_variable = "THIRD_KEY", auth = { query = "token" },
        plans = {}, time_limit = 60, headers = {}, rules = { { status = 418, kind = "blocked" } },
        endpoints = { fetch = { method = "GET", path = "/", subject = "url", params = {} } },
      },
    }
    assert.equal("hello", client:fetch(servers.answer(200, "", "hello")).body)
    assert.equal("blocked", select(2, client:fetch(servers.answer(418, "", ""), nil, { retry = false })).kind)
  end)
end)
