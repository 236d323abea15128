--- Reads the option `routes`, and works out which of them can carry a request, and as what.
local RouteCounts = require "su.routes.counts"
local Template = require "su.request.template"
local Trip = require "su.routes.trip"
local amend = require "su.request.amend"
local core = require "su.core"
local messages = require "su.util.messages"
local options = require "su.util.options"
local params = require "su.request.params"
local target = require "su.request.target"

--- A name of the provider's, "all", "direct", a table of parameters or another client. Names may be joined by commas.
---@alias su.Routes string|(string|table|su.Client)[]

--- A route that the user allows.
---@class su.Choice
---@field client su.Client
---@field params table
---@field name string
---@field is_own? boolean It is of the client that was asked, or direct; their prices can be compared.

---@class su.Route: su.RouteFacts
---@field name string
---@field client su.Client
---@field template su.Template
---@field is_own? boolean
---@field has_stand_in? boolean A later route is of another account.

---@class su.Plan
---@field [integer] su.Route Cheapest first.
---@field signature string Plans with the same one share what they learn.
---@field robots_route? integer The direct one, if it obeys robots.txt.
local Plan = { new_counts = RouteCounts.new }
Plan.__index = Plan

---@param request su.Request
---@return su.Trip
function Plan:start_trip(request)
  return Trip.new(request, self)
end

local plan = {}

local MOST_ROUTES = 32

--- In seconds: a longer Retry-After sends a request to another account, if its routes have one.
local LONGEST_WAIT_WITH_STAND_IN = 60

local ONE_ROUTE = { { name = "plain", params = {}, price = 1, proxy = 1 } }

---@param source su.Provider
---@return su.NamedRoute[]
local function named_routes(source)
  return source.routes or ONE_ROUTE
end

--- Such as "render+wait=2000".
---@param values table
---@return string
local function name_for(values)
  local parts = {}
  for index, name in ipairs(messages.sorted_keys(values)) do
    local value = values[name]
    parts[index] = value == true and name or ("%s=%s"):format(name, type(value) == "table" and "..." or tostring(value))
  end
  return parts[1] and table.concat(parts, "+") or "plain"
end

---@param routes su.Routes
---@return any[]
local function as_list(routes)
  local list = {}
  for key in pairs(type(routes) == "table" and routes or {}) do
    if type(key) ~= "number" then
      options.misuse('routes takes a list, such as { "direct", "all" }; a table of parameters goes inside it')
    end
  end
  for _, item in ipairs(type(routes) == "table" and routes or { routes }) do
    if type(item) == "string" then
      for name in item:gmatch("[^,%s]+") do
        table.insert(list, name:lower())
      end
    elseif type(item) == "table" then
      table.insert(list, item)
    else
      options.misuse("a route is a name, a table of parameters or a client, not " .. messages.describe(item))
    end
  end
  return list[1] and list or options.misuse("routes names no route")
end

---@param client su.Client
---@param wanted string
---@param choices su.Choice[]
local function add_named(client, wanted, choices)
  local source = client.settings.provider
  local known, count = { all = true, direct = true }, #choices
  for _, route in ipairs(named_routes(source)) do
    known[route.name] = true
    if wanted == "all" or wanted == route.name then
      table.insert(choices, { client = client, params = route.params, name = route.name, is_own = true })
    end
  end
  if #choices == count and wanted == "direct" then
    table.insert(choices, { client = client:direct(), params = {}, name = wanted, is_own = true })
  elseif #choices == count then
    options.misuse(messages.unknown(source.name .. " route", wanted, known))
  end
end

---@param other su.Client
---@param choices su.Choice[]
local function add_client(other, choices)
  local name, routes = other.settings.provider.name, other.settings.routes
  if not routes then
    return table.insert(choices, { client = other, params = {}, name = name })
  end
  for _, choice in ipairs(plan.read(other, routes)) do
    local is_paid = choice.client == other and choice.name ~= name
    table.insert(choices,
      { client = choice.client, params = choice.params, name = is_paid and name .. ":" .. choice.name or choice.name })
  end
end

--- Raises on a mistake.
---@param client su.Client
---@param routes su.Routes
---@return su.Choice[]
function plan.read(client, routes)
  local source, choices = client.settings.provider, {}
  for _, item in ipairs(as_list(routes)) do
    if type(item) == "string" then
      add_named(client, item, choices)
    elseif item.prepare then
      add_client(item, choices)
    else
      local values, problem = params.check(item, source.endpoints.fetch.params, source.name)
      if not values then
        options.misuse("in routes: " .. problem)
      end
      table.insert(choices, { client = client, params = item, name = name_for(item), is_own = true })
    end
  end
  if #choices > MOST_ROUTES then
    options.misuse(("routes may name %d routes at most"):format(MOST_ROUTES))
  end
  return choices
