--- An answer as a store keeps it, and what the next run makes of a failure.
local answers = require "su.request.answer"
local errors = require "su.errors"
local messages = require "su.util.messages"
local scheduler = require "su.runtime.scheduler"
local zstd = require "su.native.zstd"

--- "passing" is tried again by the same command, "lasting" by --retry-failed, and "billed" only by --refetch-failed.
--- An unexpected page counts as billed even if it was free, since it is kept for a mended `expect`.
---@alias su.FailureClass "passing"|"lasting"|"billed"

---@class su.KeptAnswer
---@field key string
---@field plain? string
---@field asked? string
---@field failure? su.FailureClass
---@field suspect? boolean A handler has failed on it.
---@field is_own? boolean The script has asked for it outside its handlers.
---@field run? string The run that got it.
---@field time? number From which its age counts.
---@field result? su.Result
---@field position? integer Where a log has it, in place of the result.
---@field size? integer
---@field round? integer Set if it was read from a log.

local kept = {}

--- Stands in for a provider that this run does not know.
---@type any
kept.NO_PROVIDER = { name = "unknown", headers = {}, rules = {}, endpoints = {} }

--- Kinds that are not worth a retry within seconds, but may well work in another run.
local PASSING_KINDS = { tls = true, overloaded = true }

---@param err su.Error
---@return su.FailureClass
function kept.class_of(err)
  if err.billed == true or err.kind == "unexpected" then
    return "billed"
  elseif not err.billed and (err.retryable or PASSING_KINDS[err.kind] or errors.interrupts(err)) then
    return "passing"
  end
  return "lasting"
end

--- Only another paid answer may take the place of a paid one.
---@param answer? { failure?: su.FailureClass }
---@return boolean
function kept.is_paid(answer)
  return answer ~= nil and (answer.failure == nil or answer.failure == "billed")
end

--- The result of a request that acts on its site, and was in flight when its run was killed.
---@param source su.Provider
---@param attempts integer
---@return su.Result
function kept.unanswered(source, attempts)
  local err = errors.new {
    kind = "network",
    message = "the run was killed after the request was sent, so it may have acted on the site",
    hint = "Check whether it did. --retry-failed sends it again.",
    provider = source.name,
    attempts = attempts,
    billed = not source.free and "maybe",
    sent = true,
    retryable = false,
  }
  return { answer = { kind = err.kind, sent = true }, source = source, attempts = attempts, err = err }
end

---@param result su.Result
---@return string
function kept.pack(result)
  return zstd.pack(answers.pack(result))
end

---@param packed string
---@param asked? su.Provider
---@return su.Result? result Nil if it is damaged.
function kept.unpack(packed, asked)
  local bytes = zstd.unpack(packed)
  return bytes and answers.unpack(bytes, asked or kept.NO_PROVIDER)
end

local has_reported_damage = false

---@param name string Of the job.
function kept.report_damage(name)
  if not has_reported_damage then
    has_reported_damage = true
    scheduler.report(messages.printable(name .. " is damaged in places; what cannot be read is made or fetched anew"))
  end
end

return kept
