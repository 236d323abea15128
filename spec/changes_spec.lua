-- su-lua history, su-lua changes, and what --report shows of them.
local dates = require "su.util.feed_dates"
local servers = require "spec.support.servers"
local shops = require "spec.support.shops"
local system = require "spec.support.system"

describe("a job's history #binary #unsanitized", function()
  local world, urls

  local function write_input(note)
    local lines = { "sku,url,note" }
    for index, url in ipairs(urls) do
      lines[#lines + 1] = ("00%d,%s,%s"):format(index, url, note)
    end
    shops.list("in.csv", lines)
  end

  before_each(function()
    world = shops.start()
    urls = world:stock("a.test", 5)
    write_input("mine")
  end)

  local function fetch(...)
    world:wait(shops.DAY)
    return world:run({ "fetch", "-i", "in.csv", "-o", "out.csv", "--refresh", "20h" }, world:flags(), { ... })
  end

  local function daily(price, ...)
    world.prices[urls[1]] = price
    return fetch("--extract", "product", ...)
  end

  local function changes(...)
    local found = {}
    for index, record in ipairs(world:records("changes", "out.csv", ...)) do
      found[index] = ("%s %s"):format(record.change, (record.url or ""):match("%d*$"))
    end
    return table.concat(found, ", ")
  end

  local function prices(...)
    local found = {}
    for index, record in ipairs(world:records("history", ...)) do
      found[index] = record.price
    end
    return found
  end

  local function days_ago(text)
    return math.floor((world:now() - dates.span(text)) / shops.DAY + 0.5)
  end

  it("reports a drop across a failed day, with the input's columns, both dates and the percentage", function()
    daily(100)
    assert.equal("", changes())
    daily(100)
    world.troubles[urls[1]] = "blocked"
    daily(100)
    assert.equal("failed 1", changes())
    world.troubles = {}
    daily(50)
    local record = world:records("changes", "out.csv")[1]
    record.fetched_at, record.old_fetched_at = days_ago(record.fetched_at), days_ago(record.old_fetched_at)
    assert.same({
      change = "changed", url = urls[1], name = "Lamp a test p 1", input_sku = "001", note = "mine",
      old = { price = 100 }, new = { price = 50 }, percent = { price = -50 }, old_fetched_at = 2, fetched_at = 0,
    }, record)
    daily(50)
    assert.equal("", changes())
  end)

  it("reports a drop across a day on which the product was sold out and had no price", function()
    daily(100)
    world.pages[urls[1]] = [[<script type="application/ld+json">{"@type":"Product","name":"Lamp a test p 1",
      "offers":{"availability":"https://schema.org/OutOfStock"}}</script><h1>Lamp a test p 1</h1>]]
    assert.equal(0, daily(100).code)
    assert.equal("", changes("--when", "price<-10%"))
    world.pages = {}
    daily(50)
    local record = world:records("changes", "out.csv", "--when", "price<-10%")[1]
    assert.same({ 100, 50, -50, 2 },
      { record.old.price, record.new.price, record.percent.price, days_ago(record.old_fetched_at) })
  end)

  it("tells of a dead link once, though it fails in another way in between", function()
    daily(100)
    for day, trouble in ipairs { "gone", "blocked", "gone" } do
      world.troubles[urls[1]] = trouble
      daily(100)
      assert.equal(day == 1 and "failed 1" or "", changes())
    end
  end)

  it("takes the user's own edits for no news, and a dead link for news once", function()
    daily(100)
    world.troubles[urls[2]] = "gone"
    daily(100)
    assert.equal("failed 2", changes())
    world:stock("b.test", 1, urls)
    table.remove(urls, 3)
    write_input("edited")
    daily(100, "--select", "heading=h1")
    assert.equal("", changes())
    daily(100, "--select", "heading=.price")
    assert.equal("", changes())
    world.troubles = {}
    daily(100, "--select", "heading=.price")
    assert.equal("recovered 2", changes())
  end)

  it("has one record for each set of values, through failures, --fresh and a deleted output", function()
    for _, price in ipairs { 100, 100, 90, false, 90, 100 } do
      world.troubles[urls[1]] = not price and "blocked" or nil
      daily(price or 0)
    end
    daily(80, "--fresh")
    system.check { "rm", "out.csv" }
    daily(70)
    assert.same({ 100, 90, 100, 80, 70 }, prices("out.csv", urls[1] .. "#top"))
    assert.equal(5, days_ago(world:records("history", "out.csv", urls[1])[2].fetched_at))
    assert.equal(0, world:run("history", "out.csv", "-o", "history.xlsx").code)
    assert.equal(0, world:run("history", "out.csv", "-o", "history.xlsx").code)
    local _, columns = require("su").rows(system.path("history.xlsx"))
    assert.equal("url input_sku note fetched_at name price", table.concat(columns, " ", 1, 6))
    assert.matches("has no row for", world:run("history", "out.csv", "https://a.test/p/9"):err())
    for _, output in ipairs { "out.csv", "out.previous.csv", "in.csv" } do
      assert.equal(2, world:run("history", "out.csv", "-o", output).code)
    end
  end)

  it("does not grow on days without a change", function()
    local function entries()
      local database = require("su.util.database").connect(system.path("out.csv.job/state.db"), "job")
      local count = database:value("SELECT count(*) FROM entries")
      database:close()
      return count
    end
    daily(100)
    local first = entries()
    daily(100)
    daily(100)
    assert.equal(first, entries())
  end)

  it("keeps simulated values apart", function()
    daily(100, "--sim")
    daily(90, "--fresh")
    assert.same({ 90 }, prices("out.csv", urls[1]))
  end)

  it("is kept in Redis too, with no output", function()
    local store = servers.redis().url .. "#job"
    for _, price in ipairs { 100, 90 } do
      world.prices[urls[1]] = price
      world:wait(shops.DAY)
      local process = world:run("fetch", "-i", "in.csv", "--extract", "product", "--refresh", "20h", "--store", store)
      assert.same({ 0, "" }, { process.code, process:out() })
    end
    assert.same({ 100, 90 }, prices(store, urls[1]))
    assert.equal(1, #world:records("changes", store))
  end)

  it("tells of a changed body by its digest, from the first --refresh on", function()
    world:run({ "fetch", "-i", "in.csv", "-o", "out.csv" }, world:flags())
    world.prices[urls[1]] = 50
    fetch()
    assert.equal("changed 1", changes())
    assert.matches("^%d+ bytes with the digest %x+$", world:records("changes", "out.csv")[1].new.body)
  end)

  it("tells nothing while a round is under way, and all of it afterwards", function()
    daily(100)
    daily(90)
    daily(80, "--max-credits", 3)
    assert.equal("", changes())
    assert.matches("is not whole", world:run("changes", "out.csv"):err())
    assert.equal("changed 1", changes("--since", "1h"))
    daily(80)
    assert.same({ price = 90 }, world:records("changes", "out.csv")[1].old)
  end)

  it("looks back as far as --since says", function()
    for _, price in ipairs { 100, 90, 80, 80 } do
      daily(price)
    end
    assert.equal("", changes("--since", "12h"))
    assert.same({ price = 90 }, world:records("changes", "out.csv", "--since", "36h")[1].old)
    assert.same({ price = 100 }, world:records("changes", "out.csv", "--since", "1w")[1].old)
    assert.equal("changed 1", changes("--since", "1w"))
  end)

  it("filters by rules, and prints nothing with -q if none matches", function()
    daily(100)
    world.prices[urls[2]], world.prices[urls[3]], world.troubles[urls[4]] = 95, 110, "gone"
    daily(45)
    for rule, expected in pairs {
      ["price<-10%"] = "changed 1", ["price>+5%"] = "changed 3", ["price<50"] = "changed 1", availability = "",
      ["Price <= -5 %"] = "changed 1, changed 2", price = "changed 1, changed 2, changed 3", ["price>10%"] = "",
    } do
      assert.equal(expected, changes("--when", rule), rule)
    end
    assert.equal("changed 1, changed 3", changes("--when", "price<50", "--when", "price>100"))
    local process = world:run("changes", "out.csv", "-q", "--when", "price<1")
    assert.same({ 0, "", "" }, { process.code, process:out(), process:err() })
    for rule, cause in pairs {
      ["prce<50"] = 'did you mean "price"', ["price<10%"] = "price<-10%", ["price=5"] = "= is not one of",
      ["price<abc"] = '"abc" is not a number', ["<5"] = "names no field", ["name<5"] = "name holds no numbers",
      ["price<"] = "has no number", ["price<49,90"] = "such as 49.90", ["price<-10"] = "must be a percentage",
    } do
      process = world:run("changes", "out.csv", "-q", "--when", rule)
      assert.equal(2, process.code, rule)
      assert.matches(cause, process:err(), 1, true)
    end
  end)

  it("is shown by --report, as text", function()
    daily(100)
    world.troubles[urls[2]] = "blocked"
    world.pages[urls[1]] = [[<script type="application/ld+json">{"@type":"Product","name":"a <b c",
      "offers":{"price":50,"priceCurrency":"USD"}}</script>]]
    daily(100, "--report", "report.html")
    local report = require("su").html.parse(system.read(system.path("report.html")))
    assert.equal("a <b c " .. urls[1] .. " 100 50 -50.0%", report:get("tr:has(svg.spark)"))
    assert.matches("^M4.0 4.0H[%d.]+V28.0H", report:get("svg.spark path", "d"))
    assert.matches("a.test 1 blocked", report:get('h2:contains("Sites that failed") + table'))
  end)

  describe("of a script", function()
    local function run(handler)
      world:wait(shops.DAY)
      local text = ([[local su = require "su"
        su.crawl { start = "https://a.test/", handlers = { start = function(page) %s end } }]]):format(handler)
      return world:run(world:flags(), { "-o", "out.csv", "--refresh", "20h" }, system.write("script.lua", text))
    end

    local FOLLOWING = [[
      if page.depth > 0 then return su.emit { url = page.url, price = page:html():get(".price") } end
      for _, link in ipairs(page:html():select("a")) do page:follow(link) end]]

    it("has what a site adds, removes and fails on, whichever anchor leads to a page", function()
      run(FOLLOWING)
      run(FOLLOWING)
      assert.equal("", changes())
      assert.equal("", world:run("diff", "out.previous.csv", "out.csv"):out())
      world.prices[urls[1]], world.prices[urls[2]], world.prices["https://a.test/p/6"] = 50, nil, 1
      world.troubles[urls[3]] = "blocked"
      run(FOLLOWING)
      local found = {}
      for _, record in ipairs(world:records("changes", "out.csv")) do
        found[record.url:match("%d+$")] = record.change .. " " .. (record.percent and record.percent.price or "")
      end
      assert.same({ ["1"] = "changed -50", ["2"] = "removed ", ["3"] = "failed ", ["6"] = "added " }, found)
    end)

    it("begins with what a run without --refresh has written", function()
      local script = system.write("once.lua", [[local su = require "su"
        su.emit { url = arg[1], price = su.price(su.client():fetch(arg[1]):html():get(".price")) }]])
      for index, flags in ipairs { {}, { "--fresh" }, { "--refresh", "20h" } } do
        world:wait(shops.DAY)
        world.prices[urls[1]] = 100 - index
        assert.equal(0, world:run(world:flags(), { "-o", "out.csv" }, flags, { script, urls[1] }).code)
        assert.equal(index, #prices("out.csv"))
        assert.equal(index > 1 and "changed 1" or "", changes())
      end
      assert.same({ 99, 98, 97 }, prices("out.csv"))
    end)

    it("does not take the rows behind a failed listing for removed", function()
      world.pages["https://a.test/"] = '<a href="/p/1"></a><a href="/p/2"></a><a href="/p/3"></a><a href="/more"></a>'
      world.pages["https://a.test/more"] = '<a href="/p/4"></a>'
      local handler = FOLLOWING:gsub("page.depth > 0", 'page.url:find("/p/")')
      run(handler)
      world.troubles["https://a.test/more"] = "down"
      run(handler)
      assert.equal("failed ", changes())
      for _, trouble in ipairs { false, "down", "blocked" } do
        world.troubles["https://a.test/more"] = trouble or nil
        run(handler)
        assert.not_matches("removed", changes())
      end
      world.troubles = {}
      run(handler)
      assert.equal("", changes())
    end)

    it("takes no row of a failed listing for removed, if that gives several", function()
      local handler = [[if page.depth == 0 then page:follow("/more") end
        for _, item in ipairs(page:html():select("li")) do su.emit { url = "https://a.test/p/" .. item:text() } end]]
      world.pages["https://a.test/"], world.pages["https://a.test/more"] = "<li>1<li>2<li>3", "<li>4<li>5"
      for _, trouble in ipairs { false, "down", "down", false } do
        world.troubles["https://a.test/more"] = trouble or nil
        run(handler)
        assert.not_matches("removed", changes())
        assert.not_matches("added", changes())
      end
    end)

    it("takes a record that only notes its page's error for a failure", function()
      local script = system.write("each.lua", [[local su = require "su"
        for url, page, err in su.client():each { table.unpack(arg) } do
          su.emit { url = url, price = page and su.price(page:html():get(".price")), error = err and err.kind }
        end]])
      for day, expected in ipairs { "", "failed 1", "changed 1" } do
        world:wait(shops.DAY)
        world.troubles[urls[1]], world.prices[urls[1]] = day == 2 and "blocked" or nil, day == 3 and 50 or 100
        world:run(world:flags(), { "-o", "out.csv", "--refresh", "20h", script }, urls)
        assert.equal(expected, changes())
      end
      assert.same({ price = -50 }, world:records("changes", "out.csv")[1].percent)
    end)

    it("pairs the rows of one page by what they say, when they have no URL and change places", function()
      local handler = [[for _, item in ipairs(page:html():select("li")) do
        su.emit { model = item:attr("id"), cost = tonumber(item:text()) } end]]
      world.pages["https://a.test/"] = "<li id=a>10<li id=b>20<li id=c>30"
      run(handler)
      world.pages["https://a.test/"] = "<li id=d>5<li id=c>15<li id=a>10"
      run(handler)
      local found = {}
      for _, record in ipairs(world:records("changes", "out.csv")) do
        found[record.change] = { (record.old or {}).cost or false, (record.new or {}).cost or false, record.model }
      end
      assert.same({ added = { false, 5 }, changed = { 30, 15, "c" }, removed = { 20, false } }, found)
      assert.is_nil(world:records("changes", "out.csv", "--when", "cost<0%", "--ignore", "model")[1].model)
      assert.equal(2, world:run("changes", "out.csv", "--ignore", "mode").code)
    end)

    it("knows the page of a record from `each` by any field, so that a dead link is news once", function()
      local script = system.write("each.lua", [[local su = require "su"
        for url, page in su.client():each { table.unpack(arg) } do
          if page then su.emit { link = url, cost = page:html():get(".price") } end
        end]])
      for day, expected in ipairs { "", "changed 1, failed 2", "", "" } do
        world:wait(shops.DAY)
        world:run(world:flags(), { "-o", "out.csv", "--refresh", "20h", script }, urls)
        local found = {}
        for change in changes():gmatch("%l+ %d*") do
          table.insert(found, change)
        end
        table.sort(found)
        assert.equal(expected, table.concat(found, ", "), day)
        world.prices[urls[1]], world.prices[urls[2]] = 50, nil
      end
    end)
  end)
end)

describe("diff #binary", function()
  it("takes a URL with another anchor for the same row", function()
    local old = system.write("old.csv", "url,title\nhttps://a.test/os.html#a,os\n")
    local new = system.write("new.csv", "url,title\nhttps://a.test/os.html#b,os\n")
    assert.equal("", system.check { system.bin, "diff", old, new })
  end)
end)
