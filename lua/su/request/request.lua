--- A request from its start to its result: kept answers, cache, route, attempt, check, policy, and round again.
--- When something has happened it tells its batch, whose reader then calls `advance`.
local Account = require "su.request.account"
local Attempt = require "su.request.attempt"
local Retries = require "su.request.retries"
local amend = require "su.request.amend"
local answers = require "su.request.answer"
local core = require "su.core"
local counters = require "su.request.counters"
local errors = require "su.errors"
local events = require "su.runtime.events"
local options = require "su.util.options"
local policy = require "su.policy"
local totals = require "su.request.totals"

--- Where a result came from, if not from a new attempt: the kept answers; those, where it was final but unexpected; the
--- cache; an identical request that shares the cache; or its own last attempt, after which no route is left.
---@alias su.ResultSource "kept"|"judged"|"cached"|"shared"|"again"

---@class su.Request
---@field batch su.Batch
---@field origin su.Client The client that was asked.
---@field client su.Client The client that is trying now.
---@field template su.Template
---@field subject? string
---@field ref? su.Ref
---@field tag? any The caller's own.
---@field page? su.Page
---@field err? su.Error
---@field retry su.Policy|false
---@field started number
---@field attempts integer
---@field trip? su.Trip
---@field older? su.OlderPage
---@field wants_fresh_connection? boolean
---@field private result? su.Result What made the page or the error.
---@field private attempt? su.Attempt
---@field private retries? su.Retries
---@field private back_off? su.Timer
---@field private expect? su.Expect That of the client that was asked.
---@field private given? su.Result
---@field private given_from? su.ResultSource
---@field private distrusts_cache? boolean
---@field private setbacks? su.Failures
---@field private has_ended? boolean
local Request = {}
Request.__index = Request

---@param batch su.Batch
---@param template su.Template
---@param subject? string
---@param ref? su.Ref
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
    ref = ref,
    tag = tag,
    expect = template.expect,
  }, Request)
end

--- What the gate needs to know of its past.
---@return number? patient_since Nil if it waits out no pause: it is not to be retried, or can turn to another client.
---@return integer? variant
---@return boolean? is_repeat
---@return boolean? failed_before In an earlier run.
---@return boolean? worked_before In the last round.
function Request:standing()
  local retries, failed = self.retries, self.ref and self.ref.failed
  local has_stand_in = self.trip and self.trip:has_stand_in()
    or policy.fails_over[self.retry] and self.client == self.origin
  return self.retry and not has_stand_in and self.batch.patient_since or nil,
    retries and retries.variant, retries and retries.is_repeat or failed == "in this round", failed ~= nil,
    self.ref and self.ref.worked_before
end

---@return boolean?
function Request:is_over()
  return self.has_ended or self.batch.closed
end

function Request:on_event()
  if self.trip then
    self.trip:await_reader()
  end
  self.batch:mark_ready(self)
end

--- Hands it a result to judge that came from no attempt of its own.
---@param result su.Result
---@param from? su.ResultSource
function Request:give(result, from)
  self.given, self.given_from = result, from
  self:on_event()
end

--- Ends the present attempt before it is sent.
---@param kind string
---@param message string
function Request:refuse(kind, message)
  self:give({ answer = { kind = kind, message = message }, attempts = self.attempts })
end

--- For its trip.
---@param route su.Route
function Request:take_route(route)
  self.client, self.template = route.client, route.template
end

--- Makes it go by its routes, if it has any and the policy has not changed it.
---@private
---@return su.Trip?
function Request:begin_trip()
  if self.template.plan and not self.trip then
    self.trip = self.template.plan:start_trip(self)
  end
  return self.trip
end

