-- Bad URLs hold up nothing, and a real outage is still a pause. The patience is the default unless a test gives one.
local shops = require "spec.support.shops"
local system = require "spec.support.system"

describe("bad URLs #binary #unsanitized", function()
  local world

  before_each(function()
    world = shops.start()
  end)

  local function bad(trouble, sites, each)
    local urls = {}
    for site = 1, sites do
      world:stock(("bad%d.test"):format(site), each, urls)
      world.troubles[("bad%d.test"):format(site)] = trouble
    end
    return urls
  end

  local function words(...)
    return system.words({ "fetch", "-i", "in.txt", "--extract", "product", "-o", "out.csv", "--concurrency", 10 },
      { "--policy", world.hasty, ... })
  end

  local function daily(...)
    return world:run(words("--refresh", "20h", ...))
  end

  for _, case in ipairs {
    { "slow", "timeout", 5, 6 }, { "broken", "unavailable", 5, 6 }, { "blocked", "blocked", 200, 1 },
    { "down", "target_down", 50, 2 },
  } do
    for _, place in ipairs { "first", "last" } do
      it(("that are %s on %d sites, %s in the list, hold up no page"):format(case[1], case[3], place), function()
        local good, failing = world:stock("a.test", 100), bad(case[1], case[3], case[4])
        shops.list("in.txt", place == "first" and system.words(failing, good) or system.words(good, failing))
        for _ = 1, 2 do
          assert.equal(3, daily().code)
          assert.same({ [100] = 100, [case[2]] = #failing }, shops.count("out.csv"))
          assert.equal(100, #world:bill())
          world:wait(shops.DAY)
        end
      end)
    end
  end

  it("that stand before the good ones of their own site hold up no page", function()
    local urls = world:stock("a.test", 120)
    for index = 1, 60 do
      world.troubles[urls[index]] = "blocked"
    end
    shops.list("in.txt", urls)
    assert.equal(3, daily().code)
    assert.same({ [100] = 60, blocked = 60 }, shops.count("out.csv"))
  end)

  it("on hundreds of sites that time out are got past", function()
    shops.list("in.txt", system.words(bad("slow", 300, 1), world:stock("a.test", 100)))
    assert.equal(3, daily().code)
    assert.same({ [100] = 100, timeout = 300 }, shops.count("out.csv"))
  end)

  it("that are all that a stop has left do not pause the next run", function()
    shops.list("in.txt", system.words(world:stock("a.test", 100), bad("slow", 5, 6)))
    daily("--max-pages", 100)
    assert.equal(3, daily("--patience", 1).code)
    assert.same({ [100] = 100, timeout = 30 }, shops.count("out.csv"))
  end)

  it("that are known get one try from a rerun, and keep their rows", function()
    shops.list("in.txt", system.words(world:stock("a.test", 10), bad("blocked", 50, 2)))
    world:run(words())
    world:bill()
    assert.equal(3, world:run("fetch", "-i", "in.txt", "--extract", "product", "-o", "out.csv").code)
    assert.same({ {}, 100 }, { world:bill() })
    assert.same({ [100] = 10, blocked = 100 }, shops.count("out.csv"))
    world:run(words("--retry-failed"))
    assert.same({ {}, 500 }, { world:bill() })
  end)

  it("that look like an outage stop one run at most", function()
    local urls, failing = {}, {}
    for site = 1, 5 do
      for index, url in ipairs(world:stock(("shop%d.test"):format(site), 16)) do
        table.insert(index <= 10 and urls or failing, url)
        world.troubles[url] = index > 10 and "broken" or nil
      end
    end
    shops.list("in.txt", system.words(urls, failing))
    assert.equal(4, daily("--patience", 1).code)
    for _ = 1, 2 do
      world:wait(shops.DAY)
      assert.equal(3, daily("--patience", 1).code)
      assert.same({ [100] = 50, unavailable = 30 }, shops.count("out.csv"))
    end
  end)

  it("pause no other process", function()
    local good = world:stock("a.test", 1)
    shops.list("in.txt", bad("broken", 10, 6))
    local stuck = world:start(words())
    system.eventually(function() return stuck:err():find("waiting for bad") end)
    local once = system.write(nil, "return false")
    assert.equal(0, world:run("fetch", "--concurrency", 10, "--policy", once, good[1]).code)
  end)

  for _, trouble in ipairs { "outage", "broken" } do
    it(("are not what an API is that answers %s for all: that uses up no tries"):format(trouble), function()
      local urls = {}
      for site = 1, 20 do
        world:stock(("shop%d.test"):format(site), 10, urls)
      end
      shops.list("in.txt", urls)
      world.troubles.all = trouble
      local process = daily("--patience", 2)
      assert.equal(4, process.code)
      assert.matches("gave up waiting for the API", process:err())
      assert.at_most(100, select(2, world:bill()))
      world.troubles.all = nil
      assert.equal(0, daily().code)
      assert.same({ [100] = 200 }, shops.count("out.csv"))
    end)
  end
end)
