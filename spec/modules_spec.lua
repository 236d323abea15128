-- Modules that wait while they load, and tasks that require them meanwhile.
local servers = require "spec.support.servers"
local su = require "su"
local system = require "spec.support.system"

describe("a module that waits", function()
  local runs

  local function define(name, body)
    package.preload[name] = function()
      runs = runs + 1
      return body()
    end
  end

  local function slow_table()
    su.sleep(0.01)
    su.sleep(0.01)
    return {}
  end

  local function spawn_requires(count, name)
    local tasks = {}
    for index = 1, count do
      tasks[index] = su.spawn(pcall, require, name)
    end
    return tasks
  end

  local function all_get_the_module(tasks, name)
    for _, task in ipairs(tasks) do
      local fine, value = task:wait()
      assert(fine, value)
      assert.equal(package.loaded[name], value)
    end
  end

  before_each(function()
    runs = 0
    for _, name in ipairs { "first", "second" } do
      package.loaded[name] = nil
      package.preload[name] = nil
    end
  end)

  it("fetches once for ten tasks, and leaves require and package as they were", function()
    local sim = servers.sim()
    local path = system.write("fetching.lua", 'return { require("su").client():fetch("https://a.test/").status }')
    local printed = system.check { system.lua, system.write(nil, [[
      local searchers = package.searchers or package.loaders
      local before, count = require, #searchers
      local su = require "su"
      package.path = arg[1]:gsub("fetching", "?") .. ";" .. package.path
      for _ = 1, 10 do su.spawn(function() io.write(require("fetching")[1], " ") end) end
      su.run()
      print(require == before, #searchers == count, package.preload.fetching)]]), path, env = sim:env() }
    assert.equal(("200 "):rep(10) .. "true\ttrue\tnil\n", printed)
    assert.equal(1, sim:stats().requests)
  end)

  for name, body in pairs {
    ["returns a table"] = slow_table,
    ["returns nothing"] = function() su.sleep(0.01) end,
    ["waits in a generator"] = function() return coroutine.wrap(slow_table)() end,
    ["waits in a coroutine"] = function() return select(2, coroutine.resume(coroutine.create(slow_table))) end,
    ["waits for a task"] = function() return su.run(slow_table) end,
    ["requires another that waits"] = function()
      package.preload.second = slow_table
      return { (require "second") }
    end,
  } do
    it("runs once if it " .. name, function()
      define("first", body)
      all_get_the_module(spawn_requires(10, "first"), "first")
      assert.equal(1, runs)
    end)

    it("runs once if it " .. name .. ", and the main thread began to load it", function()
      define("first", body)
      local tasks = spawn_requires(3, "first")
      assert.truthy(require "first")
      all_get_the_module(tasks, "first")
      assert.equal(1, runs)
    end)
  end

  it("makes the main thread wait for a task that loads it", function()
    define("first", slow_table)
    local task = su.spawn(require, "first")
    su.tick(60)
    assert.equal(require "first", (task:wait()))
    assert.equal(1, runs)
  end)

  it("is loaded anew by the next task if it raises", function()
    define("first", function()
      su.sleep(0.01)
      return runs == 1 and error("boom", 0) or {}
    end)
    local tasks = spawn_requires(10, "first")
    assert.same({ false, "boom" }, { table.remove(tasks, 1):wait() })
    all_get_the_module(tasks, "first")
    assert.equal(2, runs)
  end)

  it("is loaded anew if its task is cancelled, but not if one that waits for it is", function()
    define("first", slow_table)
    local tasks = spawn_requires(10, "first")
    su.tick(60)
    table.remove(tasks, 2):cancel()
    table.remove(tasks, 1):cancel()
    all_get_the_module(tasks, "first")
    assert.equal(2, runs)
  end)

  it("can be required after its only task was cancelled", function()
    define("first", slow_table)
    local task = su.spawn(require, "first")
    su.tick(60)
    task:cancel()
    su.run()
    assert.is_table((require "first"))
  end)

  it("names a cycle that runs through two tasks", function()
    for name, other in pairs { first = "second", second = "first" } do
      define(name, function()
        su.sleep(0.01)
        return { (require(other)) }
      end)
    end
    for _, task in ipairs { su.spawn(pcall, require, "first"), su.spawn(pcall, require, "second") } do
      local fine, problem = task:wait()
      assert.is_false(fine)
      assert.truthy(problem:find("requires itself") or problem:find("loop or previous error"), problem)
    end
    assert.at_most(4, runs)
  end)

  it("names a deadlock if it waits for a task that requires it", function()
    assert.matches("deadlock", system.run { system.lua, system.write(nil, [[
      package.preload.first = function() require("su").run(require, "first") end
      require "first"]]) }:err())
  end)
end)
