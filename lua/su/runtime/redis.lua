--- Redis on the engine's thread: a command waits like a request, and blocks no host.
local core = require "su.core"
local events = require "su.runtime.events"
local native = require "su.native.redis"
local options = require "su.util.options"
local scheduler = require "su.runtime.scheduler"
local tasks = require "su.runtime.tasks"
local messages = require "su.util.messages"

local RETRY_SECONDS = 0.25
local DOWN = "cannot use %s (%s); keeping results until it is back"

--- Uses a gate's commands, and changes nothing.
local GATE_CHECK = [[
redis.call('TIME')
redis.call('GET', KEYS[1])
redis.call('SETRANGE', KEYS[1], 0, '')
redis.call('SET', KEYS[1], '', 'XX')
]]

--- Errors that pass by themselves, or when an operator acts.
local PASSING = {
  LOADING = true, BUSY = true, READONLY = true, MASTERDOWN = true, OOM = true, MISCONF = true,
  NOREPLICAS = true, TRYAGAIN = true, CLUSTERDOWN = true, UNBLOCKED = true,
}

--- What to do about the errors that turn a client away.
local ADVICE = {
  NOAUTH = "Set SU_REDIS_PASSWORD.",
  WRONGPASS = "Set SU_REDIS_PASSWORD.",
  NOPERM = "Grant the user ~su:* &su:* +@all -@dangerous",
  UNTRUSTED = "Use the name in its certificate, and set SU_REDIS_CACERT to the file of the authority that signed it.",
}

---@class su.RedisAddress
---@field host string
---@field port integer
---@field user? string
---@field password? string
---@field database integer
---@field tls boolean
---@field cacert? string
---@field job? string

---@class su.Redis
---@field address su.RedisAddress
---@field name string Fit to print.
---@field private engine su.Engine
---@field private handle lightuserdata
---@field private retrying integer Commands that have failed, and are being sent again.
---@field private reported? table<string, true> The codes of the errors that the user has been told of since then.
---@field private admitted? boolean Being turned away now is passing, as while a password or a certificate is changed.
local Redis = {}
Redis.__index = Redis

---@return string?
local function cacert()
  local path = os.getenv("SU_REDIS_CACERT") or ""
  if path == "" then
    return nil
  end
  local file, problem = io.open(path)
  if not file then
    options.misuse("cannot read SU_REDIS_CACERT: " .. problem)
  end
  ---@cast file -?
  file:close()
  return path
end

--- No message quotes the URL, which may hold a password.
---@param url string
---@return su.RedisAddress
function Redis.parse(url)
  local scheme, host, port, user, password, path, job =
    core.url_parts(url, "scheme", "host", "port", "user", "password", "path", "fragment")
  if scheme ~= "redis" and scheme ~= "rediss" or not host or not (path or "/"):find("^/%d*$") then
    options.misuse("a Redis address looks like redis://[user:password@]host[:port][/database], or rediss:// for TLS")
  end
  return {
    host = host:match("^%[(.*)%]$") or host,
    port = tonumber(port) or 6379,
    user = user ~= "" and user or nil,
    password = password or os.getenv("SU_REDIS_PASSWORD") or os.getenv("REDISCLI_AUTH"),
    database = tonumber((path or ""):sub(2)) or 0,
    tls = scheme == "rediss",
    cacert = scheme == "rediss" and cacert() or nil,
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
  return setmetatable({ address = address, name = name, retrying = 0, engine = engine, handle = handle }, Redis)
end

---@param words any[]
---@return string[]
local function as_strings(words)
  for index, word in ipairs(words) do
    words[index] = type(word) == "number" and ("%.14g"):format(word) or word
  end
  return words
end

---@param problem string
---@return boolean
local function is_denied_in_script(problem)
  return (problem:find("ACL failure") or problem:find("user executing the script")) ~= nil
end

--- An error's code. One from inside a script may have lost it, or have it after a prefix.
---@param problem string
---@return string? code Nil if Redis was not reached.
local function code_of(problem)
  if is_denied_in_script(problem) then
    return "NOPERM"
  end
  local code = problem:match("^ERR .-: %-(%u%u%u+) ") or problem:match("^(%u%u%u+) ")
  return code ~= "SSL" and code ~= "TLS" and code or nil -- those two begin some of libcurl's messages
end

---@private
---@param problem string
---@return boolean
function Redis:is_lasting(problem)
  local code = code_of(problem)
  if not code or PASSING[code] or problem:find("max number of clients") then
    return false
  end
  -- A script that was stopped halfway is not safe to repeat.
  return not (self.admitted and ADVICE[code]) or is_denied_in_script(problem)
end

---@param problem string
---@return string
local function with_advice(problem)
  local advice = ADVICE[code_of(problem)]
  local text = messages.printable(problem)
  return advice and ("%s. %s"):format(text:gsub("%.$", ""), advice) or text
end

--- Tells of an outage's first failure, and of each new error that Redis gives: a closed connection may hide its cause.
---@private
---@param problem string
function Redis:report_down(problem)
  local code, is_first = code_of(problem), self.retrying == 0
  local reported = not is_first and self.reported or {}
  if is_first or code and not reported[code] then
    scheduler.report(DOWN:format(self.name, with_advice(problem)))
  end
  self.reported, reported[code or ""] = reported, true
end

--- Sends a command, again and again while Redis is away if `patient`, so it must be safe to repeat.
---@param words any[]
---@param patient boolean
---@param answered fun(reply: any, problem?: string, lasting?: boolean) Must not yield.
function Redis:send(words, patient, answered)
  local listener, has_failed = {}, false
  local function attempt()
    native.send(self.engine, self.handle, events.expect(listener), words)
  end
  function listener.notify(_, reply, problem)
    events.forget(listener)
    local lasting = problem ~= nil and self:is_lasting(problem)
    if problem and patient and not lasting then
      self:report_down(problem)
      self.retrying = self.retrying + (has_failed and 0 or 1)
      has_failed = true
      events.after(RETRY_SECONDS, attempt)
      return
    end
    -- Only what had failed shows that it is back: a replica still answers reads.
    self.retrying = self.retrying - (has_failed and 1 or 0)
    if has_failed and self.retrying == 0 and not problem then
      scheduler.report(self.name .. " is back")
    end
    answered(reply, problem and ("%s: %s"):format(self.name, with_advice(problem)), lasting)
  end
  as_strings(words)
  attempt()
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

--- Raises if Redis turns a gate away, as for a wrong password. One that is merely down is waited for later.
function Redis:check_access()
  local _, problem, lasting = self:ask({ "EVAL", GATE_CHECK, 1, "su:gate" }, false)
  if lasting then
    options.misuse(problem --[[@as string]])
  end
end

--- Waits until Redis is there, and raises if it turns this command away, as for a wrong password.
---@param words any[]
function Redis:await_access(words)
  local _, problem = self:ask(words, true)
  if problem then
    options.misuse(problem)
  end
  self.admitted = true
end

--- Repeats a command on the engine's thread, however busy the script is. No words end that.
---@param seconds number
---@param words any[]
function Redis:heartbeat(seconds, words)
  native.heartbeat(self.engine, self.handle, seconds, as_strings(words))
end

return Redis
