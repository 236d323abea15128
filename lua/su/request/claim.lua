--- Lets one of the identical requests that share a cache buy the page, while the others wait for its answer. Within a
--- Lua state they queue. Between processes the buyer holds a lock, which ends if it dies.
local Queue = require "su.util.queue"
local answers = require "su.request.answer"
local core = require "su.core"
local errors = require "su.errors"
local events = require "su.runtime.events"
local scheduler = require "su.runtime.scheduler"

local POLL_SECONDS = 0.025

--- How long a request waits to read a cache that is locked, before it buys a page that may be in there.
local LOCKED_SECONDS = 10

--- The claims of this Lua state on one page.
---@class su.Purchase
---@field cache su.Cache
---@field key string
---@field waiting su.Queue
---@field buyer? su.CacheClaim Until its answer is in the file.
---@field locked? boolean
---@field advancing? boolean
---@field poll? su.Timer

--- One request's wish to buy a page.
---@class su.CacheClaim
---@field package cache su.Cache
---@field package key string
---@field package template su.Template
---@field package decide? fun(packed?: string) Gets the answer, or nothing if it is to buy. Nil once it has been called.
---@field package max_age? number
---@field package since number
---@field package busy_since? number|false
---@field package has_waited? boolean
---@field package purchase su.Purchase
local Claim = {}
Claim.__index = Claim

---@param cache su.Cache
---@param key string
---@param template su.Template
---@param decide fun(packed?: string)
---@return su.CacheClaim
function Claim.new(cache, key, template, decide)
  return setmetatable({ cache = cache, key = key, template = template, decide = decide, since = core.now() }, Claim)
end

---@param claim su.CacheClaim
---@param packed? string
local function tell(claim, packed)
  local decide = claim.decide
  claim.decide = nil
  if decide then
    decide(packed)
  end
end

--- What has reached the file since the claim's request last looked.
---@param claim su.CacheClaim
---@return string? packed
---@return boolean? busy
local function look(claim)
  if claim.max_age == 0 then
    return nil
  end
  return claim.cache:get_since(claim.key, claim.max_age, claim.has_waited and claim.since or nil)
end

--- A buyer that takes longer than any answer can has been stopped, or is not reading its answers.
---@param purchase su.Purchase
---@param claim su.CacheClaim
---@return boolean
local function may_go_on(purchase, claim)
  purchase.locked = purchase.locked or purchase.cache.locks:take(purchase.key)
  return purchase.locked or core.now() - claim.since > claim.template.spec.time_limit
end

--- Serves the first claim that waits, and returns false if it has to wait longer.
---@param purchase su.Purchase
---@return boolean
local function serve_first(purchase)
  local claim = purchase.waiting:peek()
  local packed, busy
  if claim.decide then
    if not may_go_on(purchase, claim) then
      return false
    end
    packed, busy = look(claim)
    claim.busy_since = busy and (claim.busy_since or core.now())
    if busy and core.now() - claim.busy_since < LOCKED_SECONDS then
      return false
    elseif not packed then
      purchase.buyer = claim
    end
  end
  purchase.waiting:pop()
  tell(claim, packed)
  return true
end

--- A buyer may give up in the middle of this, as when the budget refuses it.
---@param purchase su.Purchase
local function advance(purchase)
  if purchase.advancing then
    return
  end
  purchase.advancing = true
  local served = true
  while served and not purchase.buyer and purchase.waiting.size > 0 do
    served = serve_first(purchase)
  end
  purchase.advancing = false
  events.cancel(purchase.poll)
  if not served then
    purchase.poll = events.after(POLL_SECONDS, function()
      advance(purchase)
    end)
  elseif not purchase.buyer then
    purchase.cache.locks:release(purchase.key)
    purchase.cache.purchases[purchase.key] = nil
    scheduler.need_events(-1)
  end
end

--- Joins the queue, and returns whether `decide` has been called already.
---@param max_age? number Of a page that will do; with 0, only one that this Lua state is buying now.
---@return boolean
function Claim:start(max_age)
  local purchase = self.cache.purchases[self.key]
  local is_first = not purchase
  if is_first then
    purchase = { cache = self.cache, key = self.key, waiting = Queue.new() }
    self.cache.purchases[self.key] = purchase
    -- Other processes wait for this one to read the answer, even if its own caller has gone.
    scheduler.need_events(1)
  end
  self.max_age = max_age
  self.purchase = purchase
  purchase.waiting:push(self)
  if is_first then
    advance(purchase)
  end
  self.has_waited = true
  return not self.decide
end

--- Whether a failure is the page's own, so that an identical request would have met it with any key.
---@param answer su.Answer
---@return boolean
local function concerns_the_page(answer)
  local kind = errors.kinds[answer.kind] or {}
  return answer.status ~= nil and not answer.lost and not kind.outcome
end

--- Ends the claim. A buyer whose attempt has ended gives the result; without a useful one, the next claim buys.
---@param result? su.Result
function Claim:release(result)
  local purchase = self.purchase
  self.decide = nil
  if purchase.buyer ~= self then
    return
  end
  local function finish()
    purchase.buyer = nil
    advance(purchase)
  end
  if not result or result.answer.kind and not concerns_the_page(result.answer) then
    return finish()
  end
  local packed = answers.pack(result)
  for claim in purchase.waiting.pop, purchase.waiting do
    tell(claim, packed)
  end
  self.cache:put(self.key, packed, result.answer.kind ~= nil, finish)
end

return Claim
