--- Names the requests that a script or one handler makes itself, so that the next run finds their answers. Asking for
--- the same again is taken to be on purpose, as when polling: the second request gets the second answer.
local Kept = require "su.job.kept"
local identity = require "su.request.identity"
local options = require "su.util.options"

---@class su.ScopeOwner
---@field request_started fun(owner: any, ref: su.KeptRef)
---@field request_ended fun(owner: any, request: su.Request)

---@class su.Scope
---@field private job su.Job
---@field private owner su.ScopeOwner
---@field private name string The same in every run.
---@field private counter string Unique in this run.
---@field private canonical? fun(url: string): string
---@field private firsts table<su.KeptRef, string> The key that each open request would have if it were the first.
local Scope = {}
Scope.__index = Scope

local last_number = 0

---@return integer
local function next_number()
  last_number = last_number + 1
  return last_number
end

---@type table<su.Batch, integer>
local batch_numbers = setmetatable({}, { __mode = "k" })

---@param job su.Job
---@param owner su.ScopeOwner
---@param name string
---@param canonical? fun(url: string): string
---@return su.Scope
function Scope.new(job, owner, name, canonical)
  local counter = next_number() .. " "
  return setmetatable(
    { job = job, owner = owner, name = name, counter = counter, canonical = canonical, firsts = {} }, Scope)
end

--- Within one `each`, a URL that comes twice is one request.
---@param batch su.Batch
---@param template su.Template
---@param subject string
---@return su.KeptRef
function Scope:ref(batch, template, subject)
  template.wish = template.wish or identity.of_wish(
    options.merge(template.options, { endpoint = template.name, params = template.given }), template.settings.own)
  local url, canonical = subject, subject
  if template.endpoint.subject == "url" then
    url = identity.of_url(subject)
    canonical = self.canonical and self.canonical(url) or url
  end
  -- A request that acts on the target is done for each who asks.
  local wish = template.wish .. (template.acts and self.name or "")
  batch_numbers[batch] = not template.acts and batch_numbers[batch] or next_number()

  local first = identity.key(canonical, wish)
  local count = self.job:counts():add(self.counter .. first, batch_numbers[batch])
  local ref = { kept = self.job.kept, scope = self, key = first, asked = template:digest() }
  if count > 1 then
    wish = ("%s #%d"):format(wish, count)
    ref.key = identity.key(canonical, wish)
  end
  ref.plain = canonical ~= url and identity.key(url, wish) or nil
  self.firsts[ref] = first
  self.owner:request_started(ref)
  return ref
end

--- A request that got nothing to keep does not count, so a script's own retry takes its place.
---@param ref su.KeptRef
---@param request su.Request
function Scope:finish(ref, request)
  local err = request.err
  local has_answer = request.page or err and err.kind ~= "cancelled" and Kept.class_of(err) ~= "passing"
  if not has_answer and not self.job.closed then
    self.job:counts():take_back(self.counter .. self.firsts[ref], batch_numbers[request.batch])
  end
  self.firsts[ref] = nil
  self.owner:request_ended(request)
end

return Scope
