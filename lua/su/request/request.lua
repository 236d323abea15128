--- A request from its start to its result: kept answers, cache, budget, attempt, policy, and round again.
--- When something has happened it tells its batch, whose reader then calls `advance`.
local Account = require "su.request.account"
local answers = require "su.request.answer"
local core = require "su.core"
local counters = require "su.request.counters"
local errors = require "su.errors"
local events = require "su.runtime.events"
local options = require "su.util.options"
local policy = require "su.policy"
local retries = require "su.request.retries"

---@class su.Request
---@field batch su.Batch
---@field origin su.Client The client that was asked.
---@field client su.Client The client that is trying now.
---@field template su.Template
---@field subject? string
---@field ref? su.KeptRef Its place in the job.
---@field tag? any The caller's own.
---@field page? su.Page
---@field err? su.Error
---@field variant? integer How often the policy has changed it.
---@field repeated? boolean It has failed before, as it is now.
---@field failing? boolean For its batch.
---@field tls_failures? integer
---@field private result? su.Result What made the page or the error.
---@field retry su.Policy|false
---@field started number
---@field private attempts integer
---@field tries integer
---@field refusals integer
---@field private claim? su.Claim Until its attempt has it.
---@field private reservation? su.Reservation The same.
---@field private attempt? su.Attempt
---@field private overdue? boolean
---@field private timer? su.Timer
---@field private fresh_connection? boolean
---@field private unsent_answer? su.Answer One that came from no attempt of this request.
local Request = {}
Request.__index = Request

---@param batch su.Batch
---@param template su.Template
---@param subject? string
---@param ref? su.KeptRef
---@param tag? any
---@return su.Request
function Request.new(batch, template, subject, ref, tag)
  local retry = template.options.retry
  if retry == nil then
    retry = batch.client.settings.retry
  end
  if retry == nil or retry == true then
    retry = policy.default
  end
  return setmetatable({
    batch = batch,
    origin = batch.client,
    client = batch.client,
    template = template,
    subject = subject,
    retry = retry,
    started = core.now(),
    attempts = 0,
    tries = 0,
    refusals = 0,
    ref = ref,
    tag = tag,
  }, Request)
end

--- Since when it may wait out pauses; nil if it is not to be retried, or has another client to turn to.
---@return number?
function Request:patient_since()
  local since = self.batch.patient_since
  if since and self.retry and not (policy.fails_over[self.retry] and self.client == self.origin) then
    return since
  end
end

---@param overdue? boolean
function Request:on_event(overdue)
  if overdue then
    self.overdue = true
  end
  self.batch:mark_ready(self)
end

---@private
---@param kind string
---@param message string
function Request:refuse(kind, message)
  self.unsent_answer = { kind = kind, message = message }
  self:on_event()
end

---@private
---@param result su.Result
function Request:finish(result)
  self.result = result
  if result.err then
    self.err = result.err
  else
    self.page = answers.page(result, self.subject or "")
  end
end

--- Takes a result that the job has, or that an identical request has just got.
---@param result su.Result
function Request:accept(result)
  self.attempts = result.attempts
  if result.err then
    self:finish(options.merge(result, { err = errors.copy(result.err) }))
    self.err.url = self.subject
  elseif result.answer.kind then
    self.unsent_answer = result.answer -- the run stopped before the policy had its say
  else
    self:finish(result)
    counters.add(self.origin.counters, "kept")
  end
  self:on_event()
end

--- The cache that may hold the present attempt's answer.
---@private
---@return su.Cache?
function Request:cache()
  local template = self.template
  if not self.origin.settings.cache or template.options.cache == false or template.endpoint.free or template.acts then
    return nil
  end
  return self.origin:cache()
end

