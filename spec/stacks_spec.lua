-- Tasks that wait where Lua cannot yield, and so keep a C stack; and how cancelled tasks end.
local system = require "spec.support.system"

local PRELUDE = [[
local su = require "su"
local function in_generator(fn, ...) return coroutine.wrap(fn)(...) end
local function in_callback(fn) string.gsub("a", "a", function() fn() end) end
local function directly(fn) fn() end
-- Each stack begins with a guard of 64 KB.
local function stacks()
  local count = 0
  for line in io.lines("/proc/self/maps") do
    local from, to = line:match("^%x-(%x%x%x%x%x%x%x)%-%x-(%x%x%x%x%x%x%x) %-%-%-p")
    if from and (tonumber(to, 16) - tonumber(from, 16)) % 2 ^ 28 == 65536 then count = count + 1 end
  end
  return count
end
]]

-- What stays once no task needs a stack.
local SPARE_STACKS = 4

-- Runs the source in a process of its own, after a `ulimit` if one is given, and returns what it prints.
local function run(source, ulimit)
  local script = system.write(nil, PRELUDE .. source)
  local shell = ulimit and { "sh", "-c", "ulimit " .. ulimit .. '; exec "$@"', "-" } or {}
  local env = { LUA_PATH = os.getenv("LUA_PATH"), LUA_CPATH = os.getenv("LUA_CPATH") }
  local process = system.run(system.words(shell, { system.lua, script, env = env, limit = 60 }))
  assert.same({ 0, "" }, { process.code, process:err() })
  return process:out()
end

describe("a switch between tasks", function()
  it("keeps the signal mask, wherever it was set #cqueues", function()
    assert.equal("outside inside waiting unblocked\n", run [[
      local signal = require "cqueues.signal"
      local function blocked(number)
        local mask = io.open("/proc/self/status"):read("*a"):match("SigBlk:%s*%x-(%x%x%x%x)\n")
        return math.floor(tonumber(mask, 16) / 2 ^ (number - 1)) % 2 == 1
      end
      su.run(su.sleep, 0)
      signal.block(signal.SIGTERM)
      signal.raise(signal.SIGTERM)
      io.write(su.run(blocked, signal.SIGTERM) and "outside")
      su.run(signal.block, signal.SIGHUP)
      io.write(blocked(signal.SIGHUP) and " inside")
      local task = su.spawn(in_generator, function()
        su.sleep(0.02)
        return blocked(signal.SIGINT), blocked(signal.SIGHUP)
      end)
      su.tick(1)
      signal.block(signal.SIGINT)
      signal.unblock(signal.SIGHUP)
      local interrupt, hang_up = task:wait()
      print((interrupt and " waiting") .. (not hang_up and " unblocked"))]])
  end)

  if rawget(_G, "jit") then
    it("keeps the rounding mode, wherever it was set", function()
      assert.equal("true\ttrue\n", run [[
        local ffi = require "ffi"
        ffi.cdef "int fegetround(void); int fesetround(int);"
        local other = ffi.arch:find("^arm") and 0x400000 or 0x400
        su.run(su.sleep, 0)
        assert(ffi.C.fesetround(other) == 0)
        local seen_inside = su.run(function() return ffi.C.fegetround() end)
        su.run(function() ffi.C.fesetround(0) end)
        print(seen_inside == other, ffi.C.fegetround() == 0)]])
    end)
  end
end)

