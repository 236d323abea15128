--- Sends a hop, and then those that its redirects ask for. Each waits for its own site's turn.
local core = require "su.core"
local events = require "su.runtime.events"
local hop = require "su.direct.hop"
local options = require "su.util.options"

local MOST_REDIRECTS = 20

--- A site may send a visitor back to the same URL, once it has set a cookie.
local MOST_VISITS = 3

---@class su.ChainOrder
---@field account su.Account
---@field settings su.Settings
---@field spec su.AttemptSpec
---@field hop su.Hop The present one.
---@field report fun(chain: su.Chain, answer?: su.Answer) The end, or without an answer that the time-out has passed.
---@field permit? fun(chain: su.Chain) Asked before each hop; it has `send` or `finish` called.
---@field acts? boolean Once its first hop is sent it runs to its end, since a retry must not start it again.
---@field conditions? table<string, string> Headers that ask whether a page has changed, by the URL that gave it.
---@field patient_since? number This and the rest are for core.submit.
---@field variant? integer
---@field repeated? boolean
---@field log? su.native.log.Log
---@field label? string

---@class su.Chain: su.ChainOrder, su.Sender, su.Listener
---@field redirects integer
---@field leave? fun(chain: su.Chain) Set by `permit` while it keeps the chain waiting.
---@field private visits? table<string, integer>
---@field private handle? lightuserdata
---@field private withdrawn? boolean
local Chain = {}
Chain.__index = Chain

---@param order su.ChainOrder
---@return su.Chain
function Chain.start(order)
  local self = setmetatable(order, Chain) --[[@as su.Chain]]
  self.redirects = 0
  self:advance()
  return self
end

---@private
function Chain:advance()
  if self.permit then
    self:permit()
  else
    self:send(0)
  end
end

--- Ends the chain with an answer that no transfer gave.
---@param answer su.Answer
function Chain:finish(answer)
  events.after(0, function()
    self:report(answer)
  end)
end

---@param delay number The least that the site wants between requests.
function Chain:send(delay)
  local present, settings, spec = self.hop, self.settings, options.merge(self.spec)
  local url = present.url
  spec.method, spec.body, spec.delay = present.method, present.body, math.max(spec.delay, delay)
  spec.headers = present.headers .. (self.conditions and self.conditions[url] or "") .. "Expect:\n"
  if not hop.has_header(present, "user-agent") then
    spec.headers = spec.headers .. "User-Agent: " .. settings.user_agent .. "\n"
  end
  if settings.base_url ~= "" then -- the simulator stands in for every site
    spec.headers = spec.headers .. "Host: " .. present.origin:match("//(.*)") .. "\n"
    url, spec.forward_to = settings.base_url .. present.path, present.origin .. present.path
  end
  self.handle = core.submit(self.account.engine, self.account.handle, events.expect(self), spec, url, present.site,
    false, self.log, self.label, self.patient_since, self.variant, self.repeated)
  self.log = nil -- an entry of the log has no place for a final URL
end

---@return su.Answer
local function cancelled()
  return { kind = "cancelled", message = "cancelled before it was sent", sent = false }
end

--- Returns false if the chain ends here, and then has the answer say why.
---@private
---@param answer su.Answer
---@return boolean
function Chain:follow(answer)
  local to, problem = hop.follow(self.hop, answer)
  self.visits = self.visits or { [self.hop.url] = 1 }
  if not to then
    answer.kind = problem == "scheme" and "forbidden" or "target_status"
    answer.message = ("the redirect to %s is not to %s URL"):format(
      (core.header(answer.head, "Location") or ""):sub(1, 200), problem == "scheme" and "an http(s)" or "a valid")
  elseif self.visits[to.url] == MOST_VISITS then
    answer.kind, answer.message = "target_status", "the redirects go round in a loop"
  elseif self.redirects == MOST_REDIRECTS then
    answer.kind, answer.message = "target_status", ("more than %d redirects"):format(MOST_REDIRECTS)
  else
    self.visits[to.url] = (self.visits[to.url] or 0) + 1
    self.hop, self.redirects = to, self.redirects + 1
    return true
  end
  answer.code = "redirect"
  return false
end

--- For the engine.
---@param answer? su.Answer
function Chain:notify(answer)
  if not answer then
    return self:report()
  end
  events.forget(self)
  self.handle = nil
  if not (hop.is_redirect(answer) and self:follow(answer)) then
    self:report(answer)
  elseif self.withdrawn and not self.acts then
    self:report(cancelled())
  else
    self:advance()
  end
end

--- A hop that has been sent runs on, and no other follows it.
function Chain:withdraw()
  self.withdrawn = true
  if self.acts and self.redirects > 0 then
    return
  elseif self.handle then
    core.withdraw(self.account.engine, self.handle)
  elseif self.leave then
    self:leave()
    self:finish(cancelled())
  end
end

return Chain
