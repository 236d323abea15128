--- When a script has ended, waits for the answers that a job or a cache can still keep.
local events = require "su.runtime.events"
local finalizer = require "su.util.finalizer"
local scheduler = require "su.runtime.scheduler"

local last_answers = {}

local WAITING = "waiting for the %d in flight, to keep what is paid for"

--- Memory can run out between counting an attempt and submitting or settling it. So the wait also ends once the engine
--- has had nothing to do for this many turns in a row. A timer comes after all events, so no answer is left behind.
local IDLE_TURNS, TURN_SECONDS = 4, 0.25

---@param accounts table<string, su.Account>
---@return integer
local function count(accounts)
  local total = 0
  for _, account in pairs(accounts) do
    total = total + (account.engine:is_ours() and account.worth_waiting_for or 0)
  end
  return total
end

---@param accounts table<string, su.Account>
---@return boolean
local function is_busy(accounts)
  for _, account in pairs(accounts) do
    local state = account.engine:is_ours() and account:snapshot()
    if state and state.in_flight + state.queued > 0 then
      return true
    end
  end
  return false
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
  local idle_turns, alarm = 0, nil
  local function end_turn()
    idle_turns, alarm = is_busy(accounts) and 0 or idle_turns + 1, nil
  end
  while count(accounts) > 0 and idle_turns < IDLE_TURNS do
    alarm = alarm or events.after(TURN_SECONDS, end_turn, true)
    events.engine():wait()
    events.dispatch()
  end
  events.cancel(alarm)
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