describe("a task's stack", function()
  -- Lua 5.4 raises at 200 levels. LuaJIT goes on until the stack ends, at about 9 KB a level.
  for kilobytes, depth in pairs { [8192] = 800, [32768] = 3200 } do
    it(("holds the nested callbacks that a main thread of %d KB does"):format(kilobytes), function()
      local source = ([[
        local function nest(levels)
          if levels == 0 then return su.sleep(0) end
          string.gsub("a", "a", function() nest(levels - 1) end)
        end
        print((pcall(nest, %d)), (su.run(pcall, nest, %d)))]]):format(depth, depth)
      local outside, inside = run(source, "-s " .. kilobytes):match("(.*)\t(.*)\n")
      assert.equal(outside, inside)
    end)
  end

  local CROWD = [[
    local tasks, finished, failed, last_problem, arrived = {}, 0, 0, nil, 0
    local all_arrived = su.spawn(function() repeat su.sleep(0.01) until arrived == COUNT end)
    for index = 1, COUNT do
      tasks[index] = su.spawn(pcall, in_generator, function()
        arrived = arrived + 1
        all_arrived:wait()
      end)
    end
    for _, task in ipairs(tasks) do
      local fine, problem = task:wait()
      if fine then finished = finished + 1 else failed, last_problem = failed + 1, problem end
    end
    su.run(in_generator, su.sleep, 0)
    print(finished, failed, stacks(), last_problem)]]

  local function crowd(count, ulimit)
    local printed = run(CROWD:gsub("COUNT", count), ulimit)
    local finished, failed, stacks, problem = printed:match("(%d+)\t(%d+)\t(%d+)\t(.*)")
    assert.equal(count, finished + failed)
    assert.at_most(SPARE_STACKS, tonumber(stacks))
    return tonumber(finished), problem
  end

  it("is there for 40,000 tasks in generators, or those past the limit fail alone #unsanitized", function()
    local limit = math.floor((tonumber(system.read("/proc/sys/vm/max_map_count")) - 4096) / 2)
    local finished, problem = crowd(40000)
    assert.equal(math.min(40000, limit - 1), finished)
    assert.matches(finished < 40000 and "too many tasks wait inside generators.*vm.max_map_count" or "nil", problem)
  end)

  it("fails only the tasks that get none when address space runs out #unsanitized", function()
    local finished, problem = crowd(300, "-v 1000000")
    assert.at_least(20, finished)
    assert.matches("cannot make a stack for a task", problem)
  end)

  for _, place in ipairs { "in_generator", "in_callback" } do
    it(("is freed when 5,000 cancelled tasks wait again %s #unsanitized"):format(place), function()
      local left = run(([[
        local tasks = {}
        for index = 1, 5000 do
          tasks[index] = su.spawn(%s, function() while true do pcall(su.sleep, 1000) end end)
        end
        su.tick(60)
        assert(stacks() >= 5000)
        for _, task in ipairs(tasks) do task:cancel() end
        su.run()
        print(stacks())]]):format(place))
      assert.at_most(SPARE_STACKS, tonumber(left))
    end)
  end

  it("leaves the generators of a stopped task safe to look at, and their upvalues whole", function()
    assert.equal("20\n", run [[
      local generators, readers, tasks, whole = {}, {}, {}, 0
      for index = 1, 20 do
        generators[index] = coroutine.create(function()
          local kept = { index }
          readers[index] = function() return kept[1] end
          in_callback(function() pcall(su.sleep, 1000) su.sleep(1000) end)
        end)
        tasks[index] = su.spawn(coroutine.resume, generators[index])
      end
      su.tick(60)
      for _, task in ipairs(tasks) do task:cancel() end
      su.run()
      collectgarbage()
      for _, generator in ipairs(generators) do
        assert(not coroutine.resume(generator) and debug.traceback(generator))
      end
      generators, tasks = nil, nil
      collectgarbage()
      for index, read in ipairs(readers) do whole = whole + (read() == index and 1 or 0) end
      print(whole)]])
  end)

  it("outlives the tracebacks of a task that was stopped in an error handler, and no more #unsanitized", function()
    local left = run [[
      local generators, tasks = {}, {}
      for index = 1, 20 do
        generators[index] = coroutine.create(function()
          pcall(su.sleep, 1000)
          xpcall(function() return index.field end, function() pcall(error) in_generator(su.sleep, 1000) end)
        end)
        tasks[index] = su.spawn(coroutine.resume, generators[index])
      end
      su.tick(60)
      for _, task in ipairs(tasks) do task:cancel() end
      su.run()
      for _ = 1, 3 do collectgarbage() end
      for _, generator in ipairs(generators) do assert(debug.traceback(generator)) end
      generators = nil
      for _ = 1, 3 do collectgarbage() end
      print(stacks())]]
    assert.at_most(SPARE_STACKS, tonumber(left))
  end)
end)

