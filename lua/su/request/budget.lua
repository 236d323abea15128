--- An exact cap on credits: a request's worst cost is reserved before it is sent, and settled after. The processes
--- that are forked after a budget was made share it.
local Caps = require "su.request.caps"
local Queue = require "su.util.queue"
local events = require "su.runtime.events"
local native = require "su.native.os"
local scheduler = require "su.runtime.scheduler"
local shared = require "su.native.shared"

--- How often to look whether another process has given credits back.
local POLL_SECONDS = 0.02

--- Asks to raise or lower all that this process has used to `wanted`, and calls back with how much it may.
---@alias su.Allowance fun(cap: number, wanted: number, answer: fun(allowed: number))

---@class su.Reservation
---@field budget su.Budget
---@field template su.Template
---@field credits number With a `cap` in its cost, the API is told that this is the most.
---@field class string Requests of one class are taken to cost alike.
---@field documented boolean Its worst cost was known beforehand.
---@field alone? boolean Nothing tells its cost yet, so no other request is granted until it has ended.
---@field is_granted? boolean
---@field decide? fun(refusal?: string)

---@class su.Budget
---@field cap number
---@field private allowance su.Allowance
---@field private total su.SharedNumber Spent, possibly spent, or reserved, by all processes.
---@field private dearest su.SharedNumber The most that a request of unknown cost has been billed.
---@field private granted_lock number Shared by the processes that have requests out.
---@field private alone_lock number Held while a request is out alone.
---@field private learned table<string, number> The most that was billed, by class.
---@field private caps su.Caps
---@field private engine? su.Engine The fields from here on are those of the process with this engine.
---@field private used number Its part of the total.
---@field private granted integer
---@field private has_one_alone boolean
---@field private waiting su.Queue
---@field private wanted number
---@field private most number That `used` can become, by the last allowance that fell short.
---@field private asking boolean
---@field private changed? boolean
---@field private poll? su.Timer
local Budget = {}
Budget.__index = Budget

--- One descriptor serves all budgets. Locks end with their process, so nobody waits for one that has died.
---@type su.Locks
local locks

---@type su.Allowance
local function own_allowance(cap, wanted, answer)
  answer(math.min(cap, wanted))
end

---@param cap number
---@return su.Budget
function Budget.new(cap)
  locks = locks or assert(shared.locks())
  local first_lock = tonumber("0x" .. native.random_hex(12))
  return setmetatable({
    cap = cap,
    allowance = own_allowance,
    total = shared.number(),
    dearest = shared.number(),
    granted_lock = first_lock,
    alone_lock = first_lock + 1,
    learned = {},
    caps = Caps.new(),
  }, Budget)
end

--- Makes the cap one for many machines.
---@param allowance su.Allowance
function Budget:share(allowance)
  self.allowance = allowance
end

--- What a parent had reserved stays the parent's.
---@private
function Budget:start_in_this_process()
  self.engine = events.engine()
  self.used = 0
  self.granted = 0
  self.has_one_alone = false
  self.waiting = Queue.new()
  self.wanted = 0
  self.most = self.cap
  self.asking = false
  self.poll = nil
end

--- What is neither spent nor reserved, by this process or by others.
---@private
---@return number
function Budget:room()
  return math.min(self.most - self.used, self.cap - self.total:get())
end

---@private
---@param reservation su.Reservation One that waits.
---@param credits number
function Budget:resize(reservation, credits)
  self.changed = self.changed or credits > reservation.credits
  self.wanted = self.wanted + credits - reservation.credits
  reservation.credits = credits
end

--- Brings a waiting reservation up to what has been learned since it was made.
---@private
---@param reservation su.Reservation
function Budget:reprice(reservation)
  if reservation.template.cost.cap then
    return self:resize(reservation, self.caps:wanted(reservation, self:room()))
  end
  local learned = self.learned[reservation.class]
  reservation.alone = not (learned or reservation.documented)
  self:resize(reservation, math.max(reservation.credits, reservation.alone and self.dearest:get() or learned or 0))
end

--- Takes the reservation's credits if they are there. The locks come first, so that whoever misses the credits can
--- tell that they may come back.
---@private
---@param reservation su.Reservation
---@param allowed number
---@return boolean
function Budget:take(reservation, allowed)
  if self.used + reservation.credits > allowed then
    return false
  elseif self.granted == 0 then
    locks:share(self.granted_lock)
  end
  local taken = (not reservation.alone or locks:take(self.alone_lock)) and self.total:add(reservation.credits, self.cap)
  if taken then
    self.used = self.used + reservation.credits
    self.granted = self.granted + 1
    reservation.is_granted = true
    self.has_one_alone = reservation.alone or false
    -- Other processes wait for this one to read the answer, even if its own caller has gone.
    scheduler.need_events(1)
  else
    self:release_locks()
  end
  return taken
end

---@private
function Budget:release_locks()
  locks:release(self.alone_lock)
  if self.granted == 0 then
    locks:release(self.granted_lock)
  end
