-- The crawls of one script share its job's pages, and each has its own records, however the script is run again.
local jobs = require "spec.support.jobs"
local servers = require "spec.support.servers"
local system = require "spec.support.system"

local PRELUDE = [[
  local su = require "su"
  local function url(number) return "https://a.test/" .. number end
  local function crawl(tag, numbers, handler)
    local urls = {}
    for number in numbers:gmatch("%d") do table.insert(urls, url(number)) end
    su.crawl { start = urls, rerun = RERUN, handlers = { start = function(page)
      local number = page.url:match("%d$")
      if handler then handler(number) else su.emit { label = tag .. number } end
    end } }
  end
]]

for name, way in pairs {
  ["whose handlers run again"] = { rerun = true },
  ["with rerun = false"] = { rerun = false },
  ["that drops its pages"] = { flag = "--no-keep-pages" },
} do
  describe("a script with several crawls, " .. name .. ", #binary", function()
    local sim

    before_each(function()
      sim = servers.sim()
    end)

    -- Returns the labels of the output's records, and the warnings.
    local function run(text)
      local script = system.write("script.lua", ("local RERUN = %s\n"):format(way.rerun) .. PRELUDE .. text)
      local process = sim:run(system.words({ "-q", "-o", "out.jsonl", provider = "zenrows" }, { way.flag }, script))
      assert.equal(0, process.code, process:err())
      local labels = {}
      for index, record in ipairs(jobs.records(system.read(system.path("out.jsonl")))) do
        labels[index] = record.label
      end
      table.sort(labels)
      return table.concat(labels, " "), process:err()
    end

    it("gives a page that is added to one crawl to that one's handler", function()
      assert.equal("a1 a2 b3 b4", (run 'crawl("a", "12") crawl("b", "34")'))
      for _ = 1, 2 do
        assert.equal("a1 a2 a4 b3 b4", (run 'crawl("a", "124") crawl("b", "34")'))
      end
      assert.equal(way.flag and 5 or 4, sim:stats().billed)
    end)

    it("keeps the records of two crawls of the same pages apart when one is removed or they change places", function()
      assert.equal("a1 a2 b1 b2", (run 'crawl("a", "12") crawl("b", "21")'))
      local billed = sim:stats().billed
      assert.equal("a1 a2 b1 b2", (run 'crawl("b", "21") crawl("a", "12")'))
      assert.equal("b1 b2", (run 'crawl("b", "21")'))
      assert.equal("a1 a2 b1 b2", (run 'crawl("a", "12") crawl("b", "21")'))
      assert.equal(billed, sim:stats().billed)
    end)

    it("buys only the new page when one is put at the top of a crawl", function()
      run 'crawl("a", "12") crawl("b", "34")'
      assert.equal("a1 a2 a5 b3 b4 b6", (run 'crawl("a", "512") crawl("b", "634")'))
      assert.equal(6, sim:stats().billed)
    end)

    it("keeps apart the crawls that two handlers run over one page", function()
      local nested = 'crawl("", "%s", function(outer) crawl("in" .. outer .. "-", "9") end)'
      assert.equal("in1-9", (run(nested:format("1"))))
      assert.equal("in1-9 in2-9", (run(nested:format("12"))))
      assert.equal("in2-9", (run(nested:format("2"))))
    end)

    it("keeps the records of a crawl that starts from what an earlier one has collected", function()
      local stages = [[
        local found = ""
        crawl("", "12", function(number) found = found .. math.floor(number + 5) end)
        crawl("b", found)]]
      assert.same({ "b6 b7", "" }, { run(stages) })
      local labels, warnings = run(stages)
      assert.same({ "b6 b7", 4 }, { labels, sim:stats().billed })
      assert.equal(not way.rerun, warnings:find("may lack rows") ~= nil)
    end)

    it("buys a page once that it asks for itself, and then gives to a crawl", function()
      for _ = 1, 3 do
        assert.equal("a1 a2", (run 'assert(su.client():fetch(url(1))) crawl("a", "12")'))
      end
      assert.equal(2, sim:stats().billed)
    end)
  end)
end
