--- One request's way through its routes: it asks its site which to take, and tells it what came of that.
local Account = require "su.request.account"
local Site = require "su.routes.site"
local core = require "su.core"
local errors = require "su.errors"
local events = require "su.runtime.events"
local memory = require "su.routes.memory"

--- An answer that nobody reads stops holding its site's other requests back after this long.
local UNREAD_SECONDS = 1

--- A site that will not give us its robots.txt is not asked again so soon for the sake of a paid route.
local NO_ROBOTS_SECONDS = 600

---@class su.Trip: su.Way
---@field request su.Request
---@field plan su.Plan
---@field site_name string
---@field is_held? boolean
---@field is_scout? boolean
---@field private has_route? boolean The request's next attempt goes by `route`.
---@field private site su.RouteSite
---@field private is_out? boolean Its site counts its attempt.
---@field private has_waited? boolean The policy has had one try on this route.
---@field private last_failure su.Answer
---@field private has_asked_robots? boolean
---@field private asking? su.Sender
---@field private wait_timer? su.Timer
---@field private timer? su.Timer
local Trip = {}
Trip.__index = Trip

---@param request su.Request
---@param plan su.Plan
---@return su.Trip
function Trip.new(request, plan)
  local site_name = request.template.site_of(request.subject --[[@as string]]) or ""
  return setmetatable({
    request = request,
    plan = plan,
    site_name = site_name,
    site = Site.of(plan, site_name, memory.of(request)),
    failed = {},
    no_probe = request.template.acts,
  }, Trip)
end

---@private
---@param index integer
function Trip:use(index)
  self.route, self.has_route, self.has_waited = index, true, nil
  self.request:take_route(self.plan[index])
end

--- The cache's page by the present route was no good, so the site chooses anew.
function Trip:forget_route()
  self.has_route = nil
end

---@param explores boolean Whether it may try routes that are not proven.
function Trip:set_exploring(explores)
  self.explores = explores
end

