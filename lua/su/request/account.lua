--- One key at one API, shared by all its clients. It follows each transfer to its end, whether or not anybody still
--- waits, and keeps what was paid for until a retry comes for it.
local Queue = require "su.util.queue"
local answers = require "su.request.answer"
local core = require "su.core"
local errors = require "su.errors"
local events = require "su.runtime.events"
local provider = require "su.request.provider"
local scheduler = require "su.runtime.scheduler"
local counters = require "su.request.counters"
local messages = require "su.util.messages"

local KEEP_SECONDS, KEEP_BYTES = 300, 256 * 2 ^ 20

--- One send.
---@class su.Attempt: su.Listener
---@field account su.Account
---@field client su.Client
---@field template su.Template
---@field subject? string
---@field cache_key? string
---@field cache? su.Cache
---@field handle? lightuserdata Valid until the answer has come.
---@field answer? su.Answer
---@field owner? { on_event: fun(owner: any, overdue?: boolean) } Nil while nobody waits for it.
---@field abandoned_as? string
---@field expiry? su.Timer

---@class su.Account: su.Listener
---@field engine su.Engine
---@field handle lightuserdata
---@field state su.AccountState As of the last news.
---@field batches table<su.Condition, true> Woken when there is room for more requests.
---@field failing_since? number
---@field private abandoned table<string, su.Attempt[]>
---@field private abandoned_count integer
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
    batches = setmetatable({}, { __mode = "k" }),
    abandoned = {},
    abandoned_count = 0,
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
  local backend = settings.redis and require("su.util.redis").gate_backend(settings.redis) or settings.gate
  account.handle = core.open_account(engine, setup, backend)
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
    scheduler.report(messages.printable(self.state.trouble or "the gate is working again"))
  end
  for condition in pairs(self.batches) do
    scheduler.wake(condition)
  end
end

---@private
---@param attempt su.Attempt
function Account:forget(attempt)
  local identical = self.abandoned[attempt.abandoned_as]
  for index, other in ipairs(identical or {}) do
    if other == attempt then
      table.remove(identical, index)
      self.abandoned[attempt.abandoned_as] = identical[1] and identical
      self.abandoned_count = self.abandoned_count - 1
    end
  end
  if attempt.expiry then
    events.cancel(attempt.expiry)
    self.kept_bytes = self.kept_bytes - #attempt.answer.body
  end
  attempt.abandoned_as, attempt.expiry = nil, nil
end

--- An answer that nobody waits for is worth keeping only if it was paid for.
---@private
---@param attempt su.Attempt
function Account:keep(attempt)
  if attempt.answer.billed ~= true then
    return self:forget(attempt)
  end
  self.kept_bytes = self.kept_bytes + #attempt.answer.body
  -- The queue must not keep a page alive after it has been adopted or has expired.
  self.kept:push(setmetatable({ attempt }, { __mode = "v" }))
  attempt.expiry = events.after(KEEP_SECONDS, function()
    self:forget(attempt)
  end, true)
  for entry in self.kept.peek, self.kept do
    local oldest = entry[1]
    if oldest and oldest.expiry then
      if self.kept_bytes <= KEEP_BYTES then
        break
      end
      self:forget(oldest)
    end
    self.kept:pop()
  end
end

---@param attempt su.Attempt
---@param answer su.Answer
local function settle(attempt, answer)
  local client, account = attempt.client, attempt.account
  local own, kind = client.counters, answer.kind
  answers.price(answer, attempt.template)
  if answer.sent and attempt.template.spec.takes_slot then
    counters.add(own, "requests")
    counters.time(answer.seconds)
    if answer.billed == true then
      counters.add(own, "credits", answer.credits)
      counters.add(own, "cost", answer.cost or 0)
    end
    local counter = kind and (answer.billed == "maybe" and "possibly_billed" or answer.billed and "billed_failures"
      or kind == "concurrency" and "refused")
    if counter then
      counters.add(own, counter)
    end
    account.failing_since = kind and errors.stops_work(kind) and (account.failing_since or core.now()) or nil
  end
  if client.budget and attempt.template.credits > 0 then
    client.budget:settle(attempt.template.credits, answer.credits)
  end
  if attempt.cache_key and not kind then
    attempt.cache:put(attempt.cache_key, answers.pack(answer, client.settings.provider, 0))
  end
end

--- Without an answer, the news is that the time-out has passed.
---@param attempt su.Attempt
---@param answer? su.Answer
function Account.on_attempt_event(attempt, answer)
  if answer then
    events.forget(attempt)
    attempt.handle, attempt.answer = nil, answer
    settle(attempt, answer)
  end
  if attempt.owner then
    attempt.owner:on_event(not answer)
  elseif answer then
    attempt.account:keep(attempt)
  end
end

--- Queues a request at the gate.
---@param attempt su.Attempt
---@param address string
---@param site string
---@param fresh_connection? boolean
function Account:submit(attempt, address, site, fresh_connection)
  local id = events.expect(attempt)
  attempt.handle = core.submit(self.engine, self.handle, id, attempt.template.spec, address, site, fresh_connection)
end

--- The owner stops waiting. If the request has not left it never will; if it has, it runs on and keeps its slot.
---@param attempt su.Attempt
function Account:abandon(attempt)
  local identity = attempt.template.identity .. (attempt.subject or "")
  local identical = self.abandoned[identity] or {}
  identical[#identical + 1] = attempt
  self.abandoned[identity], self.abandoned_count = identical, self.abandoned_count + 1
  attempt.owner, attempt.abandoned_as = nil, identity
  if attempt.answer then
    self:keep(attempt)
  else
    core.withdraw(self.engine, attempt.handle)
  end
end

--- Takes over an abandoned attempt of the same request, if there is one.
---@param template su.Template
---@param subject? string
---@return su.Attempt?
function Account:adopt(template, subject)
  local identical = self.abandoned_count > 0 and self.abandoned[template.identity .. (subject or "")]
  local attempt = identical and identical[1] or nil
  if attempt then
    self:forget(attempt)
  end
  return attempt
end

return Account
