-- Under --refresh, no old page passes as good, and nothing from an earlier day decides today's result.
local dates = require "su.util.feed_dates"
local servers = require "spec.support.servers"
local shops = require "spec.support.shops"
local sites = require "spec.support.sites"
local system = require "spec.support.system"

local DAY, HOUR = shops.DAY, shops.HOUR

describe("on any day #binary #unsanitized", function()
  local world, urls

  before_each(function()
    world = shops.start()
    urls = world:stock("a.test", 30)
    shops.list("in.txt", urls)
  end)

  local function fetch(...)
    return world:run({ "fetch", "-i", "in.txt", "-o", "out.csv", "--refresh", "20h" }, world:flags(), { ... })
  end

  local function daily(...)
    return fetch("--extract", "product", ...)
  end

  local function script(text, ...)
    local path = system.write("script.lua", 'local su = require "su"\n' .. text)
    return world:run(world:flags(), { "-o", "out.csv", "--refresh", "20h", ... }, path)
  end

  local function next_day(price, days)
    world:wait((days or 1) * DAY)
    for url in pairs(world.prices) do
      world.prices[url] = price
    end
    world:bill()
  end

  local PRICES = [[su.crawl { start = su.input "in.txt", %s handlers = { start = function(page)
    su.emit { url = page.url, price = su.price(page:html():get(".price")) }
  end } }]]

  it("every record has the time of its page or its failure, which a later run leaves as it is", function()
    world.troubles[urls[1]] = "gone"
    daily("--cache", "cache.db")
    local first = shops.rows("out.csv")
    for _, row in pairs(first) do
      assert.matches("^%d%d%d%d%-%d%d%-%d%dT%d%d:%d%d:%d%dZ$", row.fetched_at)
      assert.at_most(60, math.abs(world:now() - dates.span(row.fetched_at)))
    end
    world:wait(3 * HOUR)
    daily("--cache", "cache.db")
    assert.same(first, shops.rows("out.csv"))
    world:run({ "fetch", "--cache", "cache.db", "-o", "cached.csv", urls[2] }, world:flags())
    assert.equal(first[urls[2]].fetched_at, shops.rows("cached.csv")[urls[2]].fetched_at)
  end)

  for _, flag in ipairs { "--keep-pages", "--no-keep-pages" } do
    it("a round that the quota stopped is not finished with its old pages, under " .. flag, function()
      world.quota = 25
      assert.equal(4, daily(flag).code)
      world.quota = nil
      next_day(50, 11)
      assert.equal(0, daily(flag).code)
      assert.same({ [50] = 30 }, shops.count("out.csv"))
      world:bill()
      assert.equal(0, daily(flag).code)
      assert.same({}, (world:bill()))
    end)

    it("a resumed round keeps its young pages, and those only while they are young, under " .. flag, function()
      daily(flag, "--max-credits", 10)
      world:wait(15 * HOUR)
      daily(flag, "--max-credits", 10)
      next_day(50, 0.3)
      assert.equal(0, daily(flag).code)
      assert.same({ [50] = 20, [100] = 10 }, shops.count("out.csv"))
      next_day(25, 0.6)
      assert.equal(0, daily(flag).code)
      assert.same({ [50] = 20, [25] = 10 }, shops.count("out.csv"))
      assert.equal(10, #world:bill())
    end)
  end

  it("a job in Redis that keeps its pages does the same", function()
    local flags = { "--store", servers.redis().url .. "#job", "--keep-pages" }
    daily("--max-credits", 10, table.unpack(flags))
    world:wait(15 * HOUR)
    daily("--max-credits", 20, table.unpack(flags)) -- the budget is the round's
    next_day(50, 0.3)
    assert.equal(0, daily(table.unpack(flags)).code)
    assert.same({ [50] = 20, [100] = 10 }, shops.count("out.csv"))
  end)

  it("a page from the cache grows old from when it was bought", function()
    world:run({ "fetch", "-i", "in.txt", "--cache", "cache.db" }, world:flags())
    next_day(50, 0.5)
    daily("--cache", "cache.db")
    assert.same({ [100] = 30 }, shops.count("out.csv"))
    next_day(50, 0.5)
    daily("--cache", "cache.db")
    assert.same({ [50] = 30 }, shops.count("out.csv"))
  end)

  it("a budget that never covers a round is named, and takes the oldest pages first", function()
    assert.matches("does not cover a round, which takes about 30 credits", daily("--max-credits", 12, "-q"):err())
    local bought = {}
    for day = 1, 5 do
      next_day(100 + day)
      assert.equal(4, daily("--max-credits", 12).code)
      for _, url in ipairs((world:bill())) do
        bought[url] = (bought[url] or 0) + 1
      end
    end
    for _, url in ipairs(urls) do
      assert.equal(2, bought[url], url)
    end
    assert.equal(12, shops.count("out.csv")[105])
  end)

  it("such a budget also comes to the pages behind a crawl's last listing", function()
    for number = 1, 3 do
      local links = { number < 3 and ('<a href="/list/%d"></a>'):format(number + 1) or nil }
      for index = 10 * number - 9, 10 * number do
        table.insert(links, 1, ('<a href="%s"></a>'):format(urls[index]))
      end
      world.pages["https://a.test/list/" .. number] = table.concat(links)
    end
    local crawl = [[su.crawl { start = "https://a.test/list/1", handlers = { start = function(page)
      if page.url:find("/p/") then su.emit { url = page.url } end
      for _, link in ipairs(page:html():select("a")) do page:follow(link) end
    end } }]]
    assert.equal(0, script(crawl).code)
    local bought = {}
    for day = 1, 5 do
      next_day(day)
      assert.equal(4, script(crawl, "--max-credits", 12).code)
      for _, url in ipairs((world:bill())) do
        bought[url] = true
      end
    end
    for _, url in ipairs(urls) do
      assert.is_true(bought[url], url)
    end
  end)

  it("a limit on pages gives new prices each day, in a recipe and as a flag", function()
    for _, run in ipairs {
      function() return script(PRICES:format("max_pages = 10,")) end,
      function() return daily("--max-pages", 10) end,
    } do
      for day = 1, 3 do
        next_day(day)
        assert.equal(0, run().code)
        assert.same({ [day] = 10 }, shops.count("out.csv"))
      end
      system.check { "sh", "-c", "rm -r out.*" }
    end
  end)

  it("a run that leaves an old output in place does not end with 0 or 3", function()
    daily()
    next_day(50)
    assert.equal(4, daily("--max-pages", 10).code)
    next_day(50)
    world.troubles.all = "gone"
    local process = daily()
    assert.equal(4, process.code)
    assert.matches("out.csv stays as it was: no page has come", process:err())
    assert.same({ [100] = 30 }, shops.count("out.csv"))
  end)

  for name, jump in pairs { ahead = 365 * DAY, behind = -365 * DAY } do
    it(("a clock that was a year %s for one run stops no round"):format(name), function()
      daily("--cache", "cache.db")
      next_day(90)
      world:wait(jump)
      daily("--cache", "cache.db")
      world:wait(-jump)
      for _, price in ipairs { 80, 70 } do
        next_day(price)
        assert.equal(0, daily("--cache", "cache.db").code)
        assert.same({ [price] = 30 }, shops.count("out.csv"))
      end
      assert.same({ price = 80 }, world:records("changes", "out.csv", "--since", "12h")[1].old)
    end)
  end

  it("a lastmod that never moves is trusted only where the recipe asks, and only for so long", function()
    world.pages["https://a.test/sitemap.xml"] =
      ("<urlset><url><loc>%s</loc><lastmod>2020-01-01</lastmod></url></urlset>"):format(urls[1])
    for _, case in ipairs { { "{}", { 1, 2, 3, 4 } }, { '{ trust_lastmod = "60h" }', { 1, 1, 1, 4 } } } do
      local start = ('su.sitemap("https://a.test/sitemap.xml", %s)'):format(case[1])
      for day, price in ipairs(case[2]) do
        next_day(day)
        assert.equal(0, script((PRICES:format(""):gsub('su.input "in.txt"', start))).code)
        assert.same({ [price] = 1 }, shops.count("out.csv"))
      end
      system.check { "sh", "-c", "rm -r out.*" }
    end
  end)

  it("a mistake that stopped one day does not stop the next", function()
    shops.list("in.txt", world:stock("a.test", 100)) -- so many that some are left when the mistake shows
    world.troubles.all = "wall"
    assert.equal(4, fetch("--select", "price=.price").code)
    world.troubles.all = nil
    next_day(50)
    assert.equal(0, fetch("--select", "price=.price").code)
    assert.equal("$50.00", (require("su").rows(system.path("out.csv"))()).price)
  end)

  it("one dead site does not keep `each` from its rounds", function()
    shops.list("in.txt", world:stock("dead.test", 25, urls))
    world.troubles["dead.test"] = "blocked"
    for day = 1, 3 do
      next_day(day)
      assert.equal(3, script([[
        local urls = {}
        for row in su.input "in.txt" do urls[#urls + 1] = row.url end
        for url, page in su.client():each(urls) do
          if page then su.emit { url = url, price = su.price(page:html():get(".price")) } end
        end]]).code)
      assert.same({ [day] = 30 }, shops.count("out.csv"))
    end
  end)

  describe("crawls that add up in one output", function()
    local SCRIPT = [[local su = require "su"
      for index = 2, #arg do
        local result = su.crawl { output = "all.csv", refresh = arg[1], start = arg[index], handlers = {
          start = function(page)
            for _, link in ipairs(page:html():select("a")) do page:follow(link, "product") end
          end,
          product = function(page) su.emit { url = page.url, price = su.price(page:html():get(".price")) } end,
        } }
        if result.stopped then break end
      end]]

    local function crawl(age, names)
      world:wait(DAY)
      local starts = {}
      for site in names:gmatch("%a+") do
        table.insert(starts, ("https://%s.test/"):format(site))
      end
      return world:run(world:flags(), { system.write("all.lua", SCRIPT), age }, starts)
    end

    before_each(function()
      world:stock("small.test", 2)
      world:stock("large.test", 12)
    end)

    for _, age in ipairs { "20h", "0s" } do
      it("share one round of " .. age .. ", and are not taken for a loss before the last has come", function()
        for _ = 1, 3 do
          local process = crawl(age, "small large")
          assert.same({ 0, { [100] = 14 }, 16 }, { process.code, shops.count("all.csv"), #world:bill() })
          assert.not_matches("stays as it was", process:err())
          assert.same({}, world:records("changes", "all.csv"))
        end
        assert.same({ [100] = 14 }, shops.count("all.previous.csv"))
      end)
    end

    it("are a loss if the rest does not come", function()
      crawl("20h", "small large")
      for _ = 1, 2 do
        local process = crawl("20h", "small")
        assert.same({ 4, { [100] = 14 } }, { process.code, shops.count("all.csv") })
        assert.matches("2 good rows, and the last had 14", process:err())
      end
    end)

    it("have no rows taken for removed because a stop has kept their crawl from its end", function()
      crawl("20h", "large small")
      world.quota = 13
      assert.equal(4, crawl("20h", "large small").code)
      assert.same({}, world:records("changes", "all.csv"))
      world.quota, world.prices["https://small.test/p/1"] = nil, nil
      crawl("20h", "large small")
      local records = world:records("changes", "all.csv")
      assert.same({ 1, "removed" }, { #records, records[1].change })
    end)
  end)

  it("the simulator is refused when a round is due, and begins none", function()
    daily()
    next_day(50)
    local process = daily("--sim")
    assert.equal(2, process.code)
    assert.matches("holds pages from the real API", process:err())
    assert.matches("^30 done", world:run("status", "out.csv"):out())
  end)

  it("the hint of a billed failure names the flag that sends it again", function()
    world.troubles[urls[1]] = "billed 503"
    local flag = daily():err():match("asks again only with (%S+),")
    world.troubles = {}
    assert.equal(3, daily().code)
    assert.equal(0, daily(flag).code)
  end)
end)

describe("a 304 #binary", function()
  it("counts only from the URL that gave the page", function()
    local function page(price)
      return { head = "Last-Modified: Mon, 01 Jan 2024 00:00:00 GMT\n", body = "<p>" .. price }
    end
    local web = sites.start {
      ["/p/1"] = { sites.redirect("/kettle.html"), sites.redirect("/kettle.html"), sites.redirect("/sold-out.html") },
      ["/kettle.html"] = { page(100), { status = 304, body = "" } },
      ["/sold-out.html"] = page("gone"),
    }
    for _, text in ipairs { "100", "100", "gone" } do
      system.check {
        system.bin, "fetch", "--provider", "direct", "--allow-private", "--no-robots", "--delay", 0, "--refresh", "0s",
        "--select", "text=p", "-o", "out.csv", web:url("a/p/1"),
      }
      assert.equal(text, shops.rows("out.csv")[web:url("a/p/1")].text)
    end
    local asked = {}
    for _, request in ipairs(web:log()) do
      asked[#asked + 1] = request.headers["if-modified-since"] and request.path
    end
    assert.same({ "/kettle.html" }, asked)
  end)
end)
