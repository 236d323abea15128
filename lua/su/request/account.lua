--- One key at one API, shared by all its clients. It follows each attempt to its end, whether or not anybody still
--- waits, and hands what was paid for to the job, the cache, or a retry that comes for it.
local Queue = require "su.util.queue"
local answers = require "su.request.answer"
local core = require "su.core"
local counters = require "su.request.counters"
local errors = require "su.errors"
local events = require "su.runtime.events"
local identity = require "su.request.identity"
local messages = require "su.util.messages"
local provider = require "su.request.provider"
local scheduler = require "su.runtime.scheduler"

local HOLD_SECONDS, HOLD_BYTES = 300, 256 * 2 ^ 20

--- One send.
---@class su.Attempt: su.Listener
---@field notify? function Set when it is submitted.
---@field account su.Account
---@field client su.Client
---@field template su.Template
---@field subject? string
---@field number integer Among the attempts of its request.
---@field cache? su.Cache Gets a good answer.
---@field ref? su.KeptRef Where the job keeps a paid answer.
---@field handle? lightuserdata Valid until the answer has come.
---@field answer? su.Answer
---@field owner? su.Request Nil while nobody waits for it.
---@field abandoned_as? string
---@field expiry? su.Timer

---@class su.Account: su.Listener
---@field engine su.Engine
---@field handle lightuserdata
---@field state su.AccountState As of the last event.
---@field batches table<su.Condition, true> Woken when there is room for more requests.
---@field failing_since? number
---@field worth_waiting_for integer Unanswered attempts whose answers a job or a cache would keep.
---@field private abandoned table<string, table<su.Attempt, true>> By identity.
---@field private held su.Queue Abandoned attempts with answers, oldest first.
---@field private held_bytes integer
local Account = {}
Account.__index = Account

---@type table<string, su.Account>
Account.all = {}

--- Nothing is opened until a request needs it, so a client can be made before a fork.
---@param settings su.Settings
---@return su.Account
function Account.of(settings)
  local engine = events.engine()
  local account = Account.all[settings.account_name]
  if account and account.engine == engine then
    return account
  end
  account = setmetatable({
    engine = engine,
    background = true,
    state = { in_flight = 0, queued = 0, limit = 0, share = 0, closed = false },
    batches = setmetatable({}, { __mode = "k" }),
    worth_waiting_for = 0,
    abandoned = {},
    held = Queue.new(),
    held_bytes = 0,
  }, Account)
  local setup = {
    id = events.expect(account),
    api = settings.base_url,
    key = settings.key,
    escaped_key = core.escape(settings.key),
    rules = provider.describe(settings.provider),
    recheck = settings.recheck,
  }
  local backend = settings.redis and require("su.util.redis").gate_backend(settings.redis) or settings.gate
  account.handle = core.open_account(engine, setup, backend)
  Account.all[settings.account_name] = account
  return account
end

---@return su.AccountState
function Account:snapshot()
  return core.account_state(self.engine, self.handle)
end

function Account:notify()
  local before = self.state
  self.state = self:snapshot()
  if self.state.trouble ~= before.trouble then
    scheduler.report(messages.printable(self.state.trouble or "the gate is working again"))
  end
  for batch in pairs(self.batches) do
    scheduler.wake(batch)
  end
end

--- An abandoned attempt can no longer be adopted.
---@private
---@param attempt su.Attempt
function Account:forget(attempt)
  local identical = self.abandoned[attempt.abandoned_as]
  if identical then
    identical[attempt] = nil
    if not next(identical) then
      self.abandoned[attempt.abandoned_as] = nil
    end
  end
  if attempt.expiry then
    events.cancel(attempt.expiry)
    self.held_bytes = self.held_bytes - #attempt.answer.body
  end
  attempt.abandoned_as = nil
  attempt.expiry = nil
end

