--- One key at one API, shared by all its clients: its state at the gate, and the attempts that nobody waits for.
local Abandoned = require "su.request.abandoned"
local core = require "su.core"
local errors = require "su.errors"
local events = require "su.runtime.events"
local messages = require "su.util.messages"
local provider = require "su.request.provider"
local scheduler = require "su.runtime.scheduler"

---@class su.Account: su.Listener
---@field engine su.Engine
---@field handle lightuserdata
---@field is_free? boolean
---@field state su.AccountState As of the last event.
---@field batches table<su.Batch, true> Woken when there is room for more requests.
---@field sites table<string, su.SiteState> Those that are held back or limited now.
---@field limited_sites integer How many those are.
---@field private overdue integer Attempts that have outlasted their time-outs since the last page.
---@field private overdue_since? number
---@field private failing_since? number
---@field worth_waiting_for integer Unanswered attempts whose answers would be kept.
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
  local backend = settings.redis and require("su.runtime.redis").gate_backend(settings.redis) or settings.gate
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
  return self.overdue >= core.FAILURES_TO_PAUSE and core.now() - self.overdue_since < patience
end

--- An attempt has outlasted its time-out.
function Account:note_overdue()
  self.overdue_since = self.overdue > 0 and self.overdue_since or core.now()
  self.overdue = self.overdue + 1
end

---@param answer su.Answer Of the API.
function Account:note_answer(answer)
  self.overdue = answer.kind and self.overdue or 0
  self.failing_since = answer.kind and errors.stops_work(answer.kind) and (self.failing_since or core.now()) or nil
end

--- For a request that the account has turned away: for how many seconds it has done so.
---@return number
function Account:closed_for()
  self.failing_since = self.failing_since or core.now()
  return core.now() - self.failing_since
end

---@param change integer
function Account:count_awaited(change)
  self.worth_waiting_for = self.worth_waiting_for + change
end

return Account
