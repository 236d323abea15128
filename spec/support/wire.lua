-- The simulator as a process of its own, and raw requests to it over loopback sockets.
local assert = require "luassert"
local cjson = require "cjson"
local socket = require "socket"
local system = require "spec.support.system"
local escape = require("socket.url").escape

local KEY = "sim-key-0000"

local wire = { KEY = KEY, PAGE = "http://any.test/page" }

-- Returns what the command printed, and its exit code.
local function shell(command)
  local pipe = assert(io.popen("{ " .. command .. "; } 2>&1; echo $?"))
  local output, code = pipe:read("*a"):match("^(.-)(%d+)\n$")
  pipe:close()
  return output, tonumber(code)
end

local function query(params)
  local parts = {}
  for name, value in pairs(params) do parts[#parts + 1] = name .. "=" .. escape(tostring(value)) end
  return table.concat(parts, "&")
end

local function with(params, name, value)
  local copy = { [name] = value }
  for key, given in pairs(params or {}) do copy[key] = given end
  return copy
end

-- Returns nil if the connection closes first. Leaves a chunked body unread.
local function receive(connection)
  local line = connection:receive()
  if not line then return nil end
  local answer = { status = tonumber(line:match(" (%d+)")), headers = {} }
  for header in function() return connection:receive():match(".+") end do
    local name, value = header:match("^(.-): (.*)")
    answer.headers[name:lower()] = value
  end
  local length = tonumber(answer.headers["content-length"]) or 0
  answer.body = length == 0 and "" or connection:receive(length)
  answer.json = length > 0 and answer.body and answer.headers["content-type"]:find("json")
    and cjson.decode(answer.body)
  return answer
end

local Sim = {}
Sim.__index = Sim

local running = {}

local function start(flags, environment)
  local output = os.tmpname()
  local command = "%s %s sim --port 0 --until-stdin-closes --latency 0 %s > %s"
  local sim = setmetatable({ connections = {} }, Sim)
  sim.stdin = assert(io.popen(command:format(environment or "", system.bin, flags or "", output), "w"))
  running[#running + 1] = sim
  sim.port = system.eventually(function()
    return system.read(output):match("^listening on http://127%.0%.0%.1:(%d+)\n$")
  end)
  sim.url = "http://127.0.0.1:" .. sim.port
  os.remove(output)
  return sim
end

function Sim:connect()
  local connection = assert(socket.connect("127.0.0.1", self.port))
  connection:settimeout(15)
  self.connections[#self.connections + 1] = connection
  return connection
end

function Sim:send(request, connection)
  connection = connection or self:connect()
  local body = request.body or ""
  assert(connection:send(("%s HTTP/1.1\r\nHost: 127.0.0.1:%s\r\n%sContent-Length: %d\r\n\r\n"):format(
    request[1], self.port, request.header and request.header .. "\r\n" or "", #body) .. body))
  return connection
end

function Sim:ask(request)
  local connection = self:send(request)
  local answer = receive(connection)
  connection:close()
  return answer
end

-- Follows a link that an answer gave.
function Sim:follow(link)
  assert.equal(self.url, link:sub(1, #self.url))
  return self:ask { "GET " .. link:sub(#self.url + 1) }
end

function Sim:stats() return self:ask({ "GET /_sim/stats" }).json end
function Sim:log() return self:ask({ "GET /_sim/log" }).json end

function Sim:config(changes)
  assert.equal(200, self:ask({ "POST /_sim/config", body = cjson.encode(changes) }).status)
end

function Sim:await(name, count)
  system.eventually(function() return self:stats()[name] == count end)
end

function Sim:counted(expected)
  local stats, actual = self:stats(), {}
  for name in pairs(expected) do actual[name] = stats[name] end
  assert.same(expected, actual)
end

-- `statuses` holds, by status, the name of every error of that dialect.
function Sim:has_errors(dialect, statuses)
  self:config { ban_after = 0 }
  local expected, actual, connection = {}, {}, self:connect()
  for status, names in pairs(statuses) do
    for name in names:gmatch("%S+") do expected[name] = status end
  end
  for _, name in ipairs(self:ask({ "GET /_sim/errors" }).json[dialect]) do
    local answer = receive(self:send(wire[dialect](wire.PAGE .. "?sim_error=" .. name), connection))
    assert.not_matches("no error named", answer.body)
    actual[name] = answer.status
  end
  assert.same(expected, actual)
end

function wire.stop_all()
  while running[1] do
    local last = table.remove(running)
    for _, connection in ipairs(last.connections) do connection:close() end
    assert(last.stdin:close())
  end
end

-- Requests, one function for each dialect

function wire.scrapeunblocker_call(path, params, key)
  return { "POST " .. path .. "?" .. query(params), header = "X-ScrapeUnblocker-Key: " .. (key or KEY) }
end

function wire.scrapeunblocker(url, params, key)
  return wire.scrapeunblocker_call("/getPageSource", with(params, "url", url), key)
end

local function with_key_in_query(path, key_param)
  return function(url, params, key)
    return { "GET " .. path .. "?" .. query(with(with(params, "url", url), key_param, key or KEY)) }
  end
end

wire.zenrows = with_key_in_query("/v1/", "apikey")
wire.scrapingbee = with_key_in_query("/scrapingbee/api/v1/", "api_key")
wire.scraperapi = with_key_in_query("/scraperapi/", "api_key")
wire.scrapfly = with_key_in_query("/scrapfly/scrape", "key")

-- The same request with another method, and with a header or a body.
function wire.as(method, request, parts)
  return with(parts, 1, (request[1]:gsub("^%u+", method)))
end

wire.start, wire.shell, wire.receive, wire.with = start, shell, receive, with

return wire
