-- The ways to reach a site, and how hard a site can be to reach.

---@alias su.sim.Route "direct"|"plain"|"browser"|"premium"|"both"
---@alias su.sim.Difficulty "open"|"api"|"browser"|"premium"|"both"|"stealth"

local API, BROWSER, PREMIUM = 1, 2, 4

local OFFERS = {
  direct = 0, plain = API, browser = API | BROWSER, premium = API | PREMIUM, both = API | BROWSER | PREMIUM,
}

local routes = {
  NAMES = { "direct", "plain", "browser", "premium", "both" },
  DIFFICULTIES = { "open", "api", "browser", "premium", "both", "stealth" },
  ---@type table<string, su.sim.Route>
  CHEAPEST = {
    open = "direct", api = "plain", browser = "browser", premium = "premium", both = "both", stealth = "both",
  },
}

---@param browser any
---@param premium any
---@return su.sim.Route
function routes.through_api(browser, premium)
  if browser and premium then return "both" end
  return premium and "premium" or browser and "browser" or "plain"
end

---The route of an API that chooses for itself: the cheapest that works, and has what the call asks for.
---@param difficulty su.sim.Difficulty
---@param browser? any
---@param premium? any
---@return su.sim.Route
function routes.automatic(difficulty, browser, premium)
  local needed = OFFERS[routes.CHEAPEST[difficulty]]
  return routes.through_api(browser or needed & BROWSER ~= 0, premium or needed & PREMIUM ~= 0)
end

---@param route su.sim.Route
---@param difficulty su.sim.Difficulty
---@return boolean
function routes.works(route, difficulty)
  return OFFERS[routes.CHEAPEST[difficulty]] & ~OFFERS[route] == 0
end

return routes
