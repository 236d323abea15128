--- A request from its first send to its result: cache, budget, flight, policy, and round again.
--- It never waits. When something has happened it tells its batch, whose reader then calls `advance`.
local Account = require "su.request.account"
local answers = require "su.request.answer"
local core = require "su.core"
local errors = require "su.errors"
local events = require "su.runtime.events"
local options = require "su.util.options"
local policy = require "su.policy"
local tally = require "su.request.counters"
local text = require "su.util.messages"

---@class su.Request
---@field batch su.Batch
---@field origin su.Client The client that was asked.
---@field client su.Client The client that is trying now.
---@field call su.Call
---@field subject? string
---@field tag? any The caller's own.
---@field page? su.Page
---@field answer? su.Answer The one that made the page.
---@field source? su.Provider
---@field err? su.Error
---@field private retry su.Policy|false
---@field private started number
---@field attempts integer
---@field private tries integer
---@field private refusals integer
---@field private cache_key? string
---@field private claim? su.Claim
---@field private flight? su.Flight
---@field private adopted? boolean
---@field private overdue? boolean
---@field private timer? su.Timer
---@field private fresh_connection? boolean
---@field private verdict? su.Answer
local Request = {}
Request.__index = Request

local DECISION_TYPES = { after = "amount", params = "table", client = "table" }

---@param batch su.Batch
---@param client su.Client
---@param call su.Call
---@param subject? string
---@param tag? any
---@return su.Request
function Request.new(batch, client, call, subject, tag)
  local retry = call.options.retry
  if retry == nil then
    retry = client.settings.retry
  end
  return setmetatable({
    batch = batch,
    origin = client,
    client = client,
    call = call,
    subject = subject,
    retry = retry ~= false and (type(retry) == "function" and retry or policy.default),
    started = core.now(),
    attempts = 0,
    tries = 0,
    refusals = 0,
    tag = tag,
  }, Request)
end

---@param overdue? boolean
function Request:hear(overdue)
  self.overdue = self.overdue or overdue
  self.batch:attend(self)
end

---@private
---@param account su.Account
---@param address string
---@param site string
function Request:launch(account, address, site)
  self.flight = {
    account = account,
    client = self.client,
    call = self.call,
    subject = self.subject,
    cache_key = self.cache_key,
    cache = self.cache_key and self.origin:cache(),
    owner = self,
    notify = Account.on_news,
  }
  account:launch(self.flight, address, site, self.fresh_connection)
end

--- Waits once more for a transfer that was given up on, instead of buying the page again.
---@private
---@param flight su.Flight
function Request:take_over(flight)
  self.flight, self.adopted, flight.owner = flight, true, self
  if flight.answer then
    self:hear()
  elseif self.call.wire.timeout then
    self.timer = events.after(self.call.wire.timeout, function()
      self:hear(true)
    end)
  end
end

---@private
function Request:send()
  local call, budget = self.call, self.client.budget
  local address, site = call:address(self.subject)
  if not address then
    self.err = call:rejection(self.subject, site)
    return self:hear()
  end
  local account = Account.of(self.client.settings)
  local orphan = account:adopt(call, self.subject)
  if orphan then
    self:take_over(orphan)
  elseif budget and call.credits > 0 then
    self.claim = {
      credits = call.credits,
      decide = function(granted)
        self.claim = nil
        if granted then
          return self:launch(account, address, site)
        end
        self.verdict = { kind = "budget", message = ("max_credits (%.14g) is used up"):format(budget.cap) }
        self:hear()
      end,
    }
    budget:reserve(self.claim)
  else
    self:launch(account, address, site)
  end
end

---@private
---@param answer su.Answer
---@param source su.Provider
function Request:succeed(answer, source)
  self.answer, self.source, self.page = answer, source, answers.page(answer, source, self.subject or "", self.attempts)
end

