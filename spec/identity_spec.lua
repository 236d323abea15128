-- When two URLs are one page, and what a crawl buys for the links that it follows.
local identity = require "su.request.identity"
local servers = require "spec.support.servers"
local su = require "su"
local system = require "spec.support.system"

describe("a URL's identity", function()
  it("ignores what cannot matter", function()
    for url, expected in pairs {
      ["https://shop.test/p#reviews"] = "https://shop.test/p",
      ["https://shop.test/p?a=1#"] = "https://shop.test/p?a=1",
      ["HTTPS://Shop.TEST/P"] = "https://shop.test/P",
      ["https://shop.test:443/p"] = "https://shop.test/p",
      ["http://shop.test:080/p"] = "http://shop.test/p",
      ["http://shop.test:/p"] = "http://shop.test/p",
      ["https://[::1]:443"] = "https://[::1]/",
      ["https://shop.test"] = "https://shop.test/",
      ["https://shop.test?a"] = "https://shop.test/?a",
      ["https://shop.test/caf%c3%a9"] = "https://shop.test/caf%C3%A9",
      ["https://shop.test/café?q=a b"] = "https://shop.test/caf%C3%A9?q=a%20b",
      ["https://shop.test/%7Ea%2db%41"] = "https://shop.test/~a-bA",
      ["https://BÜCHER.test/"] = "https://xn--bcher-kva.test/",
      ["https://faß.test/"] = "https://xn--fa-hia.test/",
      ["https://Ann:Pw@Shop.test/"] = "https://Ann:Pw@shop.test/",
    } do
      assert.equal(expected, identity.of_url(url))
      assert.equal(expected, identity.of_url(expected))
    end
  end)

  it("merges nothing that may differ", function()
    local seen = {}
    for _, rest in ipairs {
      "/a", "/a/", "/A", "//a", "/a%2Fb", "/a/b", "/a/./b", "/a?", "/a?x=1&y=2", "/a?y=2&x=1", "/a?x=1%26y=2",
      "/a?x=a+b", "/a?x=a%20b", "/a?x=a%2Bb", "/a?utm_source=x", "/a%3F", "/a%23b", "/%25", "/%2%35", "/%",
      "/#/a", "/#/b", "/#!a", "/", ":80/", ":8443/", "./",
    } do
      local name = identity.of_url("https://shop.test" .. rest)
      assert.is_nil(seen[name], rest)
      seen[name] = true
    end
  end)

  it("ignores the order of names and tracking in a link, but not the order of one name's values", function()
    for url, expected in pairs {
      ["https://a.test/p?b=2&a=1"] = "https://a.test/p?a=1&b=2",
      ["https://a.test/p?a=1&UTM_Source=x&gclid=y&fbclid=z#top"] = "https://a.test/p?a=1",
      ["https://a.test/p?utm_medium=x#/route"] = "https://a.test/p#/route",
      ["https://a.test/p?s=2&a&s=1"] = "https://a.test/p?a&s=2&s=1",
      ["https://a.test/p?ref=x&utm=1"] = "https://a.test/p?ref=x&utm=1",
      ["https://a.test/#/p?b=2&a=1"] = "https://a.test/#/p?b=2&a=1",
    } do
      assert.equal(expected, identity.of_link(url))
    end
  end)

  it("lets a retry adopt an attempt that spelt it otherwise", function()
    local sim = servers.sim { latency = 0.3, spread = 0 }
    local client = sim:client { retry = false }
    assert.equal("timeout", select(2, client:fetch("https://a.test", nil, { timeout = 0.05 })).kind)
    assert(client:fetch("https://A.test/#top"))
    assert.equal(1, sim:stats().requests)
  end)
end)

