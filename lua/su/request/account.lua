--- One key at one API, shared by all its clients. It follows each transfer to its end, whether or not anybody still
--- waits, and keeps what was paid for until a retry comes for it.
local Queue = require "su.util.queue"
local answers = require "su.request.answer"
local core = require "su.core"
local errors = require "su.errors"
local events = require "su.runtime.events"
local provider = require "su.request.provider"
local scheduler = require "su.runtime.scheduler"
local tally = require "su.request.counters"
local text = require "su.util.messages"

local KEEP_SECONDS, KEEP_BYTES = 300, 256 * 2 ^ 20

--- One send.
---@class su.Flight: su.Listener
---@field account su.Account
---@field client su.Client
---@field call su.Call
---@field subject? string
---@field cache_key? string
---@field cache? su.Cache
---@field handle? lightuserdata Valid until the answer has come.
---@field answer? su.Answer
---@field owner? { hear: fun(owner: any, overdue?: boolean) } Nil while nobody waits for it.
---@field orphaned_as? string
---@field expiry? su.Timer

---@class su.Account: su.Listener
---@field engine su.Engine
---@field handle lightuserdata
---@field state su.AccountState As of the last news.
---@field feeders table<su.Spot, true> Woken when there is room for more requests.
---@field failing_since? number
---@field private orphans table<string, su.Flight[]>
---@field private orphan_count integer
---@field private kept su.Queue
---@field private kept_bytes integer
local Account = {}
Account.__index = Account

---@type table<string, su.Account>
Account.all = {}

--- Nothing is opened until a request needs it, so a client can be made before a fork.
---@param settings su.Settings
---@return su.Account
function Account.of(settings)
  local engine, name = events.engine(), settings.account_name
  local account = Account.all[name]
  if account and account.engine == engine then
    return account
  end
  account = setmetatable({
    engine = engine,
    background = true,
    state = { in_flight = 0, queued = 0, limit = 0, share = 0, closed = false },
    feeders = setmetatable({}, { __mode = "k" }),
    orphans = {},
    orphan_count = 0,
    kept = Queue.new(),
    kept_bytes = 0,
  }, Account)
  local setup = {
    id = events.expect(account),
    api = settings.base_url,
    key = settings.key,
    escaped_key = core.escape(settings.key),
    rules = provider.describe(settings.provider),
    recheck = settings.recheck,
  }
  local store = settings.redis and require("su.util.redis").gate_store(settings.redis) or settings.gate
  account.handle = core.open_account(engine, setup, store)
  Account.all[name] = account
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
    scheduler.report(text.printable(self.state.trouble or "the gate is working again"))
  end
  for spot in pairs(self.feeders) do
    scheduler.wake(spot)
  end
end

---@private
---@param flight su.Flight
function Account:disown(flight)
  local twins = self.orphans[flight.orphaned_as]
  for index, twin in ipairs(twins or {}) do
    if twin == flight then
      table.remove(twins, index)
      self.orphans[flight.orphaned_as] = twins[1] and twins
      self.orphan_count = self.orphan_count - 1
    end
  end
  if flight.expiry then
    events.cancel(flight.expiry)
    self.kept_bytes = self.kept_bytes - #flight.answer.body
  end
  flight.orphaned_as, flight.expiry = nil, nil
end

--- An answer that nobody waits for is worth keeping only if it was paid for.
---@private
---@param flight su.Flight
function Account:keep(flight)
  if flight.answer.billed ~= true then
    return self:disown(flight)
  end
  self.kept_bytes = self.kept_bytes + #flight.answer.body
  -- The queue must not keep a page alive after it has been adopted or has expired.
  self.kept:push(setmetatable({ flight }, { __mode = "v" }))
  flight.expiry = events.after(KEEP_SECONDS, function()
    self:disown(flight)
  end, true)
  for entry in self.kept.peek, self.kept do
    local oldest = entry[1]
    if oldest and oldest.expiry then
      if self.kept_bytes <= KEEP_BYTES then
        break
      end
      self:disown(oldest)
    end
    self.kept:pop()
  end
end

---@param flight su.Flight
---@param answer su.Answer
local function settle(flight, answer)
  local client, account = flight.client, flight.account
  local counters, kind = client.counters, answer.kind
  answers.price(answer, flight.call)
  if answer.sent and flight.call.wire.takes_slot then
    tally.add(counters, "requests")
    tally.time(answer.seconds)
    if answer.billed == true then
      tally.add(counters, "credits", answer.credits)
      tally.add(counters, "cost", answer.cost or 0)
    end
    local counter = kind and (answer.billed == "maybe" and "possibly_billed" or answer.billed and "billed_failures"
      or kind == "concurrency" and "refused")
    if counter then
      tally.add(counters, counter)
    end
    account.failing_since = kind and errors.stops_work(kind) and (account.failing_since or core.now()) or nil
  end
  if client.budget and flight.call.credits > 0 then
    client.budget:settle(flight.call.credits, answer.credits)
  end
  if flight.cache_key and not kind then
    flight.cache:put(flight.cache_key, answers.pack(answer, client.settings.provider, 0))
  end
end

--- Without an answer, the news is that the time-out has passed.
---@param flight su.Flight
---@param answer? su.Answer
function Account.on_news(flight, answer)
  if answer then
    events.forget(flight)
    flight.handle, flight.answer = nil, answer
    settle(flight, answer)
  end
  if flight.owner then
    flight.owner:hear(not answer)
  elseif answer then
    flight.account:keep(flight)
  end
end

--- Queues a request at the gate.
---@param flight su.Flight
---@param address string
---@param site string
---@param fresh_connection? boolean
function Account:launch(flight, address, site, fresh_connection)
  local id = events.expect(flight)
  flight.handle = core.submit(self.engine, self.handle, id, flight.call.wire, address, site, fresh_connection)
end

--- The owner stops waiting. If the request has not left it never will; if it has, it runs on and keeps its slot.
---@param flight su.Flight
function Account:abandon(flight)
  local identity = flight.call.identity .. (flight.subject or "")
  local twins = self.orphans[identity] or {}
  twins[#twins + 1] = flight
  self.orphans[identity], self.orphan_count = twins, self.orphan_count + 1
  flight.owner, flight.orphaned_as = nil, identity
  if flight.answer then
    self:keep(flight)
  else
    core.withdraw(self.engine, flight.handle)
  end
end

--- Takes over an abandoned flight of the same request, if there is one.
---@param call su.Call
---@param subject? string
---@return su.Flight?
function Account:adopt(call, subject)
  local twins = self.orphan_count > 0 and self.orphans[call.identity .. (subject or "")]
  local flight = twins and twins[1] or nil
  if flight then
    self:disown(flight)
  end
  return flight
end

return Account
