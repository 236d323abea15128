--- Makes a module that waits while it loads run once, however many tasks require it meanwhile.
---
--- `require` is not replaced. For as long as a loader waits, `package.preload` holds a stand-in for its module, which
--- waits for the loader and then asks `require` again.
local core = require "su.core"

--- One wait of a caller that is loading modules.
---@class su.PausedLoad
---@field wanted? string The module that it waits for, if that is what it waits for.
---@field on_resume su.ModuleCondition[]
---@field displaced table<string, { preload: function?, marked: boolean }> What to put back, for each of its modules.

---@class su.ModuleCondition: su.Condition
---@field module? string

local modules = {}

---@type table<string, su.PausedLoad>
local paused = {}

---@type fun(condition: su.Condition), fun(condition: su.Condition)
local park, wake

--- Lua's own `require`, which the host may have wrapped, and the mark that LuaJIT's keeps in `package.loaded` from the
--- start of a load until it has succeeded.
local lua_require, loading_mark
do
  local name = "su.runtime.modules.probe"
  package.preload[name] = function()
    lua_require = debug.getinfo(2, "f").func
    loading_mark = package.loaded[name]
  end
  require(name)
  package.preload[name] = nil
  package.loaded[name] = nil
end

--- LuaJIT refuses to require a module that has the mark.
---@param name string
---@return boolean was_marked
local function remove_mark(name)
  if loading_mark == nil or not rawequal(package.loaded[name], loading_mark) then
    return false
  end
  package.loaded[name] = nil
  return true
end

--- If the loader failed or was cancelled, the first caller to get a turn loads the module anew.
---@param name string
---@return any
local function stand_in(name)
  remove_mark(name)
  while paused[name] do
    local condition = { module = name }
    table.insert(paused[name].on_resume, condition)
    park(condition)
  end
  remove_mark(name)
  return (lua_require(name))
end

--- Raises if the caller is loading a module twice over, or would wait for one that waits for one of its own.
---@param names string[]
---@param wanted? string
local function refuse_cycle(names, wanted)
  local function refuse(name)
    error(("module '%s' requires itself, directly or through other modules"):format(name), 0)
  end
  local own = {}
  for _, name in ipairs(names) do
    if own[name] then
      refuse(name)
    end
    own[name] = true
  end
  while wanted do
    if own[wanted] then
      refuse(wanted)
    end
    wanted = paused[wanted] and paused[wanted].wanted
  end
end

--- How a caller of `require` waits and is woken. They are passed in because they themselves depend on this file.
---@param park_function fun(condition: su.Condition)
---@param wake_function fun(condition: su.Condition)
function modules.wait_with(park_function, wake_function)
  park, wake = park_function, wake_function
end

---@return string[]?
local function list_or_nil(...)
  return ... and { ... }
end

--- Call before a wait that keeps the caller's C stack. If it returns something, pass that to `resume` afterwards.
---@param condition su.Condition
---@return su.PausedLoad?
function modules.pause(condition)
  local names = list_or_nil(core.find_calls(lua_require, stand_in))
  if not names then
    return nil
  end
  local wanted = (condition --[[@as su.ModuleCondition]]).module
  refuse_cycle(names, wanted)
  local load = { wanted = wanted, on_resume = {}, displaced = {} }
  for _, name in ipairs(names) do
    if not paused[name] then
      paused[name] = load
      load.displaced[name] = { preload = package.preload[name], marked = remove_mark(name) }
      package.preload[name] = stand_in
    end
  end
  return load
end

--- Those who wait get their turn when the loader has ended, or has paused again.
---@param load su.PausedLoad
---@param cancelled? boolean Then the mark stays off, so that the module can be required later.
function modules.resume(load, cancelled)
  for name, displaced in pairs(load.displaced) do
    paused[name] = nil
    if package.preload[name] == stand_in then
      package.preload[name] = displaced.preload
    end
    if displaced.marked and not cancelled and package.loaded[name] == nil then
      package.loaded[name] = loading_mark
    end
  end
  for _, condition in ipairs(load.on_resume) do
    wake(condition)
  end
end

return modules
