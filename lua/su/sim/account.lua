-- The one account behind all dialects: its slots, its bill, its bans, and the record of what it saw.

local Log = require "su.sim.log"
local Outage = require "su.sim.outage"
local Traffic = require "su.sim.traffic"
local native = require "su.native.sim"

local BAN_WINDOW = 10
local PLENTY_OF_CREDITS = 1000000
local PERIOD_DAYS = 30

local COUNTS = {
  "requests", "accepted", "refused", "rejected", "invalid", "failed", "cancelled", "dropped",
  "billed", "credits", "billed_twice", "connections", "usage_calls", "downloads", "direct_requests", "direct_with_key",
}

---@alias su.sim.SlotSeconds { used: number, free: number }

---@class su.sim.Account
---@field settings su.sim.Settings
---@field counts table<string, integer>
---@field in_flight integer
---@field in_flight_at table<string, integer> by the name of a dialect's own limit
---@field outage su.sim.Outage
---@field traffic su.sim.Traffic
---@field log su.sim.Log of the scraping calls
---@field direct_log su.sim.Log
---@field private reserved integer credits that the requests in flight may cost
---@field private peak integer
---@field private counts_by_key table<string, table<string, integer>>
---@field private windows table<string, { oldest: integer, newest: integer, [integer]: number }>
---@field private first_request_at number?
---@field private banned_until number?
---@field private metered_at number
---@field private total su.sim.SlotSeconds
---@field private at_first_arrival su.sim.SlotSeconds?
---@field private at_first_full su.sim.SlotSeconds?
---@field private at_last_arrival su.sim.SlotSeconds?
local Account = {}
Account.__index = Account

---@param settings su.sim.Settings
---@param outage su.sim.Outage
---@return su.sim.Account
function Account.new(settings, outage)
  local account = { settings = settings, outage = outage, in_flight = 0, in_flight_at = {}, reserved = 0 }
  account.traffic = Traffic.new()
  setmetatable(account, Account)
  account:reset()
  return account
end

---Forgets everything but the requests in flight.
function Account:reset()
  self.counts = {}
  self.log, self.direct_log = Log.new(), Log.new()
  self.traffic:reset()
  self.windows = {}
  for _, name in ipairs(COUNTS) do self.counts[name] = 0 end
  self.counts_by_key = { arrivals = {}, bills = {}, attempts = {}, reuses = {}, sends = {}, copies = {} }
  self.peak = self.in_flight
  self.first_request_at = nil
  self.banned_until = nil
  self.metered_at = native.monotonic()
  self.total = { used = 0, free = 0 }
  self.at_first_arrival, self.at_first_full, self.at_last_arrival = nil, nil, nil
end

---@param name string
function Account:count(name)
  self.counts[name] = self.counts[name] + 1
end

---@param kind "arrivals"|"bills"|"attempts"|"reuses"|"sends"|"copies"
---@param key string
---@return integer # how often this key has come up, this time included
function Account:count_key(kind, key)
  local counts = self.counts_by_key[kind]
  counts[key] = (counts[key] or 0) + 1
  return counts[key]
end

---Notes an event.
---@param name string
---@param seconds number
---@return integer # how many of that name the last `seconds` have seen
function Account:recent(name, seconds)
  local now = native.monotonic()
  local times = self.windows[name] or { oldest = 1, newest = 0 }
  self.windows[name] = times
  times.newest = times.newest + 1
  times[times.newest] = now
  while times[times.oldest] < now - seconds do
    times[times.oldest] = nil
    times.oldest = times.oldest + 1
  end
  return times.newest - times.oldest + 1
end

---@param call su.sim.Call
function Account:record(call)
  self.log:add(call)
  self.first_request_at = self.first_request_at or call.at
  self:count("requests")
end