end

--- A request that the API will hold to a cap makes do with all that is left, if that may be enough.
---@private
---@param reservation su.Reservation
---@param allowed number
---@return boolean
function Budget:take_the_rest(reservation, allowed)
  local rest = math.floor(self:room())
  self:resize(reservation, math.max(math.min(rest, reservation.credits), self.caps:least(reservation)))
  return self:take(reservation, allowed)
end

--- A reservation that does not fit waits while others are out, since a failure gives its credits back.
---@private
---@param reservation su.Reservation
---@param allowed number
---@return "grant"|"refuse"|"wait"
function Budget:judge(reservation, allowed)
  if self.has_one_alone then
    return "wait"
  end
  self:reprice(reservation)
  local others_are_out = locks:other_holds(self.granted_lock)
  if not (others_are_out and locks:other_holds(self.alone_lock)) and self:take(reservation, allowed) then
    return "grant"
  elseif others_are_out or locks:other_holds(self.granted_lock) then
    self:poll_later()
    return "wait"
  elseif self.granted > 0 or self.changed then
    return "wait"
  end
  return reservation.template.cost.cap and self:take_the_rest(reservation, allowed) and "grant" or "refuse"
end

---@private
function Budget:poll_later()
  self.poll = self.poll or events.after(POLL_SECONDS, function()
    self.poll = nil
    self:review()
  end)
end

---@private
---@param reservation su.Reservation
---@return string
function Budget:refusal(reservation)
  local message = ("max_credits (%.14g) is used up"):format(self.cap)
  local left = self.cap - self.total:get()
  if left < 1 or self.allowance ~= own_allowance then
    return message
  end
  local advice = reservation.documented and "" or " (if it costs less, say so with the option credits)"
  return ("%s: %.14g are left, and this request may cost %.14g%s"):format(message, left, reservation.credits, advice)
end

---@private
---@param allowed number
function Budget:decide(allowed)
  for reservation in self.waiting.peek, self.waiting do
    local verdict = reservation.decide and self:judge(reservation, allowed)
    if verdict == "wait" then
      break
    end
    self.waiting:pop()
    self.wanted = self.wanted - reservation.credits
    if verdict then
      reservation.decide(verdict == "refuse" and self:refusal(reservation) or nil)
    end
  end
end

---@private
function Budget:review()
  self.changed = true
  if self.asking then
    return
  end
  self.asking = true
  self.changed = false
  local asked = self.used + self.wanted
  self.allowance(self.cap, asked, function(allowed)
    self.most = allowed < asked and allowed or math.max(self.most, allowed)
    self:decide(allowed)
    self.asking = false
    if self.changed or allowed > self.used + self.wanted then
      self:review()
    end
  end)
end

--- Makes what `reserve` takes.
---@param template su.Template
---@param site string Or a plugin's path.
---@param decide fun(refusal?: string)
---@return su.Reservation
function Budget:reservation(template, site, decide)
  local cost, name = template.cost, template.settings.provider.name
  local credits = cost.cap and cost.expected or cost.worst
  local class = cost.class or ("%s %s %.14g"):format(name, template.name, credits)
  if cost.cap or template.endpoint.subject == "path" then
    class = class .. " " .. site
  end
  return {
    budget = self, template = template, credits = credits, class = class, documented = not cost.class, decide = decide,
  }
end

--- Calls the reservation's `decide`, now or later.
---@param reservation su.Reservation
function Budget:reserve(reservation)
  if self.engine ~= events.engine() then
    self:start_in_this_process()
  end
  self.waiting:push(reservation)
  self.wanted = self.wanted + reservation.credits
  if reservation.template.cost.cap then
    self:reprice(reservation)
  end
  self:review()
end

--- The attempt of a reservation that was granted has ended.
---@param reservation su.Reservation
---@param spent number
---@param is_page boolean Only a page tells what the others of its class cost.
---@param too_low? number The cap that the API has refused.
function Budget:settle(reservation, spent, is_page, too_low)
  if reservation.template.cost.cap then
    self.caps:learn(reservation, is_page and spent or 0, too_low)
  elseif is_page and (spent > reservation.credits or not reservation.documented) then
    self.learned[reservation.class] = math.max(spent, self.learned[reservation.class] or 0)
  end
  if not reservation.documented then
    self.dearest:raise(spent)
  end
  self.total:add(spent - reservation.credits)
  self.used = self.used - reservation.credits + spent
  self.granted = self.granted - 1
  if reservation.alone then
    self.has_one_alone = false
  end
  if reservation.alone or self.granted == 0 then
    self:release_locks()
  end
  scheduler.need_events(-1)
  self:review()
end

--- Gives up a reservation for which nothing was sent.
---@param reservation su.Reservation
function Budget:withdraw(reservation)
  reservation.decide = nil
  if reservation.is_granted then
    self:settle(reservation, 0, false)
  end
end

return Budget
