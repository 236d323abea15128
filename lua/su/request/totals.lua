--- Where the money went: totals by site, and the failures that retries overcame. Only a run that shows them counts.
local Template = require "su.request.template"
local counters = require "su.request.counters"

---@class su.SiteTotals
---@field name string
---@field pages integer
---@field failures integer
---@field retries integer
---@field credits number
---@field routes table<string, integer> Pages by route, or by provider where there was no choice.

local totals = {}

--- Any more count as one, which has no name.
local MOST_SITES = 10000

---@type table<string, su.SiteTotals>?
totals.sites = nil

---@type su.Failures
totals.overcome = {}

--- Whether any page had a choice of routes.
totals.has_routes = false

local count = 0

function totals.start()
  totals.sites = {}
end

---@param name string
---@return su.SiteTotals
local function of_site(name)
  local sites = totals.sites --[[@as table]]
  name = (sites[name] or count < MOST_SITES and name:sub(1, 1) ~= "/") and name or ""
  if not sites[name] then
    count = count + 1
    sites[name] = { name = name, pages = 0, failures = 0, retries = 0, credits = 0, routes = {} }
  end
  return sites[name]
end

---@param url? string
---@return su.SiteTotals
local function of_url(url)
  return of_site(url and Template.site_of(url) or "")
end

---@param site string
---@param credits number
function totals.add_credits(site, credits)
  if totals.sites then
    local own = of_site(site)
    own.credits = own.credits + credits
  end
end

--- Returns the request's failures so far, with this one.
---@param setbacks? su.Failures
---@param err su.Error
---@return su.Failures?
function totals.add_retry(setbacks, err)
  if totals.sites then
    local own = of_url(err.url)
    own.retries = own.retries + 1
    setbacks = setbacks or {}
    counters.group(setbacks, err)
  end
  return setbacks
end

---@param err su.Error
function totals.add_failure(err)
  if totals.sites then
    local own = of_url(err.url)
    own.failures = own.failures + 1
  end
end

--- A page that was counted has turned out to be none.
---@param err su.Error
function totals.refuse_page(err)
  if totals.sites then
    local own, route = of_url(err.url), err.route or err.provider --[[@as string]]
    own.pages, own.failures = own.pages - 1, own.failures + 1
    own.routes[route] = (own.routes[route] or 0) > 1 and own.routes[route] - 1 or nil
  end
end

---@param page su.Page
---@param setbacks? su.Failures
function totals.add_page(page, setbacks)
  if not totals.sites then
    return
  end
  local own, route = of_url(page.url), page.route or page.provider
  totals.has_routes = totals.has_routes or route ~= page.provider
  own.pages = own.pages + 1
  own.routes[route] = (own.routes[route] or 0) + 1
  if setbacks then
    for kind, group in pairs(setbacks) do
      local known = totals.overcome[kind]
      totals.overcome[kind] = { count = group.count + (known and known.count or 0), example = (known or group).example }
    end
  end
end

return totals
