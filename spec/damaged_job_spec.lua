-- A job whose files are damaged or may not be written, or whose run was killed at a bad moment.
local jobs = require "spec.support.jobs"
local servers = require "spec.support.servers"
local sites = require "spec.support.sites"
local system = require "spec.support.system"
local uv = require "luv"

local function file(name)
  return system.read(system.path(name))
end

local function ends_with(code, process)
  assert.equal(code, process:wait().code, process:err())
  return process
end

local function bodies(name)
  local by_url = {}
  for _, record in ipairs(jobs.records(file(name))) do
    assert.is_nil(by_url[record.url])
    by_url[record.url] = record.body or record.error.kind
  end
  return by_url
end

-- Every name in a folder, with its time and content.
local function snapshot(folder)
  return system.check { "sh", "-c", 'find "$0" -printf "%p %T@\\n" -type f -exec cksum {} + | sort', folder }
end

-- Returns the words to put before a command, without which root could write all the same.
local function forbid_writing(name)
  system.check { "chmod", "-R", "a-w", name }
  return uv.getuid() == 0 and { "setpriv", "--bounding-set=-dac_override", "--inh-caps=-all" } or {}
end

local function allow_writing()
  system.check { "chmod", "-R", "u+w", system.path("") }
end

local function await_logged(text)
  system.eventually(function() return (file("attempts.log") or ""):find(text) end)
end

