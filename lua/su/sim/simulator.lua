-- The simulator: one account, served on loopback in each provider's dialect, and the sites.
-- It shares no code with the client, whose independent check it is. Needs Lua 5.4.

local Account = require "su.sim.account"
local Outage = require "su.sim.outage"
local control = require "su.sim.control"
local dialects = require "su.sim.dialects"
local direct = require "su.sim.direct"
local gateway = require "su.sim.gateway"
local native = require "su.native.sim"
local settings = require "su.sim.settings"

---@class su.sim.Simulator
---@field url string
---@field private port integer
---@field settings su.sim.Settings
---@field private account su.sim.Account
---@field private server su.sim.Server
local Simulator = {}
Simulator.__index = Simulator

---@private
---@param responder su.sim.Responder
---@param request su.sim.Request
function Simulator:serve(responder, request)
  local account = self.account
  local target = direct.target(request, self.port)
  local folder = request.path:match("^/([^/]*)")
  if target then
    direct.serve(account, responder, request, target)
  elseif folder == "_sim" then
    control.serve(account, responder, request)
  else
    gateway.serve(account, responder, request, dialects.at(folder))
  end
end

---Serves until Ctrl-C, or else until standard input ends.
---@param until_stdin_closes? boolean
---@return boolean? interrupted
function Simulator:run(until_stdin_closes)
  math.randomseed(self.settings.seed)
  -- Each request is a coroutine, which sleeps by yielding a number of seconds.
  return self.server:run(function(responder, request)
    local resume = coroutine.wrap(self.serve)
    local function step()
      local seconds = resume(self, responder, request)
      if seconds then self.server:after(seconds, step) end
    end
    step()
  end, until_stdin_closes)
end

local sim = {}

---@param options table<string, any> any of su.sim.Settings
---@return su.sim.Simulator?
---@return string? problem
function sim.listen(options)
  local chosen, problem = settings.new(options)
  if not chosen then return nil, problem end
  local server, port_or_reason = native.listen(chosen.port)
  if not server then return nil, ("cannot listen on port %d: %s"):format(chosen.port, port_or_reason) end
  local outage = Outage.new(server)
  if chosen.outage then outage:schedule(chosen) end
  local simulator = {
    url = "http://127.0.0.1:" .. port_or_reason, port = port_or_reason,
    settings = chosen, account = Account.new(chosen, outage), server = server,
  }
  return setmetatable(simulator, Simulator), nil
end

return sim