describe("a cancelled task", function()
  it("ends even if it only ever yields", function()
    assert.equal("false\n", run [[
      su.run(function()
        local task = su.spawn(function() while true do coroutine.yield() end end)
        su.sleep(0)
        task:cancel()
      end)
      print(su.tick())]])
  end)

  it("is unwound as usual while it waits in su.run", function()
    assert.equal("cancelled\n", run [[
      local task = su.spawn(function() print(select(2, pcall(su.run, su.sleep, 0.05)).kind) end)
      su.tick(60)
      task:cancel()
      su.run()]])
  end)

  if _VERSION == "Lua 5.1" then
    return
  end

  local CLOSING = [[
    local function closer(action) return setmetatable({}, { __close = action }) end
    local function says(word) return closer(function() io.write(word, " ") end) end
    local function victim() local _ <close> = says "closed" su.sleep(1000) end
    local function started(...) local task = su.spawn(...) su.spawn(type, 1):wait() return task end
  ]]

  for name, source in pairs {
    ["su.run(fn)"] = "su.run(function() started(victim):cancel() end)",
    ["su.run()"] = "started(victim):cancel() su.run()",
    ["a su.run that raises"] = "assert(not pcall(su.run, function() started(victim):cancel() error() end))",
    ["the su.run that cancelled it"] = "local task = started(victim) su.run(task.cancel, task)",
    ["a nested su.run"] = [[su.run(function()
      su.run(function() started(victim):cancel() end)
      io.write "returned" os.exit(0)
    end)]],
    ["su.run, in a generator,"] = "su.run(function() started(in_generator, victim):cancel() end)",
    ["su.run, when a __close cancelled it,"] = [[
      local child = started(victim)
      local parent = started(function() local _ <close> = closer(function() child:cancel() end) su.sleep(1000) end)
      su.run(parent.cancel, parent)]],
    ["the last tick"] = "started(victim):cancel() while su.tick() do end",
    ["luv's loop"] = [[su.attach "luv" su.spawn(function() started(victim):cancel() end) require("luv").run()]],
  } do
    it("closes its variables before " .. name .. " returns", function()
      assert.equal("closed returned", run(CLOSING .. source .. " io.write 'returned'"))
    end)
  end

  for _, place in ipairs { "directly", "in_callback", "in_generator" } do
    it("closes its variables in order when it waits again " .. place .. ", and when they wait", function()
      assert.equal("inner middle outer returned", run(CLOSING .. ([[
        local function waits() return closer(function() su.sleep(0) io.write "waited " end) end
        local place = %s
        su.run(function()
          started(function()
            local _ <close> = says "outer"
            local _ <close> = waits()
            place(function()
              local _ <close> = says "middle"
              place(function()
                local _ <close> = says "inner"
                local _ <close> = waits()
                while true do pcall(su.sleep, 1000) end
              end)
            end)
          end):cancel()
        end)
        io.write "returned"]]):format(place)))
    end)
  end

  it("reports a __close that raises after it was stopped, and closes the rest", function()
    assert.matches("^outer error in a task: .*boom$", run(CLOSING .. [[
      su.attach { report = io.write }
      started(function()
        local _ <close> = says "outer"
        coroutine.resume(coroutine.create(function()
          local _ <close> = closer(function() error "boom" end)
          pcall(su.sleep, 1000)
          su.sleep(1000)
        end))
      end):cancel()
      su.run()]]))
  end)
end)
