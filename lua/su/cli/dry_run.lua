--- `fetch --dry-run`: how many URLs there are, and what they can cost.
local Feeder = require "su.crawl.feeder"
local Learner = require "su.routes.learner"
local Recent = require "su.util.recent"
local identity = require "su.request.identity"
local json = require "su.json"
local messages = require "su.util.messages"
local scheduler = require "su.runtime.scheduler"

local TEMPLATES_REMEMBERED = 1000

--- With routes, a request may be billed on each, twice on one that is not the last, and again on the last.
---@param template su.Template
---@return number least
---@return number dearest
---@return number most
local function credits_of(template)
  local least, dearest, all, second_try = math.huge, 0, 0, 0
  local routes = template.plan or { { template = template } }
  for index, route in ipairs(routes) do
    local cost = route.template.cost
    least, all = math.min(least, cost.expected), all + cost.worst
    dearest = math.max(dearest, cost.worst < math.huge and cost.worst or cost.expected)
    second_try = routes[index + 1] and math.max(second_try, cost.worst) or second_try
  end
  local last_chances = template.plan and Learner.LAST_CHANCES * routes[#routes].template.cost.worst or 0
  return least, dearest, all + second_try + last_chances
end

--- A row may have parameters of its own.
---@param client su.Client
---@return fun(params?: table): su.Template
local function templates_of(client)
  local known = Recent.new(TEMPLATES_REMEMBERED)
  return function(params)
    local name = params and json.encode(params) or ""
    if not known:get(name) then
      known:put(name, client:prepare("fetch", params))
    end
    return known:get(name)
  end
end

---@param template su.Template
---@param least number
---@param dearest number
---@param most number
---@param budget? number
---@return string
local function describe(template, least, dearest, most, budget)
  if most == math.huge then
    local usual = least < dearest and ("%.14g to "):format(least) or ""
    local bound = budget and ("the budget allows %.14g"):format(budget) or "--max-credits sets a bound"
    return ("%s%s, but some sites cost more; %s"):format(usual, messages.counted(dearest, "credit"), bound)
  end
  most = math.min(most, budget or math.huge)
  if template.plan then
    local text = "%.14g to %.14g credits by their routes; at most %.14g, if each is billed on all"
    return text:format(least, dearest, most)
  elseif template.cost.class then
    return "at a cost that only the provider's answers tell"
  end
  return "at most " .. messages.counted(most, "credit")
end

---@param sources function|string[]
---@param client su.Client
return function(sources, client)
  local seen, template_for = require("su.util.counts").open(), templates_of(client)
  local count, repeats, bad, least, dearest, most = 0, 0, 0, 0, 0, 0
  for source in Feeder.iterator_of(sources) do
    local link = Feeder.link_of(source)
    local template = template_for(link.params)
    local address, problem = template:address(link.url)
    if link.problem or not address then
      bad = bad + 1
      scheduler.report(messages.printable(link.problem or link.url .. ": " .. problem))
    elseif seen:add(identity.key(identity.of_url(link.url), template.identity)) > 1 then
      repeats = repeats + 1
    else
      local own_least, own_dearest, own_most = credits_of(template)
      count, least, dearest, most = count + 1, least + own_least, dearest + own_dearest, most + own_most
    end
  end
  local cost = describe(template_for(), least, dearest, most, client.settings.max_credits)
  print(messages.counted(count, "URL") .. ", " .. cost)
  if repeats + bad > 0 then
    print(("left out: %d repeated, %d not valid"):format(repeats, bad))
  end
end
