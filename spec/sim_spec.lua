-- The simulator's command, its control endpoints and its pages.
local cjson = require "cjson"
local lfs = require "lfs"
local system = require "spec.support.system"
local wire = require "spec.support.wire"

local KEY, PAGE = wire.KEY, wire.PAGE
local su, zenrows = wire.scrapeunblocker, wire.zenrows

describe("su-lua sim #binary", function()
  local sim

  before_each(function() sim = wire.start() end)
  after_each(wire.stop_all)

  describe("command", function()
    it("exits 2 on a bad flag or a busy port", function()
      for flags, message in pairs {
        ["--limit many"] = "limit must be a whole number",
        ["--fail 2"] = "fail must be a number from 0 to 1",
        ["--error nonsense"] = "nonsense",
        ["--pages /dev/null"] = "pages must be a folder",
        ["--port " .. sim.port] = "cannot listen on port " .. sim.port,
      } do
        local output, code = wire.shell(system.bin .. " sim --until-stdin-closes " .. flags .. " < /dev/null")
        assert.equal(2, code)
        assert.matches(message, output, 1, true)
      end
    end)

    it("prints one line, and ends with its standard input", function()
      for _, form in ipairs { "true | %s", "%s < /dev/null" } do
        local output, code = wire.shell(form:format(system.bin .. " sim --port 0 --until-stdin-closes"))
        assert.matches("^listening on http://127%.0%.0%.1:%d+\n$", output)
        assert.equal(0, code)
      end
    end)

    it("prints the variables of every provider", function()
      local process = system.start { system.bin, "sim", "--port", 0 }
      finally(function() process:signal("kill"):wait() end) -- it inherited the other simulator's standard input
      system.eventually(function() return process:err():find("/_sim/stats") end)
      local url = process:out():match("http://%S+")
      for _, line in ipairs {
        "SCRAPEUNBLOCKER_BASE_URL=%s SCRAPEUNBLOCKER_KEY=%s", "ZENROWS_BASE_URL=%s/v1/ ZENROWS_API_KEY=%s",
        "SCRAPINGBEE_BASE_URL=%s/scrapingbee/api/v1/ SCRAPINGBEE_API_KEY=%s",
        "SCRAPERAPI_BASE_URL=%s/scraperapi/ SCRAPERAPI_API_KEY=%s",
        "SCRAPFLY_BASE_URL=%s/scrapfly/ SCRAPFLY_API_KEY=%s",
      } do
        assert.matches("export " .. line:format(url, KEY) .. "\n", process:err(), 1, true)
      end
    end)

    it("takes its key from SU_SIM_KEY", function()
      local other = wire.start("", "SU_SIM_KEY=another")
      assert.equal(200, other:ask(su(PAGE, {}, "another")).status)
      assert.equal(401, other:ask(su(PAGE)).status)
    end)
  end)

  describe("control", function()
    it("logs requests as they arrived, and resets", function()
      local target = "http://any.test/?a=1&b=x%20y+z#f"
      sim:ask { "PUT" .. zenrows(target)[1]:sub(4) .. "&tag=a&tag=b+c", header = "X-Mine: Yes", body = "a\0b" }
      local entry = sim:log()[1]
      assert.same({ url = target, apikey = KEY, tag = { "a", "b c" } }, entry.params)
      assert.same({ "PUT", "/v1/", "Yes", "a\0b", 200 },
        { entry.method, entry.path, entry.headers["x-mine"], entry.body, entry.status })
      assert.equal(entry.at, sim:stats().first_request_at)
      sim:ask { "POST /_sim/reset" }
      assert.equal("[]\n", sim:ask({ "GET /_sim/log" }).body)
      sim:counted { requests = 0, billed = 0 }
    end)

    it("keeps the last 2,000 requests", function()
      local connection = sim:connect()
      for index = 1, 2003 do wire.receive(sim:send({ "POST /getPageSource?n=" .. index }, connection)) end
      local log = sim:log()
      assert.same({ 2000, "4", "2003" }, { #log, log[1].params.n, log[2000].params.n })
    end)

    it("refuses a bad change whole", function()
      for _, body in ipairs { '{"limit":0,"fail":7}', '{"limit":0,"limt":1}', '{"pages":"/"}', "[1]", "{" } do
        assert.equal(400, sim:ask({ "POST /_sim/config", body = body }).status)
      end
      assert.equal(200, sim:ask(su(PAGE)).status)
    end)
  end)

  describe("content", function()
    it("has a shop of 60 products on 5 pages", function()
      local link, pages, products = "", 0, {}
      while link do
        local body = sim:ask(su("https://shop.test/" .. link)).body
        for path in body:gmatch('<h2><a href="(.-)"') do products[#products + 1] = path end
        link, pages = body:match('<a rel="next" href="(.-)"'), pages + 1
      end
      assert.same({ 5, 60 }, { pages, #products })
      local body = sim:ask(su("https://shop.test" .. products[17])).body
      assert.equal("=1+1 Twin Pack", cjson.decode(body:match('ld%+json">(.-)</script>')).name)
      assert.equal(404, sim:ask(su("https://shop.test/product/61")).status)
    end)

    it("generates a page of the chosen size that holds its own URL", function()
      local body = sim:ask(su(PAGE .. "?a=<b>&c")).body
      assert.equal(2000, #body)
      assert.matches(PAGE .. "?a=&lt;b&gt;&amp;c", body, 1, true)
      assert.equal(200000, #sim:ask(su(PAGE .. "?sim_bytes=200000")).body)
      local long = PAGE .. ("x"):rep(65536)
      assert.matches(long, sim:ask(zenrows(long)).body, 1, true)
    end)

    it("serves saved pages from inside their folder only", function()
      local root = os.tmpname()
      os.remove(root)
      finally(function() wire.shell("rm -r " .. root) end)
      assert(lfs.mkdir(root) and lfs.mkdir(root .. "/pages"))
      system.write(root .. "/pages/index.html", "home")
      system.write(root .. "/pages/a b.html", "spaced")
      system.write(root .. "/pages-private", "private")
      assert(lfs.link(root .. "/pages-private", root .. "/pages/link", true))

      local saved = wire.start("--pages " .. root .. "/pages")
      assert.equal("home", saved:ask(su("http://any.test")).body)
      assert.equal("spaced", saved:ask(su("http://any.test/a%20b.html?x=1")).body)
      for _, path in ipairs { "/../pages-private", "/%2e%2e/pages-private", "/link", "/missing" } do
        assert.equal(404, saved:ask(su("http://any.test" .. path)).status)
      end
    end)
  end)
end)
