--- One send, from the wish to its answer. It first waits for the cache's claim and for the budget. Once it is submitted
--- it is followed to its end, whether or not anybody still waits, and what was paid for goes to whoever keeps answers.
local Account = require "su.request.account"
local answers = require "su.request.answer"
local core = require "su.core"
local counters = require "su.request.counters"
local events = require "su.runtime.events"
local last_answers = require "su.request.last_answers"
local totals = require "su.request.totals"
local wire = require "su.request.wire"

local NONE = {}

---@class su.Attempt: su.Listener
---@field account su.Account
---@field client su.Client
---@field template su.Template
---@field subject? string
---@field site string
---@field owner? su.Request Nil while nobody waits for it.
---@field cap? number The most that the API may bill, where a budget has to tell it that.
---@field answer? su.Answer
---@field private address? string Until it is submitted.
---@field private number integer Among the attempts of its request.
---@field private ref? su.Ref
---@field private claim? su.CacheClaim Through it the answer goes to the cache, and to the identical requests that wait.
---@field private shared? string The answer that one of those has bought, as the cache has it.
---@field private reservations? su.Reservation[]
---@field private handle? lightuserdata Valid until the answer has come.
---@field private sender? su.Sender In its place, if the provider has `send`.
---@field private timer? su.Timer The engine times only an attempt that its owner has submitted.
---@field private is_overdue? boolean
---@field private is_adopted? boolean
local Attempt = {}
Attempt.__index = Attempt

--- An identical attempt that was given up on, if there is one, and otherwise a new one.
---@param owner su.Request
---@param address string
---@param site string
---@return su.Attempt
function Attempt.of(owner, address, site)
  local account = Account.of(owner.client.settings)
  return account.abandoned:take(owner) or setmetatable({
    account = account,
    client = owner.client,
    template = owner.template,
    subject = owner.subject,
    site = site,
    address = address,
    number = owner.attempts + 1,
    ref = owner.ref,
    owner = owner,
  }, Attempt)
end

---@private
function Attempt:start_timeout()
  local seconds = self.owner.template.spec.timeout
  self.timer = seconds and events.after(seconds, function()
    self.is_overdue = true
    self.owner:on_event()
  end)
end

---@private
---@return boolean
function Attempt:is_worth_waiting_for()
  return self.claim ~= nil or self.ref ~= nil and self.ref.answers.terms.is_lasting == true
end

--- Queues it at the gate.
---@private
function Attempt:submit()
  local account, template, owner = self.account, self.template, self.owner --[[@as su.Request]]
  local address, spec, reservations = self.address --[[@as string]], template.spec, self.reservations
  local log, label
  self.address = nil
  if reservations and template.cost.cap then
    self.cap = math.min(reservations[1].credits, (reservations[2] or reservations[1]).credits)
  end
  if self.ref then
    log, label = self.ref.answers:expect(self.ref, template, self.number)
  end
  account:count_awaited(self:is_worth_waiting_for() and 1 or 0)
  if self.claim then
    last_answers.await_at_close(Account.all)
  end
  if template.settings.provider.send then
    self.sender = template.settings.provider.send(self, address, self.site, log, label)
    return
  elseif template.sent then
    address, spec = wire.of_attempt(self, address)
  end
  self.handle = core.submit(account.engine, account.handle, events.expect(self), spec, address, self.site,
    owner.wants_fresh_connection, log, label, owner:standing())
end

--- Gives back what it holds, when it is not going to be submitted.
---@private
function Attempt:let_go()
  local claim, reservations = self.claim, self.reservations
  self.claim, self.reservations = nil, nil
  for _, reservation in ipairs(reservations or NONE) do
    reservation.budget:withdraw(reservation)
  end
  if claim then
    claim:release()
  end
end

--- Submits it once each of the budgets has granted its credits.
---@private
---@param budget? su.Budget
---@param next_budget? su.Budget
function Attempt:reserve(budget, next_budget)
  if not budget then
    return self:submit()
  end
  local reservation = budget:reservation(self.template, self.site, function(refusal)
    if not refusal then
      return self:reserve(next_budget)
    end
    self:let_go()
    self.answer = { kind = "budget", message = refusal }
    self.owner:on_event()
  end)
  self.reservations = self.reservations or {}
  table.insert(self.reservations, reservation)
  budget:reserve(reservation)
end

