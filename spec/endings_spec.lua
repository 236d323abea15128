-- However a run ends, the job or the cache gets what was in flight.
local jobs = require "spec.support.jobs"
local servers = require "spec.support.servers"
local system = require "spec.support.system"

local PAGES, SLOTS = 30, 10

local function script(source)
  return system.write("recipe.lua", 'local su = require "su"\n' .. source)
end

local function output()
  return jobs.outcomes(system.read(system.path("out.jsonl")))
end

describe("an ending #binary", function()
  local sim

  before_each(function()
    sim = servers.sim { latency = 0.2 }
  end)

  for _, signals in ipairs { { "hup" }, { "hup", "hup" }, { "term", "term" }, { "int", "term" } } do
    it("by " .. table.concat(signals, " and ") .. " keeps what is in flight, and says so", function()
      local words = { "fetch", "--concurrency", SLOTS, "-o", "out.jsonl", "-i", jobs.list(PAGES) }
      local process = sim:start(words)
      system.eventually(function() return sim:stats().in_flight == SLOTS end)
      for _, signal in ipairs(signals) do
        process:signal(signal)
        system.sleep(0.005)
      end
      assert.equal(130, process:wait().code)
      assert.matches("waiting for what is in flight", process:err())
      assert.same({ ok = sim:stats().billed }, output())
      assert.same({ 0, { ok = PAGES }, PAGES }, { sim:run(words).code, output(), sim:stats().billed })
    end)
  end

  it("by SIGHUP is none under nohup", function()
    local process = sim:start { before = { "nohup" }, "fetch", "-o", "out.jsonl", "https://a.test/" }
    system.eventually(function() return sim:stats().in_flight == 1 end)
    assert.equal(0, process:signal("hup"):wait().code)
  end)

  for _, ending in ipairs { "break", "os.exit(0)", "error 'stop'" } do
    for _, place in ipairs { "--cache", "--store" } do
      it(("by %s in a loop, with %s, buys nothing twice"):format(ending, place), function()
        local recipe = script(([[
          local urls = {}
          for row in su.input(arg[1]) do urls[#urls + 1] = row.url end
          for _ in su.client():each(urls) do
            if arg[2] then %s end
          end]]):format(ending))
        local words = { "--concurrency", SLOTS, place, "kept.db", recipe, jobs.list(PAGES) }
        assert.matches("waiting for the %d+ in flight", sim:run(system.words(words, "stop")):err())
        assert.at_most(PAGES - 1, sim:stats().billed)
        assert.same({ 0, PAGES }, { sim:run(words).code, sim:stats().billed })
      end)
    end
  end

  it("with nothing to keep it in waits for nothing", function()
    local process = sim:run { script [[
      su.spawn(function() su.client():fetch("https://a.test/?sim_latency=1000") end)
      su.client():fetch("https://a.test/")
      os.exit(5)]] }
    assert.equal(5, process.code)
  end)

  for _, own_output in ipairs { false, true } do
    it("by os.exit in a handler keeps the job of " .. (own_output and "the recipe" or "the run"), function()
      local recipe = script(([[
        su.crawl { start = su.input(arg[1]), output = %s, handlers = { start = function(page)
          su.emit { url = page.url }
          if arg[2] and page.url:find("/12$") then os.exit(7) end
        end } }]]):format(own_output and '"out.jsonl"' or "nil"))
      local words = system.words(own_output and {} or { "-o", "out.jsonl" }, { "--concurrency", SLOTS, recipe })
      words = system.words(words, jobs.list(PAGES))
      assert.equal(7, sim:run(system.words(words, "stop")).code)
      assert.is_nil(system.read(system.path("out.jsonl")):find("/12"))
      assert.same({ 0, { ok = PAGES }, PAGES }, { sim:run(words).code, output(), sim:stats().billed })
    end)
  end

  for name, flags in pairs { ["Ctrl-C"] = {}, ["the budget"] = { "--max-credits", 25 } } do
    it("by " .. name .. " commits no half of a handler that tolerates failure", function()
      local recipe = script [[
        local client = su.client()
        su.crawl { start = su.input(arg[1]), rerun = false, handlers = { start = function(page)
          local part = client:fetch(page.url .. "/part")
          su.emit { url = page.url, error = not part and { kind = "no part" } or nil }
        end } }]]
      local words = { "--concurrency", SLOTS, "-o", "out.jsonl", recipe, jobs.list(PAGES) }
      local process = sim:start(system.words(flags, words))
      system.eventually(function() return sim:stats().billed >= 15 end)
      assert.equal(flags[1] and 4 or 130, (flags[1] and process or process:signal("int")):wait().code)
      assert.is_nil(output()["no part"])
      assert.same({ 0, { ok = PAGES }, 2 * PAGES }, { sim:run(words).code, output(), sim:stats().billed })
    end)
  end

  it("by Ctrl-C does not wait for a handler that sleeps", function()
    local process = sim:start { "-o", "out.jsonl", script [[
      su.crawl { start = "https://a.test/", handlers = { start = function() su.sleep(1000) end } }]] }
    system.eventually(function() return sim:stats().billed == 1 end)
    assert.equal(130, process:signal("int"):wait(30).code)
  end)

  it("waits for a page that timed out, and the next run has it", function()
    local policy = system.write(nil, "return false")
    local words = { "fetch", "--timeout", 0.05, "--policy", policy, "-o", "out.jsonl", "https://a.test/" }
    assert.same({ 3, { timeout = 1 } }, { sim:run(words).code, output() })
    assert.same({ 0, { ok = 1 }, 1 }, { sim:run(words).code, output(), sim:stats().requests })
  end)
end)

describe("plain Lua with a cache", function()
  for name, ending in pairs { ["break"] = "break", error = "error 'stop'", ["os.exit"] = "os.exit(0, true)" } do
    it("keeps what is in flight after " .. name, function()
      local sim = servers.sim { latency = 0.2, spread = 0.5 }
      local path = system.write("each.lua", ([[
        local urls, count = {}, 0
        for index = 1, 40 do urls[index] = "https://a.test/" .. index end
        for _ in require("su").client { concurrency = 10, cache = "cache.db" }:each(urls) do
          count = count + 1
          if count == 12 and arg[1] then %s end
        end]]):format(ending))
      assert.matches("waiting for the %d+ in flight", system.run { system.lua, path, "stop", env = sim:env() }:err())
      assert.equal(0, system.run { system.lua, path, env = sim:env() }.code)
      assert.same({ 40, 0 }, { sim:stats().billed, sim:stats().billed_twice })
    end)
  end
end)
