--- Names the requests that a script or one handler makes itself, so that the next run finds their answers. Asking for
--- the same again is taken to be on purpose, as when polling: the second request gets the second answer.
local identity = require "su.request.identity"
local kept = require "su.store.kept"

---@class su.ScopeOwner
---@field request_started fun(owner: any, ref: su.KeptRef)
---@field request_ended fun(owner: any, request: su.Request)

---@class su.Scope
---@field private answers su.KeptAnswers
---@field private counts su.Counts
---@field private owner? su.ScopeOwner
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

---@param parts {answers: su.KeptAnswers, counts: su.Counts, owner?: su.ScopeOwner, name: string, canonical?: function}
---@return su.Scope
function Scope.new(parts)
  local self = setmetatable(parts, Scope) --[[@as su.Scope]]
  self.counter, self.firsts = next_number() .. " ", {}
  return self
end

--- Within one `each`, a URL that comes twice is one request. What is free, as the account's usage is, is not kept.
---@param batch su.Batch
---@param template su.Template
---@param subject? string
---@param wish? string In place of the template's.
---@return su.KeptRef?
function Scope:ref(batch, template, subject, wish)
  if template.endpoint.free then
    return nil
  end
  local url = template.endpoint.subject == "url" and identity.of_url(subject or "") or subject or ""
  local canonical = template.endpoint.subject == "url" and self.canonical and self.canonical(url) or url
  -- A request that acts on the target is done for each who asks.
  wish = (wish or template:wish()) .. (template.acts and self.name or "")
  batch_numbers[batch] = not template.acts and batch_numbers[batch] or next_number()

  local first = identity.key(canonical, wish)
  local count = self.counts:add(self.counter .. first, batch_numbers[batch])
  local ref = { answers = self.answers, scope = self, key = first, asked = template:digest() }
  if count > 1 then
    wish = ("%s #%d"):format(wish, count)
    ref.key = identity.key(canonical, wish)
  end
  ref.plain = canonical ~= url and identity.key(url, wish) or nil
  self.firsts[ref] = first
  if self.owner then
    self.owner:request_started(ref)
  end
  return ref
end

--- A request that got nothing to keep does not count, so a script's own retry takes its place.
---@param ref su.KeptRef
---@param request su.Request
function Scope:finish(ref, request)
  local err = request.err
  local has_answer = request.page or err and err.kind ~= "cancelled" and kept.class_of(err) ~= "passing"
  if not (has_answer or self.counts.is_closed) then
    self.counts:take_back(self.counter .. self.firsts[ref], batch_numbers[request.batch])
  end
  self.firsts[ref] = nil
  if self.owner then
    self.owner:request_ended(request)
  end
end

return Scope
