-- A budget where the site sets the price, and only the API's own cap can bound it.
local servers = require "spec.support.servers"

local function fetch_all(client, patterns, count, params)
  local urls, pages = {}, 0
  for index = 1, count do
    urls[index] = patterns[index % #patterns + 1]:format(index)
  end
  for _, page, err in client:each(urls, params) do
    pages = pages + (page and 1 or 0)
    assert.equal("budget", err and err.kind or "budget")
  end
  return pages
end

describe("a budget, where the site sets the price,", function()
  local MIXED = { "https://any.test/%d", "https://www.amazon.test/%d", "https://linkedin.test/%d" }

  it("is never exceeded, and is used up to the price of one page", function()
    local sim = servers.sim { limit = 10 }
    for _, cap in ipairs { 1, 4, 29, 30, 100, 333 } do
      sim:control("reset", "")
      local client = sim:client { provider = "scraperapi", max_credits = cap, concurrency = 10 }
      fetch_all(client, MIXED, 60)
      local stats = sim:stats()
      assert.at_most(cap, stats.credits)
      assert.at_least(cap - 29, stats.credits)
      assert.same({ stats.credits, 0 }, { client:stats().credits, stats.billed_twice })
    end
  end)

  it("keeps every slot busy, and buys exactly what fits", function()
    local sim = servers.sim { limit = 10, latency = 0.03 }
    local client = sim:client { provider = "scraperapi", max_credits = 200, concurrency = 10 }
    assert.equal(40, fetch_all(client, { "https://amazon.test/%d" }, 60))
    assert.equal(10, sim:stats().peak)
  end)

  it("meets no refusal while it is ample, and sends no cap where there is no budget", function()
    local sim = servers.sim { limit = 10 }
    assert.equal(30, fetch_all(sim:client { provider = "scraperapi", max_credits = 1e4, concurrency = 10 }, MIXED, 30))
    assert.equal(0, sim:stats().invalid)
    assert(sim:client { provider = "scraperapi" }:fetch("https://amazon.test/"))
    assert.is_nil(table.remove(sim:log()).params.max_cost)
  end)

  it("never raises the user's own cap", function()
    local sim = servers.sim()
    local client = sim:client { provider = "scraperapi", max_credits = 1000, params = { max_cost = 10 } }
    assert.equal(5, assert(client:fetch("https://amazon.test/")).credits)
    assert.equal("forbidden", select(2, client:fetch("https://linkedin.test/")).kind)
    for _, call in ipairs(sim:log()) do
      assert.at_most(10, tonumber(call.params.max_cost))
    end
  end)

  it("does not pay for a try that its own cap has cut short", function()
    local sim = servers.sim { limit = 10, sites = { ["both-1.test"] = { surcharge = 20 } } }
    local client = sim:client { provider = "scrapfly", max_credits = 500, concurrency = 10 }
    assert.equal(10, fetch_all(client, { "https://both-1.test/p/%d" }, 20, { asp = true }))
    assert.equal(500, sim:stats().credits)
  end)

  it("forgets the prices of sites that it has not met for long", function()
    local caps = require("su.request.caps").new()
    local template = servers.canned():client { provider = "scraperapi" }:prepare("fetch")
    for site = 1, 20001 do
      caps:learn({ template = template, class = site }, 5)
    end
    assert.same({ 1, 5 },
      { caps:wanted({ template = template, class = 1 }, 0), caps:wanted({ template = template, class = 10001 }, 0) })
  end)

  it("has a job go on where it stopped, and a dry run say that only it bounds the bill #binary", function()
    local sim, words = servers.sim(), { "fetch", "-o", "capped.jsonl", provider = "scraperapi" }
    for index = 1, 6 do
      table.insert(words, "https://amazon.test/" .. index)
    end
    local function run(...)
      local command = { provider = "scraperapi", table.unpack(words) }
      for _, word in ipairs { ... } do
        table.insert(command, word)
      end
      return sim:run(command)
    end
    assert.matches("some sites cost more; %-%-max%-credits", run("--dry-run"):out())
    assert.same({ 4, 10 }, { run("--max-credits", 12).code, sim:stats().credits })
    assert.same({ 0, 30 }, { run("--max-credits", 100).code, sim:stats().credits })
  end)
end)
