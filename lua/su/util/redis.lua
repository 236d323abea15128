--- Redis on the engine's thread: a command waits like a request, and blocks no host.
local core = require "su.core"
local events = require "su.runtime.events"
local native = require "su.native.redis"
local options = require "su.util.options"
local scheduler = require "su.runtime.scheduler"
local tasks = require "su.runtime.tasks"
local messages = require "su.util.messages"

local RETRY_SECONDS = 0.25

--- Errors that pass by themselves, or when an operator acts.
local PASSING = { LOADING = true, BUSY = true, READONLY = true, MASTERDOWN = true, OOM = true, MISCONF = true }

---@class su.RedisAddress
---@field host string
---@field port integer
---@field user? string
---@field password? string
---@field database integer
---@field job? string

---@class su.Redis
---@field address su.RedisAddress
---@field name string Fit to print.
---@field outages integer
---@field private engine su.Engine
---@field private handle lightuserdata
---@field private down? boolean
local Redis = {}
Redis.__index = Redis

--- No message quotes the URL, which may hold a password.
---@param url string
---@return su.RedisAddress
function Redis.parse(url)
  local scheme, host, port, user, password, path, job =
    core.url_parts(url, "scheme", "host", "port", "user", "password", "path", "fragment")
  if scheme == "rediss" then
    options.misuse("Redis over TLS (rediss://) is not supported; use a tunnel or a private network")
  elseif scheme ~= "redis" or not host or not (path or "/"):find("^/%d*$") then
    options.misuse("a Redis address looks like redis://[user:password@]host[:port][/database]")
  end
  return {
    host = host:match("^%[(.*)%]$") or host,
    port = tonumber(port) or 6379,
    user = user ~= "" and user or nil,
    password = password or os.getenv("SU_REDIS_PASSWORD") or os.getenv("REDISCLI_AUTH"),
    database = tonumber((path or ""):sub(2)) or 0,
    job = job,
  }
end

Redis.gate_backend = native.gate_backend

---@param url string
---@return su.Redis
function Redis.connect(url)
  local address = Redis.parse(url)
  local engine = events.engine()
  local name = messages.printable(("Redis at %s:%d"):format(address.host, address.port))
  local handle = native.connect(engine, address)
  return setmetatable({ address = address, name = name, outages = 0, engine = engine, handle = handle }, Redis)
end

---@param words any[]
---@return string[]
local function as_strings(words)
  for index, word in ipairs(words) do
    words[index] = type(word) == "number" and ("%.14g"):format(word) or word
  end
  return words
end

---@private
---@param down boolean
---@param problem? string
function Redis:set_down(down, problem)
  if down and not self.down then
    scheduler.report(
      ("cannot use %s (%s); keeping results until it is back"):format(self.name, messages.printable(problem))
    )
  elseif self.down and not down then
    scheduler.report(self.name .. " is back")
  end
  self.down = down
  if down then
    self.outages = self.outages + 1
  end
end

--- Sends a command, again and again while Redis is away if `patient`, so it must be safe to repeat.
---@param words any[]
---@param patient boolean
---@param answered fun(reply: any, problem?: string, lasting?: boolean) Must not yield.
function Redis:send(words, patient, answered)
  local listener = {}
  function listener.notify(_, reply, problem)
    events.forget(listener)
    local code = problem and problem:match("^(%u%u+) ")
    local lasting = code ~= nil and not PASSING[code] and not problem:find("max number of clients")
    if patient then
      self:set_down(problem ~= nil and not lasting, problem)
    end
    if problem and patient and not lasting then
      events.after(RETRY_SECONDS, function()
        self:send(words, patient, answered)
      end)
    else
      local hint = (code == "NOAUTH" or code == "WRONGPASS") and " Set SU_REDIS_PASSWORD." or ""
      answered(reply, problem and ("%s: %s%s"):format(self.name, messages.printable(problem), hint), lasting)
    end
  end
  native.send(self.engine, self.handle, events.expect(listener), as_strings(words))
end

--- Waits for the reply.
---@param words any[]
---@param patient boolean
---@return any reply
---@return string? problem
---@return boolean? lasting
function Redis:ask(words, patient)
  tasks.check()
  local condition = {}
  self:send(words, patient, scheduler.waker(condition))
  repeat
    tasks.park(condition)
  until condition.values
  return condition.values[1], condition.values[2], condition.values[3]
end

--- Raises if Redis turns us away, as for a wrong password. One that is merely down is waited for later.
function Redis:check_access()
  local _, problem, lasting = self:ask({ "PING" }, false)
  if lasting then
    options.misuse(problem --[[@as string]])
  end
end

--- Repeats a command on the engine's thread, however busy the script is. No words end that.
---@param seconds number
---@param words any[]
function Redis:heartbeat(seconds, words)
  native.heartbeat(self.engine, self.handle, seconds, as_strings(words))
end

return Redis