--- Takes an answer from the cache: a page, or the failure of an identical request that this one waited for.
---@private
---@param packed string
function Request:accept_cached(packed)
  local result = answers.unpack(packed, self.template.settings.provider)
  result.attempts = self.attempts
  result.answer.cached = true
  result.answer.credits = 0
  result.answer.cost = nil
  if result.answer.kind then
    self.unsent_answer = result.answer
  else
    self:finish(result)
    counters.add(self.client.counters, "cached")
  end
  self:on_event()
end

---@private
---@param account su.Account
---@param address string
---@param site string
function Request:submit(account, address, site)
  self.attempt = {
    account = account,
    client = self.client,
    template = self.template,
    subject = self.subject,
    number = self.attempts + 1,
    claim = self.claim,
    reservation = self.reservation,
    ref = self.ref,
    owner = self,
    id = nil, -- these two make room, since a table that grows is built anew
    handle = nil,
  }
  if self.claim or self.reservation then
    self.claim, self.reservation = nil, nil
  end
  account:submit(self.attempt, address, site, self.fresh_connection)
end

--- The engine times only the attempts that a request submits itself.
---@private
function Request:start_timeout()
  if self.template.spec.timeout then
    self.timer = events.after(self.template.spec.timeout, function()
      self:on_event(true)
    end)
  end
end

--- Waits once more for an attempt that was given up on, instead of buying the page again.
---@private
---@param attempt su.Attempt
function Request:take_over(attempt)
  self.attempt = attempt
  attempt.adopted = true
  attempt.owner = self
  if attempt.answer then
    self:on_event()
  else
    self:start_timeout()
  end
end

--- Submits an attempt as soon as the budget allows.
---@private
---@param account su.Account
---@param address string
---@param site string
function Request:buy(account, address, site)
  local budget = self.client.budget
  if not budget or self.template.cost.worst == 0 then
    return self:submit(account, address, site)
  end
  self.reservation = budget.reservation(self.template, self.subject, function(refusal)
    if not refusal then
      return self:submit(account, address, site)
    end
    self:stop_waiting()
    self:refuse("budget", refusal)
  end)
  budget:reserve(self.reservation)
end

--- Buys the page, unless an identical request that shares the cache is buying it.
---@private
---@param cache su.Cache
---@param account su.Account
---@param address string
---@param site string
function Request:buy_once(cache, account, address, site)
  local claim = cache:claim(self.template, self.subject, function(packed)
    events.cancel(self.timer)
    self.overdue = nil
    if not packed then
      return self:buy(account, address, site)
    end
    self.claim = nil
    self:accept_cached(packed)
  end)
  self.claim = claim
  if not claim:start(self.ref and self.ref.again and 0 or self.origin.settings.cache_age) then
    self:start_timeout()
  end
end

--- Starts the next attempt, unless the cache makes it needless. Never waits.
function Request:send()
  local template = self.template
  local address, site = template:address(self.subject)
  if not address then
    self.err = template:rejection(self.subject, site)
    return self:on_event()
  end
  local cache = self:cache()
  local may_read = not (self.ref and self.ref.again)
  local packed = cache and may_read and cache:get(template, self.subject, self.origin.settings.cache_age)
  if packed then
    return self:accept_cached(packed)
  elseif self.ref and self.ref.kept.options.replay or self.client.run.replay and not template.endpoint.free then
    return self:refuse("cancelled", "the job does not have it, and a replay buys nothing")
  end
  local account = Account.of(self.client.settings)
  local abandoned = account.abandoned:take(self)
  if abandoned then
    self:take_over(abandoned)
  elseif cache then
    self:buy_once(cache, account, address, site)
  else
    self:buy(account, address, site)
  end
end

--- May wait, for a job in Redis.
function Request:start()
  if not (self.ref and self.ref.kept:serve(self)) then
    self:send()
  end
end

--- Lets go of whatever the request is waiting for.
---@private
function Request:stop_waiting()
  local claim = self.claim
  events.cancel(self.timer)
  if self.reservation then
    self.reservation.decide = nil
    self.reservation = nil
  end
  if self.attempt then
    self.attempt.account:abandon(self.attempt)
  end
  self.timer = nil
  self.attempt = nil
  self.overdue = nil
  if claim then
    self.claim = nil
    claim:release()
  end