end

--- The dearest of the provider's routes whose parameters the template has.
---@param template su.Template
---@return su.NamedRoute
local function nearest_named(template)
  local named = named_routes(template.settings.provider)
  local nearest = named[1]
  for _, route in ipairs(named) do
    local has_all = true
    for name, value in pairs(route.params) do
      has_all = has_all and template.values[name] == value
    end
    nearest = has_all and route or nearest
  end
  return nearest
end

--- Another API may do without what only says how hard to try. A site that is asked directly may not.
---@param asked su.Template
---@param choice su.Choice
---@return su.Template?
local function template_for(asked, choice)
  local settings = choice.client.settings
  local endpoint = settings.provider.endpoints[asked.name]
  local made, template
  if endpoint and endpoint.no_params then
    local extra = options.merge(asked.settings.extra, asked.options.extra)
    made, template =
      pcall(Template.new, settings, asked.name, asked.params, options.merge(asked.options, { extra = extra }))
  else
    made, template = pcall(amend, asked, settings, choice.params, settings.routes and true)
  end
  return made and not template.problem and template or nil
end

--- The client's own routes change places until the cheapest comes first. Another vendor's credits are another currency.
---@param routes su.Route[]
local function sort_by_price(routes)
  for first, route in ipairs(routes) do
    for later = first + 1, route.is_own and #routes or 0 do
      if routes[later].is_own and routes[later].price < routes[first].price then
        routes[first], routes[later] = routes[later], routes[first]
      end
    end
  end
end

--- The request's own parameters can make two routes one. It then has the later name, which says more.
---@param asked su.Template
---@param choices su.Choice[]
---@param no_browser? boolean
---@return su.Route[]
local function usable_routes(asked, choices, no_browser)
  local routes, by_request = {}, {}
  for _, choice in ipairs(choices) do
    local template = template_for(asked, choice)
    local account, named = choice.client.settings.account_name, template and nearest_named(template)
    local same = template and by_request[account .. template.identity]
    if same then
      same.name = choice.name
    elseif template and named and not (no_browser and named.browser and next(named.params)) then
      local route = {
        name = choice.name,
        client = choice.client,
        template = template,
        is_own = choice.is_own,
        account = account,
        price = template.cost.expected,
        browser = named.browser,
        proxy = named.proxy,
      }
      by_request[account .. template.identity] = route
      table.insert(routes, route)
    end
  end
  return routes
end

---@param routes su.Route[]
---@return su.Plan
local function finish(routes)
  ---@cast routes su.Plan
  local parts, names = {}, {}
  sort_by_price(routes)
  for index, route in ipairs(routes) do
    names[route.name] = (names[route.name] or 0) + 1
    route.name = route.name .. (names[route.name] > 1 and "#" .. names[route.name] or "")
    for later = index + 1, #routes do
      route.has_stand_in = route.has_stand_in or routes[later].account ~= route.account or nil
    end
    route.template.route, route.template.is_changed = route.name, nil
    if not route.template.settings.provider.base_url and route.template.settings.robots then
      routes.robots_route = routes.robots_route or index
    end
    if route.has_stand_in then
      route.template.spec.patience = math.min(route.template.spec.patience, LONGEST_WAIT_WITH_STAND_IN)
    end
    route.template.spec.may_be_blocked = index < #routes
    parts[index] = ("%s %s %.14g"):format(route.template.settings.realm, route.name, route.price)
  end
  routes.signature = core.digest(table.concat(parts, "\n")):sub(1, 12)
  return setmetatable(routes, Plan)
end

--- Gives a template its plan. What is not valid as it stands may be by some route, as a country is with a proxy.
---@param asked su.Template
---@param client su.Client
---@param routes su.Routes
---@param no_browser? boolean Leaves out those that ask for one; if that is all, the template has no plan.
function plan.attach(asked, client, routes, no_browser)
  no_browser = no_browser or target.method(asked.options) ~= "GET" -- a browser only opens pages
  local usable = usable_routes(asked, plan.read(client, routes), no_browser)
  if usable[1] then
    asked:set_plan(finish(usable))
  elseif not no_browser then
    asked.problem = asked.problem or "none of the routes can give what the parameters ask for"
  end
end

return plan