--- For an answer that an earlier run, or an identical request, got by that route.
---@param name? string
---@param source su.Provider
function Trip:stand_at(name, source)
  local named, first_of_provider
  for index, route in ipairs(self.plan) do
    named = named or route.name == name and index
    first_of_provider = first_of_provider or route.template.settings.provider.name == source.name and index
  end
  self:use(named or first_of_provider or #self.plan)
end

--- A dearer route's page is the likelier to pass the check. Later on, the claim of each attempt looks for its own.
---@param cache su.Cache
---@return string? packed
function Trip:read_cache(cache)
  local request = self.request
  for index = self.route and 0 or #self.plan, 1, -1 do
    local packed = cache:get(self.plan[index].template, request.subject, request:cache_age())
    if packed then
      self:use(index)
      return packed
    end
  end
end

--- Whether another account would take the request if this one were paused.
---@return boolean?
function Trip:has_stand_in()
  return self.route and self.plan[self.route].has_stand_in
end

--- The route by which an identical request is buying the page, or has bought it.
---@private
---@return integer?
function Trip:route_under_way()
  local request = self.request
  local cache = request:cache()
  for index, route in ipairs(self.plan) do
    local account = Account.all[route.account]
    local is_abandoned = account and account.abandoned:has(request, route.template)
    if not self.failed[index] and (is_abandoned or cache and cache:is_buying(route.template, request.subject)) then
      return index
    end
  end
end

--- Returns true if it must wait for robots.txt before it takes a paid route.
---@private
---@return boolean
function Trip:awaits_robots()
  local direct, request = self.plan.robots_route, self.request
  if not direct or self.has_asked_robots or core.now() < (self.site.no_robots_until or 0) then
    return false
  end
  self.has_asked_robots = true
  if direct == self.route then
    return false
  end
  local is_allowed
  local url = request.subject --[[@as string]]
  local asking = require("su.routes.robots").ask(self.plan[direct].template, url, self.site_name, function(failure)
    is_allowed = not failure
    if self.asking then
      self.asking = nil
      self:on_robots(failure)
    end
  end)
  self.asking = not is_allowed and asking or nil
  return not is_allowed
end

---@private
---@param failure? su.Answer
function Trip:on_robots(failure)
  if failure and failure.code == "robots" then
    self:use(self.plan.robots_route)
    self.rulings = nil
    return self.request:give({ answer = failure, attempts = self.request.attempts })
  elseif failure then
    self.site.no_robots_until = core.now() + NO_ROBOTS_SECONDS
  end
  self:go_on()
end

--- To be held is to be queued, so the client's `max_queue` and `max_wait` apply. A batch keeps to the first by itself.
---@private
---@param is_held boolean
function Trip:set_held(is_held)
  local request, settings = self.request, self.request.origin.settings
  self.site.held_count = self.site.held_count + (is_held and 1 or 0) - (self.is_held and 1 or 0)
  self.is_held = is_held
  local most = not request.batch.patient_since and settings.max_queue
  local is_over = most and self.site.held_count > most + (settings.concurrency or 0)
  local wait = is_over and 0 or settings.max_wait
  if not is_held then
    events.cancel(self.wait_timer)
    self.wait_timer = nil
  elseif wait and not self.wait_timer then
    self.wait_timer = events.after(wait, function()
      self:leave()
      request:refuse("overloaded", ("%s is passed while the site's route has no room"):format(
        is_over and "max_queue" or "max_wait"))
    end)
  end
end

--- Sets the request's client and template. If it is held, its `send` is called again later.
---@return "ready"|"held"|su.Answer state Or, if no route is left after all, the last failure.
function Trip:find_route()
  if self.has_route then
    return "ready"
  end
  local admitted, index = true, self:route_under_way()
  if index then
    self.rulings = nil
  else
    admitted, index = self.site:admit(self)
    self.is_out = admitted and index ~= nil
  end
  self:set_held(not admitted)
  if admitted then
    self:use(index or self.route)
  end
  self.request.batch:recount(self.request)
  if not admitted or index and self:awaits_robots() then
    return "held"
  end
  return index and "ready" or self.last_failure
end

--- For its site.
function Trip:go_on()
  self:set_held(false)
  local batch = self.request.batch
  if not batch.closed then
    self.request:send()
    batch:wake()
  end
end

---@private
function Trip:release()
  events.cancel(self.timer)
  if self.is_out then
    self.is_out = nil
    self.site:release(self)
  end
end

--- Gives up its place, or its wait for one.
function Trip:leave()
  if self.asking then
    self.asking:withdraw()
  end
  self.asking = nil
  self:set_held(false)
  self:release()
  self.site:review()
end

--- Its attempt has ended. The others wait for what that teaches, but not for a reader that may be waiting for them.
function Trip:await_reader()
  if self.is_scout and self.is_out then
    events.cancel(self.timer)
    self.timer = events.after(UNREAD_SECONDS, function()
      self:leave()
    end)
  elseif self.is_out then
    self:leave()
  end
end

--- Whether an empty shell is a failure, since a browser is yet to be tried.
---@return boolean
function Trip:can_render()
  for index = self.route + 1, (self.plan[self.route].browser or self.no_probe) and 0 or #self.plan do
    if self.plan[index].browser and not self.failed[index] then
      return true
    end
  end
  return false
end

local SITE_TROUBLE = { target_down = true, timeout = true, target_status = true }
local NO_CONNECTION = { network = true, tls = true, unavailable = true }

---@param err su.Error
---@param route su.Route
---@param origin su.Client
---@return su.Evidence?
local function evidence_of(err, route, origin)
  local is_direct = not route.template.settings.provider.base_url
  if err.kind == "unexpected" then
    return err.code == errors.EMPTY_SHELL and "shell" or "unexpected"
  elseif err.kind == "blocked" then
    return err.target_status == 429 and err.code ~= errors.CHALLENGE and "trouble" or "block"
  elseif err.escalate then
    return "block"
  elseif err.billed == true then
    return nil
  elseif SITE_TROUBLE[err.kind] or NO_CONNECTION[err.kind] and is_direct then
    return "trouble"
  elseif NO_CONNECTION[err.kind] or err.closed_for or err.kind == "forbidden" and not is_direct then
    return "outage"
  end
  return err.kind == "budget" and route.client ~= origin and "outage" or nil
end

--- A failure that may pass gets one of the policy's tries, and keeps its place meanwhile. It gets all if the route has
--- worked and the site says to come back soon, and none if the route is ruled out.
---@private
---@param err su.Error
---@return boolean
function Trip:waits_for(err)
  local record = self.site.learner.known.routes[self.route]
  if record.trust <= 0 or (err.retry_after or 0) > self.plan[self.route].template.spec.patience then
    return false
  end
  return not self.has_waited or err.retry_after ~= nil and record.proven == true
end

--- Notes a failure, and returns the route by which the request is likely to go on, if it does.
---@param err su.Error
---@param answer su.Answer
---@param is_last_word? boolean The policy has given up.
---@return su.Route?
---@return boolean? is_same_route
function Trip:turn(err, answer, is_last_word)
  local route, learner = self.plan[self.route], self.site.learner
  local evidence = route and evidence_of(err, route, self.request.origin)
  local may_pass = evidence == "trouble" or evidence == "outage"
  local may_have_acted = self.no_probe and err.sent and not err.escalate
  if may_pass and route.has_stand_in and not (is_last_word or may_have_acted) and self:waits_for(err) then
    self.has_waited = true
    events.cancel(self.timer)
    return nil
  end
  self:release()
  if not evidence or may_pass and not route.has_stand_in or is_last_word and not may_pass then
    return nil
  end
  self.last_failure = answer
  learner:fail(self, evidence, answer.credits or 0, os.time())
  local index = not may_have_acted and learner:choose(self, os.time()) -- else only the next request profits
  self.has_route = not index
  return self.plan[index], self.repeats == "due"
end

--- The request has ended. Only an answer that it has sent for itself teaches anything.
---@param has_page boolean
function Trip:finish(has_page)
  if self.rulings and has_page then
    self.site.learner:succeed(self, os.time())
  elseif self.rulings then
    self.site.learner:give_up(self)
  end
  self:leave()
end

--- Lets the site's other requests have the place that this one has left.
function Trip:make_way()
  self.site:review()
end

return Trip
