-- The life of an API call, the same in every dialect: the edge, a slot, the wait, the bill, the answer.

local Outage = require "su.sim.outage"
local answers = require "su.sim.answers"
local calls = require "su.sim.calls"
local files = require "su.sim.files"
local json = require "su.sim.json"
local native = require "su.native.sim"
local steering = require "su.sim.steering"
local url = require "su.sim.url"

local sleep = coroutine.yield

local function is_known(dialect, name)
  return dialect.errors[name] or answers.faults[name]
end

local function unknown_error(name)
  return "invalid_request", "this API has no error named " .. name
end

-- Returns the name of the error of a sound call for which there are no credits, or no room.
---@param account su.sim.Account
---@param dialect su.sim.Dialect
---@param call su.sim.Call
local function find_shortage(account, dialect, call)
  local settings = account.settings
  local too_dear = dialect.check_price and dialect.check_price(call)
  if too_dear then return too_dear end
  local overage = dialect.overage and dialect.overage(settings) or 0
  if not account:can_pay(dialect.price(call), overage) then return "quota" end
  if account:idle_slots() == 0 then return "concurrency" end
  local limit = dialect.own_limit and dialect.own_limit(call, settings)
  call.own_limit = limit
  if limit and (account.in_flight_at[limit.name] or 0) >= limit.most then return limit.error end
end

-- Returns the name and detail of the error with which the edge turns a call away.
---@param account su.sim.Account
---@param dialect su.sim.Dialect
---@param call su.sim.Call
local function find_refusal(account, dialect, call)
  local forced = account.settings.account or account.outage:current()
  if account:is_banned() then return "banned" end
  if forced and not dialect.errors[forced] then return unknown_error(forced) end
  local account_error = forced or dialect.check_key(call, account.settings.key)
  if account_error then return account_error end
  local name, detail = dialect.check(call, account.settings)
  if name then return name, detail end

  local steered, problem = steering.read(call.subject)
  if not steered then return "invalid_request", problem end
  if steered.error and not is_known(dialect, steered.error) then return unknown_error(steered.error) end
  call.steering = steered
  if call.target then calls.find_site(account, call) end
  return find_shortage(account, dialect, call)
end

local function random_error(settings, dialect)
  local names = {}
  for _, name in ipairs(settings.errors) do
    if is_known(dialect, name) then names[#names + 1] = name end
  end
  if #names == 0 then names = dialect.transient end
  return names[math.random(#names)]
end

-- Returns the name of the error or network fault that this attempt meets.
---@param account su.sim.Account
---@param dialect su.sim.Dialect
---@param call su.sim.Call
local function choose_failure(account, dialect, call)
  local steered = call.steering
  calls.count_attempt(account, call)
  if steered.error then return steered.error end
  if calls.is_always_blocked(account.settings, call) then return "blocked" end
  if math.random() < account.settings.fail then return random_error(account.settings, dialect) end
  if steered.country and steered.country ~= call.country then return "blocked" end
  return dialect.obstacle(call)
end

---@param account su.sim.Account
---@param call su.sim.Call
local function is_dropped(account, call)
  local every = account.settings.drop_reused
  return every > 0 and call.reused and account:count_key("reuses", "accepted") % every == 0
end

local function deliver(account, responder, dialect, call, answer, fault)
  if answer.toward_ban then account:count_toward_ban() end
  if dialect.stamp then dialect.stamp(answer, account, call) end
  call.status = fault == "reset" and 0 or answer.status
  local send = answers.faults[fault] or answers.send
  send(responder, answer)
end

local function turn_away(account, responder, dialect, call, answer)
  account:count(answer.refusal or "rejected")
  deliver(account, responder, dialect, call, answer)
end

-- Whatever becomes of the connection, the work runs to its end, holds its slot and is billed.
---@param account su.sim.Account
---@param responder su.sim.Responder
---@param dialect su.sim.Dialect
---@param call su.sim.Call
---@param failure? su.sim.Answer
---@param fault? string
local function work(account, responder, dialect, call, failure, fault)
  local reserve = failure and failure.credits or dialect.price(call)
  local identity = url.identity(call, dialect.cap_param)
  account:take_slot(reserve, identity)
  account:add_in_flight_at(call.own_limit, 1)
  local dropped = is_dropped(account, call)
  if dropped then
    account:count("dropped")
    call.status = 0
    responder:drop()
  end
  sleep(calls.latency(account.settings, call))

  local answer = failure or dialect.answer(call, account)
  if not answers.is_whole(fault) then
    answer.failed = true
    answer.credits = 0
  end
  if answer.failed then account:count("failed") end
  account:settle(reserve, answer.credits, identity)
  local cancelled = not dropped and responder:abandoned()
  if cancelled then account:count("cancelled") end
  if call.target then
    local is_good = call.found_page and not (answer.failed or dropped or cancelled)
    account.traffic:count_answer(call, answer.credits, is_good)
  end
  if not dropped then deliver(account, responder, dialect, call, answer, fault) end
  account:add_in_flight_at(call.own_limit, -1)
  account:free_slot()
end

local gateway = {}

---@param account su.sim.Account
---@param responder su.sim.Responder
---@param request su.sim.Request
---@param dialect su.sim.Dialect
function gateway.serve(account, responder, request, dialect)
  local call = request --[[@as su.sim.Call]]
  call.at, call.dialect = native.unix_time(), dialect
  call.params = url.params(call.query)
  call.subject = call.params.url or call.params[dialect.search_param] or call.path .. "?" .. call.query
  if not call.reused then account:count("connections") end
  if dialect.usage[call.path] then
    account:count("usage_calls")
    return deliver(account, responder, dialect, call, dialect.usage[call.path](call, account))
  end
  if dialect.files and call.path:sub(1, #dialect.files.path) == dialect.files.path then
    account:count("downloads")
    return deliver(account, responder, dialect, call, files.download(call, account.settings))
  end

  account:record(call)
  if account.outage:current() == Outage.REFUSED then
    account:count("rejected")
    call.status = 0
    return responder:drop()
  end
  local name, detail = find_refusal(account, dialect, call)
  if name then return turn_away(account, responder, dialect, call, dialect.failure(name, 0, detail, call)) end

  local country = dialect.country(call, account.settings)
  call.country = country and country:upper()
  if call.target then calls.reach_site(account, call, dialect.route(call)) end
  name = choose_failure(account, dialect, call)
  if not dialect.errors[name] then return work(account, responder, dialect, call, nil, name) end
  local echo = call.steering.echo and json.encode(url.describe(call))
  local failure = dialect.failure(name, dialect.price(call), echo, call)
  if failure.refusal then return turn_away(account, responder, dialect, call, failure) end
  work(account, responder, dialect, call, failure)
end

return gateway
