--- A request from its start to its result: kept answers, cache, route, attempt, check, policy, and round again.
--- When something has happened it tells its batch, whose reader then calls `advance`.
local answers = require "su.request.answer"
local buying = require "su.request.buying"
local core = require "su.core"
local counters = require "su.request.counters"
local errors = require "su.errors"
local events = require "su.runtime.events"
local judging = require "su.request.judging"
local options = require "su.util.options"
local policy = require "su.policy"
local totals = require "su.request.totals"

--- Where a result came from, if not from a new attempt: the job; the job, where it was final but unexpected; the cache;
--- an identical request that shares the cache; or its own last attempt, after which no route is left.
---@alias su.ResultSource "kept"|"judged"|"cached"|"shared"|"again"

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
---@field result? su.Result What made the page or the error.
---@field retry su.Policy|false
---@field started number
---@field attempts integer
---@field tries integer
---@field refusals integer
---@field earlier? { answer: su.Answer, conditions: string } The last round's page, which the site may say is unchanged.
---@field trip? su.Trip
---@field claim? su.Claim Until its attempt has it.
---@field reservations? su.Reservation[] The same.
---@field attempt? su.Attempt
---@field overdue? boolean
---@field timer? su.Timer
---@field fresh_connection? boolean
---@field expect? su.Expect That of the client that was asked.
---@field private given? su.Result
---@field private given_from? su.ResultSource
---@field distrusts_cache? boolean
---@field setbacks? su.Failures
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
    expect = template.expect,
  }, Request)
end

--- Since when it may wait out pauses; nil if it is not to be retried, or has another client to turn to.
---@return number?
function Request:patient_since()
  local has_stand_in = self.trip and self.trip:has_stand_in()
    or policy.fails_over[self.retry] and self.client == self.origin
  return self.retry and not has_stand_in and self.batch.patient_since or nil
end

---@param overdue? boolean
function Request:on_event(overdue)
  if overdue then
    self.overdue = true
  end
  if self.trip then
    self.trip:await_reader()
  end
  self.batch:mark_ready(self)
end

--- Ends the present attempt before it is sent.
---@param kind string
---@param message string
function Request:refuse(kind, message)
  self:give({ answer = { kind = kind, message = message }, attempts = self.attempts })
end

--- Hands it a result to judge that came from no attempt of its own.
---@param result su.Result
---@param from? su.ResultSource
function Request:give(result, from)
  self.given, self.given_from = result, from
  self:on_event()
end

--- Makes it go by its routes, if it has any and the policy has not changed it.
---@private
---@return su.Trip?
function Request:begin_trip()
  if self.template.plan and not self.trip then
    local site = self.template.site_of(self.subject --[[@as string]]) or ""
    self.trip = require("su.routes.trip").new(self, self.template.plan, site)
  end
  return self.trip
end

--- Takes a result that the job has, or that an identical request has just got.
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
  if result.err then -- `expect` may have been mended since
    local answer = answers.without_fault(result.answer)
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

--- How old a cached page may be. A round takes none that is older than itself.
---@return number?
function Request:cache_age()
  local own, rounds = self.origin.settings.cache_age, self.ref and self.ref.kept.oldest_cached
  return rounds and math.min(own or math.huge, os.time() - rounds) or own
end

--- Whether what the cache has is known to be no good.
---@return boolean
function Request:skips_cache()
  return self.distrusts_cache or self.ref ~= nil and self.ref.again == true
end

--- Takes an answer from the cache: a page, or the failure of an identical request that this one waited for.
---@param packed string
---@param from "cached"|"shared"
function Request:accept_cached(packed, from)
  local result = answers.unpack(packed, self.template.settings.provider)
  result.attempts = self.attempts
  result.answer.cached = true
  result.answer.credits = 0
  result.answer.cost = nil
  answers.label(result.answer, self.template)
  self:give(result, from)
end

--- A page by any of its routes will do.
---@private
---@return string? packed
function Request:read_cache()
  local cache = not self:skips_cache() and self:cache()
  if not cache then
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
    return self:accept_cached(packed, "cached")
  elseif self.ref and self.ref.kept.options.replay or self.client.run.replay and not self.template.endpoint.free then
    return self:refuse("cancelled", "the job does not have it, and a replay buys nothing")
  elseif self.batch.buys_nothing then
    return self:refuse("cancelled", "cancelled before it was sent")
  elseif not trip then
    return buying.start(self, address, site)
  end
  local state = trip:find_route()
  if state == "ready" then
    buying.start(self, self.template:address(self.subject) --[[@as string]], site)
  elseif state ~= "held" then
    self:give({ answer = state --[[@as su.Answer]], attempts = self.attempts }, "again")
  end
end

--- May wait, for a job in Redis.
function Request:start()
  if not (self.ref and self.ref.kept:serve(self)) then
    self:send()
  end
end

--- Lets go of whatever the request is waiting for.
function Request:stop_waiting()
  events.cancel(self.timer)
  self.timer = nil
  self.overdue = nil
  if self.attempt or self.claim or self.reservations then
    buying.stop(self)
  end
end

--- Gives the request up for good.
function Request:abandon()
  self:stop_waiting()
  if self.trip then
    self.trip:leave()
  end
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
  local answer
  if self.claim and self.overdue then
    self:stop_waiting()
    local message = "no answer within %.14g s to the identical request that is buying the page"
    return { kind = "timeout", message = message:format(self.template.spec.timeout) }
  elseif not attempt then
    return nil
  elseif attempt.answer then
    answer = attempt.answer --[[@as su.Answer]]
    self.attempt, attempt.answer = nil, nil -- the attempt is old, so only a full collection would free the answer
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
  if answer.sent or (answer.kind == "network" or answer.kind == "target_down") and not answer.outage then
    self.attempts = self.attempts + 1
  end
  if adopted then
    counters.add(self.client.counters, "adopted")
    answers.label(answer, self.template)
  end
  return answer
end

--- Backs off, and then sends.
---@param seconds? number
function Request:send_after(seconds)
  self.batch:set_backing_off(self, true)
  self.timer = events.after(seconds or 0, function()
    self:resume()
  end)
end

--- Ends the back-off.
function Request:resume()
  self:stop_waiting()
  self.batch:set_backing_off(self, false)
  self:send()
end

--- Acts on what has happened, and returns true once there is a `page` or an `err`. The policy may yield in here.
---@return boolean
function Request:advance()
  local given, from = self.given, self.given_from
  if given then
    self.given, self.given_from = nil, nil
    judging.judge(self, given, from)
  else
    local answer = not self.err and self:collect()
    if answer then
      judging.judge(self, { answer = answer, source = self.template.settings.provider, attempts = self.attempts })
    end
  end
  if not (self.page or self.err) then
    return false
  elseif self.trip then
    self.trip:finish(self.page ~= nil)
  end
  if self.err then
    self.err.attempts = self.attempts
    local is_undone = self.err.kind == "cancelled" or self.err.outage and self.ref -- a job still has that one to do
    if not is_undone and self.batch.counts_failures ~= false then
      counters.fail(self.err, self.origin.counters)
      totals.add_failure(self.err)
    end
  elseif not self.template.endpoint.free then
    counters.add(self.origin.counters, "pages")
    totals.add_page(self.page, self.setbacks)
  end
  if self.ref then
    self.ref.kept:finish(self, self.result)
  end
  return true
end

return Request
