--- What a request will cost, judged by everything that is sent.

--- In credits.
---@class su.Cost
---@field expected number Reported where the answer does not say.
---@field worst number Reserved by a budget.
---@field class? string Set if `worst` is only the least that it costs. Requests of one class are taken to cost alike.
---@field cap? string Set if the site decides the price: the parameter that caps it. `worst` is then the user's own cap.

local cost = {}

--- A parameter with one of these in its name says how much is wanted, so its value may change the cost.
local AMOUNT_WORDS = { "max", "limit", "count", "num", "pages", "results", "size", "depth" }

--- Most costs are one of a few numbers, so their templates share a table.
---@type table<number, su.Cost>
local exact_costs = setmetatable({}, { __mode = "v" })

---@param credits number
---@return su.Cost
local function exactly(credits)
  local exact = exact_costs[credits] or { expected = credits, worst = credits }
  exact_costs[credits] = exact
  return exact
end

---@param name string
---@param value any
---@return boolean
local function may_change_cost(name, value)
  for _, word in ipairs(tonumber(value) and AMOUNT_WORDS or {}) do
    if name:lower():find(word, 1, true) then
      return true
    end
  end
  return value == true or value == "true"
end

---@param prefix string
---@param sent table
---@return string
local function class_of(prefix, sent)
  local parts = {}
  for name, value in pairs(sent) do
    table.insert(parts, may_change_cost(tostring(name), value) and ("%s=%s"):format(name, value) or tostring(name))
  end
  table.sort(parts)
  return prefix .. " " .. table.concat(parts, " ")
end

---@param template su.Template
---@param sent table The parameters, with those of `extra`.
---@param all_known boolean Whether su-lua understands each of them.
---@return su.Cost
function cost.of(template, sent, all_known)
  local endpoint, source, stated = template.endpoint, template.settings.provider, template.options.credits
  if endpoint.free or source.free then
    return exactly(0)
  end
  local documented = endpoint.cost and endpoint.cost(sent)
  local cap = endpoint.cap and endpoint.cap(sent)
  if cap then
    local least = documented or 1
    local worst = tonumber(sent[cap]) or stated and math.max(math.floor(stated), least) or math.huge
    return { expected = math.min(least, worst), worst = worst, cap = cap }
  elseif stated then
    return exactly(math.max(stated, documented or 0))
  elseif documented then
    local worst = math.max(documented, not all_known and endpoint.highest_cost or 0)
    return worst == documented and exactly(worst) or { expected = documented, worst = worst }
  elseif endpoint.highest_cost then
    return { expected = 1, worst = endpoint.highest_cost }
  elseif endpoint.charge or source.headers.credits then
    return { expected = 1, worst = 1, class = class_of(source.name .. " " .. template.name, sent) }
  end
  return exactly(1)
end

return cost
