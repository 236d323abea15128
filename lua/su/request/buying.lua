--- Gets a request's next attempt under way, unless an identical one is: adoption, the cache's claim, the budget.
local Account = require "su.request.account"
local events = require "su.runtime.events"

local buying = {}

---@param request su.Request
---@param account su.Account
---@param address string
---@param site string
local function submit(request, account, address, site)
  request.attempt = {
    account = account,
    client = request.client,
    template = request.template,
    subject = request.subject,
    site = site,
    number = request.attempts + 1,
    claim = request.claim,
    reservations = request.reservations,
    ref = request.ref,
    owner = request,
    id = nil, -- these two make room, since a table that grows is built anew
    handle = nil,
  }
  if request.reservations and request.template.cost.cap then
    local first, second = request.reservations[1], request.reservations[2]
    request.attempt.cap = math.min(first.credits, (second or first).credits)
  end
  if request.claim or request.reservations then
    request.claim, request.reservations = nil, nil
  end
  account:submit(request.attempt, address, site, request.fresh_connection)
end

--- The engine times only the attempts that a request submits itself.
---@param request su.Request
local function start_timeout(request)
  if request.template.spec.timeout then
    request.timer = events.after(request.template.spec.timeout, function()
      request:on_event(true)
    end)
  end
end

--- Waits once more for an attempt that was given up on, instead of buying the page again.
---@param request su.Request
---@param attempt su.Attempt
local function take_over(request, attempt)
  request.attempt = attempt
  attempt.adopted = true
  attempt.owner = request
  if attempt.answer then
    request:on_event()
  else
    start_timeout(request)
  end
end

---@param request su.Request
---@param budget su.Budget
---@param site string
---@param granted fun()
local function reserve(request, budget, site, granted)
  local reservation = budget:reservation(request.template, site, function(refusal)
    if not refusal then
      return granted()
    end
    request:stop_waiting()
    request:refuse("budget", refusal)
  end)
  request.reservations = request.reservations or {}
  table.insert(request.reservations, reservation)
  budget:reserve(reservation)
end

--- Submits an attempt as soon as the budget allows. A route by another client is within both clients' budgets.
---@param request su.Request
---@param account su.Account
---@param address string
---@param site string
local function buy(request, account, address, site)
  local own, askers = request.client.budget, request.trip and request.origin.budget
  if not (own or askers) or request.template.cost.worst == 0 then
    return submit(request, account, address, site)
  end
  local function granted()
    submit(request, account, address, site)
  end
  if own and askers and own ~= askers then
    return reserve(request, askers, site, function()
      reserve(request, own, site, granted)
    end)
  end
  reserve(request, own or askers --[[@as su.Budget]], site, granted)
end

--- Buys the page, unless an identical request that shares the cache is buying it.
---@param request su.Request
---@param cache su.Cache
---@param account su.Account
---@param address string
---@param site string
local function buy_once(request, cache, account, address, site)
  local claim = cache:claim(request.template, request.subject, function(packed)
    events.cancel(request.timer)
    request.overdue = nil
    if not packed then
      return buy(request, account, address, site)
    end
    request.claim = nil
    request:accept_cached(packed, "shared")
  end)
  request.claim = claim
  if not claim:start(request:skips_cache() and 0 or request:cache_age()) then
    start_timeout(request)
  end
end

--- Never waits.
---@param request su.Request
---@param address string
---@param site string
function buying.start(request, address, site)
  local account, cache = Account.of(request.client.settings), request:cache()
  local abandoned = account.abandoned:take(request)
  if abandoned then
    take_over(request, abandoned)
  elseif cache then
    buy_once(request, cache, account, address, site)
  else
    buy(request, account, address, site)
  end
end

--- Gives back whatever the request holds for an attempt, and the attempt itself.
---@param request su.Request
function buying.stop(request)
  local claim, reservations = request.claim, request.reservations
  if request.attempt then
    request.attempt.account:abandon(request.attempt)
    request.attempt = nil
  end
  if reservations then
    request.reservations = nil
    for _, reservation in ipairs(reservations) do
      reservation.budget:withdraw(reservation)
    end
  end
  if claim then
    request.claim = nil
    claim:release()
  end
end

return buying
