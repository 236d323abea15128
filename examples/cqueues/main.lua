-- Requests beside other work in a cqueues controller:  lua5.4 examples/cqueues/main.lua
local cqueues = require "cqueues"
local su = require "su"

local controller = cqueues.new()
su.attach("cqueues", controller)

local page, beats = nil, 0

controller:wrap(function()
  page = assert(su.client():fetch("https://shop.test/"))
  print(("%d bytes; the clock beat %d times meanwhile"):format(#page.body, beats))
end)

controller:wrap(function()
  while not page do
    cqueues.sleep(0.001)
    beats = beats + 1
  end
end)

assert(controller:loop())
