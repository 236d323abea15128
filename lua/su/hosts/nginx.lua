--- nginx and OpenResty. Each waiter has a semaphore, and one timer for each worker, the pump, reads a socket that the
--- engine rings.
local core = require "su.core"
local events = require "su.runtime.events"
local scheduler = require "su.runtime.scheduler"

local ngx = rawget(_G, "ngx")

local CAN_WAIT = {
  rewrite = true, server_rewrite = true, access = true, content = true, timer = true, preread = true,
  ssl_cert = true, ssl_session_fetch = true, ssl_client_hello = true,
}

--- A timer's memory is freed only when it ends, so the pump hands over to a new one now and then.
local STEPS_PER_PUMP = 20000
local SWEEP_SECONDS, LINGER_SECONDS, UNPUMPED_SECONDS = 0.1, 1, 0.005

--- Who waits, by semaphore, with what to call if it is killed.
---@type table<table, fun()>
local waiters = {}
local pumping, pump_due, swept_at = false, 0, 0

--- ngx.thread.kill and a client's abort run no clean-up. What shows them is a semaphore that nobody waits on.
local function sweep()
  swept_at = core.now()
  for semaphore, abandon in pairs(waiters) do
    if semaphore:count() >= 0 then
      abandon()
    end
  end
end

---@return table socket
local function connect()
  local engine, socket = events.engine(), ngx.socket.tcp()
  local path = assert(core.relay_listen(engine))
  local connected, problem = socket:connect("unix:" .. path)
  assert(core.relay_accept(engine, path) and connected, problem)
  return socket
end

--- Returns once nothing has waited for a while, so that an idle worker has no timer and can shut down.
local function pump()
  local socket, busy_at = connect(), core.now()
  for _ = 1, STEPS_PER_PUMP do
    scheduler.step()
    local now = core.now()
    if now - swept_at > SWEEP_SECONDS then
      sweep()
    end
    if next(waiters) then
      busy_at = now
    elseif now - busy_at > LINGER_SECONDS or ngx.worker.exiting() then
      break
    end
    -- A cosocket logs its time-outs as errors, so the engine's alarm does the timing.
    local alarm = events.after(SWEEP_SECONDS, function() end, true)
    assert(socket:receiveany(4096))
    events.cancel(alarm)
  end
  socket:close()
end

local start_pump

local function run_pump()
  if pumping then
    return
  end
  pumping = true
  local fine, problem = pcall(pump)
  pumping, pump_due = false, fine and 0 or core.now() + LINGER_SECONDS
  if not fine then
    ngx.log(ngx.ERR, "su-lua: the pump failed, so requests wake a little late: ", problem)
  elseif next(waiters) then
    start_pump()
  end
end

function start_pump()
  if not pumping and core.now() >= pump_due then
    pump_due = core.now() + LINGER_SECONDS
    ngx.timer.at(0, run_pump)
  end
end

---@type su.Host
local host = {}

function host.check()
  local phase = ngx.get_phase()
  if not CAN_WAIT[phase] then
    error(("su: a request cannot wait in nginx's %s phase; make it in a handler or from ngx.timer.at"):format(phase), 0)
  elseif not core.can_yield() then
    error("su: in nginx a request cannot wait inside require or a callback from C, such as gsub's", 0)
  end
end

function host.waiter(abandon)
  local semaphore = require("ngx.semaphore").new()
  local function wait()
    -- With all timers taken the pump never starts, and nginx does not say so. Then the waiters do its work.
    repeat
      start_pump()
      waiters[semaphore] = abandon
      local woken = semaphore:wait(pumping and LINGER_SECONDS or UNPUMPED_SECONDS)
      waiters[semaphore] = nil
      if not woken and not pumping then
        scheduler.step()
      end
    until woken
  end
  return wait, function()
    waiters[semaphore] = nil
    semaphore:post()
  end
end

function host.spawn(body)
  host.check()
  ngx.thread.spawn(body)
end

function host.report(message)
  ngx.log(ngx.ERR, "su-lua: ", message)
end

---@return su.Host
return function()
  return host
end
