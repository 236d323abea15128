--- A request from its first send to its result: cache, budget, attempt, policy, and round again.
--- It never waits. When something has happened it tells its batch, whose reader then calls `advance`.
local Account = require "su.request.account"
local answers = require "su.request.answer"
local core = require "su.core"
local errors = require "su.errors"
local events = require "su.runtime.events"
local options = require "su.util.options"
local policy = require "su.policy"
local counters = require "su.request.counters"
local messages = require "su.util.messages"

---@class su.Request
---@field batch su.Batch
---@field origin su.Client The client that was asked.
---@field client su.Client The client that is trying now.
---@field template su.Template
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
---@field private reservation? su.Reservation
---@field private attempt? su.Attempt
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
---@param template su.Template
---@param subject? string
---@param tag? any
---@return su.Request
function Request.new(batch, client, template, subject, tag)
  local retry = template.options.retry
  if retry == nil then
    retry = client.settings.retry
  end
  return setmetatable({
    batch = batch,
    origin = client,
    client = client,
    template = template,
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
function Request:on_event(overdue)
  self.overdue = self.overdue or overdue
  self.batch:mark_ready(self)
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
    cache_key = self.cache_key,
    cache = self.cache_key and self.origin:cache(),
    owner = self,
    notify = Account.on_attempt_event,
  }
  account:submit(self.attempt, address, site, self.fresh_connection)
end

--- Waits once more for a transfer that was given up on, instead of buying the page again.
---@private
---@param attempt su.Attempt
function Request:take_over(attempt)
  self.attempt, self.adopted, attempt.owner = attempt, true, self
  if attempt.answer then
    self:on_event()
  elseif self.template.spec.timeout then
    self.timer = events.after(self.template.spec.timeout, function()
      self:on_event(true)
    end)
  end
end

---@private
function Request:send()
  local template, budget = self.template, self.client.budget
  local address, site = template:address(self.subject)
  if not address then
    self.err = template:rejection(self.subject, site)
    return self:on_event()
  end
  local account = Account.of(self.client.settings)
  local abandoned = account:adopt(template, self.subject)
  if abandoned then
    self:take_over(abandoned)
  elseif budget and template.credits > 0 then
    self.reservation = {
      credits = template.credits,
      decide = function(fits)
        self.reservation = nil
        if fits then
          return self:submit(account, address, site)
        end
        self.verdict = { kind = "budget", message = ("max_credits (%.14g) is used up"):format(budget.cap) }
        self:on_event()
      end,
    }
    budget:reserve(self.reservation)
  else
    self:submit(account, address, site)
  end
end

---@private
---@param answer su.Answer
---@param source su.Provider
function Request:succeed(answer, source)
  self.answer, self.source, self.page = answer, source, answers.page(answer, source, self.subject or "", self.attempts)
end

function Request:start()
  local template = self.template
  local repeatable = not (template.problem or template.endpoint.free or template.acts)
  local cacheable = repeatable and template.options.cache ~= false
  local cache = cacheable and self.client:cache()
  if cache then
    self.cache_key = core.digest(("%s %s %s"):format(template.settings.realm, template.identity, self.subject))
    local packed = cache:get(self.cache_key, template.settings.cache_age)
    if packed then
      local answer, source = answers.unpack(packed, template.settings.provider)
      answer.cached, answer.credits, answer.cost = true, 0, nil
      self:succeed(answer, source)
      counters.add(self.client.counters, "cached")
      return self:on_event()
    end
  end
  self:send()
end

--- Lets go of whatever the request is waiting for.
function Request:abandon()
  events.cancel(self.timer)
  if self.reservation then
    self.reservation.decide = nil
  end
  if self.attempt then
    self.attempt.account:abandon(self.attempt)
  end
  self.timer, self.reservation, self.attempt, self.overdue, self.adopted = nil, nil, nil, nil, nil
end

--- The outcome of the current attempt, if it has one.
---@private
---@return su.Answer?
function Request:collect()
  local attempt, adopted, answer = self.attempt, self.adopted, self.verdict
  self.verdict = nil
  if attempt and attempt.answer then
    answer, self.attempt = attempt.answer, nil
    self:abandon()
    if adopted and attempt.answer.kind == "cancelled" then
      return self:send()
    end
  elseif attempt and self.overdue then
    local timeout = self.template.spec.timeout or attempt.template.spec.timeout
    local message = ("no answer within %.14g s"):format(timeout)
    answer = { kind = "timeout", message = message, sent = true, billed = "maybe" }
    self:abandon()
  end
  if answer and (answer.sent or answer.kind == "network") then
    self.attempts = self.attempts + 1
  end
  if answer and adopted then
    counters.add(self.client.counters, "adopted")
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
    params = options.merge(self.template.params),
    client = self.client,
  })
  if not decision or self.batch.closed then
    return false
  elseif type(decision) ~= "table" then
    options.misuse("a retry policy returns nil, or a table such as { after = 1 }, not " .. messages.describe(decision))
  end
  options.check("retry", decision, DECISION_TYPES)
  if decision.params or decision.client then
    self.client = decision.client or self.client
    self.template = self.template:amend(self.client.settings, decision.params)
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
  self:abandon()
  self.batch:set_backing_off(self, false)
  self:send()
end

--- Acts on what has happened, and returns true once there is a `page` or an `err`. The policy may yield in here.
---@return boolean
function Request:advance()
  local answer = not (self.page or self.err) and self:collect()
  if answer and not answer.kind then
    self:succeed(answer, self.template.settings.provider)
  elseif answer then
    local err = answers.error(answer, self.template, self.subject)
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
  if self.page and not self.template.endpoint.free then
    counters.add(self.origin.counters, "pages")
  elseif self.err and self.err.kind ~= "cancelled" then
    counters.fail(self.err, self.origin.counters)
  end
  return (self.page or self.err) ~= nil
end

return Request
