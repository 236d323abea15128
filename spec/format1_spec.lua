-- Jobs and caches that the first release left half done open, and finish with nothing bought again.
-- spec/format1/make.lua wrote the files.
local jobs = require "spec.support.jobs"
local servers = require "spec.support.servers"
local system = require "spec.support.system"

local function file(name)
  return system.read(system.path(name))
end

local function codes_in(text)
  local codes = {}
  for _, record in ipairs(jobs.records(text)) do
    table.insert(codes, tonumber(record.code:sub(2)))
    assert(not record.ok or record.body:find(record.url:match("^[^#]*"), 1, true), record.url)
  end
  table.sort(codes)
  return table.concat(codes, " ")
end

local function up_to(last)
  local numbers = {}
  for number = 1, last do
    numbers[number] = number
  end
  return table.concat(numbers, " ")
end

describe("what format 1 stored #binary", function()
  local sim

  before_each(function()
    sim = servers.sim { page_bytes = 200 }
    system.check { "sh", "-c", 'cp "$0"/* .', system.root .. "/spec/format1" }
  end)

  -- Both releases together must have bought each of `count` pages once.
  local function check_purchases(name, count)
    local pages = {}
    for number in file(name .. ".bought"):gmatch("/(%d+)") do
      table.insert(pages, tonumber(number))
    end
    for _, request in ipairs(sim:log()) do
      table.insert(pages, tonumber(request.params.url:match("%d+")))
    end
    table.sort(pages)
    assert.equal(up_to(count), table.concat(pages, " "))
  end

  it("finishes a fetch that was killed, and gives its repeated rows their records", function()
    local words = { "fetch", "-o", "fetch.jsonl", "-i", "list.csv" }
    assert.matches("^1%d done, 1 failed", sim:run { "status", "-o", "fetch.jsonl" }:out())
    for _, flags in ipairs { {}, {}, { "--retry-failed" } } do
      assert.equal(3, sim:run(system.words(words, flags)).code)
      assert.equal(up_to(32), codes_in(file("fetch.jsonl")))
      check_purchases("fetch", 30)
    end
    assert.equal("700\n", system.check { "stat", "-c", "%a", "fetch.jsonl.job" })
  end)

  it("finishes a script's CSV, with the page that its handler had failed on, and without a queued #link", function()
    for _, flags in ipairs { { "--retry-failed" }, {}, { "--replay" } } do
      assert.equal(0, sim:run(system.words(flags, { "-o", "tree.csv", "tree.lua", "1#end" })).code)
      assert.matches("^url\r\nbefore\r\n.*\nafter\r\n$", file("tree.csv"))
      assert.equal(34, select(2, file("tree.csv"):gsub("\n", "")))
      check_purchases("tree", 31)
    end
  end)

  it("keeps an output that was collected from pages which it did not keep", function()
    local before = file("collect.jsonl")
    assert.matches("stays as it was", sim:run { "-o", "collect.jsonl", "collect.lua" }:err())
    assert.same({ 2, before, 0 }, { #jobs.records(before), file("collect.jsonl"), sim:stats().requests })
  end)

  it("keeps the pages of crawls with other parameters apart", function()
    assert.equal(0, sim:run { "-o", "countries.jsonl", "countries.lua", 3 }.code)
    local records = jobs.records(file("countries.jsonl"))
    assert.same({ 6, 4 }, { #records, sim:stats().billed })
    for _, record in ipairs(records) do
      assert.equal(record.asked, record.got)
    end
  end)

  it("serves its cache, however the URLs were spelt", function()
    local process = sim:run { "fetch", "--cache", "cache.db", "https://A.test#top", "https://a.test/1#end" }
    assert.same({ { ok = 2 }, 0 }, { jobs.outcomes(process:out()), sim:stats().requests })
  end)

  describe("in Redis", function()
    local function job(name)
      return servers.redis { "--dir", system.path(""), "--dbfilename", "dump.rdb" }.url .. "#" .. name
    end

    it("finishes a fetch", function()
      local store = job("fetch")
      assert.equal(15, #jobs.records(sim:run { "export", "--store", store }:out()))
      local process = sim:run { "fetch", "--retry-failed", "--store", store, "-i", "list.csv", "-o", "out.jsonl" }
      assert.matches("no record for 1 repeated row", process:err())
      assert.equal(up_to(30) .. " 32", codes_in(file("out.jsonl")))
      check_purchases("redis_fetch", 30)
    end)

    it("finishes a script", function()
      assert.equal(0, sim:run { "--retry-failed", "--store", job("tree"), "-o", "out.jsonl", "tree.lua" }.code)
      assert.same({ ok = 33 }, jobs.outcomes(file("out.jsonl")))
      check_purchases("redis_tree", 31)
    end)
  end)
end)
