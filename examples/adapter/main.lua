-- An adapter for a loop of your own, here one on LuaSocket's select:  lua5.4 examples/adapter/main.lua
local socket = require "socket"
local su = require "su"

local watched, on_readable, runnable = nil, nil, {}

su.attach {
  start = function(descriptor, step)
    watched, on_readable = { getfd = function() return descriptor end }, step
  end,
  stop = function()
    watched = nil
  end,
  -- Needed only if the loop has coroutines of its own. `wake` must schedule one, never resume it.
  waiter = function()
    local thread = coroutine.running()
    if coroutine.isyieldable() then
      return coroutine.yield, function() table.insert(runnable, thread) end
    end
  end,
}

runnable[1] = coroutine.create(function()
  print(#assert(su.client():fetch("https://shop.test/")).body .. " bytes")
end)

while runnable[1] or watched do
  if runnable[1] then
    assert(coroutine.resume(table.remove(runnable, 1)))
  elseif socket.select({ watched })[1] then
    on_readable()
  end
end