--- A route by another client is within both clients' budgets.
---@private
function Attempt:buy()
  local own, askers = self.client.budget, self.owner.trip and self.owner.origin.budget
  if self.template.cost.worst == 0 then
    return self:submit()
  end
  self:reserve(askers or own, askers and own ~= askers and own or nil)
end

--- Never waits. The owner hears when there is something to `collect`.
---@param owner su.Request
function Attempt:start(owner)
  if not self.owner then
    self.owner, self.is_adopted, self.is_overdue = owner, true, nil
    if self.answer then
      return owner:on_event()
    end
    return self:start_timeout()
  end
  local cache = owner:cache()
  if not cache then
    return self:buy()
  end
  self.claim = cache:claim(self.template, self.subject, function(packed)
    events.cancel(self.timer)
    self.is_overdue = nil
    if not packed then
      return self:buy()
    end
    self.claim, self.shared = nil, packed
    owner:on_event()
  end)
  if not self.claim:start(owner:cache_age()) then
    self:start_timeout()
  end
end

---@private
---@param answer su.Answer
function Attempt:settle(answer)
  local template, source = self.template, self.template.settings.provider
  local spent = answers.price(answer, template, source, self.cap)
  answer.fetched = answer.fetched or os.time()
  answers.label(answer, template)
  if answer.sent and template.spec.takes_slot then
    counters.add_answer(self.client.counters, answer)
    self.account:note_answer(answer)
  end
  if answer.billed == true then
    totals.add_credits(self.site, answer.credits)
  end
  for _, reservation in ipairs(self.reservations or NONE) do
    reservation.budget:settle(reservation, spent, answer.billed == true and not answer.kind, answer.too_low)
  end
  if self.ref then
    self.ref.answers:put(self.ref, { answer = answer, source = source, attempts = self.number })
  end
  if self.claim then
    self.claim:release { answer = answer, source = source, attempts = 0 }
  end
  self.account:count_awaited(self:is_worth_waiting_for() and -1 or 0)
end

--- Nobody waits for its answer, which an identical request may yet come for.
---@private
function Attempt:leave_unread()
  local answer, log = self.answer --[[@as su.Answer]], self.client.run.log
  if log and answer.sent then
    log(self.template, self.subject, answer, "nobody waits")
  end
  self.account.abandoned:answered(self)
end

--- For the engine, or for a provider's `send`.
---@param answer? su.Answer Without one, the time-out that it was submitted with has passed.
function Attempt:notify(answer)
  if answer then
    events.forget(self)
    self.handle, self.sender, self.answer = nil, nil, answer
    self:settle(answer)
  else
    self.account:note_overdue()
    self.is_overdue = self.is_overdue or not self.is_adopted
  end
  if self.owner and (answer or not self.is_adopted) then
    self.owner:on_event()
  elseif answer then
    self:leave_unread()
  end
end

--- Cancels it at the gate, unless it has left.
function Attempt:withdraw()
  if self.sender then
    self.sender:withdraw()
  elseif self.handle then
    core.withdraw(self.account.engine, self.handle)
  end
end

--- The owner stops waiting. If the attempt has not left it never will; if it has, it runs on and keeps its slot.
function Attempt:abandon()
  events.cancel(self.timer)
  if self.address then
    return self:let_go()
  end
  self.account.abandoned:add(self)
  self.owner = nil
  if self.answer then
    self:leave_unread()
  else
    self:withdraw()
  end
end

---@private
---@return su.Answer
function Attempt:time_out()
  local owner = self.owner --[[@as su.Request]]
  local answer = { kind = "timeout", message = ("no answer within %.14g s"):format(owner.template.spec.timeout) }
  if self.address then
    answer.message = answer.message .. " to the identical request that is buying the page"
  else
    answer.sent, answer.billed = true, "maybe"
    answer.in_pause = self.account:is_silent(owner.client.settings.patience) or nil
  end
  self:abandon()
  return answer
end

--- Returns nothing while it is under way. Once it has returned something, it is no longer its owner's.
---@return su.Answer? answer
---@return "adopted"|string|nil origin Or, in place of an answer, the one that an identical request has bought.
function Attempt:collect()
  local answer, is_adopted = self.answer, self.is_adopted
  if self.shared then
    return nil, self.shared
  elseif answer then
    events.cancel(self.timer)
    self.answer = nil -- attempts reach the collector's old generation, where a page would linger
  elseif self.is_overdue then
    answer = self:time_out()
  end
  return answer, answer and is_adopted and "adopted" or nil
end

return Attempt
