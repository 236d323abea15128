-- A job from the command line: what it keeps, and what running it again does.
local jobs = require "spec.support.jobs"
local servers = require "spec.support.servers"
local system = require "spec.support.system"

local function script(source)
  return system.write("recipe.lua", 'local su = require "su"\n' .. source)
end

local function output(name)
  return system.read(system.path(name or "out.jsonl")) or ""
end

local function run(sim, ...)
  return sim:run(system.words({ "--concurrency", 10, "-o", "out.jsonl" }, { ... }))
end

local COLLECTS = [[
local rows = {}
su.crawl { start = su.input(arg[1]), keep_pages = not arg[2], handlers = {
  start = function(page) rows[#rows + 1] = page.url end,
} }
table.sort(rows)
for _, url in ipairs(rows) do su.emit { url = url } end]]

describe("running a script again #binary", function()
  it("gives the same output where it collects in a table, and adds new rows to it", function()
    local sim, recipe = servers.sim(), script(COLLECTS)
    for _, count in ipairs { 60, 60, 70 } do
      assert.equal(0, run(sim, recipe, jobs.list(count)).code)
      assert.same({ { ok = count }, count }, { jobs.outcomes(output()), sim:stats().billed })
    end
  end)

  it("handles the pages in their first order, so the file does not change", function()
    local sim = servers.sim { spread = 1 }
    local recipe = script [[
      su.crawl { start = "https://shop.test/", max_pages = 40, handlers = { start = function(page)
        su.emit { url = page.url, from = page.data }
        for _, link in ipairs(page:html():links()) do page:follow(link, { data = page.url }) end
      end } }]]
    assert.equal(0, run(sim, recipe).code)
    local first = output()
    assert.same({ 0, first, 40 }, { run(sim, recipe).code, output(), sim:stats().billed })
  end)

  it("keeps the output, and says so, where the pages are not kept", function()
    local sim, words = servers.sim(), { script(COLLECTS), jobs.list(20), "drop" }
    run(sim, words[1], words[2], words[3])
    local again = run(sim, words[1], words[2], words[3])
    assert.matches("out.jsonl stays as it was", again:err())
    assert.same({ { ok = 20 }, 20 }, { jobs.outcomes(output()), sim:stats().billed })
    assert.matches("20 pages .* has collected lacks them", run(sim, words[1], jobs.list(21), "drop"):err())
  end)

  it("knows its crawls in any order, and tells the same rows with other parameters apart", function()
    local sim = servers.sim()
    local recipe = script [[
      for word in os.getenv("ORDER"):gmatch("%S+") do
        local site, country = word:match("(.*):(.*)")
        su.crawl {
          start = "https://" .. site .. "/0", params = { proxy_country = country }, rerun = os.getenv("RERUN") == "yes",
          handlers = { start = function(page)
            su.emit { url = word .. page.url, site = site, from = page.url:match("//(.*)/") }
            for link = 1, 4 do page:follow(tostring(link)) end
          end },
        }
      end]]
    for pass, rerun in ipairs { "yes", "no" } do
      local name = rerun .. ".jsonl"
      for _, order in ipairs { "a.test:US", "a.test:DE b.test:US a.test:US", "b.test:US a.test:US a.test:DE" } do
        assert.equal(0, sim:run { "-o", name, recipe, env = { ORDER = order, RERUN = rerun } }.code)
      end
      assert.same({ { ok = 15 }, 15 * pass }, { jobs.outcomes(output(name)), sim:stats().billed })
      for _, record in ipairs(jobs.records(output(name))) do
        assert.equal(record.site, record.from)
      end
    end
  end)

  it("buys nothing for requests outside a crawl, and gives a poll its answers in turn", function()
    local sim = servers.sim()
    local recipe = script [[
      local client = su.client { provider = "zenrows", retry = false }
      repeat until client:fetch("https://a.test/flaky?sim_error=unavailable&sim_times=2")
      for _ = 1, 3 do su.emit { url = client:fetch("https://a.test/status").request_id } end
      local urls = { "https://a.test/1", "https://a.test/1", "https://a.test/?sim_error=not_found" }
      for url, _, err in client:each(urls) do
        if err then su.emit { url = url, error = err } end
      end]]
    local words = { "-o", "out.jsonl", recipe, provider = "zenrows" }
    assert.equal(3, sim:run(words).code)
    local first = output()
    assert.same({ { ok = 3, not_found = 1 }, 6 }, { jobs.outcomes(first), sim:stats().billed })
    assert.same({ 3, first, 8 }, { sim:run(words).code, output(), sim:stats().requests })
  end)

  it("never replaces a good output with what a broken script made", function()
    local sim, list = servers.sim(), jobs.list(20)
    local good = [[su.crawl { start = su.input(arg[1]), handlers = { start = function(page)
      su.emit { url = page.url }
    end } }]]
    run(sim, script(good), list)
    local before = output()
    for _, broken in ipairs { "error 'early'", good:gsub("page.url", "page.nothing.url"), good .. " error 'late'" } do
      assert.matches("out.jsonl stays as it was", run(sim, "-q", script(broken), list):err())
      assert.equal(before, output())
    end
    run(sim, script(good), system.write(nil, ""))
    assert.same({ ok = 20 }, jobs.outcomes(output()))
    system.write("out.jsonl", before .. "mine\n")
    assert.matches("was changed.*Move it away", run(sim, script(good), list):err())
    os.remove(system.path("out.jsonl"))
    assert.same({ 0, before, 20 }, { run(sim, script(good), list).code, output(), sim:stats().billed })
  end)

  it("keeps an output's link and mode", function()
    local sim, words = servers.sim(), { script(COLLECTS), jobs.list(2) }
    system.check { "sh", "-c", "touch real; chmod 640 real; ln -s real out.jsonl" }
    run(sim, words[1], words[2])
    run(sim, words[1], jobs.list(3))
    assert.equal("640\nreal\n", system.check { "sh", "-c", "stat -c %a real; readlink out.jsonl" })
    assert.same({ ok = 3 }, jobs.outcomes(output("real")))
  end)

  it("sets a page aside once its handler has hung twice, and buys nothing again", function()
    local sim = servers.sim { latency = 0.02 }
    local recipe = script [[su.crawl { start = su.input(arg[1]), on_error = function(err, link)
      su.emit { url = link.url, error = err }
    end, handlers = { start = function(page)
      if page.url:find("/25$") then
        io.open("stuck", "w"):close()
        while true do end
      end
      su.emit { url = page.url }
    end } }]]
    local words = { "--gate", "process", "--concurrency", 10, "-o", "out.jsonl", recipe, jobs.list(60) }
    for _ = 1, 2 do
      local process = sim:start(words)
      system.eventually(function() return system.read(system.path("stuck")) end)
      system.eventually(function() return output("out.jsonl.job/stuck"):find("^%x") and sim:stats().in_flight == 0 end)
      process:signal("kill"):wait()
      assert(os.remove(system.path("stuck")))
    end
    assert.matches("set aside", sim:run(words):err())
    assert.same({ { ok = 59, handler = 1 }, 60 }, { jobs.outcomes(output()), sim:stats().billed })
  end)
end)

describe("--replay #binary", function()
  local function recipe(field)
    return script(([[
      local client = su.client()
      su.crawl { start = "https://shop.test/", max_pages = tonumber(arg[1]), rerun = false, handlers = {
        start = function(page)
          for _, link in ipairs(page:html():links("article a")) do page:follow(link, "product") end
        end,
        product = function(page)
          local stock = client:fetch(page.url .. "?stock")
          su.emit { url = page.url, value = page:html():first(%q):text(), stock = stock.status }
        end,
      } }]]):format(field))
  end

  it("writes the output anew with another parser, needs no key, and buys nothing", function()
    local sim = servers.sim()
    assert.equal(0, run(sim, recipe("h1"), 9).code)
    local replay = { system.bin, "--replay", "-o", "out.jsonl", recipe(".sku"), 9 }
    assert.equal(0, system.run(replay).code)
    local records = jobs.records(output())
    assert.same({ 8, 200 }, { #records, records[1].stock })
    assert.matches("^[%u%d-]+$", records[1].value)
    replay[#replay] = 100
    local process = sim:run { table.unpack(replay, 2) }
    assert.matches("the replay lacks 4 pages", process:err())
    assert.same({ 3, 8, 17 }, { process.code, #jobs.records(output()), sim:stats().requests })
  end)

  it("is refused for a job in Redis that has dropped pages", function()
    local sim, store = servers.sim(), servers.redis().url .. "#job"
    assert.equal(0, sim:run { "--store", store, recipe("h1"), 3 }.code)
    local process = sim:run { "--replay", "--store", store, recipe("h1"), 3 }
    assert.same({ 2, "cannot be replayed" }, { process.code, process:err():match("cannot be replayed") })
  end)
end)

describe("fetch #binary", function()
  local function size(name)
    return tonumber(system.check { "du", "-sb", name }:match("%d+"))
  end

  for _, name in ipairs { "out.jsonl", "out.csv", "out/", "-" } do
    it("gives every row its record in " .. name .. ", from one purchase", function()
      local sim = servers.sim { page_bytes = 300 }
      local rows = { "code,url" }
      for index = 1, 600 do
        rows[index + 1] = ("c%d,https://a.test/%d"):format(index, index % 500)
      end
      local words = { "fetch", "--concurrency", 25, "-o", name, "-i", system.write("in.csv", table.concat(rows, "\n")) }
      local process = sim:run(words)
      if name ~= "-" then
        system.write("in.csv", table.concat(rows, "\n") .. "\nc601,https://A.test/7#top\n")
        process = sim:run(words)
      end
      local text = name == "-" and process:out() or output(name == "out/" and "out/index.jsonl" or name)
      local codes = {}
      for code in text:gmatch('[",]c(%d+)[",]') do
        codes[tonumber(code)] = (codes[tonumber(code)] or 0) + 1
      end
      assert.equal(("1"):rep(name == "-" and 600 or 601), table.concat(codes))
      assert.same({ 0, 500 }, { process.code, sim:stats().billed })
      for _, record in ipairs(name == "out.csv" and {} or jobs.records(text)) do
        assert.matches(record.url:lower():match("^[^#]*"), record.body or output("out/" .. record.file), 1, true)
      end
    end)
  end

  it("keeps its pages compressed, and no copy of a body if it or a recipe is told not to", function()
    local sim, list = servers.sim { page_bytes = 100000 }, jobs.list(200)
    assert.equal(0, run(sim, "fetch", "--no-keep-pages", "-i", list).code)
    assert.equal(0, sim:run { "-o", "dropped", script(COLLECTS), list, "drop" }.code)
    assert.at_most(100000, size("out.jsonl.job"))
    assert.at_most(100000, size("dropped.job"))
    assert.equal(0, sim:run { "fetch", "-o", "kept", "-i", list }.code)
    assert.at_most(200 * 100000 / 4, size("kept.job"))
  end)

  it("gives up nothing for --fresh before a page has come, even if it is killed", function()
    local sim, list = servers.sim(), jobs.list(5)
    run(sim, "fetch", "-i", list)
    local before = output()
    assert.equal(2, run(sim, "fetch", "--fresh", "-i", "missing.txt").code)
    assert.equal(2, run(sim, "--fresh", script(COLLECTS), "missing.txt").code)
    local fresh = { "fetch", "--gate", "process", "--fresh", "-o", "out.jsonl", "https://a.test/?sim_latency=99" }
    assert.equal(4, sim:run(system.words(fresh, { env = { SCRAPEUNBLOCKER_KEY = "wrong-key" } })).code)
    local slow = sim:start(fresh)
    system.eventually(function() return sim:stats().in_flight == 1 end)
    slow:signal("kill"):wait()
    assert.equal(before, output())
    assert.same({ 0, before, 5 }, { run(sim, "fetch", "-i", list).code, output(), sim:stats().billed })
  end)

  it("stops an endless input at once for the budget or the quota", function()
    local recipe = script [[
      local count = 0
      su.crawl {
        start = function() count = count + 1 return "https://a.test/" .. count end,
        handlers = { start = function(page) su.emit { url = page.url } end },
      }
      io.stderr:write("read ", count, "\n")]]
    for _, case in ipairs { { {}, "--max-credits", 20 }, { { credits = 20 }, "-o", "out.jsonl" } } do
      local sim = servers.sim(next(case[1]) and case[1] or nil)
      local process = sim:run { "--concurrency", 10, case[2], case[3], recipe }
      assert.same({ 4, 20 }, { process.code, sim:stats().billed })
      assert.at_most(512, tonumber(process:err():match("read (%d+)")))
    end
  end)

  it("refuses a second run on its store", function()
    local sim = servers.sim { latency = 1000 }
    local words = { "fetch", "--store", "job.db", "https://a.test/" }
    sim:start(words)
    system.eventually(function() return sim:stats().in_flight > 0 end)
    local second = sim:run(words)
    assert.same({ 2, "su-lua: another run is writing job.db\n" }, { second.code, second:err() })
  end)

  it("keeps its files private, and a URL's password out of all that it shows", function()
    local sim = servers.sim()
    local url = "https://ann:hunter22@a.test/?sim_error=not_found"
    local words = { "fetch", "-o", "out.csv", "--report", "report.html", url }
    local process = sim:start(system.words(words, "https://a.test/?sim_latency=0.5"))
    system.eventually(function() return sim:stats().billed == 1 end)
    assert.equal("600\n700\n", system.check { "sh", "-c", "stat -c %a out.csv.* out.csv.job/* | sort -u" })
    local shown = process:wait():err() .. output("report.html") .. sim:run { "status", "-o", "out.csv" }:out()
    assert.same({ 3 }, { select(2, shown:gsub("ann:%*%*%*@", "")), shown:match("hunter22") })
  end)

  it("says truly whether the page of a failed handler is kept", function()
    local sim, recipe = servers.sim(), script 'su.crawl { start = "https://a.test/", handlers = { start = error } }'
    assert.matches("This run kept no pages", sim:run { recipe }:err())
    assert.matches("the page is kept", run(sim, recipe):err())
  end)
end)

describe("editing a script between runs #binary", function()
  local BY_COUNTRY = [[
    for country in arg[1]:gmatch("%a+") do
      su.crawl {
        name = arg[3] and country, start = "https://a.test/?sim_echo=1",
        params = { proxy_country = country, time_sleep = arg[2] == "wait" and 1 or nil },
        handlers = { start = function(page)
          su.emit { url = country, got = page.body:match('"proxy_country":"(%a+)') }
        end },
      }
    end]]

  local function assert_countries(count)
    local records = jobs.records(output())
    assert.equal(count, #records)
    for _, record in ipairs(records) do
      assert.equal(record.url, record.got)
    end
  end

  it("takes a new turn of a loop over parameters for a new crawl, and a further parameter for a change", function()
    local sim, recipe = servers.sim(), script(BY_COUNTRY)
    run(sim, recipe, "DE US")
    assert.equal(0, run(sim, recipe, "FR DE US").code)
    assert_countries(3)
    assert.matches("was started with the parameters", run(sim, recipe, "DE", "wait"):err())
    assert.equal(0, run(sim, "--retry-failed", recipe, "US FR DE", "wait").code)
    assert_countries(3)
    assert.equal(3, sim:stats().billed)
  end)

  it("notices when it has taken a new crawl for a changed one, and asks for a name", function()
    local sim, recipe = servers.sim(), script(BY_COUNTRY)
    run(sim, recipe, "DE")
    assert.matches("give it a name", run(sim, "--retry-failed", recipe, "FR DE"):err())
    assert_countries(1)
    assert.equal(0, run(sim, recipe, "FR DE", "plain", "named").code)
    assert_countries(2)
    assert.equal(2, sim:stats().billed)
  end)

  it("writes each page's records once when the start URL or `canonical` changes", function()
    local sim = servers.sim()
    local recipe = script [[
      su.crawl { start = arg[1], canonical = arg[2] and function(url) return url .. "x" end, handlers = {
        start = function(page) for link = 1, 5 do page:follow("/item/" .. link, "item") end end,
        item = function(page) su.emit { url = page.url } end,
      } }]]
    for _, words in ipairs { { "?a", "x" }, { "?a" }, { "?b" }, { "?b", "x" } } do
      assert.equal(0, run(sim, recipe, "https://a.test/" .. words[1], words[2]).code)
      assert.same({ ok = 5 }, jobs.outcomes(output()))
    end
    assert.equal(7, sim:stats().billed)
  end)

  it("does not replace what was collected from all pages by what was collected from the new ones", function()
    local sim, recipe = servers.sim(), script(COLLECTS)
    run(sim, recipe, jobs.list(20), "drop")
    assert.matches("stays as it was", run(sim, recipe, jobs.list(21), "drop"):err())
    assert.same({ ok = 20 }, jobs.outcomes(output()))
  end)
end)

describe("slips and stops around a job #binary", function()
  it("gives nothing up to --fresh if the script returns before any request", function()
    local sim, recipe = servers.sim(), script("if not arg[1] then return end\n" .. COLLECTS)
    run(sim, recipe, jobs.list(5))
    assert.matches("stays as it was", run(sim, "--fresh", recipe):err())
    run(sim, recipe, jobs.list(5))
    assert.same({ { ok = 5 }, 5 }, { jobs.outcomes(output()), sim:stats().billed })
  end)

  it("applies --fresh once to an output that two recipes name", function()
    local sim = servers.sim()
    local recipe = script [[
      for _, site in ipairs { "a", "b" } do
        su.crawl { start = "https://" .. site .. ".test/", output = "out.jsonl", handlers = {
          start = function(page) su.emit { url = page.url } end } }
      end]]
    sim:run { recipe }
    sim:run { "--fresh", recipe }
    assert.same({ { ok = 2 }, 4 }, { jobs.outcomes(output()), sim:stats().billed })
  end)

  it("does not count a handler as done if a crawl inside it was stopped", function()
    local sim = servers.sim()
    local recipe = script [[
      local function emit(page) su.emit { url = page.url } end
      su.crawl { rerun = false, start = su.input(arg[1]), handlers = { start = function(page)
        su.crawl { rerun = false, start = { page.url .. "/x", page.url .. "/y" }, handlers = { start = emit } }
        emit(page)
      end } }]]
    assert.equal(4, run(sim, "--max-credits", 12, recipe, jobs.list(8)).code)
    assert.equal(0, run(sim, recipe, jobs.list(8)).code)
    assert.same({ { ok = 24 }, 24 }, { jobs.outcomes(output()), sim:stats().billed })
  end)

  it("writes to the file what an earlier fetch with the same store had printed", function()
    local sim, list = servers.sim(), jobs.list(10)
    sim:run { "fetch", "-i", list, "--store", "store", "--max-credits", 6 }
    assert.equal(0, sim:run { "fetch", "-i", list, "--store", "store", "-o", "out.jsonl" }.code)
    assert.same({ { ok = 10 }, 10 }, { jobs.outcomes(output()), sim:stats().billed })
  end)

  it("refuses a store that is another file, or the output", function()
    local sim = servers.sim()
    system.write("notes.txt", "precious")
    assert.equal(2, sim:run { "fetch", "https://a.test/", "--store", "notes.txt", "--fresh" }.code)
    assert.matches("two files", sim:run { "fetch", "https://a.test/", "--store", "./o.jsonl", "-o", "o.jsonl" }:err())
    assert.same({ "precious", 0 }, { output("notes.txt"), sim:stats().billed })
  end)

  it("gives a bad row one record wherever it moves, and none once it is mended", function()
    local sim = servers.sim()
    local function fetch(rows)
      local code = sim:run { "fetch", "-i", system.write("in.csv", "code,url\n" .. rows), "-o", "out.jsonl" }.code
      return { code, jobs.outcomes(output()) }
    end
    assert.same({ 3, { ok = 1, invalid_request = 1 } }, fetch "A,https://a.test/1\nE,\n")
    assert.same({ 3, { ok = 2, invalid_request = 1 } }, fetch "Z,https://a.test/2\nA,https://a.test/1\nE,\n")
    assert.same({ 0, { ok = 3 } }, fetch "Z,https://a.test/2\nA,https://a.test/1\nE,https://a.test/3\n")
  end)
end)