describe("following links", function()
  -- Returns the URLs that were bought after the start.
  local function follow(targets, recipe)
    local sim, bought = servers.sim(), {}
    recipe = recipe or {}
    recipe.client, recipe.start = sim:client(), recipe.start or "https://a.test"
    recipe.handlers = { start = function(page)
      for _, target in ipairs(page.depth == 0 and targets or {}) do
        page:follow(target)
      end
    end }
    assert.equal(0, su.crawl(recipe).failed)
    for index, request in ipairs(sim:log()) do
      bought[index] = request.params.url
    end
    table.remove(bought, 1)
    table.sort(bought)
    return bought
  end

  it("buys each page once", function()
    assert.same({ "https://a.test/p" }, follow { "#", "#top", "/", "/p", "/p#reviews", " https://a.test/p \n" })
    assert.same({ "https://a.test/#/a", "https://a.test/#/b" }, follow { "/#/a", "/#/b" })
    assert.same({ "https://a.test/caf%c3%a9" }, follow { "/caf%c3%a9", "/caf%C3%A9", "/café" })
    assert.same({ "https://a.test/p?b=2&a=1" }, follow { "/p?b=2&a=1", "/p?a=1&b=2", "/p?a=1&b=2&utm_source=x" })
    assert.same({}, follow({ "?a=1&b=2", "?b=2&a=1" }, { start = "https://a.test/?b=2&a=1&gclid=x" }))
    assert.same({ "https://a.test/p" }, follow { su.json.null, false, "https://a.test/p " })
  end)

  it("asks the recipe's canonical", function()
    local function canonical(url) return url:match("^(.*/p/%d+)") end
    assert.same(
      { "https://a.test/p/1-mug", "https://a.test/p/2", "https://a.test/q" },
      follow({ "/p/1-mug", "/p/1-cup", "/p/2", "/q" }, { canonical = canonical })
    )
  end)

  it("understands a site however it is written, or refuses it", function()
    local targets = { "https://shop.test/", "https://www.shop.test:8443/", "https://xn--bcher-kva.test/" }
    for site, expected in pairs {
      ["https://Shop.test/"] = { targets[1], targets[2] },
      ["*.shop.test"] = { targets[1], targets[2] },
      ["shop.test:8443"] = { targets[2] },
      ["bücher.test"] = { targets[3] },
    } do
      assert.same(expected, follow(targets, { hosts = { site } }))
    end
    for _, hosts in ipairs { { "https://shop.test/sale" }, { "" }, { 5 }, { ["shop.test"] = true } } do
      assert.error_matches(function() follow(targets, { hosts = hosts }) end, "hosts takes names of sites")
    end
  end)

  describe("on a given page", function()
    local client

    before_each(function()
      client = servers.canned():client()
    end)

    it("resolves a string against <base>, whether or not the handler parses", function()
      local target = servers.answer(200, "", "")
      local folder, name = target:match("(.*/)(.*)")
      local start = servers.answer(200, "X-Destination-Url: https://a.test/a/b\n", ('<base href="%s">'):format(folder))
      for _, parses in ipairs { true, false } do
        local reached
        su.crawl { client = client, start = start, handlers = {
          start = function(page) page:follow(parses and page:html() and name or name, "next") end,
          next = function(page) reached = page.url end,
        } }
        assert.equal(target, reached)
      end
    end)

    it("counts a redirect's target as seen", function()
      local home = servers.answer(200, "", "")
      local start = servers.answer(200, "X-Destination-Url: " .. home .. "\n", "")
      assert.equal(1, su.crawl { client = client, start = start, handlers = {
        start = function(page) page:follow(home) end,
      } }.done)
    end)

    it("runs no handler on a link that a redirect led off its sites", function()
      local away, handled = "X-Destination-Url: https://other.test/\n", {}
      local start, link = servers.answer(200, away, ""), servers.answer(200, away, "")
      su.crawl { client = client, start = start, hosts = { "canned.test" }, handlers = { start = function(page)
        table.insert(handled, page.url)
        assert.is_true(page:follow(link))
      end } }
      assert.same({ start }, handled)
    end)
  end)

  it("finds the kept pages after canonical is added or taken away", function()
    local sim, store = servers.sim(), system.path()
    local function canonical(url) return (url:gsub("%-.*", "")) end
    for _, step in ipairs { { "1-a" }, { "1-a", canonical }, { "2-a", canonical }, { "2-a" } } do
      local recipe = { client = sim:client(), store = store, start = "https://a.test/" .. step[1], canonical = step[2] }
      recipe.handlers = { start = function() end }
      assert.equal(1, su.crawl(recipe).done)
    end
    assert.equal(2, sim:stats().billed)
  end)
end)
