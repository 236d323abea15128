-- A job that is killed, fills the disk, or meets files that are not its own.
local jobs = require "spec.support.jobs"
local servers = require "spec.support.servers"
local system = require "spec.support.system"

local function output(name)
  return system.read(system.path(name or "out.jsonl")) or ""
end

local function fetch(count, ...)
  return system.words({ "fetch", "--concurrency", 10, "-o", "out.jsonl", "-i", jobs.list(count) }, { ... })
end

local function await_output(bytes)
  system.eventually(function() return #output() > bytes end)
end

describe("a job #binary", function()
  it("has each record exactly once after 100 kills at random moments (seeded) #slow", function()
    local sim, slots = servers.sim { latency = 0.02, limit = 1000 }, 10
    local recipe = system.write("tree.lua", [[
      local su = require "su"
      su.emit { url = "before" }
      su.crawl { start = "https://a.test/1", handlers = { start = function(page)
        local number = tonumber(page.url:match("%d+$"))
        su.emit { url = page.url, padding = ("x"):rep(5000) }
        if number % 7 == 0 then su.sleep(0.02) end
        su.emit { url = page.url .. "#second" }
        for child = 2 * number, math.min(2 * number + 1, 6000) do page:follow(tostring(child)) end
      end } }
      su.emit { url = "after" }]])
    -- The machine's gate would rightly hold the dead run's slots for a while, and most kills would hit a waiting run.
    local words, kills = { "--gate", "process", "--concurrency", slots, "-o", "out.jsonl", recipe }, 0
    -- A run may buy again what several kills had in flight, so each page is charged to the kill that lost it.
    local last_round, lost = {}, {}
    local function charge(round, count)
      local log = sim:log()
      for index = #log - count + 1, #log do
        local url = log[index].params.url
        local earlier = last_round[url]
        last_round[url] = round
        if earlier then
          assert.not_equal(round, earlier)
          lost[earlier] = (lost[earlier] or 0) + 1
          assert.at_most(slots, lost[earlier])
        end
      end
    end
    math.randomseed(5)
    for round = 1, 100 do
      local before, process = sim:stats(), sim:start(words)
      if round == 1 or math.random(4) > 1 then
        system.eventually(function() return sim:stats().requests > before.requests or not process:running() end)
      end
      system.sleep(math.random() * 0.06)
      kills = kills + (process:signal("kill"):wait().code == 137 and 1 or 0)
      system.eventually(function() return sim:stats().in_flight == 0 end)
      charge(round, sim:stats().requests - before.requests)
    end
    assert.same({ 100, 0 }, { kills, sim:run(words).code })
    assert.same({ ok = 12002 }, jobs.outcomes(output()))
    assert.at_most(6000 + kills * slots, sim:stats().billed)
  end)

  it("saves pages that wait for a slow handler", function()
    local sim = servers.sim()
    local recipe = system.write("slow.lua", [[
      local su = require "su"
      su.crawl { start = su.input(arg[1]), handlers = { start = function(page)
        if arg[2] then su.sleep(1000) end
        su.emit { url = page.url }
      end } }]])
    local words = { "--concurrency", 10, "-o", "out.jsonl", recipe, jobs.list(12) }
    local process = sim:start(system.words(words, "stall"))
    system.eventually(function() return sim:stats().billed == 12 end)
    system.sleep(1)
    process:signal("kill"):wait()
    assert.same({ 0, { ok = 12 }, 12 }, { sim:run(words).code, jobs.outcomes(output()), sim:stats().billed })
  end)

  it("stops on a full disk with no torn line, and goes on when there is room #namespace", function()
    for _, case in ipairs { { page_bytes = 20000, pages = 200 }, { page_bytes = 200, pages = 3000 } } do
      local sim = servers.sim { page_bytes = case.page_bytes, latency = 0 }
      local run = ("%s fetch --concurrency 20 -i %s -o disk/out.jsonl"):format(system.bin, jobs.list(case.pages))
      local process = system.run { "unshare", "-rm", "sh", "-c", ([[
        mkdir -p disk && mount -t tmpfs -o size=1m none disk
        RUN; echo $?; cp disk/out.jsonl first.jsonl
        mount -t tmpfs -o remount,size=100m none disk
        RUN; echo $?; cp disk/out.jsonl out.jsonl]]):gsub("RUN", function() return run end), env = sim:env() }
      assert.equal("1\n0\n", process:out())
      assert.truthy(process:err():find("No space left") or process:err():find("disk is full"), process:err())
      assert.at_least(1, jobs.outcomes(output("first.jsonl")).ok)
      assert.same({ ok = case.pages }, jobs.outcomes(output()))
      assert.equal(0, sim:stats().billed_twice)
    end
  end)

  it("keeps what is in flight at the first Ctrl-C, and quits at the second", function()
    local sim, words = servers.sim { latency = 0.3 }, fetch(60)
    local process = sim:start(words)
    await_output(0)
    assert.equal(130, process:signal("int"):wait().code)
    assert.same({ ok = sim:stats().billed }, jobs.outcomes(output()))
    assert.at_most(59, sim:stats().billed)
    assert.matches("^%d+ done, 0 failed, [1-9]%d* to do\n$", sim:run { "status", "-o", "out.jsonl" }:out())
    assert.same({ 0, { ok = 60 }, 60 }, { sim:run(words).code, jobs.outcomes(output()), sim:stats().billed })

    process = sim:start { "fetch", "https://a.test/?sim_latency=1000" }
    system.eventually(function() return sim:stats().in_flight == 1 end)
    process:signal("int")
    system.eventually(function() return process:err():find("again") end)
    system.sleep(0.4)
    assert.equal(130, process:signal("int"):wait().code)
  end)

  it("goes on at once after a stop for quota, in CSV too", function()
    local sim = servers.sim { credits = 20 }
    local words = { "fetch", "--concurrency", 10, "-p", "markdown=true", "-i", jobs.list(50), "-o", "out.csv" }
    assert.equal(4, sim:run(words).code)
    sim:set { credits = 1000 }
    assert.same({ 0, 50 }, { sim:run(words).code, sim:stats().billed })
    assert.same(
      { 50 },
      { select(2, output("out.csv"):gsub("\r\nhttps://site.test/page/%d+,", "")), output("out.csv"):match("quota") }
    )
  end)

  it("refuses a second run on its output", function()
    local sim = servers.sim { latency = 1000 }
    sim:start(fetch(5))
    system.eventually(function() return sim:stats().in_flight > 0 end)
    local second = sim:run(fetch(5, "--fresh"))
    assert.same({ 2, "su-lua: another run is writing out.jsonl\n" }, { second.code, second:err() })
  end)

  it("neither overwrites nor buys again without --fresh", function()
    local sim, path = servers.sim(), system.write("out.jsonl", "precious\n")
    local function refused(pattern, ...)
      local before, process = output(), sim:run(fetch(5, ...))
      assert.matches(pattern .. ".*%-%-fresh", process:err())
      assert.same({ 2, before }, { process.code, output() })
    end
    refused("already exists")
    assert.equal(0, sim:run(fetch(5, "--fresh")).code)
    local whole = output()
    assert.matches("Nothing was bought again", sim:run(fetch(5)):err())
    refused("pages from the real API", "--sim")
    system.write(path, whole .. "a line of my own\n")
    refused("was changed")
    os.remove(path)
    assert.same({ 0, whole }, { sim:run(fetch(5)).code, output() })
    assert.equal(5, sim:stats().requests)
  end)

  for _, name in ipairs { "out.jsonl", "out.csv" } do
    it("writes " .. name .. " again after a power cut has emptied it, zeroed it or torn its end off", function()
      local sim, words = servers.sim(), { "fetch", "-o", name, "-i", jobs.list(20) }
      assert.equal(0, sim:run(words).code)
      local whole = output(name)
      for _, left in ipairs { "", ("\0"):rep(#whole), name == "out.jsonl" and whole:match("^(.*<h1>)") or nil } do
        system.write(name, left)
        assert.same({ 0, 20 }, { sim:run(words).code, sim:stats().billed })
        assert.is_true(whole == output(name))
      end
    end)
  end
end)
