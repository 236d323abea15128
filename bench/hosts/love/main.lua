-- Starts 400 requests cold, and prints how long each tick took.
local su = require "su"

local ticks = {}

function love.load()
  local client = su.client { concurrency = 400 }
  for number = 1, 400 do
    su.spawn(function()
      assert(#assert(client:fetch("https://site.test/" .. number)).body == 200000)
    end)
  end
end

function love.update()
  local started = su.now()
  local busy = su.tick(0.001)
  ticks[#ticks + 1] = su.now() - started
  if not busy then
    print(su.json.encode(ticks))
    love.event.quit()
  end
end
