-- A wall is not a page, no good page is taken for one, and a script's round that has lost its rows is held back.
local servers = require "spec.support.servers"
local shops = require "spec.support.shops"
local sites = require "spec.support.sites"
local system = require "spec.support.system"

describe("a wall #binary #unsanitized", function()
  local world, urls

  before_each(function()
    world = shops.start()
    urls = world:stock("b.test", 10, world:stock("a.test", 30))
    shops.list("in.txt", urls)
  end)

  local function fetch(...)
    return world:run({ "fetch", "-i", "in.txt", "-o", "out.csv", "--refresh", "20h" }, world:flags(), { ... })
  end

  for name, flags in pairs {
    ["with its pages"] = function() return {} end,
    ["without its pages"] = function() return { "--no-keep-pages" } end,
    ["in Redis"] = function() return { "--store", servers.redis().url .. "#job" } end,
  } do
    it("fails every one of its rows on the first day of a job " .. name, function()
      world.troubles["a.test"] = "wall"
      local words = system.words({ "--extract", "product" }, flags())
      for _ = 1, 2 do
        local process = fetch(table.unpack(words))
        assert.equal(3, process.code, process:err())
        assert.same({ unexpected = 30, [100] = 10 }, shops.count("out.csv"))
      end
      assert.matches('same page.*"Back in ten minutes"', shops.rows("out.csv")[urls[1]]["error.message"])
      assert.equal(40, #world:bill())
      world.troubles = {}
      assert.equal(0, fetch("--refetch-failed", table.unpack(words)).code)
      assert.equal(30, #world:bill())
    end)
  end

  for _, fields in ipairs {
    { "--extract", "product" }, { "--select", "price=.price" }, { "--select", "name=h1", "--select", "price=.price" },
  } do
    it("of two days over all shops loses no price, with " .. table.concat(fields, " "), function()
      fetch(table.unpack(fields))
      world.troubles.all = "wall"
      for _ = 1, 2 do
        world:wait(shops.DAY)
        assert.equal(3, fetch(table.unpack(fields)).code)
        assert.same({ unexpected = 40 }, shops.count("out.csv"))
      end
      assert.equal(40, #world:records("history", "out.csv"))
      world:wait(shops.DAY)
      world.troubles, world.prices[urls[1]] = {}, 50
      assert.equal(0, fetch(table.unpack(fields)).code)
      local drops = world:records("changes", "out.csv", "--when", "price<-10%")
      assert.same({ 1, urls[1], -50 }, { #drops, drops[1].url, drops[1].percent.price })
    end)
  end

  it("need not be many for a row whose page had a product", function()
    fetch("--extract", "product")
    world:wait(shops.DAY)
    world.pages[urls[1]] = "<html><h1>Page not found</h1>"
    assert.equal(3, fetch("--extract", "product").code)
    assert.matches("had a product, and now has none", shops.rows("out.csv")[urls[1]]["error.message"])
  end)

  for _, fields in ipairs { { "--extract", "product" }, { "--select", "price=.price", "--keep-going" } } do
    it("is not what products without a price are, with " .. fields[2], function()
      fetch(table.unpack(fields))
      world:wait(shops.DAY)
      for index = 1, 5 do
        world.pages[urls[index]] = ("<html><h1>Lamp a test p %d</h1><p>Ask us for a price"):format(index)
        world.pages[urls[5 + index]] = "<html><h1>Sorry</h1><p>Sold out"
        world.pages[urls[10 + index]] =
          '<script type="application/ld+json">{"@type":"Product","name":"Lamp","sku":"7"}</script><h1>Lamp</h1>'
      end
      assert.equal(0, fetch(table.unpack(fields)).code)
    end)
  end

  for name, text in pairs {
    ["tells each visitor's place in a queue"] = "<h1>Please wait</h1><p>You are number %d in the queue",
    ["has a link to what is sold out"] = '<nav><a href="/out">Sold out</a></nav><h1>Back soon</h1><!-- %d -->',
    ["calls the page unavailable"] = "<h1>Sorry</h1><p>This page is not available</p><!-- %d -->",
  } do
    it("that " .. name .. " is one", function()
      fetch("--select", "price=.price")
      world:wait(shops.DAY)
      for index = 1, 5 do
        world.pages[urls[index]] = "<html>" .. text:format(index)
      end
      assert.equal(3, fetch("--select", "price=.price").code)
      assert.same({ unexpected = 5, ["empty"] = 35 }, shops.count("out.csv"))
    end)
  end

  for _, text in ipairs { "Sold out", "We are sorry, but this product is currently unavailable in all our shops." } do
    it(("is not what the pages at the top of the list are that say %q, nor are they a mistake"):format(text), function()
      fetch("--select", "price=.price")
      world:wait(shops.DAY)
      for index = 1, 30 do
        world.pages[urls[index]] = "<html><h1>Sorry</h1><p>" .. text
      end
      local process = fetch("--select", "price=.price", "--concurrency", 1)
      assert.equal(0, process.code, process:err())
    end)
  end

  it("is not a page that --expect has passed", function()
    world.troubles["a.test"] = "wall"
    assert.equal(0, fetch("--extract", "product", "--expect", "h1").code)
  end)

  it("that a stop has left unproven does not pass as a page", function()
    world.troubles["a.test"] = "wall"
    fetch("--extract", "product", "--no-keep-pages", "--max-credits", 2)
    fetch("--extract", "product", "--no-keep-pages")
    assert.same({ unexpected = 30, [100] = 10 }, shops.count("out.csv"))
    assert.equal(40, #world:bill())
  end)

  describe("or a typo, in a script's new round,", function()
    local CRAWL = [[
      local su = require "su"
      su.crawl { start = "https://a.test/", handlers = {
        start = function(page)
          for _, link in ipairs(page:html():select("a")) do page:follow(link, "product") end
        end,
        product = function(page)
          local document = page:html()
          su.emit { url = page.url, name = document:get("h1"), price = su.price(document:get(".price")) }
        end,
      } }]]

    local function crawl(text, ...)
      return world:run(world:flags(), { "-o", "out.csv", "--refresh", "20h", ... }, system.write("crawl.lua", text))
    end

    for name, case in pairs {
      ["on the first page"] = { CRAWL, "wall", "0 good rows, and the last had 30" },
      ["that raises"] = { CRAWL:gsub("select", "selcet"), nil, "0 good rows" },
      ["that loses a column"] = { CRAWL:gsub('"%.price', '".prce'), nil, 'a value for "price" in 0 of 30 rows' },
    } do
      it(name .. ", leaves the good output and says why", function()
        crawl(CRAWL)
        world:wait(shops.DAY)
        world.troubles.all = case[2]
        local process = crawl(case[1], "-q")
        assert.equal(4, process.code)
        assert.matches(case[3], process:err(), 1, true)
        assert.same({ [100] = 30 }, shops.count("out.csv"))
        assert.same({}, world:records("changes", "out.csv"))
        world:wait(case[2] and shops.DAY or 0)
        world.troubles, world.prices[urls[1]] = {}, case[2] and 50 or 100
        assert.equal(0, crawl(CRAWL).code)
        assert.equal(case[2] and 1 or 0, #world:records("changes", "out.csv"))
      end)
    end

    it("is accepted with --keep-going, for nothing", function()
      crawl(CRAWL)
      world:wait(shops.DAY)
      for index = 6, 30 do
        world.prices[urls[index]] = nil
      end
      assert.equal(4, crawl(CRAWL).code)
      world:bill()
      assert.equal(0, crawl(CRAWL, "--keep-going").code)
      assert.same({ { [100] = 5 }, {} }, { shops.count("out.csv"), (world:bill()) })
      assert.equal(25, #world:records("changes", "out.csv"))
    end)

    it("is not what a list is that the user has shortened", function()
      local listed = CRAWL:gsub('"https://a.test/"', 'su.input "in.txt"'):gsub("start = function", "other = function")
        :gsub("product = ", "start = ")
      crawl(listed)
      world:wait(shops.DAY)
      shops.list("in.txt", { urls[1], urls[2] })
      assert.equal(0, crawl(listed).code)
      assert.same({}, world:records("changes", "out.csv"))
    end)
  end)
end)

describe("a redirect of many URLs #binary", function()
  local function fetch(target, page, ...)
    local pages = { [target:match("^[^?]*")] = { body = page }, [target] = { body = page } }
    for index = 1, 4 do
      pages["/" .. index] = sites.redirect(target)
    end
    local web = sites.start(pages)
    system.check { "sh", "-c", "rm -rf out.*" }
    local process = system.run(system.words(
      { system.bin, "fetch", "--provider", "direct", "--allow-private", "--no-robots", "--delay", 0, "-o", "out.csv" },
      { ... }, web:urls("a", 4)))
    return process.code, shops.rows("out.csv")[web:url("a/1")]["error.message"]
  end

  for _, target in ipairs { "/consent?next=1", "/account/login", "/", "/en/" } do
    it("to " .. target .. " fails them and names the place", function()
      for _, fields in ipairs { {}, { "--extract", "product" } } do
        local code, message = fetch(target, "<h1>Welcome</h1>", table.unpack(fields))
        assert.equal(3, code)
        assert.matches("redirected to http://[^/]*" .. target:match("^[^?]*") .. "$", message)
      end
    end)
  end

  it("to any place without the fields fails them", function()
    assert.equal(3, (fetch("/hello", "<h1>Welcome</h1>", "--select", "price=.price")))
  end)

  it("to one target, as short links do, gives pages", function()
    assert.equal(0, (fetch("/p/cookie-jar", "<h1>Jar</h1>")))
    assert.equal(0, (fetch("/p/cookie-jar", "<h1>Jar</h1><p class=price>$5", "--select", "price=.price")))
    assert.equal(0, (fetch("/p/cookie-jar", "<h1>Jar</h1><p>Out of stock", "--select", "price=.price")))
  end)
end)
