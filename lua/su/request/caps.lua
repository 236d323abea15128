--- Where the site sets the price, a request tells the API the most that it may cost, and a budget reserves that.
--- Too high a cap keeps other requests waiting, and too low a one is refused; so each site's price is learned.
local Recent = require "su.util.recent"

local SITES_REMEMBERED = 10000

--- With no limit given, this many requests are taken to be under way.
local USUAL_SLOTS = 100

---@class su.SitePrice
---@field paid number The most that a page has cost.
---@field refused number The highest cap that was too low.

---@class su.Caps
---@field private prices su.Recent By class of reservation.
---@field private dearest number The most that a page of any site has cost.
local Caps = {}
Caps.__index = Caps

local UNKNOWN = { paid = 0, refused = 0 }

---@return su.Caps
function Caps.new()
  return setmetatable({ prices = Recent.new(SITES_REMEMBERED), dearest = 0 }, Caps)
end

--- The lowest cap that is worth sending.
---@param reservation su.Reservation
---@return number
function Caps:least(reservation)
  local cost, known = reservation.template.cost, self.prices:get(reservation.class) or UNKNOWN
  return math.min(math.max(cost.expected, known.refused + 1), cost.worst)
end

--- The cap to ask for: high enough for the site and, if the budget has room for every slot, for any site.
---@param reservation su.Reservation
---@param room number What is left of the budget.
---@return number
function Caps:wanted(reservation, room)
  local template, known = reservation.template, self.prices:get(reservation.class) or UNKNOWN
  local highest = template.endpoint.highest_cost or 0
  local share = math.floor(room / (2 * (template.settings.concurrency or USUAL_SLOTS))) -- as many wait as are out
  local for_site = known.paid
  if known == UNKNOWN and template.endpoint.bills_over_cap then
    for_site = highest
  elseif known.refused > 0 and known.refused >= known.paid then
    for_site = self.dearest > known.refused and self.dearest or math.max(highest, 2 * known.refused)
  end
  return math.min(math.ceil(math.max(template.cost.expected, for_site, math.min(share, highest))), template.cost.worst)
end

---@param reservation su.Reservation
---@param paid number
---@param refused? number
function Caps:learn(reservation, paid, refused)
  local known = self.prices:get(reservation.class) or UNKNOWN
  self.dearest = math.max(self.dearest, paid)
  if refused or paid > known.paid then
    self.prices:put(reservation.class,
      { paid = math.max(known.paid, paid), refused = math.max(known.refused, refused or 0) })
  end
end

return Caps
