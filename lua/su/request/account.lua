--- One key at one API, shared by all its clients. It follows each attempt to its end, whether or not anybody still
--- waits, and hands what was paid for to the job, the cache, or a retry that comes for it.
local Abandoned = require "su.request.abandoned"
local answers = require "su.request.answer"
local core = require "su.core"
local counters = require "su.request.counters"
local errors = require "su.errors"
local events = require "su.runtime.events"
local last_answers = require "su.request.last_answers"
local messages = require "su.util.messages"
local provider = require "su.request.provider"
local scheduler = require "su.runtime.scheduler"
local totals = require "su.request.totals"
local wire = require "su.request.wire"

local NONE = {}

--- As many as the failures in a row that start a pause.
local OVERDUE_IN_OUTAGE = 21

--- One send.
---@class su.Attempt: su.Listener
---@field notify? function Set when it is submitted.
---@field account su.Account
---@field client su.Client
---@field template su.Template
---@field subject? string
---@field site string
---@field number integer Among the attempts of its request.
---@field claim? su.Claim Through it the answer goes to the cache, and to the identical requests that wait.
---@field reservations? su.Reservation[]
---@field cap? number The most that the API may bill, where a budget has to tell it that.
---@field ref? su.KeptRef Where the job keeps a paid answer.
---@field handle? lightuserdata Valid until the answer has come.
---@field sender? su.Sender In its place, if the provider has `send`.
---@field answer? su.Answer
---@field owner? su.Request Nil while nobody waits for it.
---@field adopted? boolean The time-out that it was submitted with no longer applies.

---@class su.Account: su.Listener
---@field engine su.Engine
---@field handle lightuserdata
---@field is_free? boolean
---@field state su.AccountState As of the last event.
---@field batches table<su.Batch, true> Woken when there is room for more requests.
---@field sites table<string, su.SiteState> Those that are held back or limited now.
---@field limited_sites integer How many those are.
---@field package overdue integer Attempts that have outlasted their time-outs since the last page.
---@field package overdue_since? number
---@field failing_since? number
---@field worth_waiting_for integer Unanswered attempts whose answers a job or a cache would keep.
---@field abandoned su.Abandoned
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
    is_free = settings.provider.free,
    state = { in_flight = 0, queued = 0, limit = 0, share = 0, closed = false },
    batches = setmetatable({}, { __mode = "k" }),
    sites = {},
    limited_sites = 0,
    overdue = 0,
    worth_waiting_for = 0,
    abandoned = Abandoned.new(),
  }, Account)
  local setup = {
    id = events.expect(account),
    api = settings.base_url,
    key = settings.key,
    rules = provider.describe(settings.provider),
    recheck = settings.recheck,
    no_api = not settings.provider.base_url,
    allow_private = settings.allow_private,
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

---@private
---@param site su.SiteState
function Account:note_site(site)
  local limited = site.pause or site.cap or site.pace_allows
  self.limited_sites = self.limited_sites + (limited and 1 or 0) - (self.sites[site.name] and 1 or 0)
  self.sites[site.name] = limited and site or nil
  for batch in pairs(self.batches) do
    batch:site_changed(site.name)
    scheduler.wake(batch)
  end
end

---@param site? su.SiteState Without one, the account's own state has changed.
function Account:notify(site)
  if site then
    return self:note_site(site)
  end
  local before = self.state
  self.state = self:snapshot()
  if self.state.trouble ~= before.trouble then
    scheduler.report(messages.printable(self.state.trouble or "the gate is working again"))
  end
  for batch in pairs(self.batches) do
    scheduler.wake(batch)
  end
end

--- Whether nothing is being answered, so that a time-out is not its URL's own trouble.
---@param patience number
---@return boolean
function Account:is_silent(patience)
  return self.overdue >= OVERDUE_IN_OUTAGE and core.now() - self.overdue_since < patience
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
  if attempt.claim or attempt.ref and attempt.ref.kept.durable then
    attempt.account.worth_waiting_for = attempt.account.worth_waiting_for + change
  end
end

---@param attempt su.Attempt
---@param answer su.Answer
local function settle(attempt, answer)
  local account, client, template = attempt.account, attempt.client, attempt.template
  local source = template.settings.provider
  local spent = answers.price(answer, template, source, attempt.cap)
  if answer.sent and template.spec.takes_slot then
    count(client.counters, answer)
    if answer.kind and errors.stops_work(answer.kind) then
      account.failing_since = account.failing_since or core.now()
    else
      account.failing_since = nil
    end
  end
  if answer.billed == true then
    totals.add_credits(attempt.site, answer.credits)
  end
  answers.label(answer, template)
  for _, reservation in ipairs(attempt.reservations or NONE) do
    reservation.budget:settle(reservation, spent, answer.billed == true and not answer.kind, answer.too_low)
  end
  if attempt.ref then
    attempt.ref.kept:answered(attempt.ref, { answer = answer, source = source, attempts = attempt.number })
  end
  if attempt.claim then
    attempt.claim:release { answer = answer, source = source, attempts = 0 }
  end
  count_if_kept(attempt, -1)
end

--- Nobody waits for the attempt's answer.
---@package
---@param attempt su.Attempt
function Account:leave_unread(attempt)
  local answer, log = attempt.answer --[[@as su.Answer]], attempt.client.run.log
  if log and answer.sent then
    log(attempt.template, attempt.subject, answer, "nobody waits")
  end
  self.abandoned:answered(attempt)
end

--- An event with no answer says that the time-out has passed.
---@param attempt su.Attempt
---@param answer? su.Answer
local function on_event(attempt, answer)
  local account = attempt.account
  if not answer then
    account.overdue_since = account.overdue > 0 and account.overdue_since or core.now()
    account.overdue = account.overdue + 1
  else
    account.overdue = answer.kind and account.overdue or 0
    events.forget(attempt)
    attempt.handle, attempt.sender = nil, nil
    attempt.answer = answer
    settle(attempt, answer)
  end
  if attempt.owner and (answer or not attempt.adopted) then
    attempt.owner:on_event(not answer)
  elseif answer then
    account:leave_unread(attempt)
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
  if attempt.claim then
    last_answers.await_at_close(Account.all)
  end
  attempt.notify = on_event
  local send = attempt.template.settings.provider.send
  if send then
    attempt.sender = send(attempt, address, site, inbox, label)
    return
  end
  local id, spec = events.expect(attempt), attempt.template.spec
  if attempt.template.sent then
    address, spec = wire.of_attempt(attempt, address)
  end
  local owner = attempt.owner --[[@as su.Request]]
  attempt.handle = core.submit(self.engine, self.handle, id, spec, address, site, fresh_connection, inbox, label,
    owner:patient_since(), owner.variant, owner.repeated)
end

--- The owner stops waiting. If the attempt has not left it never will; if it has, it runs on and keeps its slot.
---@param attempt su.Attempt
function Account:abandon(attempt)
  self.abandoned:add(attempt)
  attempt.owner = nil
  if attempt.answer then
    self:leave_unread(attempt)
  else
    self:withdraw(attempt)
  end
end

--- The attempt is cancelled, unless it has left.
---@param attempt su.Attempt
function Account:withdraw(attempt)
  if attempt.sender then
    attempt.sender:withdraw()
  elseif attempt.handle then
    core.withdraw(self.engine, attempt.handle)
  end
end

return Account