--- Takes a result that was kept, or that an identical request has just got.
---@param result su.Result
function Request:accept(result)
  self.attempts = result.attempts
  if result.err and result.err.kind ~= "unexpected" then
    self.result = options.merge(result, { err = errors.copy(result.err) })
    self.err = self.result.err
    self.err.url = self.subject
    return self:on_event()
  elseif self:begin_trip() then
    self.trip:stand_at(result.answer.route, result.source)
  end
  if result.err or self.ref.answers.terms.is_final then -- `expect` may have been mended since
    local answer = result.err and answers.without_fault(result.answer) or result.answer
    return self:give({ answer = answer, source = result.source, attempts = result.attempts }, "judged")
  end
  self:give(result, "kept") -- it may be a failure, if the run stopped before the policy had its say
end

--- The cache that may hold the present attempt's answer.
---@return su.Cache?
function Request:cache()
  local template = self.template
  if not self.origin.settings.cache or template.options.cache == false or template.endpoint.free or template.acts then
    return nil
  end
  return self.origin:cache()
end

--- How old a cached page may be. It is 0 where the cache's page is known to be no good.
---@return number?
function Request:cache_age()
  local ref, own = self.ref, self.origin.settings.cache_age
  local oldest = ref and ref.answers.terms.oldest_cached
  if self.distrusts_cache or ref and ref.distrusts_cache then
    return 0
  end
  return oldest and math.min(own or math.huge, os.time() - oldest) or own
end

--- An answer from the cache: a page, or the failure of an identical request that this one waited for.
---@private
---@param packed string
---@return su.Result
function Request:from_cache(packed)
  local result = answers.unpack(packed, self.template.settings.provider)
  result.attempts = self.attempts
  result.answer.cached, result.answer.credits, result.answer.cost = true, 0, nil
  answers.label(result.answer, self.template)
  return result
end

--- A page by any of its routes will do.
---@private
---@return string? packed
function Request:read_cache()
  local cache = self:cache()
  if not cache or self:cache_age() == 0 then
    return nil
  elseif self.trip then
    return self.trip:read_cache(cache)
  end
  return cache:get(self.template, self.subject, self:cache_age())
end

--- Starts the next attempt, unless the cache makes it needless. Never waits.
function Request:send()
  local address, site = self.template:address(self.subject)
  if not address then
    self.err = self.template:rejection(self.subject, site)
    return self:on_event()
  end
  local trip = self:begin_trip()
  local packed = self:read_cache()
  if packed then
    return self:give(self:from_cache(packed), "cached")
  elseif self.ref and self.ref.answers.terms.buys_nothing
    or self.client.run.replay and not self.template.endpoint.free then
    return self:refuse("cancelled", "the job does not have it, and a replay buys nothing")
  elseif self.batch.buys_nothing then
    return self:refuse("cancelled", "cancelled before it was sent")
  end
  local state = trip and trip:find_route() or "ready"
  if state == "ready" then
    self.attempt = Attempt.of(self, trip and self.template:address(self.subject) or address, site)
    self.attempt:start(self)
  elseif state ~= "held" then
    self:give({ answer = state --[[@as su.Answer]], attempts = self.attempts }, "again")
  end
end

--- Whether the request may end otherwise than a kept result says.
---@param result su.Result
---@param template su.Template
---@return boolean
local function is_open_to_judgement(result, template)
  if result.err then
    return result.err.kind == "unexpected"
  end
  return (result.answer.kind or template.expect or template.plan) ~= nil
end

--- May wait for the kept answers.
function Request:start()
  local ref, kept = self.ref, nil
  if not ref then
    return self:send()
  end
  local purchases = ref.answers.purchases
  if not purchases:has(ref.key) then
    kept, self.older = ref.answers:get(ref, self.template)
  end
  local is_settled = kept and not (purchases:has(ref.key) or is_open_to_judgement(kept, self.template))
  if not (is_settled or purchases:join(ref.key, self)) then
    return
  elseif kept then
    return self:accept(kept)
  end
  self:send()
end

--- Cancels its attempt at the gate, unless that has left.
function Request:withdraw()
  if self.attempt then
    self.attempt:withdraw()
  end
