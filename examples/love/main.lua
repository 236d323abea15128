-- Fetches pages while the game keeps its frame rate:  love examples/love
local su = require "su"

local frames = 0

function love.load()
  local client = su.client()
  su.spawn(function()
    for url, page, err in client:each { "https://shop.test/product/1", "https://shop.test/product/2" } do
      print(("frame %d: %s: %s"):format(frames, url, page and #page.body .. " bytes" or tostring(err)))
    end
  end)
end

function love.update()
  frames = frames + 1
  if not su.tick(0.001) then
    love.event.quit()
  end
end
