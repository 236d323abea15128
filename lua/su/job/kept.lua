--- The answers that a job keeps. A request asks here before it is sent, and identical requests that are under way at
--- the same time share one purchase.
local Unsaved = require "su.job.unsaved"
local answers = require "su.request.answer"
local errors = require "su.errors"
local provider = require "su.request.provider"
local scheduler = require "su.runtime.scheduler"

--- A request's place in a job.
---@class su.KeptRef
---@field kept su.Kept
---@field key string
---@field plain? string What the key would be without the recipe's `canonical`.
---@field asked string A digest of all its parameters, to tell whether a retry has changed them.
---@field changed? boolean Whether they have changed, for an answer of format 1, which does not say.
---@field stored? su.KeptAnswer|false What the store has, if that is known already.
---@field transient? boolean It is needed only until its handler has succeeded.
---@field scope? su.Scope
---@field lastmod? string By its sitemap.
---@field again? boolean It is bought although the job has an answer, so the cache is no help either.
---@field suspect? boolean A handler had failed on the answer.
---@field paid? su.Result The last paid answer to its attempts.
---@field over? boolean

--- "passing" is tried again by the same command, "lasting" by --retry-failed, and "billed" only by --refetch-failed.
--- An unexpected page counts as billed even if it was free, since it is kept for a mended `expect`.
---@alias su.FailureClass "passing"|"lasting"|"billed"

---@class su.Kept
---@field durable boolean Another run can come back for them.
---@field keep_all boolean Otherwise only until their handlers have succeeded.
---@field in_flight integer Attempts whose answers are still to come.
---@field idle su.Condition Woken when the last of those has come.
---@field inbox? su.Inbox
---@field earlier? su.Store That of the round before.
---@field oldest_cached? number With --refresh: the time before which cached pages are too old.
---@field store su.Store
---@field unsaved su.Unsaved
---@field options su.JobOptions
---@field private run_id string
---@field private save fun() Commits what is unsaved.
---@field private buyers table<string, su.Request> By key.
---@field private sharers table<string, su.Request[]> The identical requests that wait for them.
local Kept = {}
Kept.__index = Kept

---@param fields { store: su.Store, options: su.JobOptions, run_id: string, durable: boolean, save: fun() }
---@return su.Kept
function Kept.new(fields)
  local self = setmetatable(fields, Kept) --[[@as su.Kept]]
  self.keep_all = false
  self.in_flight = 0
  self.idle = {}
  self.unsaved = Unsaved.new(fields.options, fields.run_id, fields.durable)
  self.buyers = {}
  self.sharers = {}
  return self
end

--- Kinds that are not worth a retry within seconds, but may well work in another run.
local PASSING_KINDS = { tls = true, overloaded = true }

---@param err su.Error
---@return su.FailureClass
function Kept.class_of(err)
  if err.billed == true or err.kind == "unexpected" then
    return "billed"
  elseif not err.billed and (err.retryable or PASSING_KINDS[err.kind] or errors.interrupts(err)) then
    return "passing"
  end
  return "lasting"
end

---@private
---@param ref su.AnswerRef
---@param result su.Result
---@param failure? su.FailureClass
function Kept:keep(ref, result, failure)
  self.unsaved:add(ref, result, failure, self.store.shared or self.keep_all and not ref.transient)
end

--- For an account: an attempt is about to be submitted. Returns where the engine is to write its answer, and as what.
---@param attempt su.Attempt
---@return lightuserdata? inbox
---@return string? label
function Kept:expect(attempt)
  self.in_flight = self.in_flight + 1
  if self.inbox then
    local ref, template = attempt.ref --[[@as su.KeptRef]], attempt.template
    return self.inbox.handle, ("%s %s %s %d %s\n%s"):format(
      ref.key, ref.plain or "-", ref.asked, attempt.number, template.settings.provider.name, template.route or "")
  end
end

--- For an account: the attempt has ended, whether or not its request still waits.
---@param ref su.KeptRef
---@param result su.Result
function Kept:answered(ref, result)
  self.unsaved.last_serial = result.answer.serial or self.unsaved.last_serial
  if result.answer.billed == true then
    self:keep(ref, result, result.answer.kind and "billed")
    ref.paid = not ref.over and result or nil
  end
  self.in_flight = self.in_flight - 1
  if self.in_flight == 0 then
    scheduler.wake(self.idle)
  end
end

--- Takes an answer that was in the inbox when its run was killed.
---@param answer su.Answer
function Kept:recover(answer)
  local key, plain, asked, attempts, name, route = answer.label:match("^(%S+) (%S+) (%S+) (%d+) ([^\n]*)\n?(.*)$")
  local known, source = pcall(provider.find, name)
  if not answer.kind or known and answers.failure_billed(answer, source) == true then
    answer.serial, answer.label, answer.route = nil, nil, route ~= "" and route or nil
    local result = { answer = answer, source = { name = name }, attempts = tonumber(attempts) }
    self:keep({ key = key, plain = plain ~= "-" and plain or nil, asked = asked }, result, answer.kind and "billed")
    self.unsaved.by_key[key].run = nil
  end
