-- A job in Redis knows its recipe, and buys no page twice however its workers are stopped or mended.
local jobs = require "spec.support.jobs"
local servers = require "spec.support.servers"
local system = require "spec.support.system"

local function list(sites, count)
  local urls = {}
  for site in sites:gmatch("%S+") do
    for number = 1, count do
      table.insert(urls, ("https://%s.test/p/%d"):format(site, number))
    end
  end
  return system.write(nil, table.concat(urls, "\n") .. "\n")
end

local function exported(store)
  return jobs.records(system.check { system.bin, "export", "--store", store })
end

local function count_with(field, records)
  local count = 0
  for _, record in ipairs(records) do
    count = count + (type(record[field]) == "string" and record[field] ~= "" and 1 or 0)
  end
  return count
end

local function ends_with(code, process)
  assert.equal(code, process:wait().code, process:err())
  return process
end

describe("three workers with routes #binary", function()
  local function headings(store)
    local rows = {}
    for index, record in ipairs(exported(store)) do
      rows[index] = { record.url, record.ok, record.heading }
    end
    return jobs.sorted(rows)
  end

  -- The learner may give a billed block a second try on its route, stop or no stop. It says so in the log.
  local function unmeant_repeats(logs)
    local allowed, billed, repeats = {}, {}, {}
    for _, log in ipairs(logs) do
      for url, route, rest in system.read(log):gmatch("url=(%S+) route=(%S+) ([^\n]* credits=[1-9][^\n]*)") do
        local attempt = url .. " " .. route
        allowed[attempt] = (allowed[attempt] or 1) + (rest:match('next="try route (%S+)"') == route and 1 or 0)
        billed[attempt] = (billed[attempt] or 0) + 1
      end
    end
    local count = 0
    for attempt, times in pairs(billed) do
      count, repeats[#repeats + 1] = count + times, times > allowed[attempt] and attempt or nil
    end
    return repeats, count
  end

  for _, case in ipairs {
    { "sites that bill their refusals", "browser-1 both-aws-1 premium-aws-1 api-1", { 100, 400, 800 } },
    { "sites whose pages differ", "mixed-1 scattered-1 scattered-aws-2 both-1", { 60, 250, 600 } },
    { "kept pages", "browser-1 both-aws-1 scattered-1 api-1", { 30, 300, 700 }, "--keep-pages" },
  } do
    it("pay for nothing twice when the budget stops them three times, with " .. case[1], function()
      local redis, input, logs = servers.redis(), list(case[2], 30), {}
      local function work(sim, name, code, budget)
        local words = system.words({
          "fetch", "--routes", "all", "--concurrency", 10, "--select", "heading=h1", "-i", input,
          "--store", redis.url .. name, provider = "zenrows",
        }, { case[4] }, budget and { "--max-credits", budget } or {})
        local workers = {}
        for index = 1, 3 do
          table.insert(logs, system.path())
          workers[index] = sim:start(system.words(words, "--log", logs[#logs]))
        end
        for _, worker in ipairs(workers) do
          ends_with(code, worker)
        end
      end
      local sim = servers.sim { limit = 10, latency = 0.02 }
      for _, budget in ipairs(case[3]) do
        work(sim, "#stopped", 4, budget)
        assert.at_most(budget, sim:stats().credits)
      end
      work(sim, "#stopped", 0)
      assert.same({ 120, 120 }, { sim:stats().good, sim:stats().distinct_good })
      assert.same({ {}, sim:stats().billed }, { unmeant_repeats(logs) })
      work(servers.sim { limit = 10 }, "#unstopped", 0)
      assert.same(headings(redis.url .. "#unstopped"), headings(redis.url .. "#stopped"))
    end)
  end
end)

describe("the fields of a job in Redis #binary", function()
  local sim, store, input

  before_each(function()
    sim, store, input = servers.sim { limit = 20 }, servers.redis().url .. "#job", list("api-1", 100)
  end)

  local function fetch(...)
    return sim:start(system.words({ "fetch", "--concurrency", 20, "--store", store }, ...))
  end

  for name, others in pairs { ["its only field"] = {}, ["one of two"] = { "--select", "title=title" } } do
    it("can be mended after a typo in " .. name .. ", with nothing bought twice", function()
      assert.matches("pages are kept", ends_with(4, fetch("-i", input, others, "--select", "name=h9")):err())
      assert.at_most(99, sim:stats().billed)
      ends_with(0, fetch("-i", input, others, "--select", "name=h1"))
      local records = exported(store)
      assert.same({ 100, 100, 100 }, { #records, count_with("name", records), sim:stats().billed })
    end)
  end

  for _, flags in ipairs { { "--extract", "product" }, { "--select", "name=h1" } } do
    it("are taken from " .. flags[1] .. " by a worker with no input and no flags", function()
      ends_with(4, fetch("-i", input, flags, "--max-credits", 30))
      ends_with(0, fetch())
      local records = exported(store)
      assert.same({ 100, 100, 0, 100 },
        { #records, count_with("name", records), count_with("body", records), sim:stats().billed })
    end)
  end

  it("are not mixed with those of a worker that has other flags", function()
    ends_with(4, fetch("-i", input, "--extract", "product", "--max-credits", 30))
    for _, flags in ipairs { { "--select", "other=h1" }, { "-i", input, "--select", "other=h1" }, { "-i", input } } do
      assert.matches("--extract product", ends_with(2, fetch(flags)):err(), 1, true)
    end
    assert.equal(30, sim:stats().requests)
    ends_with(0, fetch("-i", input, "--extract", "product"))
    assert.same({ 100, 100 }, { count_with("name", exported(store)), sim:stats().billed })
  end)
end)

describe("the input of a job in Redis #binary", function()
  local sim, store

  before_each(function()
    sim, store = servers.sim { limit = 20 }, servers.redis().url .. "#job"
  end)

  local function write(name, urls)
    system.check { "mkdir", "-p", name:match("^(.*)/") }
    return system.write(name, table.concat(urls, "\n") .. "\n") and name
  end

  it("is the same crawl's when hundreds of rows are put at its top", function()
    local script = system.write("rows.lua", [[local su = require "su"
      su.crawl { start = su.input(arg[1]), handlers = { start = function(page) su.emit { url = page.url } end } }]])
    local old = jobs.urls(20, nil, "old.test")
    for _, urls in ipairs { old, system.words(jobs.urls(300, nil, "new.test"), old) } do
      ends_with(0, sim:start { "--concurrency", 20, "--store", store, script, write("lists/in.txt", urls) })
      assert.same({ { ok = #urls }, #urls },
        { jobs.outcomes(system.check { system.bin, "export", "--store", store }), sim:stats().billed })
    end
  end)

  it("adds up with one of the same name in another folder, and replaces only an edited one, saying so", function()
    local function fetch(job, name, site)
      local input = write(name, jobs.urls(3, nil, site))
      local process = ends_with(0, sim:start { "fetch", "-q", "--keep-pages", "--store", store .. job, "-i", input })
      return { #exported(store .. job), process:err():find("has changed, so") ~= nil }
    end
    assert.same({ 3, false }, fetch("-parts", "a/in.txt", "a.test"))
    assert.same({ 6, false }, fetch("-parts", "b/in.txt", "b.test"))
    assert.same({ 3, false }, fetch("-edited", "a/in.txt", "a.test"))
    assert.same({ 3, true }, fetch("-edited", "a/in.txt", "c.test"))
  end)
end)
