--- An exact cap on credits: a request's worst cost is reserved before it is sent, and settled after.
local Queue = require "su.util.queue"

--- Asks to raise or lower all that this process has used to `wanted`, and calls back with how much it may.
---@alias su.Allowance fun(cap: number, wanted: number, answer: fun(allowed: number))

---@class su.Reservation
---@field credits number
---@field decide? fun(granted: boolean) Cleared to give up the reservation.

---@class su.Budget
---@field cap number
---@field allowance su.Allowance A job that many machines share puts its own here.
---@field private used number Spent, possibly spent, or reserved.
---@field private granted integer
---@field private waiting su.Queue
---@field private wanted number
---@field private asking? boolean
---@field private changed? boolean
local Budget = {}
Budget.__index = Budget

---@type su.Allowance
local function own_allowance(cap, wanted, answer)
  answer(math.min(cap, wanted))
end

---@param cap number
---@return su.Budget
function Budget.new(cap)
  return setmetatable(
    { cap = cap, allowance = own_allowance, used = 0, granted = 0, waiting = Queue.new(), wanted = 0 },
    Budget
  )
end

--- A reservation that does not fit waits while others are out, since a failure gives its credits back.
---@private
---@param allowed number
function Budget:decide(allowed)
  for reservation in self.waiting.peek, self.waiting do
    local fits = self.used + reservation.credits <= allowed
    if reservation.decide and not fits and (self.granted > 0 or self.changed) then
      break
    end
    self.waiting:pop()
    self.wanted = self.wanted - reservation.credits
    if reservation.decide and fits then
      self.used = self.used + reservation.credits
      self.granted = self.granted + 1
    end
    if reservation.decide then
      reservation.decide(fits)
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
  self.allowance(self.cap, self.used + self.wanted, function(allowed)
    self:decide(allowed)
    self.asking = false
    if self.changed or allowed > self.used + self.wanted then
      self:review()
    end
  end)
end

---@param reservation su.Reservation
function Budget:reserve(reservation)
  self.waiting:push(reservation)
  self.wanted = self.wanted + reservation.credits
  self:review()
end

---@param reserved number
---@param spent number
function Budget:settle(reserved, spent)
  self.used = self.used - reserved + spent
  self.granted = self.granted - 1
  self:review()
end

return Budget
