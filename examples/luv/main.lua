-- Requests beside other work on a libuv loop:  lua5.4 examples/luv/main.lua
local su = require "su"
local uv = require "luv"

su.attach("luv")

local clock, beats = uv.new_timer(), 0
clock:start(1, 1, function() beats = beats + 1 end)

coroutine.wrap(function()
  local page = assert(su.client():fetch("https://shop.test/"))
  print(("%d bytes; the clock beat %d times meanwhile"):format(#page.body, beats))
  clock:close()
end)()

uv.run()
