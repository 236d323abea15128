--- Counts a request's failures as tries, as refusals or as part of a pause, and asks its policy what comes next.
local core = require "su.core"
local errors = require "su.errors"
local messages = require "su.util.messages"
local options = require "su.util.options"
local policy = require "su.policy"

local DECISION_TYPES = { after = "amount", params = "table", client = "table" }

--- No policy retries a bad certificate, so a patient request does, for long enough that a pause can begin.
local TLS_RETRIES, TLS_RETRY_SECONDS = 3, 0.3

---@class su.Retries
---@field variant? integer How often the policy has changed the request.
---@field is_repeat? boolean The request has failed before, as it is now.
---@field private request su.Request
---@field private tries integer
---@field private refusals integer
---@field private tls_failures integer
local Retries = {}
Retries.__index = Retries

---@param request su.Request
---@return su.Retries
function Retries.new(request)
  return setmetatable({ request = request, tries = 0, refusals = 0, tls_failures = 0 }, Retries)
end

--- Asks the policy about a failure, as the `count`th of its sort.
---@private
---@param err su.Error
---@param count integer
---@return su.Decision?
function Retries:ask_policy(err, count)
  local request = self.request
  local decision = request.retry(err, {
    attempt = count,
    elapsed = core.now() - request.started,
    params = options.merge(request.template.params),
    client = request.client,
  })
  if not decision then
    return nil
  elseif type(decision) ~= "table" then
    options.misuse(
      "a retry policy returns nil, or a table such as { after = 1 }, not " .. messages.describe(decision))
  end
  options.check("retry", decision, DECISION_TYPES)
  if decision.client and not decision.client.prepare then
    options.misuse("a retry policy's client must come from su.client")
  elseif decision.params or decision.client then
    self.variant, self.is_repeat = (self.variant or 0) + 1, nil
  end
  return decision
end

--- A failure that is part of a pause uses no try. The policy may still change the request, which can end the pause.
---@private
---@param err su.Error
---@return su.Decision
function Retries:decide_in_pause(err)
  local decision = self.request.retry ~= policy.default and self:ask_policy(err, self.tries + 1)
  if decision and (decision.params or decision.client) then
    self.tries = self.tries + 1
    return decision
  end
  return { after = math.min(err.retry_after or 0, self.request.client.settings.patience) }
end

--- Returns nil if the request is to fail.
---@param err su.Error
---@param in_pause? boolean
---@return su.Decision?
function Retries:decide(err, in_pause)
  if err.kind == "concurrency" or errors.stops_work(err.kind) then
    self.refusals = self.refusals + 1
    return self:ask_policy(err, self.refusals)
  end
  self.is_repeat = true
  local is_patient = self.request:standing()
  if is_patient and in_pause and (err.retryable or not err.sent) then
    return self:decide_in_pause(err)
  elseif is_patient and err.kind == "tls" and self.tls_failures < TLS_RETRIES then
    self.tls_failures = self.tls_failures + 1
    return { after = TLS_RETRY_SECONDS }
  end
  self.tries = self.tries + 1
  -- A failure that has had all its tries gets one more from each run, so that a job with only those ends promptly.
  if (self.request.ref or {}).failed == "in this round" and self.request.retry == policy.default then
    return nil
  end
  return self:ask_policy(err, self.tries)
end

--- The request goes on by a route, which gets all the tries anew.
---@param is_same_route? boolean
function Retries:begin_route(is_same_route)
  self.tries, self.is_repeat = 0, is_same_route or nil
end

--- For a log. The parameters' values are left out, since they may be secrets.
---@param decision su.Decision
---@return string
function Retries.describe(decision)
  local changes = decision.params and " with " .. table.concat(messages.sorted_keys(decision.params), ", ") or ""
  local client = decision.client and " by " .. decision.client.settings.provider.name or ""
  return ("retry in %.1f s%s%s"):format(decision.after or 0, client, changes)
end

return Retries
