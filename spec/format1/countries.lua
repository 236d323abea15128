-- The same rows for two countries. The first release was given fewer of them.
local su = require "su"

local start = {}
for number = 1, tonumber(arg[1]) do
  start[number] = ("https://a.test/%d?sim_echo=1"):format(number)
end

for _, country in ipairs { "DE", "US" } do
  su.crawl {
    start = start,
    params = { proxy_country = country },
    handlers = {
      start = function(page)
        su.emit { asked = country, got = page.body:match('"proxy_country":"(%a+)') }
      end,
    },
  }
end
