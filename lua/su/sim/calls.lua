-- What a call to an API and a direct request have in common: the site that they meet, and the time that they take.

local dialects = require "su.sim.dialects"
local native = require "su.native.sim"
local sites = require "su.sim.sites"

---@class su.sim.Call: su.sim.Request
---@field at number
---@field dialect su.sim.Dialect nil in a direct request
---@field params table<string, string>
---@field target su.sim.Url? set by the dialect's `check`
---@field subject string the target's URL, else the keyword, else the call's own path and query
---@field steering su.sim.Steering
---@field own_limit su.sim.OwnLimit?
---@field country string? upper case
---@field site su.sim.Site with a target, as are the next four
---@field difficulty su.sim.Difficulty of the page, when the call arrived
---@field route su.sim.Route
---@field has_passing_block boolean
---@field refusal string? the name of the page that the site gives in place of its own
---@field found_page boolean? the site gave a good page
---@field status integer? once answered; 0 for a connection closed with no answer

local calls = {}

---Settles how hard the target is. A change in the site comes too late for a call that has arrived.
---@param account su.sim.Account
---@param call su.sim.Call
function calls.find_site(account, call)
  local target = call.target --[[@as su.sim.Url]]
  call.site = sites.find(account.settings, target.site, account.traffic:good_pages(target.site))
  call.difficulty = call.steering.needs or sites.difficulty(call.site, target, account.settings.seed)
end

---Counts the send, and draws its passing block. The draw does not depend on the order in which pages are asked for.
---@param account su.sim.Account
---@param call su.sim.Call
---@param route su.sim.Route
function calls.reach_site(account, call, route)
  call.route = route
  account.traffic:count_send(call)
  if call.site.block_share == 0 then return end
  local key = dialects.route_name(route) .. " " .. call.target.page
  local attempt = key .. " " .. account:count_key("sends", key)
  call.has_passing_block = sites.has_passing_block(call.site, attempt, account.settings.seed)
end

---Ends the steered error and status once `sim_times` attempts have met them.
---@param account su.sim.Account
---@param call su.sim.Call
function calls.count_attempt(account, call)
  local steered = call.steering
  if steered.times and account:count_key("attempts", call.subject) > steered.times then
    steered.error, steered.status = nil, nil
  end
end

---@param settings su.sim.Settings
---@param call su.sim.Call
---@return boolean
function calls.is_always_blocked(settings, call)
  for _, site in ipairs(settings.blocked_sites) do
    if call.target and call.target.site == site then return true end
  end
  return false
end

---@param settings su.sim.Settings
---@param call su.sim.Call
---@return number seconds
function calls.latency(settings, call)
  if call.steering.latency then return call.steering.latency end
  local slow = settings.slow_share > 0 and native.crc32(settings.seed .. call.subject) / 2 ^ 32 < settings.slow_share
  if slow then return settings.slow_latency end
  return settings.latency * (1 + settings.spread * (2 * math.random() - 1))
end

return calls