function Request:start()
  local call = self.call
  local cacheable = not call.problem and call.options.cache ~= false and not call.endpoint.free and not call.acts
  local cache = cacheable and self.client:cache()
  if cache then
    self.cache_key = core.digest(("%s %s %s"):format(call.settings.realm, call.identity, self.subject))
    local packed = cache:get(self.cache_key, call.settings.cache_age)
    if packed then
      local answer, source = answers.unpack(packed, call.settings.provider)
      answer.cached, answer.credits, answer.cost = true, 0, nil
      self:succeed(answer, source)
      tally.add(self.client.counters, "cached")
      return self:hear()
    end
  end
  self:send()
end

--- Lets go of whatever the request is waiting for.
function Request:abandon()
  events.cancel(self.timer)
  if self.claim then
    self.claim.decide = nil
  end
  if self.flight then
    self.flight.account:abandon(self.flight)
  end
  self.timer, self.claim, self.flight, self.overdue, self.adopted = nil, nil, nil, nil, nil
end

--- The outcome of the current attempt, if it has one.
---@private
---@return su.Answer?
function Request:collect()
  local flight, adopted, answer = self.flight, self.adopted, self.verdict
  self.verdict = nil
  if flight and flight.answer then
    answer, self.flight = flight.answer, nil
    self:abandon()
    if adopted and flight.answer.kind == "cancelled" then
      return self:send()
    end
  elseif flight and self.overdue then
    local message = ("no answer within %.14g s"):format(self.call.wire.timeout or flight.call.wire.timeout)
    answer = { kind = "timeout", message = message, sent = true, billed = "maybe" }
    self:abandon()
  end
  if answer and (answer.sent or answer.kind == "network") then
    self.attempts = self.attempts + 1
  end
  if answer and adopted then
    tally.add(self.client.counters, "adopted")
  end
  return answer
end

--- Asks the policy, and returns true if there will be another attempt.
---@private
---@param err su.Error
---@return boolean
function Request:try_again(err)
  if not self.retry or err.kind == "cancelled" then
    return false
  end
  local turned_away = err.kind == "concurrency" or errors.stops_work(err.kind)
  self.refusals = self.refusals + (turned_away and 1 or 0)
  self.tries = self.tries + (turned_away and 0 or 1)
  local decision = self.retry(err, {
    attempt = turned_away and self.refusals or self.tries,
    elapsed = core.now() - self.started,
    params = options.merge(self.call.params),
    client = self.client,
  })
  if not decision or self.batch.closed then
    return false
  elseif type(decision) ~= "table" then
    options.misuse("a retry policy returns nil, or a table such as { after = 1 }, not " .. text.describe(decision))
  end
  options.check("retry", decision, DECISION_TYPES)
  if decision.params or decision.client then
    self.client = decision.client or self.client
    self.call = self.call:amend(self.client.settings, decision.params)
  end
  -- Whatever killed that connection may be waiting on the other idle ones.
  self.fresh_connection = err.kind == "network" and err.sent
  tally.add(self.origin.counters, "retries")
  self.batch:rest(self, true)
  self.timer = events.after(decision.after or 0, function()
    self:resume()
  end)
  return true
end

--- Ends the back-off.
function Request:resume()
  self:abandon()
  self.batch:rest(self, false)
  self:send()
end

--- Acts on what has happened, and returns true once there is a `page` or an `err`. The policy may yield in here.
---@return boolean
function Request:advance()
  local answer = not (self.page or self.err) and self:collect()
  if answer and not answer.kind then
    self:succeed(answer, self.call.settings.provider)
  elseif answer then
    local err = answers.error(answer, self.call, self.subject)
    err.attempts = self.attempts
    if err.kind ~= "budget" and errors.stops_work(err.kind) then
      local account = Account.of(self.client.settings)
      account.failing_since = account.failing_since or core.now()
      err.closed_for = core.now() - account.failing_since
    end
    self.err = not self:try_again(err) and err or nil
  end
  if self.err then
    self.err.attempts = self.attempts
  end
  if self.page and not self.call.endpoint.free then
    tally.add(self.origin.counters, "pages")
  elseif self.err and self.err.kind ~= "cancelled" then
    tally.fail(self.err, self.origin.counters)
  end
  return (self.page or self.err) ~= nil
end

return Request