end

---@private
---@param result? su.Result
function Request:finish(result)
  local ref = self.ref
  if ref and not self.has_ended then
    self.has_ended = true
    local is_buyer = ref.answers.purchases:is_buyer(ref.key, self)
    ref.answers:finish(ref, self, is_buyer and result or nil)
    if is_buyer then
      ref.answers.purchases:leave(ref.key, result)
    end
  end
end

--- Gives the request up for good.
function Request:abandon()
  local attempt = self.attempt
  self.attempt = nil
  events.cancel(self.back_off)
  if attempt then
    attempt:abandon()
  end
  if self.trip then
    self.trip:leave()
  end
  self:finish()
end

---@private
---@param seconds? number
function Request:send_after(seconds)
  self.batch:set_backing_off(self, true)
  self.back_off = events.after(seconds or 0, function()
    self:resume()
  end)
end

--- Ends the back-off.
function Request:resume()
  events.cancel(self.back_off)
  self.batch:set_backing_off(self, false)
  self:send()
end

--- Says how, if the failure sends it on by a route.
---@private
---@param err su.Error
---@param answer su.Answer
---@param is_last_word? boolean The policy has given up.
---@return string?
function Request:try_route(err, answer, is_last_word)
  local trip = self.trip
  if not trip or self.batch.closed then
    return nil
  end
  local route, is_same_route = trip:turn(err, answer, is_last_word)
  if route then
    self.retries:begin_route(is_same_route)
    if is_same_route and err.retry_after then
      self:send_after(math.min(err.retry_after, self.client.settings.patience))
    else
      self:send()
    end
  end
  trip:make_way()
  return route and "try route " .. route.name
end

--- Says how, if the policy has it sent again.
---@private
---@param err su.Error
---@param in_pause? boolean
---@return string?
function Request:try_policy(err, in_pause)
  local decision = self.retry and not err.outage and self.retries:decide(err, in_pause)
  if not decision or self.batch.closed then
    return nil
  elseif decision.client and decision.client ~= self.client then
    policy.fails_over[self.retry] = true
  end
  if decision.params or decision.client then
    if self.trip then
      self.trip:finish(false)
    end
    self.trip, self.client = nil, decision.client or self.client
    self.template = amend(self.template, self.client.settings, decision.params)
  end
  -- Whatever killed that connection may be waiting on the other idle ones.
  self.wants_fresh_connection = err.kind == "network" and err.sent
  -- The engine refuses at once what a site has put off for longer than the patience.
  local settings = self.client.settings
  local is_put_off = not settings.provider.base_url and (err.retry_after or 0) > settings.patience
  self:send_after(not is_put_off and decision.after or 0)
  return Retries.describe(decision)
end

--- Says how, if there will be another attempt.
---@private
---@param err su.Error
---@param answer su.Answer
---@param was_final boolean An earlier run has given up on it, so only a route that it did not try is left.
---@return string?
function Request:try_again(err, answer, was_final)
  if err.kind == "cancelled" then
    return nil
  elseif was_final and self.trip then
    self.trip:set_exploring(self.ref.answers.terms.retries_failures or false)
  end
  self.retries = self.retries or Retries.new(self)
  local next_step = self:try_route(err, answer)
  if not (next_step or was_final or self.batch.closed) then
    next_step = self:try_policy(err, answer.in_pause) or self:try_route(err, answer, true)
  end
  if next_step then
    counters.add(self.origin.counters, "retries")
    self.setbacks = totals.add_retry(self.setbacks, err)
  end
  return next_step
end

