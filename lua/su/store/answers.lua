--- A job's answers as its requests see them: which of those in the store will do, and which new ones are kept.
local Failing = require "su.store.failing"
local Purchases = require "su.request.purchases"
local errors = require "su.errors"
local kept = require "su.store.kept"
local native = require "su.native.os"
local scheduler = require "su.runtime.scheduler"
local tasks = require "su.runtime.tasks"

---@class su.KeptRef: su.Ref
---@field plain? string What the key would be without the recipe's `canonical`.
---@field asked string A digest of all its parameters, to tell whether a retry has changed them.
---@field stored? string|false What its claim has brought along.
---@field is_brief? boolean Its answer is needed only until its handler has succeeded.
---@field is_own? boolean The script asks for it outside its handlers.
---@field is_replacement? boolean It is bought whatever the job has.
---@field lastmod? string By its sitemap.
---@field trust? number For how many seconds that is trusted.
---@field scope? su.Scope
---@field was_stored? boolean This and the rest are set here.
---@field was_suspect? boolean
---@field time? number From which the age of its answer counts.
---@field kept_page? su.Result

---@class su.KeptAnswers: su.Answers
---@field has_new_page? boolean
---@field oldest number The time of the oldest answer that this run has added to the round.
---@field failing su.Failing
---@field private store su.Store
---@field private options su.JobOptions
---@field private run string
---@field private earlier_round? integer
---@field private in_flight integer
---@field private idle su.Condition
local Answers = {}
Answers.__index = Answers

---@param store su.Store
---@param options su.JobOptions
---@param round { number: integer, oldest_cached?: number, earlier?: integer }
---@return su.KeptAnswers
function Answers.new(store, options, round)
  return setmetatable({
    purchases = Purchases.new(),
    terms = {
      is_lasting = store.lasts,
      buys_nothing = options.replay,
      retries_failures = options.retry_failed,
      refetches_failures = options.refetch_failed,
      gives_up_sites = options.refresh ~= nil, -- or one dead site would keep every round from ending
      oldest_cached = round.oldest_cached,
      memory = store.lasts and store or nil,
    },
    oldest = math.huge,
    failing = Failing.open(store, round.number),
    store = store,
    options = options,
    run = native.random_hex(6),
    earlier_round = round.earlier,
    in_flight = 0,
    idle = {},
  }, Answers)
end

---@private
---@param ref su.KeptRef
---@param result su.Result
---@param failure? su.FailureClass
---@param is_logged? boolean The result is as the engine wrote it down.
function Answers:keep(ref, result, failure, is_logged)
  local answer = result.answer
  ref.time = answer.confirmed or answer.fetched or os.time()
  self.oldest = math.min(self.oldest, ref.time)
  local position = is_logged and answer.log_position or nil
  answer.lastmod = not answer.cached and ref.lastmod or answer.lastmod
  self.has_new_page = self.has_new_page or not failure
  self.store:keep {
    key = ref.key,
    plain = ref.plain,
    asked = ref.asked,
    failure = failure,
    run = self.run,
    is_own = ref.is_own,
    time = ref.time,
    result = not position and result or nil,
    position = position,
    size = answer.log_size,
  }
end

---@private
---@param found su.KeptAnswer
---@param ref su.KeptRef
---@return boolean
function Answers:will_do(found, ref)
  local given = self.options
  if given.replay then
    return true
  elseif found.failure == "passing" or ref.is_replacement then
    return false
  elseif not (found.failure or found.suspect) or found.run == self.run then
    return true
  elseif given.refetch_failed then
    return false
  end
  return not (given.retry_failed and ((found.asked or ref.asked) ~= ref.asked or found.failure == "lasting"))
end

--- Whether an earlier run has left an answer.
---@param ref su.KeptRef
---@return boolean
function Answers:has(ref)
  return self.store:answer(ref) ~= nil
end

---@param ref su.KeptRef
---@param template su.Template
function Answers:get(ref, template)
  if ref.scope then
    self.store:save(true)
  end
  local found = self.store:answer(ref, template.settings.provider)
  ref.stored = nil
  if found then
    local result = found.result --[[@as su.Result]]
    ref.was_stored, ref.was_suspect = true, found.suspect
    if self:will_do(found, ref) then
      ref.kept_page, ref.time = not result.answer.kind and result or nil, found.time
      return result
    end
    ref.distrusts_cache = kept.is_paid(found)
  end
  ref.failed = self.failing:when(ref.key)
  ref.worked_before = self.earlier_round and not ref.failed or nil
  if ref.failed and (self.options.retry_failed or self.options.refetch_failed) then
    ref.failed = "before"
  end
  if self.earlier_round and not kept.is_paid(found) then
    local unchanged, older = require("su.store.unchanged").find(self.store, self.earlier_round, ref, template)
    if unchanged then
      ref.kept_page, unchanged.answer.confirmed = unchanged, os.time()
      self:keep(ref, unchanged)
    end
    return unchanged, older
  end
end

---@param ref su.KeptRef
---@param template su.Template
---@param number integer
function Answers:expect(ref, template, number)
  self.in_flight = self.in_flight + 1
  return self.store:expect(ref, template, number)
end

---@param ref su.KeptRef
---@param result su.Result
function Answers:put(ref, result)
  local answer = result.answer
  self.store:arrive(ref, answer)
  if answer.billed == true or answer.log_position and not answer.kind then
    self:keep(ref, result, answer.kind and "billed", true)
    ref.kept_page = not answer.kind and self.purchases:has(ref.key) and result or nil
  end
  self.in_flight = self.in_flight - 1
  if self.in_flight == 0 then
    scheduler.wake(self.idle)
  end
end

---@private
---@param ref su.KeptRef
---@param result? su.Result
function Answers:note_ending(ref, result)
  local err = result and result.err
  if not (result and err) then
    return result and self.failing:remove(ref.key)
  end
  local is_final = not errors.interrupts(err, ref)
  if is_final and kept.class_of(err) == "passing" or err.outage and result.attempts > 0 then
    self.failing:add(ref.key, is_final)
  end
end

---@param ref su.KeptRef
---@param request su.Request
---@param result? su.Result
function Answers:finish(ref, request, result)
  local page, err = ref.kept_page, result and result.err
  ref.kept_page = nil
  self:note_ending(ref, result)
  if result and not err and not (page and page.answer == result.answer and page.attempts == result.attempts) then
    self:keep(ref, result) -- it came from the cache, by adoption, or after a redirect
  elseif result and err and not errors.interrupts(err, ref) then
    local failure = kept.class_of(err)
    if failure ~= "passing" or ref.was_stored or not ref.is_brief then
      local failed = { answer = result.answer, source = result.source, attempts = result.attempts }
      failed.err = errors.copy(err)
      self:keep(ref, failed, failure)
    end
  end
  if ref.scope then
    ref.scope:finish(ref, request)
  end
end

--- Waits for those that are still to come, such as those of requests that timed out.
function Answers:await()
  while self.terms.is_lasting and self.in_flight > 0 do
    tasks.park(self.idle)
  end
end

return Answers
