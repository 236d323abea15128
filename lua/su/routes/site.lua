--- One site under one plan. It holds requests back until their route has room, so that they take it with all that has
--- been learnt by then, and keeps its learner in step with the job, the cache and the fleet.
local Learner = require "su.routes.learner"
local Queue = require "su.util.queue"
local Recent = require "su.util.recent"
local core = require "su.core"
local events = require "su.runtime.events"
local json = require "su.json"
local memory = require "su.routes.memory"

--- Requests at a time on routes that are not known to work.
local MOST_SCOUTS = 2

--- A route that limits each site gets so many more than that, to have the next one ready.
local SPARE = 2

local FORMAT = 1
local REFRESH_SECONDS, ASK_FOR_TURN_SECONDS = 2, 0.2

--- Idle sites are forgotten after at least so many others have been used.
local SITES_REMEMBERED = 5000

---@class su.RouteSite
---@field learner su.Learner
---@field no_robots_until? number
---@field private key string
---@field held_count integer Its trips keep this.
---@field private held su.Queue Of su.Trip, with some that have left.
---@field private out table<integer, integer> Attempts under way, by route.
---@field private scouts integer Those of them on doubtful routes.
---@field private places su.Memory
---@field private seen? string What the memory had last.
---@field private read_at? number Nil until it has been read.
---@field private unsaved? boolean
---@field private exchanging? boolean
---@field private has_turn? boolean
---@field private turn_timer? su.Timer
---@field private serving? boolean
local Site = {}
Site.__index = Site

---@type table<string, su.RouteSite>
local all = setmetatable({}, { __mode = "v" })
local recent = Recent.new(SITES_REMEMBERED)

---@param plan su.Plan
---@param name string
---@param places su.Memory
---@return su.RouteSite
function Site.of(plan, name, places)
  local key = ("route %s %s"):format(plan.signature, name)
  local site = all[key] or setmetatable({
    key = key, learner = Learner.new(plan), held = Queue.new(), held_count = 0, out = {}, scouts = 0, places = {},
  }, Site)
  all[key] = site
  if not recent:get(site) then
    recent:put(site, true)
  end
  if places.keeper and places.keeper ~= site.places.keeper or places.cache and places.cache ~= site.places.cache then
    site.places = places
    site.read_at, site.seen, site.has_turn = nil, nil, nil
    site.unsaved = site.learner.known.pages > 0
  end
  return site
end

---@private
---@param stored? string
function Site:adopt(stored)
  local valid, saved = pcall(json.decode, stored)
  if valid and saved.format == FORMAT then
    self.learner.known = saved.known
  end
end

--- Saves what is new, and takes what others have learnt.
---@private
---@param wants_turn? boolean
function Site:exchange(wants_turn)
  if self.exchanging then
    return
  end
  local news = self.unsaved and json.encode { format = FORMAT, known = self.learner.known } or nil
  wants_turn = wants_turn or self.scouts > 0
  self.exchanging, self.unsaved = true, nil
  self.has_turn = self.has_turn and wants_turn
  local exchange = { key = self.key, seen = self.seen, news = news, wants_turn = wants_turn }
  memory.exchange(self.places, exchange, function(stored, has_turn)
    local is_theirs = stored ~= nil and stored ~= (news or self.seen)
    if is_theirs then
      self:adopt(stored)
    end
    self.seen, self.read_at = stored, core.now()
    self.exchanging, self.has_turn = nil, wants_turn and has_turn
    if wants_turn and not has_turn and not self.turn_timer then
      self.turn_timer = events.after(ASK_FOR_TURN_SECONDS, function()
        self.turn_timer = nil
        self:review()
      end)
    end
    self:review(is_theirs)
  end)
end

---@private
---@param trip su.Trip
---@return boolean
function Site:may_scout(trip)
  if self.scouts >= MOST_SCOUTS then
    return false
  elseif self.has_turn or not (self.places.keeper or {}).takes_turns or trip.request.origin.run.interrupted then
    return true
  elseif not self.turn_timer then
    self:exchange(true)
  end
  return false
end

--- Whether the trip need wait no longer, and then its route, if one is left.
---@private
---@param trip su.Trip
---@return boolean
---@return integer?
function Site:has_room(trip)
  if not self.read_at then
    return false
  end
  local index = self.learner:choose(trip, os.time())
  if not index then
    return true
  end
  local per_site = trip.plan[index].client.settings.per_site
  if per_site and (self.out[index] or 0) >= per_site + SPARE then
    return false
  end
  return not self.learner:is_doubtful(index) or self:may_scout(trip), index
end

--- Gives the trip its next route, which is nil if none is left; or holds it, and returns false.
---@param trip su.Trip
---@return boolean
---@return integer?
function Site:admit(trip)
  if not self.read_at then
    self:exchange()
  end
  local has_room, index = self:has_room(trip)
  if not has_room and trip.route then
    self.held:push_front(trip) -- what becomes of it teaches more than another first try
  elseif not has_room then
    self.held:push(trip)
  elseif index then
    trip.is_scout = self.learner:is_doubtful(index)
    self.scouts = self.scouts + (trip.is_scout and 1 or 0)
    self.out[index] = (self.out[index] or 0) + 1
    self.learner:take(trip, index, os.time())
  end
  return has_room, index
end

--- The trip's attempt has ended.
---@param trip su.Trip
function Site:release(trip)
  self.scouts = self.scouts - (trip.is_scout and 1 or 0)
  self.out[trip.route] = self.out[trip.route] - 1
end

--- Lets held requests go on, oldest first.
---@private
---@param every? boolean The routes of all may have changed, so one that must wait does not end it.
function Site:serve(every)
  local held = self.held
  for _ = 1, held.size do
    local trip = held:peek()
    if not trip.is_held then
      held:pop()
    elseif self:has_room(trip) then
      held:pop():go_on()
    elseif every then
      held:push(held:pop())
    else
      return
    end
  end
end

--- Due after a release, and whenever the learner may have news.
---@param every? boolean
function Site:review(every)
  if self.serving then
    return
  end
  local learner = self.learner
  every, self.unsaved = every or learner.has_news, self.unsaved or learner.has_news
  learner.has_news = nil
  self.serving = true
  local fine, problem = pcall(self.serve, self, every)
  self.serving = nil
  if not fine then
    error(problem, 0)
  end
  local is_stale = self.read_at and core.now() - self.read_at > REFRESH_SECONDS
  if self.unsaved or is_stale or self.has_turn and self.scouts == 0 then
    self:exchange()
  end
end

return Site
