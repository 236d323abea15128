local jobs = require "spec.support.jobs"
local servers = require "spec.support.servers"
local su = require "su"
local system = require "spec.support.system"

local STORES = {
  sqlite = function() return system.path() end,
  redis = function() return servers.redis().url .. "#job" end,
}

local function emit_url(page)
  su.emit { url = page.url }
end

local function quietly(work)
  local reports = {}
  su.attach { report = function(message) reports[#reports + 1] = message end }
  local fine, result = pcall(work)
  su.attach {}
  assert(fine, result)
  return result, table.concat(reports, "\n")
end

-- One contract for both stores. With Redis, the output is written when the job is complete.
for kind, make_store in pairs(STORES) do
  describe("a crawl in " .. kind, function()
    local sim, store, output

    before_each(function()
      sim, store, output = servers.sim(), make_store(), system.path("out.jsonl")
    end)

    local function crawl(recipe)
      if kind == "redis" then
        os.remove(output)
      end
      recipe.client = recipe.client or sim:client { concurrency = 10, retry = jobs.hasty }
      recipe.store, recipe.output, recipe.handlers = store, output, recipe.handlers or { start = emit_url }
      return su.crawl(recipe)
    end

    local function records()
      return jobs.records(system.read(output))
    end

    local function follow_all(page)
      emit_url(page)
      for _, link in ipairs(page:html():select("a")) do
        page:follow(link)
      end
      assert.is_false(page:follow("mailto:a@shop.test"))
    end

    it("follows links with their data, and buys each page once", function()
      local result = crawl {
        start = { url = "https://shop.test/", data = { page = 1 } },
        handlers = {
          start = function(page)
            for _, link in ipairs(page:html():select("article a")) do
              page:follow(link, { handler = "product", data = page.data })
              page:follow(link, "product")
            end
            page:follow(page:html():first("a[rel=next]"), { data = { page = page.data.page + 1 } })
          end,
          product = function(page)
            su.sleep(0)
            su.spawn(su.emit, { url = page.url, same = page.depth == page.data.page }):wait()
          end,
        },
      }
      assert.same({ done = 65, failed = 0, duplicates = 0, unfinished = 0 }, result)
      assert.same({ { ok = 60 }, 65 }, { jobs.outcomes(system.read(output)), sim:stats().requests })
      for _, record in ipairs(records()) do
        assert.is_true(record.same)
      end
    end)

    it("tells requests apart by fragment, parameter and body, and by nothing else", function()
      local url = "https://a.test/"
      local result = crawl {
        client = sim:client { provider = "zenrows" },
        start = {
          url, url .. "#a", { url = url, params = { js_render = true } }, { url = url, body = "a" },
          { url = url, body = "\255" }, { url = url, data = 1 }, { url = url, params = {} },
          { url = url, method = "get" }, { url = url, body = "\255" },
        },
      }
      assert.same({ 5, 4 }, { result.done, result.duplicates })
    end)

    it("keeps to its depth and its hosts", function()
      crawl { start = "https://shop.test/", max_depth = 1, handlers = { start = follow_all } }
      assert.equal(14, #records())
      crawl {
        fresh = true, start = "https://a.test/", hosts = { "B.test" }, max_depth = 1,
        handlers = { start = function(page)
          emit_url(page)
          for _, url in ipairs { "//b.test/", "https://www.b.test/", "https://notb.test/", "https://b.test@c.test/" } do
            page:follow(url)
          end
        end },
      }
      assert.equal(3, #records())
    end)

    it("keeps to max_pages, and goes on when it is raised", function()
      assert.equal(5, crawl { start = "https://shop.test/", max_pages = 5, handlers = { start = follow_all } }.done)
      assert.equal(25, crawl { start = "https://shop.test/", max_pages = 30, handlers = { start = follow_all } }.done)
      assert.same({ { ok = 30 }, 30 }, { jobs.outcomes(system.read(output)), sim:stats().requests })
    end)

    it("fails only the page whose handler raises, and mending it costs nothing", function()
      local broken, reports = quietly(function()
        return crawl { start = jobs.urls(20), handlers = { start = function(page)
          emit_url(page)
          page.body = assert(not page.url:find("7$"), "no sevens")
        end } }
      end)
      assert.same({ 18, 2, 18 }, { broken.done, broken.failed, #records() })
      assert.matches("handler of https://site.test/page/1?7: .*no sevens.*traceback", reports)
      crawl { start = jobs.urls(20), handlers = { start = function(page)
        assert(page.body:find(page.url, 1, true) and page.headers["content-type"])
        emit_url(page)
      end } }
      assert.same({ { ok = 20 }, 20 }, { jobs.outcomes(system.read(output)), sim:stats().requests })
    end)

    it("buys nothing when run again, and replaces failures only when asked to", function()
      local recipe = {
        start = { "https://a.test/", "https://b.test/?sim_error=not_found&sim_times=1" },
        on_error = function(err, link) su.emit { url = link.url, error = { kind = err.kind } } end,
      }
      for _ = 1, 2 do
        crawl(recipe)
        assert.same({ { ok = 1, not_found = 1 }, 2 }, { jobs.outcomes(system.read(output)), sim:stats().requests })
      end
      recipe.retry_failed = true
      crawl(recipe)
      assert.same({ { ok = 2 }, 3 }, { jobs.outcomes(system.read(output)), sim:stats().requests })
    end)

    it("stops for a budget, and goes on from there", function()
      local stopped = crawl { start = jobs.urls(50), client = sim:client { max_credits = 10 } }
      assert.same({ "budget", 10 }, { stopped.stopped, stopped.done })
      assert.equal(40, crawl { start = jobs.urls(50) }.done)
      assert.same({ { ok = 50 }, 50 }, { jobs.outcomes(system.read(output)), sim:stats().billed })
    end)

    it("keeps what was in flight when its policy or its input raises", function()
      local urls = jobs.urls(30)
      urls[1] = "https://a.test/?sim_error=blocked&sim_times=1"
      local client = sim:client { retry = function() error("bad policy") end }
      assert.error_matches(function() crawl { start = urls, client = client } end, "bad policy")
      assert.error_matches(function() crawl { start = { "https://b.test/", 5 } } end, "starts from URLs")
      crawl { start = urls }
      assert.same({ { ok = 31 }, 0 }, { jobs.outcomes(system.read(output)), sim:stats().billed_twice })
    end)

    it("refuses to mix answers to different parameters", function()
      crawl { start = "https://a.test/" }
      assert.error_matches(
        function() crawl { start = "https://a.test/", params = { markdown = true } } end,
        "parameters {}"
      )
    end)
  end)
end

describe("the cache", function()
  it("makes a second run free, keeps only good answers, and expires", function()
    local sim, path = servers.sim { page_bytes = 200000 }, system.path()
    local urls = jobs.urls(10)
    urls[11], urls[12] = "https://a.test/?sim_error=not_found", "https://a.test/binary.pdf"
    for _, requests in ipairs { 12, 13 } do
      assert.same({ ok = 11, not_found = 1 }, jobs.fetch_all(sim:client { cache = path }, urls))
      assert.equal(requests, sim:stats().requests)
    end
    local client = sim:client { cache = path, max_credits = 0 }
    local page = assert(client:fetch(urls[1]))
    assert.same({ true, 0, 200000 }, { page.cached, page.credits, #page.body })
    assert.equal("budget", select(2, client:fetch(urls[1], { markdown = true })).kind)
    assert.at_most(499999, #system.read(path) + #system.read(path .. "-wal"))
    system.sleep(1.1)
    assert.is_nil(assert(sim:client { cache = path, cache_age = 1 }:fetch(urls[1])).cached)
  end)

  it("never stands in for a request that acts", function()
    local sim = servers.sim()
    local client = sim:client { provider = "zenrows", cache = system.path() }
    for _ = 1, 2 do
      assert(client:fetch("https://a.test/", nil, { body = "buy=1" }))
    end
    assert.equal(2, sim:stats().requests)
  end)

  it("refuses a file that is something else, or of a later format, and leaves it alone", function()
    local sim, notes, later = servers.sim(), system.write(nil, ("my notes\n"):rep(100)), system.path()
    local database = require("su.native.sqlite").open(later)
    database:exec(("CREATE TABLE t (a); PRAGMA application_id = %d; PRAGMA user_version = 2"):format(0x73754361))
    database:close()
    assert.error_matches(function() sim:client { cache = notes }:fetch("https://a.test/") end, "not a database")
    assert.error_matches(function() sim:client { cache = later }:fetch("https://a.test/") end, "format 2")
    assert.same({ ("my notes\n"):rep(100), 0 }, { system.read(notes), sim:stats().requests })
  end)
end)
