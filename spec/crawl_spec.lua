-- su.crawl as a library call, on both stores.
local jobs = require "spec.support.jobs"
local options = require "su.util.options"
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

    it("follows only what allow and deny let through, but starts anywhere", function()
      local recipe = { start = "https://shop.test/", handlers = { start = follow_all } }
      recipe.allow, recipe.deny = { "/product/%d$", "=2$" }, "/product/[2-8]"
      assert.equal(4, crawl(recipe).done)
      assert.same({
        '{"url":"https://shop.test/"}', '{"url":"https://shop.test/?page=2"}', '{"url":"https://shop.test/product/1"}',
        '{"url":"https://shop.test/product/9"}',
      }, jobs.sorted(records()))
    end)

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

    it("tells requests apart by route, parameter and body, and gives every row its call", function()
      local url = "https://a.test/"
      local result = crawl {
        client = sim:client { provider = "zenrows" },
        start = {
          url, url .. "#/a", url .. "#a", { url = url, params = { js_render = true } }, { url = url, body = "a" },
          { url = url, body = "\255" }, { url = url, data = 1 }, { url = url, params = {} },
          { url = url, method = "get" }, { url = url, body = "\255" },
        },
      }
      assert.same({ 10, 5, 5 }, { result.done, result.duplicates, sim:stats().billed })
    end)

    it("gives rows that share a request their own data, however far apart, once", function()
      local rows = {}
      for index = 1, 700 do
        rows[index] = { url = "https://a.test/" .. index % 300, data = math.floor(index / 2) % 350 }
      end
      rows[701] = rows[1]
      for _, keep_pages in ipairs { true, false } do
        for run = 1, 2 do
          crawl {
            start = rows, keep_pages = keep_pages, fresh = run == 1,
            handlers = { start = function(page) su.emit { url = page.url, data = page.data } end },
          }
          assert.same(jobs.sorted(rows), jobs.sorted(records()))
          assert.equal(keep_pages and 300 or 600, sim:stats().billed)
        end
      end
    end)

    it("tells an edited row from one that was put above its twin", function()
      local function codes(rows)
        crawl { start = rows, keep_pages = false, handlers = { start = function(page) su.emit { page.data } end } }
        return jobs.sorted(records())
      end
      local one, two = "https://a.test/1", "https://a.test/2"
      codes { { url = one, data = "A" }, { url = two, data = "B" } }
      local later = { { url = one, data = "Z" }, { url = two, data = "b" }, { url = one, data = "A" } }
      assert.same({ '["A"]', '["B"]', '["Z"]' }, codes(later))
      assert.same({ '["A"]', '["B"]', '["Z"]' }, codes(later))
    end)

    it("handles a page once that is both a row and a link", function()
      local urls = jobs.urls(600)
      crawl { start = urls, handlers = { start = function(page)
        emit_url(page)
        page:follow(urls[601 - tonumber(page.url:match("%d+$"))])
      end } }
      assert.same({ { ok = 600 }, 600 }, { jobs.outcomes(system.read(output)), sim:stats().billed })
    end)

    it("keeps the bytes of a link's data", function()
      local data = { name = "caf\xe9 100%", ["\xff"] = { "\xfe", "é", 1.5 }, name_encoding = "mine" }
      local got
      crawl { start = "https://a.test/", handlers = {
        start = function(page) page:follow("/next", { handler = "next", data = data }) end,
        next = function(page) got = page.data end,
      } }
      assert.same(data, got)
    end)

    it("buys a handler's own requests once, also when the handler fails after them", function()
      local function recipe(broken)
        return { start = jobs.urls(10), handlers = { start = function(page)
          local client = sim:client()
          local first, second = client:fetch(page.url .. "/stock"), client:fetch(page.url .. "/stock")
          assert(first and second and not broken)
          emit_url(page)
        end } }
      end
      assert.equal(10, quietly(function() return crawl(recipe(true)) end).failed)
      assert.equal(30, sim:stats().billed) -- asking twice is on purpose
      crawl(recipe(false))
      assert.same({ { ok = 10 }, 30 }, { jobs.outcomes(system.read(output)), sim:stats().billed })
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
      for _ = 1, 2 do
        crawl { start = "https://shop.test/", max_pages = 30, handlers = { start = follow_all } }
      end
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

    for _, rerun in ipairs { true, false } do
      it("tries each class of failure again when it should, with rerun = " .. tostring(rerun), function()
        local function run(flags)
          local before = sim:stats().requests
          local recipe = {
            client = sim:client { retry = false },
            rerun = rerun,
            start = {
              "https://a.test/", "https://a.test/raises", "https://a.test/?sim_error=not_found",
              "https://a.test/?sim_error=unavailable&sim_times=1", "https://a.test/?sim_error=forbidden&sim_times=1",
            },
            handlers = { start = function(page) emit_url(assert(not page.url:find("raises") and page)) end },
            on_error = function(err, link) su.emit { url = link.url, error = { kind = err.kind } } end,
          }
          quietly(function() return crawl(options.merge(recipe, flags)) end)
          return { sim:stats().requests - before, jobs.outcomes(system.read(output)) }
        end
        assert.same({ 5, { ok = 1, handler = 1, not_found = 1, unavailable = 1, forbidden = 1 } }, run {})
        assert.same({ 1, { ok = 2, handler = 1, not_found = 1, forbidden = 1 } }, run {})
        local lasting = { ok = 3, handler = 1, not_found = 1 }
        assert.same({ 1, lasting }, run { retry_failed = true })
        assert.same({ 0, lasting }, run { retry_failed = true })
        assert.same({ 2, lasting }, run { refetch_failed = true })
        assert.same({ 2, lasting }, run { retry_failed = true, params = { markdown = true } })
        assert.same({ 0, lasting }, run { retry_failed = true, params = { markdown = true } })
        assert.same({ 0, lasting }, run { params = { markdown = true } })
      end)
    end

    it("keeps the old job and output until a fresh one has a page", function()
      crawl { start = jobs.urls(5) }
      local before = system.read(output)
      crawl { start = jobs.urls(5), fresh = true, client = sim:client { key = "wrong-key" } }
      assert.equal(before, system.read(output))
      crawl { start = jobs.urls(5) }
      assert.same({ { ok = 5 }, 5 }, { jobs.outcomes(system.read(output)), sim:stats().billed })
      crawl { start = jobs.urls(3), fresh = true }
      assert.same({ { ok = 3 }, 8 }, { jobs.outcomes(system.read(output)), sim:stats().billed })
    end)

    it("adds up the crawls that share an output, in any order", function()
      for _, order in ipairs { { "a", "b" }, { "c", "b", "a" } } do
        for _, name in ipairs(order) do
          crawl { start = jobs.urls(4, nil, name .. ".test") }
        end
      end
      assert.same({ { ok = 12 }, 12 }, { jobs.outcomes(system.read(output)), sim:stats().billed })
    end)

    it("stops for a budget, and goes on from there", function()
      local stopped = crawl { start = jobs.urls(50), client = sim:client { max_credits = 10 } }
      assert.same({ "budget", 10 }, { stopped.stopped, stopped.done })
      assert.is_nil(crawl { start = jobs.urls(50) }.stopped)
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

describe("a recipe's pattern", function()
  it("is refused at the start if Lua would raise on it later", function()
    local sim = servers.sim()
    for _, pattern in ipairs {
      "x%", "x[a", "x[]", "x[^]", "x[%]", "x(a", "x)", "x%b(", "x%fa", "x%20", "(x%1)", { 1 },
    } do
      local recipe = { client = sim:client(), start = "https://a.test/", handlers = { start = emit_url } }
      recipe.deny = pattern
      assert.error_matches(function() su.crawl(recipe) end, "^su: deny ")
    end
    assert.equal(0, sim:stats().requests)
    for pattern, text in pairs { ["[]]"] = "]", ["[^]%]]"] = "a", ["%b()%f[%z]"] = "()", ["(a)()%1%%"] = "aa%" } do
      assert.is_true(require("su.util.patterns").matcher("deny", pattern)(text))
    end
  end)
end)
