-- Makes answers, and sends them whole or with a network fault. Sending runs inside a request's coroutine.

local json = require "su.sim.json"
local native = require "su.native.sim"

local sleep = coroutine.yield

local ENDLESS_CHUNK = ("<p>There is more.</p>\n"):rep(10000)
local DRIPS = 20
local DRIP_SECONDS = 0.05
local BOMB_BYTES = 128 << 20

---@class su.sim.Answer
---@field status integer
---@field reason? string
---@field headers table<string, string|number>
---@field body string
---@field credits integer
---@field failed? boolean
---@field refusal? "refused"|"rejected"|"invalid" for an error that takes no slot: the count that it adds to
---@field toward_ban? boolean whether it counts toward a ban

---An error: its status and its text, or else the target's status.
---@class su.sim.ErrorRow
---@field [1]? integer
---@field [2]? string
---@field target? integer
---@field billed? boolean
---@field refusal? "refused"|"rejected"|"invalid"
---@field toward_ban? boolean
---@field [string] any what only its dialect reads

local answers = { MAX_BODY_BYTES = 256 << 20 }

---@param status integer
---@param content_type string
---@param body string
---@param credits? integer
---@return su.sim.Answer
function answers.new(status, content_type, body, credits)
  return { status = status, headers = { ["Content-Type"] = content_type }, body = body, credits = credits or 0 }
end

---@param value table
---@param credits? integer
---@return su.sim.Answer
function answers.json(value, credits)
  return answers.new(200, json.TYPE, json.encode(value), credits)
end

---@param row su.sim.ErrorRow
---@param content_type string
---@param body string
---@param price integer what it costs, if it is billed
---@return su.sim.Answer
function answers.failure(row, content_type, body, price)
  local answer = answers.new(row[1], content_type, body, row.billed and price or 0)
  answer.failed, answer.refusal, answer.toward_ban = true, row.refusal, row.toward_ban
  return answer
end

local ids = 0

---@return string # 32 hex digits
function answers.new_id()
  ids = ids + 1
  return ("%016x%016x"):format(os.time(), ids)
end

---@param responder su.sim.Responder
---@param answer su.sim.Answer
function answers.send(responder, answer)
  local bodiless = answer.status == 204 or answer.status == 304
  responder:reply(answer.status, answer.headers, bodiless and "" or answer.body, answer.reason)
end

---@type table<string, fun(responder: su.sim.Responder, answer: su.sim.Answer)>
local faults = {}
answers.faults = faults

---@param fault string?
---@return boolean # whether the answer still arrives whole
function answers.is_whole(fault)
  return fault == nil or fault == "drip"
end

function faults.reset(responder)
  responder:drop()
end

function faults.cut(responder, answer)
  answer.headers["Content-Length"] = math.max(#answer.body, 1)
  answer.headers.Connection = "close"
  answer.body = answer.body:sub(1, #answer.body // 2)
  answers.send(responder, answer)
end

function faults.endless(responder, answer)
  responder:start(answer.status, answer.headers)
  while not responder:abandoned() do
    if responder:unsent() < #ENDLESS_CHUNK then
      responder:write(ENDLESS_CHUNK)
      sleep(0.001)
    else
      sleep(0.01)
    end
  end
  responder:finish()
end

function faults.drip(responder, answer)
  responder:start(answer.status, answer.headers)
  for drip = 1, DRIPS do
    sleep(DRIP_SECONDS)
    responder:write(answer.body:sub(#answer.body * (drip - 1) // DRIPS + 1, #answer.body * drip // DRIPS))
  end
  responder:finish()
end

function faults.huge_headers(responder, answer)
  local padding = ("x"):rep(8192)
  for index = 1, 256 do answer.headers["X-Padding-" .. index] = padding end
  answers.send(responder, answer)
end

local bomb
function faults.bomb(responder, answer)
  bomb = bomb or native.compress((" "):rep(1024):rep(BOMB_BYTES // 1024), "gzip")
  answer.headers["Content-Encoding"] = "gzip"
  answer.body = bomb
  answers.send(responder, answer)
end

return answers
