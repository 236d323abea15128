-- su.sitemap as a crawl's start: what it reads, what it buys, and how it fails.
local dates = require "su.util.feed_dates"
local jobs = require "spec.support.jobs"
local servers = require "spec.support.servers"
local sitemap_entries = require "su.sitemap.entries"
local su = require "su"
local system = require "spec.support.system"

local SITE = "https://shop.test"

local function gzipped(bytes)
  return system.check { "gzip", "-c", system.write(nil, bytes) }
end

local function urlset(first, last)
  local entries = {}
  for id = first, last do
    entries[#entries + 1] = ("<url><loc>%s/product/%d</loc></url>"):format(SITE, id)
  end
  return "<urlset>" .. table.concat(entries) .. "</urlset>"
end

local function index(names)
  return "<sitemapindex>" .. names:gsub("%S+", "<sitemap><loc>/%0</loc></sitemap>") .. "</sitemapindex>"
end

describe("a sitemap's entries", function()
  local function read(body)
    local next_entries, found = sitemap_entries.of { body = body, final_url = SITE .. "/map" }, {}
    while true do
      local entries, problem = next_entries()
      if not entries then
        return found, problem
      end
      for _, entry in ipairs(entries) do
        found[#found + 1] = entry.location .. (entry.lastmod and " " .. entry.lastmod or "")
      end
    end
  end

  it("are its pages, and not their images, videos or translations", function()
    assert.same({ "a?b&c 2026-01-02", "d" }, (read [=[
      <?xml version="1.0"?><?xml-stylesheet href="s.xsl"?><urlset>
      <url><image:image><image:loc>i</image:loc></image:image>
      <image><loc>i</loc></image><video:loc>v</video:loc><xhtml:link href="de"/><loc> a?b&c </loc>
      <lastmod>2026-01-02</lastmod></url><url><loc><![CDATA[d]]></loc></url></urlset>]=]))
  end)

  it("come from feeds and plain lists too", function()
    assert.same({ "a" }, (read "<s:urlset><s:url><s:loc>a</s:loc></s:url></s:urlset>"))
    assert.same({ "a 2026-03-01T04:30:00Z", "http://b" }, (read [[<rss><channel><link>home</link><item><link>a</link>
      <pubDate>Sat, 28 Feb 2026 23:30:00 -0500</pubDate></item><item><guid>http://b</guid></item>
      <item><guid isPermaLink="false">http://c</guid></item></channel></rss>]]))
    assert.same({ "b 2026" }, (read [[<feed><link href="home"/><entry><link rel="edit" href="a"/><link href="b"/>
      <source><updated>2001</updated></source><updated>2026</updated></entry></feed>]]))
    assert.same({ "a" }, (read "<rdf:RDF><channel><link>home</link></channel><item><link>a</link></item></rdf:RDF>"))
    assert.same({ "http://a", "http://b" }, (read(gzipped "\239\187\191http://a\r\n\n# c\n http://b")))
    assert.same({ "http://a" }, (read("\255\254" .. ("http://a"):gsub(".", "%0\0"))))
  end)

  it("are whole where the pieces meet, in any charset", function()
    for encoding, tea in pairs { ["utf-8"] = "чай", ["windows-1251"] = "\247\224\233" } do
      local body = ('<?xml version="1.0" encoding="%s"?><urlset>%s</urlset>'):format(
        encoding, ("<url><loc>" .. tea:rep(50) .. "</loc></url>"):rep(1000))
      assert.equal(("чай"):rep(50000), table.concat((read(gzipped(body)))))
    end
  end)

  it("keep the bytes at the start of a piece that look like a byte order mark", function()
    for bytes, text in pairs { ["\239\187\191b"] = "\u{FEFF}b", ["\255\254b"] = "ÿþb", ["\254\255b"] = "þÿb" } do
      local start, more = "<urlset><url>", "<loc>a/"
      local body = start .. (" "):rep(2 ^ 16 - #start - #more) .. more .. bytes .. "</loc></url></urlset>"
      assert.same({ { "a/" .. text } }, { read(body) })
    end
  end)

  it("are given up to a fault, which is named", function()
    local found, problem = read(urlset(1, 3):sub(1, -20))
    assert.same({ 2, "its XML is broken: it is cut short (line 1)" }, { #found, problem })
    assert.matches("gzip is damaged", select(2, read(gzipped(urlset(1, 3)):sub(1, -5))))
    assert.matches("starts with <html>", select(2, read "<!DOCTYPE html><p>http://a"))
    assert.matches("<a" .. ("é"):rep(19) .. "...>", select(2, read("<a" .. ("é"):rep(30) .. ">")), 1, true)
    assert.matches("is empty", select(2, read ""))
    assert.matches("longer than 4 MiB", select(2, read('<urlset a="' .. ("x"):rep(5 * 2 ^ 20))))
  end)

  it("have dates that mean a span of time", function()
    assert.same({ 1709164800, 1709251199 }, { dates.span "2024-02-29" })
    assert.same({ 1701388800, 1704067199 }, { dates.span "2023-12" })
    assert.same({ 1704047400, 1704047400 }, { dates.span "2024-01-01T00:00:00.5+05:30" })
    assert.is_nil(dates.span "2024-13-01" or dates.span "yesterday" or dates.span "2024-01-01 at noon")
  end)
end)

describe("su.sitemap", function()
  local sim, folder, output

  local function serve(files)
    folder, output = system.path(), system.path("out.jsonl")
    system.check { "mkdir", folder }
    for name, body in pairs(files) do
      system.write(folder .. "/" .. name, body)
    end
    sim = servers.sim({ latency = 0 }, { "--pages", folder })
  end

  local function crawl(recipe)
    local reports = {}
    recipe.client = recipe.client or sim:client { concurrency = 10, retry = jobs.hasty }
    recipe.output = output
    recipe.handlers = recipe.handlers or { start = function(page) su.emit { url = page.url, data = page.data } end }
    su.attach { report = function(message) reports[#reports + 1] = message end }
    local fine, result = pcall(su.crawl, recipe)
    su.attach {}
    return fine and result or error(result, 0), table.concat(reports, "\n")
  end

  local function sitemaps_bought()
    local paths = {}
    for _, call in ipairs(sim:log()) do
      paths[#paths + 1] = not call.params.url:find("/product/") and call.params.url:sub(#SITE + 2) or nil
    end
    table.sort(paths)
    return table.concat(paths, " ")
  end

  it("goes from a site through robots.txt and indexes to each page, once", function()
    serve {
      ["robots.txt"] = "Sitemap: " .. SITE .. "/top\nsitemap: /list", top = index "a.xml.gz inner top",
      inner = index "top b a.xml.gz", ["a.xml.gz"] = gzipped(urlset(1, 5)), b = urlset(4, 8),
      list = SITE .. "/product/9",
    }
    assert.same({ done = 9, failed = 0, duplicates = 0, unfinished = 0 }, (crawl { start = su.sitemap(SITE) }))
    assert.same({ ok = 9 }, jobs.outcomes(system.read(output)))
    assert.equal("a.xml.gz b inner list robots.txt top", sitemaps_bought())
  end)

  it("keeps to match, since and the recipe's limits, and buys no sitemap that is too old", function()
    serve {
      top = "<sitemapindex><sitemap><loc>old</loc><lastmod>2025</lastmod></sitemap><sitemap><loc>new</loc></sitemap>"
        .. "</sitemapindex>",
      new = [[<urlset><url><loc>/product/1</loc><lastmod>2026-05-01</lastmod></url><url><loc>/product/2</loc></url>
        <url><loc>/product/3</loc><lastmod>2026-05-01T12:00+01:00</lastmod></url><url><loc>/about</loc></url>
        <url><loc>/product/4</loc></url><url><loc>https://other.test/product/5</loc></url></urlset>]],
    }
    local start = su.sitemap(SITE .. "/top", { match = "/product/", since = "2026-05-01T11:30Z" })
    crawl { start = start, deny = "4$", hosts = { "shop.test" } }
    assert.same({
      '{"data":{"lastmod":"2026-05-01"},"url":"https://shop.test/product/1"}',
      '{"data":{},"url":"https://shop.test/product/2"}',
    }, jobs.sorted(jobs.records(system.read(output))))
    assert.equal("new top", sitemaps_bought())
  end)

  it("buys no more sitemaps than max_pages needs, even through another iterator", function()
    serve {
      top = index "i j", i = index "a b c d", j = index "e", a = urlset(1, 3), b = urlset(4, 20), c = urlset(21, 30),
    }
    local rows = su.sitemap(SITE .. "/top")
    assert.equal(10, crawl { start = function() return rows() end, max_pages = 10 }.done)
    assert.equal("a b i top", sitemaps_bought())
    assert.equal(25, crawl { start = su.sitemap(SITE .. "/top"), max_pages = 25 }.done)
    assert.equal("a b c i top", sitemaps_bought())
  end)

  it("handles a page once if a link has led to it first", function()
    serve { top = index "a b?sim_latency=0.2", a = urlset(1, 1), b = urlset(2, 2) }
    local result = crawl {
      start = su.sitemap(SITE .. "/top"),
      handlers = { start = function(page) page:follow("/product/2") end },
    }
    assert.equal(2, result.done)
  end)

  it("asks from the same place as the crawl, but for the body as it is", function()
    serve { a = urlset(1, 1) }
    local client = sim:client { provider = "zenrows", params = { js_render = true }, extra = { wait = 1 } }
    local params = { premium_proxy = true, proxy_country = "de", response_type = "markdown" }
    crawl { start = su.sitemap(SITE .. "/a"), client = client, params = params }
    local asked = sim:log()[1].params
    asked.apikey = nil
    assert.same({ url = SITE .. "/a", premium_proxy = "true", proxy_country = "de" }, asked)
  end)

  it("counts each sitemap that is missing or broken, and buys a broken one again only when told to", function()
    serve {
      top = index "gone cut junk a", cut = urlset(1, 3):sub(1, -20), junk = SITE .. "/product/8\nwhat",
      a = urlset(5, 6),
    }
    local result, reports = crawl { start = su.sitemap(SITE .. "/top") }
    assert.same({ 5, 3 }, { result.done, result.failed })
    assert.matches('/gone: .*/cut: its XML is broken.*/junk: "what" is not a URL', reports)
    system.write(folder .. "/cut", urlset(1, 3))
    assert.equal(5, crawl { start = su.sitemap(SITE .. "/top") }.done)
    assert.equal(6, crawl { start = su.sitemap(SITE .. "/top"), refetch_failed = true }.done)
    assert.equal("a cut cut gone gone junk junk top", sitemaps_bought())
  end)

  it("follows indexes to sitemaps on the eighth level, and no further", function()
    local files = { pages = urlset(1, 1), i10 = index "pages" }
    for depth = 1, 9 do
      files["i" .. depth] = index("i" .. depth + 1)
    end
    serve(files)
    assert.equal(1, crawl { start = su.sitemap(SITE .. "/i4") }.done)
    output = system.path("deeper.jsonl")
    assert.error_matches(function() crawl { start = su.sitemap(SITE .. "/i3") } end, "nest more than 8 deep")
  end)

  it("raises if it finds no page at all, and on a caller's mistake", function()
    serve { ["sitemap.xml"] = "<html>Welcome</html>", empty = "<urlset/>" }
    assert.error_matches(function() crawl { start = su.sitemap("https://a.test") } end,
      "found no pages .*robots.txt.*sitemap.xml: it is not a sitemap.*sitemap_index.xml")
    assert.error_matches(function() crawl { start = su.sitemap(SITE .. "/empty") } end, "it is empty")
    assert.error_matches(function() su.sitemap("shop.test") end, "takes an http")
    assert.error_matches(function() su.sitemap(SITE, { since = "May" }) end, "since must be a date")
    assert.error_matches(function() su.sitemap(SITE, { match = "[" }) end, "malformed pattern")
  end)

  it("stops the crawl when the credits run out, and goes on from there", function()
    serve { top = index "a", a = urlset(1, 2) }
    local client = sim:client { max_credits = 1 }
    assert.equal("budget", crawl { start = su.sitemap(SITE .. "/top"), client = client }.stopped)
    assert.equal(2, crawl { start = su.sitemap(SITE .. "/top") }.done)
    assert.equal("a top", sitemaps_bought())
  end)

  for _, store in ipairs { "a file", "Redis" } do
    it("buys no sitemap again after a kill, with the job in " .. store .. " #binary", function()
      serve { ["sitemap.xml"] = index "a b", a = urlset(1, 6), b = gzipped(urlset(7, 12)) }
      local recipe = system.write(nil, [[
        local su = require "su"
        su.crawl { start = su.sitemap "https://shop.test", handlers = { start = function(page)
          if page.url:find("/12$") and os.getenv("STALL") then
            su.sleep(0.1)
            io.stderr:write("stalled")
            su.sleep(60)
          end
          su.emit { url = page.url }
        end } }]])
      local words = system.words({ "--gate", "process", "--concurrency", 10, "-o", output },
        store == "Redis" and { "--store", servers.redis().url .. "#job" } or {})
      local process = sim:start(system.words(words, recipe, { env = { STALL = "1" } }))
      system.eventually(function() return process:err():find("stalled") end)
      process:signal(store == "Redis" and "int" or "kill"):wait()
      for _, flags in ipairs(store == "Redis" and { {} } or { {}, {}, { "--replay" } }) do
        local run = sim:run(system.words(words, flags, recipe))
        assert.equal(0, run.code, run:err())
        assert.same({ ok = 12 }, jobs.outcomes(system.read(output)))
      end
      assert.equal("a b robots.txt sitemap.xml", sitemaps_bought())
    end)
  end

  describe("in Redis #binary", function()
    local run

    before_each(function()
      local entries = {}
      for id = 1, 600 do
        entries[id] = ("<url><loc>%s/product/1?n=%d</loc><lastmod>%d</lastmod></url>")
          :format(SITE, id, id > 300 and 2026 or 2020)
      end
      serve { map = "<urlset>" .. table.concat(entries) .. "</urlset>" }
      local store, recipe = servers.redis().url .. "#job", system.write(nil, [[
        local su = require "su"
        local entries = su.sitemap("https://shop.test/map", { since = arg[1] })
        su.crawl {
          start = arg[2] == "wrapped" and function() return entries() end or entries,
          params = { proxy_country = arg[3] },
          handlers = { start = function(page) su.emit { url = page.url } end },
        }]])
      function run(code, ...)
        local process = sim:run { "--concurrency", 10, "--store", store, "-o", output, recipe, ... }
        assert.equal(code, process.code, process:err())
        return process:err()
      end
    end)

    it("is the same crawl whichever entries come first", function()
      run(0, "2025")
      run(0, "2019")
      assert.same({ ok = 600 }, jobs.outcomes(system.read(output)))
    end)

    it("is known by its entries behind the script's own iterator", function()
      run(0, "2019", "wrapped")
      run(0, "2025", "wrapped")
      assert.same({ ok = 600 }, jobs.outcomes(system.read(output)))
      assert.matches("was started with the parameters", run(2, "2025", "wrapped", "de"))
    end)
  end)

  it("makes the command fail if a sitemap does #binary", function()
    serve { some = index "a gone", none = index "gone", a = urlset(1, 1) }
    local recipe = system.write(nil,
      'local su = require "su"; su.crawl { start = su.sitemap(arg[1]), handlers = { start = print } }')
    assert.same({ 3, 1 }, { sim:run { recipe, SITE .. "/some" }.code, sim:run { recipe, SITE .. "/none" }.code })
  end)

  it("has a working example #binary", function()
    local text = system.check { system.bin, "--sim", system.root .. "/examples/sitemap.lua" }
    assert.same({ ok = 12 }, jobs.outcomes(text))
  end)
end)