--- An answer that nobody waits for is worth holding only if it was paid for.
---@package
---@param attempt su.Attempt
function Account:hold(attempt)
  if attempt.answer.billed ~= true then
    return self:forget(attempt)
  end
  self.held_bytes = self.held_bytes + #attempt.answer.body
  -- The queue must not keep a page alive after it has been adopted or has expired.
  self.held:push(setmetatable({ attempt }, { __mode = "v" }))
  attempt.expiry = events.after(HOLD_SECONDS, function()
    self:forget(attempt)
  end, true)
  for entry in self.held.peek, self.held do
    local oldest = entry[1]
    if oldest and oldest.expiry then
      if self.held_bytes <= HOLD_BYTES then
        break
      end
      self:forget(oldest)
    end
    self.held:pop()
  end
end

---@param own su.Counters
---@param answer su.Answer
local function count(own, answer)
  counters.add(own, "requests")
  counters.time(answer.seconds)
  if answer.billed == true then
    counters.add(own, "credits", answer.credits)
  end
  if answer.billed == true and answer.cost then
    counters.add(own, "cost", answer.cost)
  end
  if answer.billed == "maybe" then
    counters.add(own, "possibly_billed")
  elseif answer.kind and answer.billed then
    counters.add(own, "billed_failures")
  elseif answer.kind == "concurrency" then
    counters.add(own, "refused")
  end
end

---@param attempt su.Attempt
---@param change integer
local function count_if_kept(attempt, change)
  if attempt.cache or attempt.ref and attempt.ref.kept.durable then
    attempt.account.worth_waiting_for = attempt.account.worth_waiting_for + change
  end
end

---@param attempt su.Attempt
---@param answer su.Answer
local function settle(attempt, answer)
  local account, client, template = attempt.account, attempt.client, attempt.template
  local source = template.settings.provider
  answers.price(answer, template, source)
  if answer.sent and template.spec.takes_slot then
    count(client.counters, answer)
    if answer.kind and errors.stops_work(answer.kind) then
      account.failing_since = account.failing_since or core.now()
    else
      account.failing_since = nil
    end
  end
  if client.budget and template.credits > 0 then
    client.budget:settle(template.credits, answer.credits)
  end
  if attempt.ref then
    attempt.ref.kept:answered(attempt.ref, { answer = answer, source = source, attempts = attempt.number })
  end
  if attempt.cache and not answer.kind then
    attempt.cache:put(template, attempt.subject, answers.pack { answer = answer, source = source, attempts = 0 })
  end
  count_if_kept(attempt, -1)
end

--- An event with no answer says that the time-out has passed.
---@param attempt su.Attempt
---@param answer? su.Answer
local function on_event(attempt, answer)
  if answer then
    events.forget(attempt)
    attempt.handle = nil
    attempt.answer = answer
    settle(attempt, answer)
  end
  if attempt.owner then
    attempt.owner:on_event(not answer)
  elseif answer then
    attempt.account:hold(attempt)
  end
end

--- Queues an attempt at the gate.
---@param attempt su.Attempt
---@param address string
---@param site string
---@param fresh_connection? boolean
function Account:submit(attempt, address, site, fresh_connection)
  local inbox, label
  if attempt.ref then
    inbox, label = attempt.ref.kept:expect(attempt)
  end
  count_if_kept(attempt, 1)
  attempt.notify = on_event
  local id, spec = events.expect(attempt), attempt.template.spec
  attempt.handle = core.submit(self.engine, self.handle, id, spec, address, site, fresh_connection, inbox, label)
end

--- The owner stops waiting. If the attempt has not left it never will; if it has, it runs on and keeps its slot.
---@param attempt su.Attempt
function Account:abandon(attempt)
  local name = identity.of_request(attempt.template, attempt.subject)
  self.abandoned[name] = self.abandoned[name] or {}
  self.abandoned[name][attempt] = true
  attempt.abandoned_as = name
  attempt.owner = nil
  if attempt.answer then
    self:hold(attempt)
  else
    core.withdraw(self.engine, attempt.handle)
  end
end

--- Takes over an abandoned attempt at the same request, if there is one.
---@param template su.Template
---@param subject? string
---@return su.Attempt?
function Account:adopt(template, subject)
  local identical = next(self.abandoned) and self.abandoned[identity.of_request(template, subject)]
  local attempt = identical and next(identical)
  if attempt then
    self:forget(attempt)
  end
  return attempt
end

return Account
