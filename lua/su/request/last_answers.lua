--- When a script has ended, waits for the answers that a job or a cache can still keep.
local events = require "su.runtime.events"
local finalizer = require "su.util.finalizer"
local scheduler = require "su.runtime.scheduler"

local last_answers = {}

local WAITING = "waiting for the %d in flight, to keep what is paid for"

---@param accounts table<string, su.Account>
---@return integer
local function count(accounts)
  local total = 0
  for _, account in pairs(accounts) do
    total = total + (account.engine:is_ours() and account.worth_waiting_for or 0)
  end
  return total
end

--- No task runs meanwhile: only events are delivered.
---@param accounts table<string, su.Account>
---@param advice string|false Ends the message that says so; false says nothing.
function last_answers.await(accounts, advice)
  events.dispatch()
  local in_flight = 0
  for _, account in pairs(count(accounts) > 0 and accounts or {}) do
    in_flight = in_flight + account:snapshot().in_flight
  end
  if advice and in_flight > 0 then
    scheduler.report(WAITING:format(in_flight) .. advice)
  end
  while count(accounts) > 0 do
    events.engine():wait()
    events.dispatch()
  end
end

---@type table<string, su.Account>
local awaited
local newest

---@param object any
local function at_close(object)
  if object ~= newest or count(awaited) == 0 or scheduler.has_host() then
    return
  end
  for _, account in pairs(awaited) do
    for batch in pairs(account.batches) do
      batch:abandon()
    end
  end
  last_answers.await(awaited, "")
end

--- Has a Lua state without a host wait when it closes. Finalizers run newest first, so this is due after each claim on
--- a cache: the files that the answer needs are then still open.
---@param accounts table<string, su.Account>
function last_answers.await_at_close(accounts)
  awaited = accounts
  newest = not scheduler.has_host() and finalizer.new(at_close)
end

return last_answers
