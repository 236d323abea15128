-- Large pages are parsed on worker threads, wherever the script can wait.
local core = require "su.core"
local jobs = require "spec.support.jobs"
local servers = require "spec.support.servers"
local su = require "su"
local system = require "spec.support.system"
local workers = require "su.runtime.workers"

-- Large enough for a worker, and quick to parse.
local function page_of(markup)
  return markup .. "<script>" .. ("x"):rep(workers.SMALLEST_INPUT) .. "</script>"
end

local PAGE = page_of("<h1>Mug</h1>")

local function heading(text)
  return su.html.parse(text):first("h1"):text()
end

-- Returns whether another task had a turn during `action`, and what that returned.
local function gives_way(action)
  return su.run(function()
    local other = su.spawn(function() end)
    local result = action()
    return other:is_done(), result
  end)
end

describe("a parse in a task", function()
  it("lets other tasks run if the page is large", function()
    assert.same({ true, "Mug" }, { gives_way(function() return heading(PAGE) end) })
    assert.same({ false, "Mug" }, { gives_way(function() return heading("<h1>Mug</h1>") end) })
  end)

  it("gives the same tree and links as outside one", function()
    local text = page_of('<base href="/b/"><ul><li id=one class="a b">é<li><a href=x>y</a><!-- c --><li><svg/></ul>')
    local function read()
      local document = su.html.parse(text, { url = "https://a.test/" })
      collectgarbage()
      local link = document:first("li:has(+ li:last-of-type) > a")
      return { document:html(), document:links(), link:parent():parent():first("#one.a"):attrs() }
    end
    assert.same(read(), su.run(read))
  end)

  it("raises the same refusal", function()
    assert.error_matches(function() su.run(su.html.parse, page_of(("<div>"):rep(3000))) end, "nest more than 2048 deep")
  end)

  it("gives each of many tasks its own page, whichever others are cancelled", function()
    local tasks, count = {}, 3 * workers.capacity()
    su.run(function()
      for number = 1, count do
        tasks[number] = su.spawn(heading, page_of("<h1>" .. number .. "</h1>"))
      end
      coroutine.yield()
      for number = 1, count, 2 do
        tasks[number]:cancel()
      end
      collectgarbage()
    end)
    for number, task in ipairs(tasks) do
      local text, err = task:wait()
      assert.equal(number % 2 == 0 and tostring(number) or "cancelled", text or err.kind)
    end
  end)

  it("shows the collector the size of a tree, and lets go of it and of the page", function()
    local function kilobytes()
      collectgarbage()
      collectgarbage()
      return collectgarbage("count")
    end
    local before = kilobytes()
    su.run(function()
      local document = su.html.parse(page_of(("x"):rep(1000 * 1024)))
      assert.at_least(before + 900, kilobytes())
      assert(document:first("body"))
    end)
    assert.at_most(before + 200, kilobytes())
  end)

  for place, call in pairs {
    ["a gsub callback"] = function(parse) return (("a"):gsub("a", parse)) end,
    ["a comparator"] = function(parse)
      local result
      table.sort({ 1, 2 }, function() result = parse() end)
      return result
    end,
    ["a coroutine"] = function(parse) return coroutine.wrap(parse)() end,
    ["an error handler"] = function(parse) return select(2, xpcall(error, parse)) end,
    ["a finalizer"] = function(parse)
      local result
      require("su.util.finalizer").new(function() result = parse() end)
      collectgarbage()
      return result
    end,
  } do
    it("happens on the spot in " .. place, function()
      assert.same({ false, "Mug" }, { gives_way(function() return call(function() return heading(PAGE) end) end) })
    end)
  end

  it("works in metamethods", function()
    local function parse() return heading(PAGE) end
    local object = setmetatable({}, { __index = parse, __tostring = parse, __concat = parse })
    assert.equal("MugMugMug", su.run(function() return object.x .. tostring(object) .. (object .. "") end))
  end)

  it("works while a cancelled task cleans up", function()
    local found
    su.run(function()
      local task = su.spawn(function()
        pcall(su.sleep, 1000)
        found = heading(PAGE)
      end)
      coroutine.yield()
      task:cancel()
    end)
    assert.equal("Mug", found)
  end)

  if rawget(_G, "jit") then
    it("works in both processes after a fork in the middle of parses", function()
      assert.equal("child 5000\nparent 5000\n", system.check { system.lua, system.write(nil, [[
        local ffi, su = require "ffi", require "su"
        ffi.cdef "int fork(void); int wait(int *status);"
        local function count() return #su.html.parse(("<p>text"):rep(5000)):select("p") end
        local tasks = {}
        for index = 1, 20 do tasks[index] = su.spawn(count) end
        tasks[1]:wait()
        if ffi.C.fork() == 0 then
          print("child " .. su.run(count))
        else
          ffi.C.wait(nil)
          print("parent " .. tasks[20]:wait())
        end]]) })
    end)
  end

  it("blocks all signals on its threads, and lets the process exit meanwhile #unsanitized", function()
    local printed = system.check { system.lua, system.write(nil, [[
      local su = require "su"
      local first = su.spawn(su.html.parse, ("<p>text"):rep(5000))
      for _ = 1, 20 do su.spawn(su.html.parse, ("<p>text"):rep(20000)) end
      first:wait()
      local pid = io.open("/proc/self/stat"):read("*n")
      io.write(io.popen(("cat /proc/%d/task/*/status"):format(pid)):read("*a"))
      os.exit(0)]]) }
    local threads = select(2, printed:gsub("SigBlk:", ""))
    assert.at_least(3, threads)
    assert.at_least(threads - 1, (select(2, printed:gsub("SigBlk:%s*fffffff", ""))))
  end)
end)

