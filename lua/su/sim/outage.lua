-- Times when the API as a whole does not work: it answers every call with one error, or refuses connections.

local native = require "su.native.sim"

local RETRY_SECONDS = 0.05

---@class su.sim.Outage
---@field private server su.sim.Server
---@field private error? string
---@field private ends_at number
local Outage = {}
Outage.__index = Outage

Outage.REFUSED = "refused"

---@param server su.sim.Server
---@return su.sim.Outage
function Outage.new(server)
  return setmetatable({ server = server, ends_at = 0 }, Outage)
end

---@return string? # the name of an error, or REFUSED
function Outage:current()
  return native.monotonic() < self.ends_at and self.error or nil
end

---Somebody's outgoing connection may hold the port for a moment.
---@private
function Outage:review()
  local refusing = self:current() == Outage.REFUSED
  if not self.server:set_listening(not refusing) or refusing then
    self.server:after(RETRY_SECONDS, function() self:review() end)
  end
end

---@param name string|false false ends it
---@param seconds number
function Outage:start(name, seconds)
  self.error = name or nil
  self.ends_at = native.monotonic() + seconds
  self:review()
end

---Starts the outage that the settings describe, when they say.
---@param settings su.sim.Settings
function Outage:schedule(settings)
  local name, seconds = settings.outage, settings.outage_seconds
  self.server:after(settings.outage_after, function() self:start(name, seconds) end)
end

return Outage
