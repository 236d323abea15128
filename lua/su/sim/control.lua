-- The endpoints under /_sim/, which read and steer the simulator itself.

local dialects = require "su.sim.dialects"
local json = require "su.sim.json"
local settings = require "su.sim.settings"

local HELP = "GET stats, sites, log, direct_log or errors; POST config or reset"

---@type table<string, fun(account: su.sim.Account, body: string): any, string?>
local ENDPOINTS = {}

ENDPOINTS["GET /_sim/stats"] = function(account)
  return account:stats()
end

ENDPOINTS["GET /_sim/sites"] = function(account)
  return account.traffic:by_site()
end

ENDPOINTS["GET /_sim/log"] = function(account)
  return account.log:entries()
end

ENDPOINTS["GET /_sim/direct_log"] = function(account)
  return account.direct_log:entries()
end

ENDPOINTS["GET /_sim/errors"] = function()
  local by_dialect = {}
  for _, dialect in ipairs(dialects.ALL) do
    local names = {}
    for name in pairs(dialect.errors) do names[#names + 1] = name end
    table.sort(names)
    by_dialect[dialect.name] = names
  end
  return by_dialect
end

ENDPOINTS["POST /_sim/config"] = function(account, body)
  local changes = json.decode_object(body)
  if not changes then return nil, "the body must be a JSON object" end
  account:meter()
  local changed, problem = settings.change(account.settings, changes)
  if not changed then return nil, problem end
  if changes.outage ~= nil then account.outage:schedule(account.settings) end
  return { ok = true }
end

ENDPOINTS["POST /_sim/reset"] = function(account)
  account:reset()
  return { ok = true }
end

local control = {}

---@param account su.sim.Account
---@param responder su.sim.Responder
---@param request su.sim.Request
function control.serve(account, responder, request)
  local function reply(status, value)
    responder:reply(status, { ["Content-Type"] = json.TYPE }, json.encode(value) .. "\n")
  end
  local endpoint = ENDPOINTS[request.method .. " " .. request.path]
  if not endpoint then return reply(404, { error = HELP }) end
  local result, problem = endpoint(account, request.body)
  if not result then return reply(400, { error = problem }) end
  reply(200, result)
end

return control