end

--- Gives the request up for good.
function Request:abandon()
  self:stop_waiting()
  if self.ref then
    self.ref.kept:finish(self)
  end
end

--- The answer to the current attempt, if it has one.
---@private
---@return su.Answer?
function Request:collect()
  local attempt = self.attempt
  local adopted = attempt and attempt.adopted
  local answer = self.unsent_answer
  self.unsent_answer = nil
  if self.claim and self.overdue then
    self:stop_waiting()
    local message = "no answer within %.14g s to the identical request that is buying the page"
    return { kind = "timeout", message = message:format(self.template.spec.timeout) }
  elseif not attempt then
    return answer
  elseif attempt.answer then
    answer = attempt.answer --[[@as su.Answer]]
    self.attempt = nil
  elseif self.overdue then
    local timeout = self.template.spec.timeout
    answer = { kind = "timeout", message = ("no answer within %.14g s"):format(timeout), sent = true, billed = "maybe" }
    answer.in_pause = attempt.account:is_silent(self.client.settings.patience) or nil
  else
    return nil
  end
  self:stop_waiting()
  if adopted and answer.kind == "cancelled" then
    return self:send()
  end
  if answer.sent or answer.kind == "network" and not answer.outage then
    self.attempts = self.attempts + 1
  end
  if adopted then
    counters.add(self.client.counters, "adopted")
  end
  return answer
end

--- Returns true if there will be another attempt.
---@private
---@param err su.Error
---@param in_pause? boolean
---@return boolean
function Request:try_again(err, in_pause)
  if not self.retry or err.kind == "cancelled" or err.outage then
    return false
  end
  local decision = retries.decide(self, err, in_pause)
  if not decision or self.batch.closed then
    return false
  end
  if decision.client and decision.client ~= self.client then
    policy.fails_over[self.retry] = true
  end
  if decision.params or decision.client then
    self.client = decision.client or self.client
    self.template = self.template:amend(self.client.settings, decision.params)
    self.variant = (self.variant or 0) + 1
    self.repeated = nil
  end
  -- Whatever killed that connection may be waiting on the other idle ones.
  self.fresh_connection = err.kind == "network" and err.sent
  counters.add(self.origin.counters, "retries")
  self.batch:set_backing_off(self, true)
  self.timer = events.after(decision.after or 0, function()
    self:resume()
  end)
  return true
end

--- Ends the back-off.
function Request:resume()
  self:stop_waiting()
  self.batch:set_backing_off(self, false)
  self:send()
end

---@private
---@param answer su.Answer
function Request:judge(answer)
  local result = { answer = answer, source = self.template.settings.provider, attempts = self.attempts }
  if answer.kind then
    local err = answers.error(answer, self.template, self.subject)
    err.attempts = self.attempts
    if err.kind ~= "budget" and errors.stops_work(err.kind) then
      local account = Account.of(self.client.settings)
      account.failing_since = account.failing_since or core.now()
      err.closed_for = core.now() - account.failing_since
    end
    if self:try_again(err, answer.in_pause) then
      return
    end
    result.err = err
  end
  self:finish(result)
end

--- Acts on what has happened, and returns true once there is a `page` or an `err`. The policy may yield in here.
---@return boolean
function Request:advance()
  local answer = not (self.page or self.err) and self:collect()
  if answer then
    self:judge(answer)
  end
  if self.err then
    self.err.attempts = self.attempts
    if self.err.kind ~= "cancelled" and not (self.err.outage and self.ref) then -- a job still has that one to do
      counters.fail(self.err, self.origin.counters)
    end
  elseif not self.page then
    return false
  elseif not self.template.endpoint.free then
    counters.add(self.origin.counters, "pages")
  end
  if self.ref then
    self.ref.kept:finish(self, self.result)
  end
  return true
end

return Request
