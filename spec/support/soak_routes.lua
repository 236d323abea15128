-- The part of a soak that takes routes, the direct one among them, while the API and a site each go down for a while.
-- It has a simulator of its own, so that the bill is its alone.
local http = require "socket.http"
local su = require "su"

local SITES = { "open-1", "open-cloudflare-2", "api-1", "browser-1", "premium-datadome-1", "both-1" }

-- So many failures in a row make a pause.
local ROW = 21

local Routes = {}
Routes.__index = Routes

-- `count` is the number of URLs in each round.
function Routes.new(sim_url, key, count, retry)
  local self = setmetatable({ sim_url = sim_url, count = count, made = 0, outcomes = {}, sent_in_trouble = {} }, Routes)
  self.routed = su.client {
    provider = "zenrows", key = key, base_url = sim_url .. "/v1/", concurrency = 10, retry = retry,
    routes = { "direct", "all" }, allow_private = true, delay = 0,
  }
  self.unrouted = su.client { key = key, base_url = sim_url, concurrency = 10, retry = retry }
  return self
end

function Routes:control(path, settings)
  local text, status = http.request(self.sim_url .. "/_sim/" .. path, settings and su.json.encode(settings))
  assert(status == 200, text)
  return su.json.decode(text)
end

-- Raises unless each URL ends once, and with its own page. robots.txt forbids the cart.
function Routes:fetch(client, sites)
  local urls, pending = {}, {}
  for index = 1, self.count do
    self.made = self.made + 1
    local path = index == 1 and client == self.routed and "cart/" or "p/"
    urls[index] = ("http://%s.localhost:%s/%s%d"):format(
      sites[self.made % #sites + 1], self.sim_url:match("%d+$"), path, self.made)
    pending[urls[index]] = true
  end
  for url, page, err in client:each(urls) do
    assert(pending[url], "ended twice: " .. url)
    assert(err or tonumber(page.body:match("SKU%-(%d+)")) == tonumber(url:match("%d+$")), "not its own page: " .. url)
    local outcome = err and (err.code or err.kind) or "ok"
    pending[url], self.outcomes[outcome] = nil, (self.outcomes[outcome] or 0) + 1
  end
  assert(not next(pending), "never ended: " .. tostring(next(pending)))
end

-- The trouble ends a second after it should have been noticed, which is time enough to use up all tries.
function Routes:fetch_in_trouble(client, sites, trouble, mended)
  self:control("config", trouble)
  local before = self:control("stats").requests
  local task = su.spawn(self.fetch, self, client, sites)
  repeat
    su.sleep(0.05)
  until task:is_done() or self:control("stats").requests - before >= ROW
  su.sleep(1)
  table.insert(self.sent_in_trouble, self:control("stats").requests - before)
  self:control("config", mended)
  task:wait()
end

function Routes:run_round(round)
  if round == 4 then
    self:fetch_in_trouble(self.routed, SITES, { outage = "unavailable" }, { outage = false })
  elseif round == 6 then
    self:fetch_in_trouble(self.unrouted, { "api-2" }, { blocked_sites = { "api-2.localhost" } },
      { blocked_sites = { "none.test" } })
  else
    self:fetch(self.routed, SITES)
  end
end

function Routes:result()
  return {
    count = self.made, outcomes = self.outcomes, sent_in_trouble = self.sent_in_trouble, server = self:control("stats"),
    credits = self.routed:stats().credits + self.unrouted:stats().credits,
  }
end

return Routes
