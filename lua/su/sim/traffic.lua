-- What each site has been sent and has served, by route, and the least that its good pages could have cost.

local dialects = require "su.sim.dialects"
local routes = require "su.sim.routes"

---@alias su.sim.RouteCounts { sends: integer, good: integer, credits: integer }

---@class su.sim.SiteCounts
---@field routes table<string, su.sim.RouteCounts>
---@field distinct table<string, integer> good pages, by their difficulty when first served
---@field good integer
---@field site? su.sim.Site as it was at its latest new good page
---@field direct_peak integer
---@field robots_requests integer

---@class su.sim.Traffic
---@field private sites table<string, su.sim.SiteCounts>
---@field private served table<string, boolean>
---@field private direct_in_flight table<string, integer>
local Traffic = {}
Traffic.__index = Traffic

---@return su.sim.Traffic
function Traffic.new()
  return setmetatable({ sites = {}, served = {}, direct_in_flight = {} }, Traffic)
end

---Forgets everything but the requests in flight.
function Traffic:reset()
  self.sites, self.served = {}, {}
end

---@private
---@param name string
---@return su.sim.SiteCounts
function Traffic:site(name)
  self.sites[name] = self.sites[name] or { routes = {}, distinct = {}, good = 0, direct_peak = 0, robots_requests = 0 }
  return self.sites[name]
end

---@private
---@param call su.sim.Call
---@return su.sim.RouteCounts
function Traffic:route(call)
  local counts = self:site(call.target.site).routes
  counts[call.route] = counts[call.route] or { sends = 0, good = 0, credits = 0 }
  return counts[call.route]
end

---@param name string
---@return integer
function Traffic:good_pages(name)
  return self.sites[name] and self.sites[name].good or 0
end

---@param name string
function Traffic:count_robots_request(name)
  local site = self:site(name)
  site.robots_requests = site.robots_requests + 1
end

---@param call su.sim.Call
function Traffic:count_send(call)
  local counts = self:route(call)
  counts.sends = counts.sends + 1
end

---@param call su.sim.Call
---@param credits integer
---@param is_good boolean?
function Traffic:count_answer(call, credits, is_good)
  local site, counts = self:site(call.target.site), self:route(call)
  counts.credits = counts.credits + credits
  if not is_good then return end
  counts.good, site.good = counts.good + 1, site.good + 1
  if self.served[call.target.page] then return end
  self.served[call.target.page] = true
  site.site = call.site
  site.distinct[call.difficulty] = (site.distinct[call.difficulty] or 0) + 1
end

---@param name string
---@param change 1|-1
function Traffic:add_direct_in_flight(name, change)
  local site, count = self:site(name), (self.direct_in_flight[name] or 0) + change
  self.direct_in_flight[name] = count
  site.direct_peak = math.max(site.direct_peak, count)
end

local function add(sums, counts)
  for name, count in pairs(counts) do sums[name] = (sums[name] or 0) + count end
end

---@param dialect su.sim.Dialect
---@param sites table<any, su.sim.SiteCounts>
local function least_credits(dialect, sites)
  local least = { with_direct = 0, without_direct = 0 }
  for _, site in pairs(sites) do
    local fee = site.site and dialect.site_fee and dialect.site_fee(site.site) or 0
    for difficulty, pages in pairs(site.distinct) do
      local price = difficulty == "stealth" and dialect.stealth_price or dialect.prices[routes.automatic(difficulty)]
      local credits = pages * (price + fee)
      least.without_direct = least.without_direct + credits
      if difficulty ~= "open" then least.with_direct = least.with_direct + credits end
    end
  end
  return least
end

---@param sites table<any, su.sim.SiteCounts>
---@return table
local function summarize(sites)
  local sums = {
    routes = {}, least_credits = {},
    sends = 0, good = 0, credits = 0, distinct_good = 0, direct_peak = 0, robots_requests = 0,
  }
  for _, route in ipairs(routes.NAMES) do
    sums.routes[dialects.route_name(route)] = { sends = 0, good = 0, credits = 0 }
  end
  for _, site in pairs(sites) do
    for route, counts in pairs(site.routes) do
      add(sums.routes[dialects.route_name(route)], counts)
      add(sums, counts)
    end
    for _, pages in pairs(site.distinct) do sums.distinct_good = sums.distinct_good + pages end
    sums.robots_requests = sums.robots_requests + site.robots_requests
    sums.direct_peak = math.max(sums.direct_peak, site.direct_peak)
  end
  for _, dialect in ipairs(dialects.ALL) do sums.least_credits[dialect.name] = least_credits(dialect, sites) end
  return sums
end

---@return table
function Traffic:totals()
  return summarize(self.sites)
end

---@return table<string, table>
function Traffic:by_site()
  local summaries = {}
  for name, site in pairs(self.sites) do summaries[name] = summarize { site } end
  return summaries
end

return Traffic
