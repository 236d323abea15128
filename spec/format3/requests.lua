-- A crawl with parameters, whose handler makes a request of its own, between requests that belong to no crawl.
local su = require "su"

local client = su.client()

local function emit(page)
  local name, country = page.url:match("test/(%w+)"), page.body:match('"proxy_country":"(%a+)')
  su.emit { name = name, country = country }
end

local function fetch(name, country)
  emit(assert(client:fetch(("https://a.test/%s?sim_echo=1"):format(name), { proxy_country = country })))
end

fetch("before", "FR")
for _, page in client:each({ "https://a.test/each1?sim_echo=1", "https://a.test/each2?sim_echo=1" }) do
  emit(page)
end
local result = su.crawl {
  client = client,
  start = "https://a.test/1?sim_echo=1",
  params = { proxy_country = "DE" },
  handlers = {
    start = function(page)
      local number = tonumber(page.url:match("%d+"))
      fetch("own" .. number, "US")
      emit(page)
      for child = 2 * number, math.min(2 * number + 1, 7) do
        page:follow(child .. "?sim_echo=1")
      end
    end,
  },
}
if not result.stopped then
  fetch("after", "FR")
end