function Account:count_toward_ban()
  local most = self.settings.ban_after
  if most > 0 and self:recent("failures", BAN_WINDOW) >= most then
    self.banned_until = native.monotonic() + self.settings.ban_seconds
    self.windows.failures = nil
    if self.settings.ban_refuses then self.outage:start(Outage.REFUSED, self.settings.ban_seconds) end
  end
end

---@return boolean
function Account:is_banned()
  return self.banned_until ~= nil and native.monotonic() < self.banned_until
end

---@return integer
function Account:idle_slots()
  return math.max(0, self.settings.limit - self.settings.stranger - self.in_flight)
end

---@return integer? # nil without a quota
function Account:credits_left()
  local quota = self.settings.credits
  if not quota then return nil end
  return math.max(0, quota - self.counts.credits)
end

---@param price integer
---@param overage number the share of the quota that may be spent past it
---@return boolean
function Account:can_pay(price, overage)
  local quota = self.settings.credits
  return not quota or quota * (1 + overage) - self.counts.credits - self.reserved >= price
end

---@return integer # the quota to report, even where none is set
function Account:quota()
  return self.settings.credits or PLENTY_OF_CREDITS
end

---What a usage endpoint tells.
function Account:usage()
  local quota, used = self:quota(), self.counts.credits
  local function day(offset) return os.date("!%Y-%m-%dT00:00:00Z", os.time() + offset * 86400) end
  return {
    quota = quota, used = used, left = math.max(0, quota - used), starts_at = day(0), ends_at = day(PERIOD_DAYS),
    limit = self.settings.limit, slots_in_use = self.in_flight + self.settings.stranger,
  }
end

---Brings the slot-seconds up to now. Due before each change to the slots, or to the requests in flight.
function Account:meter()
  local now = native.monotonic()
  local free = math.max(0, self.settings.limit - self.settings.stranger)
  local elapsed = now - self.metered_at
  local total = self.total
  self.metered_at = now
  self.total = { used = total.used + elapsed * math.min(self.in_flight, free), free = total.free + elapsed * free }
end

---@param reserve integer credits
---@param identity string the same for every attempt at one request
function Account:take_slot(reserve, identity)
  self:meter()
  self:count("accepted")
  self.in_flight = self.in_flight + 1
  self.reserved = self.reserved + reserve
  self.peak = math.max(self.peak, self.in_flight)
  self.at_first_arrival = self.at_first_arrival or self.total
  -- After the last new request there is too little work to fill the slots, however good the client.
  if self:count_key("arrivals", identity) == 1 then self.at_last_arrival = self.total end
  if self:idle_slots() == 0 then self.at_first_full = self.at_first_full or self.total end
end

---@param limit su.sim.OwnLimit?
---@param change 1|-1
function Account:add_in_flight_at(limit, change)
  if not limit then return end
  local count = (self.in_flight_at[limit.name] or 0) + change
  self.in_flight_at[limit.name] = count > 0 and count or nil
end

function Account:free_slot()
  self:meter()
  self.in_flight = self.in_flight - 1
end

---@param reserve integer what `take_slot` was given
---@param credits integer
---@param identity string the same for every attempt at one request
function Account:settle(reserve, credits, identity)
  self.reserved = self.reserved - reserve
  if credits == 0 then return end
  self.counts.credits = self.counts.credits + credits
  self:count("billed")
  if self:count_key("bills", identity) == 2 then self:count("billed_twice") end
end

local function share_used(from, to)
  if not from or to.free <= from.free then return 0 end
  return (to.used - from.used) / (to.free - from.free)
end

---@return table<string, any>
function Account:stats()
  local stats = {
    in_flight = self.in_flight,
    peak = self.peak,
    banned = self.banned_until ~= nil,
    first_request_at = self.first_request_at,
    busy = share_used(self.at_first_full, self.at_last_arrival),
    busy_overall = share_used(self.at_first_arrival, self.at_last_arrival),
  }
  for name, total in pairs(self.traffic:totals()) do stats[name] = total end
  for name, count in pairs(self.counts) do stats[name] = count end
  return stats
end

return Account
