-- The sites themselves, reached with no API: by a name under .localhost, or with the simulator as an HTTP proxy.

local answers = require "su.sim.answers"
local calls = require "su.sim.calls"
local dialects = require "su.sim.dialects"
local native = require "su.native.sim"
local sites = require "su.sim.sites"
local steering = require "su.sim.steering"
local url = require "su.sim.url"
local web = require "su.sim.web"

local sleep = coroutine.yield

local direct = {}

---@param request su.sim.Request
---@param port integer the simulator's own
---@return su.sim.Url? # nil for a request that is meant for the simulator itself
function direct.target(request, port)
  if request.uri:find("^/") then
    local host = request.headers.host or ""
    return host:lower():find("%.localhost:?%d*$") and url.parse("http://" .. host .. request.uri) or nil
  end
  local target = url.parse(request.uri)
  local origin = target and target.origin
  if origin == "http://127.0.0.1:" .. port or origin == "http://localhost:" .. port then return nil end
  return target
end

local KEY_NAMES = {}
for _, dialect in ipairs(dialects.ALL) do
  for _, name in ipairs(dialect.key_names or {}) do KEY_NAMES[#KEY_NAMES + 1] = name end
end

local function carries_key(call, key)
  for _, name in ipairs(KEY_NAMES) do
    if call.headers[name] or call.params[name] then return true end
  end
  local texts = { call.uri, native.unescape(call.uri), call.body }
  for _, value in pairs(call.headers) do texts[#texts + 1] = value end
  return table.concat(texts, "\n"):find(key, 1, true)
end

local function choose_refusal(account, call)
  local steered = call.steering
  if steered.error == "blocked" or steered.country or calls.is_always_blocked(account.settings, call) then
    return "error"
  end
  return sites.refusal(call)
end

---@param account su.sim.Account
---@param call su.sim.Call
---@return su.sim.Answer
local function visit(account, call)
  local traffic, name = account.traffic, call.target.site
  calls.find_site(account, call)
  calls.count_attempt(account, call)
  if call.target.path == "/robots.txt" then
    traffic:count_robots_request(name)
  else
    calls.reach_site(account, call, "direct")
    call.refusal = choose_refusal(account, call)
  end
  traffic:add_direct_in_flight(name, 1)
  sleep(calls.latency(account.settings, call))
  traffic:add_direct_in_flight(name, -1)

  if call.steering.redirect and not call.refusal then
    local redirect = answers.new(302, "text/plain", "")
    redirect.headers.Location = call.steering.redirect
    return redirect
  end
  local page = web.fetch(call, account.settings)
  local answer = answers.new(page.status, page.type, page.body)
  for header, value in pairs(page.headers or {}) do answer.headers[header] = value end
  return answer
end

---@param account su.sim.Account
---@param responder su.sim.Responder
---@param request su.sim.Request
---@param target su.sim.Url
function direct.serve(account, responder, request, target)
  local call = request --[[@as su.sim.Call]]
  call.at, call.params, call.target, call.subject = native.unix_time(), url.params(call.query), target, target.text
  account.direct_log:add(call)
  account:count("direct_requests")
  if not call.reused then account:count("connections") end
  if carries_key(call, account.settings.key) then account:count("direct_with_key") end

  local steered, problem = steering.read(call.subject)
  if not steered or not web.resolves(target) then
    call.status = steered and 502 or 400
    return answers.send(responder, answers.new(call.status, "text/plain", problem or "no such site"))
  end
  call.steering = steered
  local answer = visit(account, call)
  local fault = answers.faults[steered.error] and steered.error or nil
  if call.found_page and answers.is_whole(fault) and not responder:abandoned() then
    account.traffic:count_answer(call, 0, true)
  end
  call.status = fault == "reset" and 0 or answer.status
  local send = answers.faults[fault] or answers.send
  send(responder, answer)
end

return direct