describe("a crawl of large pages", function()
  local sim

  before_each(function()
    sim = servers.sim { page_bytes = workers.SMALLEST_INPUT + 100, latency = 0 }
  end)

  local function crawl(count, handler)
    local result = su.crawl {
      client = sim:client { concurrency = 10 },
      start = jobs.urls(count),
      output = system.path("out.jsonl"),
      handlers = { start = handler },
    }
    assert.same({ count, 0 }, { result.done, result.failed })
  end

  it("leaves pages that have come outside Lua until their turn, if they are not parsed", function()
    sim:set { page_bytes = 200000 }
    -- More pages come in whenever a turn runs out of time, as it does on a busy machine.
    local clock = stub(core, "now", core.now())
    finally(function() clock:revert() end)
    collectgarbage()
    local before, most = collectgarbage("count"), 0
    su.crawl {
      client = sim:client { concurrency = 100 },
      start = jobs.urls(200),
      handlers = {
        start = function()
          collectgarbage()
          most = math.max(most, collectgarbage("count") - before)
        end,
      },
    }
    assert.at_most(8 * 1024, most)
  end)

  it("runs one handler after another, and again in their first order", function()
    local function steps()
      local taken = {}
      crawl(30, function(page)
        table.insert(taken, page.url)
        if #taken % 7 ~= 0 then
          assert.equal(page.url, page:html():first("h1"):text())
        end
        table.insert(taken, heading(page_of("<h1>" .. page.url .. "</h1>")))
      end)
      return taken
    end
    local first = steps()
    for index = 1, #first, 2 do
      assert.equal(first[index], first[index + 1])
    end
    assert.same(first, steps())
  end)

  it("has the next pages parsed before their handlers begin, and no others", function()
    local ready = 0
    local parse = spy.on(su.html, "parse")
    finally(function() parse:revert() end)
    crawl(20, function() end)
    assert.equal(0, #parse.calls)
    local handled, most_ahead = 0, 0
    crawl(20, function(page)
      local other = su.spawn(function() end)
      assert.equal(page:html(), page:html())
      handled = handled + 1
      ready = ready + (other:is_done() and 0 or 1)
      most_ahead = math.max(most_ahead, #parse.calls - handled)
    end)
    assert.same({ 20, 19 }, { #parse.calls, ready })
    assert.at_least(1, most_ahead)
    assert.at_most(workers.capacity(), most_ahead)
  end)

  it("parses what a handler has made of its page", function()
    local count = 0
    crawl(12, function(page)
      count = count + 1
      if count % 2 == 0 then
        page.body = "<h1>changed</h1>"
        assert.equal("changed", page:html():first("h1"):text())
      else
        page.final_url = "https://other.test/"
        assert.matches("^https://other%.test/", page:html():links()[1])
      end
    end)
  end)

  it("blames the handler that hangs after a parse #binary", function()
    local recipe = system.write(nil, [[
      local su = require "su"
      su.crawl { start = su.input(arg[1]), handlers = { start = function(page)
        su.sleep(page.url:find("/1$") and 0 or 1000)
        su.client():fetch(page.url .. "?more"):html()
        while true do end
      end } }]])
    local process = sim:start { "--gate", "process", "--concurrency", 10, "-o", "out.jsonl", recipe, jobs.list(3) }
    system.eventually(function() return (system.read(system.path("out.jsonl.job/stuck")) or ""):find("^%x") end)
    process:signal("kill"):wait()
  end)
end)
