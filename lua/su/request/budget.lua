--- An exact cap on credits: a request's worst cost is reserved before it is sent, and settled after.
local Queue = require "su.util.queue"

--- Asks to raise or lower all that this process has used to `wanted`, and calls back with how much it may.
---@alias su.Purse fun(cap: number, wanted: number, answer: fun(allowed: number))

---@class su.Claim
---@field credits number
---@field decide? fun(granted: boolean) Cleared to give up the claim.

---@class su.Budget
---@field cap number
---@field purse su.Purse A job that many machines share puts its own here.
---@field private used number Spent, possibly spent, or reserved.
---@field private reservations integer
---@field private claims su.Queue
---@field private claimed number
---@field private asking? boolean
---@field private changed? boolean
local Budget = {}
Budget.__index = Budget

---@type su.Purse
local function own_purse(cap, wanted, answer)
  answer(math.min(cap, wanted))
end

---@param cap number
---@return su.Budget
function Budget.new(cap)
  return setmetatable(
    { cap = cap, purse = own_purse, used = 0, reservations = 0, claims = Queue.new(), claimed = 0 },
    Budget
  )
end

--- A claim that does not fit waits while others are out, since a failure gives its credits back.
---@private
---@param allowed number
function Budget:decide(allowed)
  for claim in self.claims.peek, self.claims do
    local fits = self.used + claim.credits <= allowed
    if claim.decide and not fits and (self.reservations > 0 or self.changed) then
      break
    end
    self.claims:pop()
    self.claimed = self.claimed - claim.credits
    if claim.decide and fits then
      self.used, self.reservations = self.used + claim.credits, self.reservations + 1
    end
    if claim.decide then
      claim.decide(fits)
    end
  end
end

---@private
function Budget:review()
  self.changed = true
  if self.asking then
    return
  end
  self.asking, self.changed = true, false
  self.purse(self.cap, self.used + self.claimed, function(allowed)
    self:decide(allowed)
    self.asking = false
    if self.changed or allowed > self.used + self.claimed then
      self:review()
    end
  end)
end

---@param claim su.Claim
function Budget:reserve(claim)
  self.claims:push(claim)
  self.claimed = self.claimed + claim.credits
  self:review()
end

---@param reserved number
---@param spent number
function Budget:settle(reserved, spent)
  self.used, self.reservations = self.used - reserved + spent, self.reservations - 1
  self:review()
end

return Budget
