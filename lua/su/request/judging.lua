--- What an answer means for its request: it is the page, or the request goes on by a route or by its policy, or fails.
local Account = require "su.request.account"
local amend = require "su.request.amend"
local answers = require "su.request.answer"
local core = require "su.core"
local counters = require "su.request.counters"
local errors = require "su.errors"
local options = require "su.util.options"
local policy = require "su.policy"
local retries = require "su.request.retries"
local totals = require "su.request.totals"

local judging = {}

--- Says how, if the failure sends it on by a route.
---@param request su.Request
---@param err su.Error
---@param answer su.Answer
---@param is_last_word? boolean The policy has given up.
---@return string?
local function try_route(request, err, answer, is_last_word)
  local trip = request.trip
  if not trip then
    return nil
  end
  local route = trip:turn(err, answer, is_last_word)
  if route then
    request.tries, request.repeated = 0, trip.repeats == "due" or nil
    if request.repeated and err.retry_after then
      request:send_after(math.min(err.retry_after, request.client.settings.patience))
    else
      request:send()
    end
  end
  trip:make_way()
  return route and "try route " .. route.name
end

--- Says how, if the policy has it sent again.
---@param request su.Request
---@param err su.Error
---@param in_pause? boolean
---@return string?
local function try_policy(request, err, in_pause)
  local decision = request.retry and not err.outage and retries.decide(request, err, in_pause)
  if not decision or request.batch.closed then
    return nil
  end
  if decision.client and decision.client ~= request.client then
    policy.fails_over[request.retry] = true
  end
  if decision.params or decision.client then
    if request.trip then
      request.trip:finish(false)
      request.trip = nil
    end
    request.client = decision.client or request.client
    request.template = amend(request.template, request.client.settings, decision.params)
    request.variant = (request.variant or 0) + 1
    request.repeated = nil
  end
  -- Whatever killed that connection may be waiting on the other idle ones.
  request.fresh_connection = err.kind == "network" and err.sent
  -- The engine refuses at once what a site has put off for longer than the patience.
  local settings = request.client.settings
  local is_put_off = not settings.provider.base_url and (err.retry_after or 0) > settings.patience
  request:send_after(not is_put_off and decision.after or 0)
  return retries.describe(decision)
end

--- Says how, if there will be another attempt.
---@param request su.Request
---@param err su.Error
---@param answer su.Answer
---@param was_final? boolean An earlier run has given up on it, so only a route that it did not try is left.
---@return string?
local function try_again(request, err, answer, was_final)
  if err.kind == "cancelled" or request.batch.closed then
    return nil
  end
  if was_final and request.trip then
    request.trip.explores = request.ref.kept.options.retry_failed or false
  end
  local goes_on = try_route(request, err, answer)
  if not (goes_on or was_final) then
    goes_on = try_policy(request, err, answer.in_pause)
      or not request.batch.closed and try_route(request, err, answer, true) or nil
  end
  if goes_on then
    counters.add(request.origin.counters, "retries")
    request.setbacks = totals.add_retry(request.setbacks, err)
  end
  return goes_on
end

--- Takes a good answer as the page, unless the check finds fault with it. It may wait.
---@param request su.Request
---@param result su.Result
---@param from? su.ResultSource
---@return su.Answer? failure
local function take_page(request, result, from)
  local template = request.template
  local page = answers.page(result, request.subject or "", template)
  local expect, can_render = request.expect or template.expect, request.trip and request.trip:can_render()
  if expect or can_render then
    if request.batch.on_page then
      request.batch.on_page(page, request.tag)
    end
    local fault = require("su.request.check").fault(page, expect, can_render)
    if fault then
      return options.merge(result.answer, fault)
    end
  end
  request.result, request.page = result, page
  if from then
    counters.add(request.origin.counters, (from == "kept" or from == "judged") and "kept" or "cached")
  end
end

---@param request su.Request
---@param result su.Result
---@param from? su.ResultSource
function judging.judge(request, result, from)
  local template, log = request.template, not from and request.origin.run.log
  local answer = result.answer.kind and result.answer or take_page(request, result, from)
  if not answer then
    return log and log(template, request.subject, result.answer, "done")
  elseif answer.too_low and answer.billed ~= true and not (from or request.batch.closed) then
    if log then
      log(template, request.subject, answer, "ask the budget for more")
    end
    return request:send()
  elseif answer ~= result.answer and from == "cached" then
    request.distrusts_cache = true
    if request.trip then
      request.trip.has_route = nil
    end
    return request:send()
  elseif answer ~= result.answer and not from then
    counters.add(request.client.counters, "billed_failures", answer.billed and 1 or 0)
    local cache = request:cache()
    if cache then
      cache:take_back(template, request.subject)
    end
  end
  local err = answers.error(answer, template, request.subject)
  err.attempts = request.attempts
  if err.kind ~= "budget" and errors.stops_work(err.kind) then
    local account = Account.of(request.client.settings)
    account.failing_since = account.failing_since or core.now()
    err.closed_for = core.now() - account.failing_since
  end
  local next_step = try_again(request, err, answer, from == "judged")
  if log and err.kind ~= "cancelled" then
    log(template, request.subject, answer, next_step or "give up")
  end
  if not next_step then
    request.err = err
    request.result = { answer = answer, source = template.settings.provider, attempts = request.attempts, err = err }
  end
end

return judging
