--- The answers that a job has and its store does not, and which of them each commit saves. Until then the inbox has
--- them, and those whose handlers succeed in time may never be saved at all.
local answers = require "su.request.answer"
local core = require "su.core"

---@alias su.AnswerRef { key: string, plain?: string, asked: string, transient?: boolean, lastmod?: string }

---@class su.KeptAnswer
---@field key string
---@field plain? string
---@field asked? string
---@field failure? su.FailureClass
---@field suspect? boolean
---@field run? string The run that got it.
---@field packed? string Compressed.
---@field ref? { plain?: string, asked: string } This and the rest are only there until it is saved.
---@field result? su.Result
---@field order? integer
---@field serial? number Its place in the inbox.
---@field due? number When it is saved, even if its handler may yet make that needless.

---@class su.Unsaved
---@field by_key table<string, su.KeptAnswer>
---@field has_new_page? boolean
---@field last_serial? number Of the latest answer in the inbox.
---@field private options su.JobOptions
---@field private run_id string
---@field private durable boolean
---@field private bytes integer Since the last commit.
---@field private count integer
local Unsaved = {}
Unsaved.__index = Unsaved

--- A page that the job is not to keep is not even compressed, if its handler is done with it within this time.
local SAVE_AFTER_SECONDS = 1

--- Outside a crawl nothing else commits. Each answer counts for at least the size of its bookkeeping.
local MOST_UNSAVED_BYTES, LEAST_ANSWER_BYTES = 4 * 2 ^ 20, 8192

---@param options su.JobOptions
---@param run_id string
---@param durable boolean Another run can come back for them.
---@return su.Unsaved
function Unsaved.new(options, run_id, durable)
  local self = { options = options, run_id = run_id, durable = durable, by_key = {}, bytes = 0, count = 0 }
  return setmetatable(self, Unsaved)
end

---@param answer? su.KeptAnswer
---@return boolean
function Unsaved.is_paid(answer)
  return answer ~= nil and (answer.failure == nil or answer.failure == "billed")
end

---@param ref su.AnswerRef
---@param result su.Result
---@param failure? su.FailureClass
---@param at_once boolean Otherwise its handler gets some time to make it needless.
function Unsaved:add(ref, result, failure, at_once)
  local earlier = self.by_key[ref.key]
  self.count = self.count + 1
  if ref.lastmod and ref.lastmod ~= result.answer.lastmod and not result.answer.cached then
    result.answer.lastmod, result.answer.fetched = ref.lastmod, os.time()
  end
  local answer = {
    key = ref.key,
    ref = ref,
    failure = failure,
    run = self.run_id,
    result = result,
    order = self.count,
    serial = earlier and earlier.serial or result.answer.serial,
    due = core.now() + (at_once and 0 or SAVE_AFTER_SECONDS),
  }
  if Unsaved.is_paid(answer) or not Unsaved.is_paid(earlier) then
    self.by_key[ref.key] = answer
    self.bytes = self.bytes + math.max(#(result.answer.body or ""), LEAST_ANSWER_BYTES)
    self.has_new_page = self.has_new_page or not failure
  end
end

--- Whether it is time for a commit, where no crawl makes one.
---@return boolean
function Unsaved:is_full()
  return self.bytes > MOST_UNSAVED_BYTES
end

---@return boolean
function Unsaved:has_any()
  return next(self.by_key) ~= nil
end

--- The pages of `fetch` are in its output, but the next round needs their headers to ask whether they have changed.
---@private
---@param answer? su.KeptAnswer
---@return boolean?
function Unsaved:is_for_next_round(answer)
  return self.options.refresh and self.options.is_fetch and answer
    and require("su.job.unchanged").conditions(answer.result) ~= nil
end

--- Says in the outcome what becomes of the answers that it used, and notes those that need never be saved.
---@private
---@param outcome su.Outcome
---@param needless table<su.KeptAnswer, true>
function Unsaved:review(outcome, needless)
  for _, ref in ipairs(outcome.refs) do
    local answer = self.by_key[ref.key]
    if outcome.keep or outcome.error and self.durable or self:is_for_next_round(answer) then
      if answer then
        answer.due = 0
      end
    elseif answer and not ref.again then
      needless[answer] = true
    else
      outcome.drops = outcome.drops or {}
      table.insert(outcome.drops, ref.key)
    end
    if outcome.handler_failed or ref.suspect then
      outcome.suspects = outcome.suspects or {}
      table.insert(outcome.suspects, ref.key)
    end
  end
end

local function by_order(a, b)
  return a.order < b.order
end

--- Adds to a commit the answers that are due, and how much of the inbox it makes needless. Returns what to pass to
--- `committed`.
---@param work su.Work
---@param everything? boolean
---@return table<su.KeptAnswer, true>
function Unsaved:prepare(work, everything)
  local settled, saves = {}, {}
  for _, outcome in ipairs(work.outcomes) do
    self:review(outcome, settled)
  end
  local now = core.now()
  work.released = self.last_serial
  for _, answer in pairs(self.by_key) do
    local due = everything or answer.due <= now
    if answer.due == 0 or due and not settled[answer] then
      answer.plain, answer.asked = answer.ref.plain, answer.ref.asked
      answer.packed = require("su.native.zstd").pack(answers.pack(answer.result))
      table.insert(saves, answer)
      settled[answer] = true
    elseif answer.serial and not settled[answer] then
      work.released = math.min(work.released, answer.serial - 1)
    end
  end
  table.sort(saves, by_order)
  work.saves = saves
  return settled
end

---@param settled table<su.KeptAnswer, true>
function Unsaved:committed(settled)
  for answer in pairs(settled) do
    if self.by_key[answer.key] == answer then
      self.by_key[answer.key] = nil
    end
  end
  self.bytes = 0
end

return Unsaved
