-- A job keeps its answers, and its output follows the present input and flags for nothing.
local jobs = require "spec.support.jobs"
local lfs = require "lfs"
local servers = require "spec.support.servers"
local system = require "spec.support.system"
local uv = require "luv"

local function file(name)
  return system.read(system.path(name))
end

local function column(name, output)
  local values = {}
  for index, record in ipairs(jobs.records(file(output or "out.jsonl"))) do
    values[index] = tostring(record[name])
  end
  table.sort(values)
  return table.concat(values, " ")
end

describe("one job #binary", function()
  local sim

  before_each(function()
    sim = servers.sim()
  end)

  local function run(code, ...)
    local process = sim:run(system.words({ provider = "zenrows" }, ...))
    assert.equal(code, process.code, process:err())
    return process
  end

  it("gives a finished fetch a --select, and takes it away again, for nothing", function()
    local words = { "fetch", "-i", jobs.list(5), "-o", "out.jsonl" }
    run(0, words)
    local bodies = column("body")
    run(0, words, "--select", "heading=h1")
    assert.equal("nil nil nil nil nil", column("body"))
    for _, record in ipairs(jobs.records(file("out.jsonl"))) do
      assert.matches(record.url, record.heading, 1, true)
    end
    run(0, words)
    assert.same({ bodies, 5 }, { column("body"), sim:stats().requests })
  end)

  for name, flags in pairs { ["a plain fetch"] = {}, ["a fetch with fields"] = { "--select", "heading=h1" } } do
    it("follows an edited and a removed row of " .. name .. ", and makes a deleted output again", function()
      local words = system.words({ "fetch", "-i", "list.csv", "-o", "out.jsonl" }, flags)
      local list = "code,url\na,https://a.test/1\nb,https://a.test/2\nc,https://a.test/3\n"
      system.write("list.csv", list)
      run(0, words)
      system.write("list.csv", "code,url\nedited,https://a.test/1\nc,https://a.test/3\n")
      run(0, words)
      assert.same({ "c edited", "https://a.test/1 https://a.test/3" }, { column("code"), column("url") })
      local whole = file("out.jsonl")
      assert(os.remove(system.path("out.jsonl")))
      run(0, words)
      assert.equal(whole, file("out.jsonl"))
      system.write("list.csv", list)
      run(0, words)
      assert.same({ "a b c", 3 }, { column("code"), sim:stats().requests })
    end)
  end

  it("has only the new rows when a script is run on a wholly new list", function()
    local script = system.write("rows.lua", [[
      local su = require "su"
      su.crawl { start = su.input(arg[1]), handlers = { start = function(page) su.emit { url = page.url } end } }]])
    for _, case in ipairs { { 10, "old.test", 10 }, { 5, "new.test", 15 }, { 10, "old.test", 15 } } do
      local urls = jobs.urls(case[1], nil, case[2])
      run(0, "-o", "out.jsonl", script, system.write("list.txt", table.concat(urls, "\n")))
      table.sort(urls)
      assert.same({ table.concat(urls, " "), case[3] }, { column("url"), sim:stats().requests })
    end
  end)

  it("drops no page while its source has broken off, since a later row may be for it", function()
    local script = system.write("rows.lua", [[
      local su = require "su"
      su.crawl {
        keep_pages = false,
        start = coroutine.wrap(function()
          for number = 1, 20 do coroutine.yield("https://a.test/" .. number) end
          assert(arg[1], "the input broke")
          coroutine.yield { url = "https://a.test/20", data = "again" }
        end),
        handlers = { start = function(page) su.emit { url = page.url } end },
      }]])
    run(1, "--concurrency", 2, "-o", "out.jsonl", script)
    assert.equal(20, sim:stats().billed)
    run(0, "-o", "out.jsonl", script, "mended")
    assert.same({ 21, 20 }, { #jobs.records(file("out.jsonl")), sim:stats().billed })
  end)

  it("goes on with its rounds after a --fresh", function()
    local daily = { "fetch", "-i", jobs.list(3), "--select", "heading=h1", "--refresh", "0s", "-o", "prices.csv" }
    run(0, daily)
    run(0, daily)
    run(0, daily, "--fresh")
    local fresh = file("prices.csv")
    assert.equal(9, sim:stats().requests)
    run(0, daily)
    assert.same({ 12, fresh }, { sim:stats().requests, file("prices.previous.csv") })
    assert.are_not.equal(fresh, file("prices.csv"))
  end)

  for _, ending in ipairs { "jsonl", "csv" } do
    it("writes each round through a ." .. ending .. " that is a link to another file system", function()
      local elsewhere = assert(uv.fs_mkdtemp("/dev/shm/su-test-XXXXXX"))
      finally(function() os.execute("rm -rf " .. elsewhere) end)
      local output, target = "out." .. ending, elsewhere .. "/real." .. ending
      assert(lfs.link(target, system.path(output), true))
      local words = { "fetch", "-i", jobs.list(3), "-o", output, "--refresh" }
      run(0, words, "0s")
      for round = 2, 3 do
        local last = assert(system.read(target))
        run(0, words, "0s")
        run(0, words, "1h")
        assert.same({ "link", 3 * round, last },
          { lfs.symlinkattributes(system.path(output), "mode"), sim:stats().requests, file("out.previous." .. ending) })
        assert.are_not.equal(last, system.read(target))
        assert.equal(3, select(2, system.read(target):gsub("<h1>", "")))
      end
    end)
  end

  it("counts every row that --max-pages has left, and tells its status by its output's name", function()
    assert.matches("291 to do", run(0, "fetch", "-i", jobs.list(303), "-o", "out.csv", "--max-pages", 12):err())
    assert.equal("12 done, 0 failed, 291 to do\n", run(0, "status", "out.csv"):out())
  end)

  it("refuses a URL as its output, makes no folder of it, and does not show its password", function()
    local folder = system.path()
    assert(lfs.mkdir(folder))
    for _, output in ipairs {
      "s3://127.0.0.1:1/x.jsonl", "s3://127.0.0.1:1/pages/", "postgresql://user:sesame@127.0.0.1:1/db",
    } do
      local process = run(2, { "fetch", "https://a.test/", "-o", output, cwd = folder })
      assert.not_matches("sesame", process:err())
    end
    assert.same({ "", 0 }, { system.check { "ls", "-A", folder }, sim:stats().requests })
  end)
end)