--- Takes a good answer as the page, unless the check finds fault with it. It may wait.
---@private
---@param result su.Result
---@param from? su.ResultSource
---@return su.Answer? failure
function Request:take_page(result, from)
  local page = answers.page(result, self.subject or "", self.template)
  local expect, can_render = self.expect or self.template.expect, self.trip and self.trip:can_render()
  if expect or can_render then
    if self.batch.on_page then
      self.batch.on_page(page, self.tag)
    end
    local fault = require("su.request.check").fault(page, expect, can_render)
    if fault then
      return options.merge(result.answer, fault)
    end
  end
  self.result, self.page = result, page
  if from then
    counters.add(self.origin.counters, (from == "kept" or from == "judged") and "kept" or "cached")
  end
end

--- Decides what a result means: it is the page, or the request goes on by a route or by its policy, or it fails.
---@private
---@param result su.Result
---@param from? su.ResultSource
function Request:judge(result, from)
  local template, log = self.template, not from and self.origin.run.log
  local answer = result.answer.kind and result.answer or self:take_page(result, from)
  if not answer then
    return log and log(template, self.subject, result.answer, "done")
  elseif answer.too_low and answer.billed ~= true and not (from or self.batch.closed) then
    if log then
      log(template, self.subject, answer, "ask the budget for more")
    end
    return self:send()
  elseif answer ~= result.answer and from == "cached" then
    self.distrusts_cache = true
    if self.trip then
      self.trip:forget_route()
    end
    return self:send()
  elseif answer ~= result.answer and not from then
    counters.add(self.client.counters, "billed_failures", answer.billed and 1 or 0)
    local cache = self:cache()
    if cache then
      cache:take_back(template, self.subject)
    end
  end
  local err = answers.error(answer, template, self.subject)
  err.attempts = self.attempts
  if err.kind ~= "budget" and errors.stops_work(err.kind) then
    err.closed_for = Account.of(self.client.settings):closed_for()
  end
  local next_step = self:try_again(err, answer, from == "judged")
  if log and err.kind ~= "cancelled" then
    log(template, self.subject, answer, next_step or "give up")
  end
  if not next_step then
    self.err = err
    self.result = { answer = answer, source = template.settings.provider, attempts = self.attempts, err = err }
  end
end

--- Judges the answer to the present attempt, if that has ended.
---@private
function Request:collect()
  local answer, origin = self.attempt:collect()
  if not (answer or origin) then
    return
  end
  self.attempt = nil
  if not answer then
    return self:judge(self:from_cache(origin --[[@as string]]), "shared")
  elseif origin and answer.kind == "cancelled" then
    return self:send()
  elseif answer.sent or (answer.kind == "network" or answer.kind == "target_down") and not answer.outage then
    self.attempts = self.attempts + 1
  end
  if origin then
    counters.add(self.client.counters, "adopted")
    answers.label(answer, self.template)
  end
  self:judge { answer = answer, source = self.template.settings.provider, attempts = self.attempts }
end

--- Acts on what has happened, and returns true once there is a `page` or an `err`. The policy may yield in here.
---@return boolean
function Request:advance()
  local given, from = self.given, self.given_from
  if given then
    self.given, self.given_from = nil, nil
    self:judge(given, from)
  elseif self.attempt then
    self:collect()
  end
  local err = self.err
  if not (self.page or err) then
    return false
  elseif self.trip then
    self.trip:finish(not err)
  end
  if err then
    err.attempts = self.attempts
    local is_undone = err.kind == "cancelled" or err.outage and self.ref and errors.interrupts(err, self.ref)
    if not is_undone and self.batch.counts_failures ~= false then
      counters.fail(err, self.origin.counters)
      totals.add_failure(err)
    end
  elseif not self.template.endpoint.free then
    counters.add(self.origin.counters, "pages")
    totals.add_page(self.page, self.setbacks)
  end
  self:finish(not (err and err.kind == "cancelled") and self.result or nil)
  return true
end

--- Hands over its page or its error. Requests reach the collector's old generation, where a page would linger.
---@return su.Page?
---@return su.Error?
function Request:take_result()
  local page = self.page
  self.page, self.result = nil, nil
  return page, self.err
end

return Request