end

---@private
---@param ref su.KeptRef
---@return su.KeptAnswer?
function Kept:find(ref)
  local stored = ref.stored
  ref.stored = nil
  if stored == nil and not Unsaved.is_paid(self.unsaved.by_key[ref.key]) then
    stored = self.store:answer(ref.key, ref.plain)
  end
  return self.unsaved.by_key[ref.key] or stored or nil
end

--- Whether it has an answer, or a request is getting one.
---@param ref su.KeptRef
---@return boolean
function Kept:has(ref)
  ref.stored = not self.buyers[ref.key] and self:find(ref) or nil
  return self.buyers[ref.key] ~= nil or ref.stored ~= nil
end

---@private
---@param found su.KeptAnswer
---@param ref su.KeptRef
---@return boolean
function Kept:is_good_enough(found, ref)
  local given = self.options
  if given.replay then
    return true
  elseif found.failure == "passing" then
    return false
  elseif not (found.failure or found.suspect) or found.run == self.run_id then
    return true
  elseif given.refetch_failed then
    return false
  end
  local changed = ref.changed
  local asked = (found.ref or found).asked
  if asked then
    changed = asked ~= ref.asked
  end
  return not (given.retry_failed and (changed or found.failure == "lasting"))
end

---@param found su.KeptAnswer
---@param template su.Template
---@return su.Result? result Nil if it is damaged.
local function result_of(found, template)
  if found.result then
    return found.result
  end
  local packed = require("su.native.zstd").unpack(found.packed)
  local result = packed and answers.unpack(packed, template.settings.provider)
  if result and result.answer.sent and result.answer.billed == nil then
    answers.price(result.answer, template:by_route(result.answer.route), result.source) -- it came from the inbox
  end
  return result
end

--- Whether the request may end otherwise than the result says, which is then kept in its place.
---@param result su.Result
---@param template su.Template
---@return boolean
local function is_open_to_judgement(result, template)
  if result.err then
    return result.err.kind == "unexpected"
  end
  return (result.answer.kind or template.expect or template.plan) ~= nil
end

--- For a request that starts. Returns false if it must be sent; otherwise it has a result, or will be handed one.
---@param request su.Request
---@return boolean
function Kept:serve(request)
  local ref = request.ref --[[@as su.KeptRef]]
  if self.unsaved:is_full() and ref.scope and not self.store.shared then
    self.save()
  end
  local found = not self.buyers[ref.key] and self:find(ref)
  if self.buyers[ref.key] then
    self.sharers[ref.key] = self.sharers[ref.key] or {}
    table.insert(self.sharers[ref.key], request)
    return true
  end
  local result = found and self:is_good_enough(found, ref) and result_of(found, request.template)
  if not result or is_open_to_judgement(result, request.template) then
    self.buyers[ref.key] = request
  end
  if found and result then
    ref.paid = not result.answer.kind and result or nil
    ref.suspect = found.suspect
    request:accept(result)
    return true
  end
  ref.again = found and Unsaved.is_paid(found)
  local unchanged = not found and self.earlier and require("su.job.unchanged").find(self.earlier, request)
  if unchanged then
    request:accept(unchanged)
  end
  return unchanged and true or false
end

---@private
---@param ref su.KeptRef
---@param result su.Result
function Kept:keep_result(ref, result)
  local paid, err = ref.paid, result.err
  if not err then
    -- It came from the cache, or by adoption.
    if not (paid and paid.answer == result.answer and paid.attempts == result.attempts) then
      self:keep(ref, result)
    end
  elseif not errors.interrupts(err) and (self.keep_all or Kept.class_of(err) ~= "passing") then
    local own = { answer = result.answer, source = result.source, attempts = result.attempts, err = errors.copy(err) }
    self:keep(ref, own, Kept.class_of(err))
  end
end

--- Gives the buyer's result to those who wait for it or, if it has none, lets the next one buy.
---@private
---@param key string
---@param result? su.Result
function Kept:hand_on(key, result)
  local waiting = {}
  for _, request in ipairs(self.sharers[key]) do
    if not (request.ref.over or request.batch.closed) then
      table.insert(waiting, request)
    end
  end
  self.sharers[key] = nil
  if result then
    for _, request in ipairs(waiting) do
      request:accept(result)
    end
  elseif waiting[1] then
    self.buyers[key] = table.remove(waiting)
    self.sharers[key] = waiting
    self.buyers[key]:send()
  end
end

--- For a request that has ended, or has been given up.
---@param request su.Request
---@param result? su.Result
function Kept:finish(request, result)
  local ref = request.ref --[[@as su.KeptRef]]
  if ref.over then
    return
  end
  ref.over = true
  if self.buyers[ref.key] == request then
    self.buyers[ref.key] = nil
    if request.err and request.err.kind == "cancelled" then
      result = nil
    end
    if result then
      self:keep_result(ref, result)
    end
    if self.sharers[ref.key] then
      self:hand_on(ref.key, result)
    end
  end
  ref.paid = nil
  if ref.scope then
    ref.scope:finish(ref, request)
  end
end

return Kept
