--- A stand-in for a provider's API, on loopback and in this process. It replies as each check tells it to.
local Client = require "su.client"
local Run = require "su.runtime.run"
local json = require "su.json"
local native = require "su.native.sim"
local options = require "su.util.options"
local tasks = require "su.runtime.tasks"
local url = require "su.sim.url"

local TICK_SECONDS = 0.001

---@class su.contract.Call: su.sim.Request
---@field params table From the query, or from a JSON body.

---@class su.contract.Api
---@field source su.Provider
---@field url string
---@field key string That of the latest client.
---@field calls su.contract.Call[] Those that it has made.
---@field private reply fun(call: su.contract.Call): su.contract.Reply
---@field private clients integer
local Api = {}
Api.__index = Api

--- Each client has a key of its own, so that no reply closes the account for the next.
---@param reply su.contract.Reply|fun(call: su.contract.Call): su.contract.Reply
---@param given? su.ClientOptions
---@return su.Client
function Api:client(reply, given)
  self.clients, self.calls = self.clients + 1, {}
  self.key = ("contract-key-%04d"):format(self.clients)
  self.reply = type(reply) == "function" and reply or function()
    return reply
  end
  local own = { provider = self.source, key = self.key, base_url = self.url, gate = "process", retry = false }
  return Client.new(Run.new(), options.merge(own, given))
end

---@package
---@param responder su.sim.Responder
---@param request su.sim.Request
function Api:serve(responder, request)
  ---@cast request su.contract.Call
  request.params = url.params(request.query)
  if self.source.endpoints.fetch.params_in_body and request.body ~= "" then
    request.params = options.merge(request.params, json.decode(request.body))
  end
  table.insert(self.calls, request)
  local reply = self.reply(request)
  responder:reply(reply.status, reply.headers, reply.body)
end

--- Serves for as long as `work` runs, and raises what that raises.
---@param source su.Provider
---@param work fun(api: su.contract.Api)
---@return boolean finished False after a Ctrl-C.
function Api.serve_during(source, work)
  local server, port = native.listen(0)
  assert(server, port)
  local self = setmetatable({ source = source, url = "http://127.0.0.1:" .. port, clients = 0 }, Api)
  local ending
  tasks.spawn(function()
    ending = { pcall(work, self) }
  end)
  local function tick()
    tasks.tick()
    if ending then
      error(ending) -- the one way out of the server's loop
    end
    server:after(TICK_SECONDS, tick)
  end
  server:after(0, tick)
  local is_interrupted, problem = pcall(server.run, server, function(...)
    self:serve(...)
  end)
  if not is_interrupted and not (ending and ending[1]) then
    error(ending and ending[2] or problem, 0)
  end
  return not is_interrupted
end

return Api
