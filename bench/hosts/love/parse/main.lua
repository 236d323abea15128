-- Fetches and parses the pages of a list, each in a task, and prints how long each tick took.
local su = require "su"

local ticks = {}

function love.load(arguments)
  local client = su.client { concurrency = 20 }
  local _ = su.html -- loaded here, not in a tick
  for url in io.lines(arguments[1]) do
    su.spawn(function()
      assert(assert(client:fetch(url)):html():first("body"))
    end)
  end
end

function love.update()
  local started = su.now()
  local busy = su.tick(0.001)
  table.insert(ticks, su.now() - started)
  if not busy then
    print(su.json.encode(ticks))
    love.event.quit()
  end
end