describe("a flipped bit in a job's answers #binary", function()
  local ZSTD_FRAME = "\40\181\47\253"

  local function flip(offset_in)
    local name = system.check { "sh", "-c", "ls -S out.jsonl.job/answers.*" }:match("[^\n]+")
    local bytes = file(name)
    local at = offset_in(bytes)
    local byte = bytes:byte(at)
    system.write(name, bytes:sub(1, at - 1) .. string.char(byte + 1 - 2 * (byte % 2)) .. bytes:sub(at + 1))
  end

  for place, offset in pairs { ["its first byte"] = 0, ["its size"] = 6, ["its page"] = 200, ["its checksum"] = -1 } do
    it("costs only the one page if it is in " .. place, function()
      local sim, words = servers.sim(), { "fetch", "-i", jobs.list(10), "-o", "out.jsonl" }
      ends_with(0, sim:start(words))
      local good = bodies("out.jsonl")
      flip(function(bytes) return bytes:find(ZSTD_FRAME, math.floor(#bytes / 2), true) + offset end)
      for _ = 1, 2 do
        assert(os.remove(system.path("out.jsonl")))
        ends_with(0, sim:start(words))
        assert.same({ good, 11 }, { bodies("out.jsonl"), sim:stats().billed })
      end
    end)
  end
end)

describe("a job without its state.db #binary", function()
  it("does not pass its old answers for new ones", function()
    local sim, words = servers.sim(), { "fetch", "-i", jobs.list(3), "-o", "out.jsonl" }
    ends_with(0, sim:start(words))
    assert(os.remove(system.path("out.jsonl.job/state.db")))
    assert.matches("has lost its state.db", ends_with(2, sim:start(system.words(words, "--fresh"))):err())
  end)
end)

describe("a file of answers that is written over #binary", function()
  it("does not give those that are left over from its earlier use", function()
    ends_with(0, servers.sim():start { "fetch", "-i", jobs.list(3), "-o", "out.jsonl" })
    local log = require("su.store.file.log").open(system.path("out.jsonl.job"))
    local function count()
      local found = 0
      log:scan(0, function() found = found + 1 end)
      log:close()
      return found
    end
    assert.equal(3, count())
    local number = log:files()[1]
    assert(os.rename(log:path(number), log:path(number + 1)))
    assert.equal(0, count())
  end)
end)

describe("a killed job #binary", function()
  for name, work in pairs {
    ["a crawl's"] = [[
      local links = {}
      for index = 1, 10 do links[index] = { url = "https://a.test/" .. index, method = "POST", body = "a=1" } end
      su.crawl { start = links, handlers = { start = function(page) su.emit { url = page.url, ok = true } end },
        on_error = function(err, link) su.emit { url = link.url, billed = err.billed } end }]],
    ["a script's own"] = [[
      local client, tasks = su.client(), {}
      for index = 1, 10 do
        tasks[index] = su.spawn(function()
          local url = "https://a.test/" .. index
          local page, err = client:fetch(url, nil, { method = "POST", body = "a=1" })
          su.emit { url = url, ok = page and true, billed = err and err.billed }
        end)
      end
      for _, task in ipairs(tasks) do task:wait() end]],
  } do
    it("does not send " .. name .. " POSTs again that were in flight", function()
      local sim, script = servers.sim { latency = 1000 }, system.write("posts.lua", 'local su = require "su"\n' .. work)
      local words = { "--gate", "process", "--concurrency", 10, "-o", "out.jsonl", script, provider = "zenrows" }
      local process = sim:start(words)
      system.eventually(function() return sim:stats().in_flight == 10 or not process:running() end)
      ends_with(137, process:signal("kill"))
      sim:set { latency = 0 }
      for _ = 1, 2 do
        process = sim:run(words)
        local records = jobs.records(file("out.jsonl"))
        assert.same({ 10, 10 }, { sim:stats().requests, #records }, process:err())
        for _, record in ipairs(records) do
          assert.same({ url = record.url, billed = "maybe" }, record)
        end
      end
    end)
  end

  for name, way in pairs { ["--no-keep-pages"] = { "", "--no-keep-pages" }, keep_pages = { "keep_pages = false," } } do
    it("that drops its pages by " .. name .. " still has those that waited for a slow handler", function()
      local sim = servers.sim { page_bytes = 100000 }
      local script = system.write("slow.lua", ([[
        local su = require "su"
        su.crawl { start = su.input(arg[1]), %s handlers = { start = function(page)
          if arg[2] and page.url:find("[05]$") then su.sleep(1000) end
          su.emit { url = page.url }
        end } }]]):format(way[1]))
      local words = system.words({ "--concurrency", 20, "--gate", "process", "--log", "attempts.log", way[2] },
        "-o", "out.jsonl", script, jobs.list(60))
      local process = sim:start(system.words(words, "stall"))
      await_logged("^" .. ("[^\n]*\n"):rep(60))
      system.sleep(1) -- for the other pages to be dropped
      ends_with(137, process:signal("kill"))
      ends_with(0, sim:start(words))
      assert.same({ { ok = 60 }, 60 }, { jobs.outcomes(file("out.jsonl")), sim:stats().billed })
    end)
  end

  it("that drops its pages still has those that came while a handler held up the script", function()
    local sim = servers.sim { page_bytes = 100000, latency = 0.05 }
    local script = system.write("busy.lua", [[
      local su = require "su"
      local handled = 0
      su.crawl { start = su.input(arg[1]), keep_pages = false, handlers = { start = function(page)
        handled = handled + 1
        if arg[2] and handled == 100 then
          io.open("busy", "w"):close()
          while true do end
        end
        su.emit { url = page.url }
      end } }]])
    local words = { "--concurrency", 20, "--gate", "process", "-o", "out.jsonl", script, jobs.list(200) }
    local process = sim:start(system.words(words, "stall"))
    system.eventually(function() return file("busy") and sim:stats().in_flight == 0 end)
    system.sleep(0.5) -- for the requests that were queued
    ends_with(137, process:signal("kill"))
    assert.at_least(101, sim:stats().billed)
    ends_with(0, sim:start(words))
    assert.same({ { ok = 200 }, 200 }, { jobs.outcomes(file("out.jsonl")), sim:stats().billed })
  end)

  local function direct(...)
    return system.start(system.words({
      system.bin, "fetch", "--provider", "direct", "--allow-private", "--no-robots", "--delay", 0, "-o", "out.jsonl",
      "--gate", "process",
    }, ...))
  end

  it("does not take a site's redirect for the page", function()
    local web = sites.start {
      ["/old"] = { status = 302, head = "Location: /new\n", body = "moved" },
      ["/new"] = { { after = 1000 }, { body = "the page" } },
    }
    local url = web:url "a/old"
    local process = direct(url)
    system.eventually(function() return web:paths() == "/old /new" end)
    ends_with(137, process:signal("kill"))
    ends_with(0, direct(url))
    assert.same({ [url] = "the page" }, bodies("out.jsonl"))
  end)

  it("does not take a site's 304 for the page", function()
    local web = sites.start {
      ["/same"] = { { head = 'ETag: "1"\n', body = "the page" }, { status = 304, head = 'ETag: "1"\n', body = "" } },
    }
    -- The policy's file is only a way to have the run die once the answer is written down, and before it is used.
    local killer = system.write("killer.lua", [[
      require("su.store.answers").put = function() os.execute("kill -9 $PPID") end
      return false]])
    local url = web:url "a/same"
    ends_with(0, direct(url, "--refresh", "0s"))
    ends_with(137, direct(url, "--refresh", "0s", "--policy", killer))
    assert.equal('"1"', web:log()[2].headers["if-none-match"])
    ends_with(0, direct(url, "--refresh", "0s"))
    assert.same({ [url] = "the page" }, bodies("out.jsonl"))
  end)
end)

describe("a paid answer #binary", function()
  it("is not replaced by a free failure on a later try", function()
    local sim, script = servers.sim(), system.write("picky.lua", [[
      local su = require "su"
      su.crawl { start = "https://a.test/1", handlers = { start = function(page)
        su.emit { url = assert(arg[1] and page.url) }
      end } }]])
    local words = { "-o", "out.jsonl", "--policy", system.write(nil, "return false") }
    ends_with(3, sim:start(system.words(words, script)))
    sim:set { fail = 1, errors = { "blocked" } }
    ends_with(3, sim:start(system.words(words, "--refetch-failed", script)))
    assert.same({ 2, 1 }, { sim:stats().requests, sim:stats().billed })
    sim:set { fail = 0 }
    ends_with(0, sim:start(system.words(words, script, "mended")))
    assert.same({ { ok = 1 }, 2 }, { jobs.outcomes(file("out.jsonl")), sim:stats().requests })
  end)
end)

describe("a job that may not be written #binary", function()
  after_each(allow_writing)

  local function check_reading(sim, before)
    local untouched = snapshot("kept")
    local function read(...)
      return ends_with(0, sim:start { before = before, provider = "zenrows", ... }):out()
    end
    assert.matches("^3 done, 0 failed", read("status", "kept/out.csv"))
    assert.matches("<h1>", read("show", "kept/out.csv", "https://site.test/page/2"))
    read("diff", "kept/out.previous.csv", "kept/out.csv", "--key", "url")
    assert.is_true(jobs.records(read("fetch", "--cache", "kept/cache.db", "https://site.test/page/2"))[1].cached)
    assert.same({ untouched, 6 }, { snapshot("kept"), sim:stats().requests })
  end

  local function two_rounds()
    local sim, input = servers.sim(), jobs.list(3)
    system.check { "mkdir", "kept" }
    for _ = 1, 2 do
      ends_with(0, sim:start {
        "fetch", "-i", input, "-o", "kept/out.csv", "--refresh", "0s", "--cache", "kept/cache.db", provider = "zenrows",
      })
    end
    return sim
  end

  it("serves status, show, diff and a cache hit without the permission", function()
    check_reading(two_rounds(), forbid_writing("kept"))
  end)

  it("serves them on a read-only mount #namespace", function()
    check_reading(two_rounds(), { "unshare", "-rm", "sh", "-c", 'mount --bind -o ro kept kept && exec "$0" "$@"' })
  end)
end)

describe("a job of 0.2.0 #binary", function()
  local function restore(name)
    local fixtures = system.root .. "/spec/format3"
    system.check { "sh", "-c", 'rm -rf old && cp -r "$0/$1" old && cp "$0/list.csv" old', fixtures, name }
  end

  -- Only a way to run this before the job is opened.
  local KILLER = [[
    local left = %d
    for _, name in ipairs { "remove", "rename" } do
      local real = os[name]
      os[name] = function(...)
        local done, problem, code = real(...)
        left = left - (done and 1 or 0)
        if left == 0 then os.execute("kill -9 $PPID") end
        return done, problem, code
      end
    end
    return require("su.policy").default]]

  for _, case in ipairs {
    { "killed", "out.jsonl" }, { "fresh", "out.jsonl" }, { "round_fetch", "out.jsonl", "--refresh", "36500d" },
  } do
    it("loses nothing if its conversion is killed after any change of a name: " .. case[1], function()
      local sim = servers.sim { page_bytes = 200, latency = 0 }
      local words = {
        "fetch", "--gate", "process", "-i", "old/list.csv", "-o", "old/" .. case[2], case[3], case[4],
        provider = case[3] and "zenrows",
      }
      local function finish()
        ends_with(3, sim:start(words))
        local rows = {}
        for index, record in ipairs(jobs.records(file("old/" .. case[2]))) do
          rows[index] = { record.code, record.url, record.body or record.error.kind }
        end
        return { jobs.sorted(rows), sim:stats().requests, file("old/out.previous.jsonl") }
      end
      restore(case[1])
      local unstopped, steps = finish(), 0
      repeat
        steps = steps + 1
        restore(case[1])
        sim:control("reset", "")
        ends_with(137, sim:start(system.words(words, "--policy", system.write(nil, KILLER:format(steps)))))
        local is_converted = file("old/" .. case[2] .. ".job/state.db") and not file("old/" .. case[2] .. ".job-inbox")
        ends_with(0, sim:start { "status", "old/" .. case[2] })
        assert.same(unstopped, finish())
      until is_converted
      assert.at_least(4, steps)
    end)
  end

  after_each(allow_writing)

  for _, case in ipairs { { "round_select", "old/out.csv" }, { "killed", "old/out.jsonl" } } do
    for _, access in ipairs { "with", "without" } do
      it(("serves status, show and diff %s write access, and stays as it is: %s"):format(access, case[1]), function()
        restore(case[1])
        local untouched, before = snapshot("old"), access == "without" and forbid_writing("old") or {}
        local function read(...)
          return system.check(system.words(before, system.bin, ...))
        end
        assert.matches("[1-9]%d* done", read("status", case[2]))
        local url = file("old/bought"):match("[^\n]+")
        assert.matches(url, read("show", case[2], url), 1, true)
        read("diff", case[2], case[2], "--key", "code")
        assert.equal(untouched, snapshot("old"))
      end)
    end
  end
end)
