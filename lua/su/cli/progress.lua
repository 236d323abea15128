--- Shows how a run is going: a live line on a terminal, a plain one now and then elsewhere.
local Account = require "su.request.account"
local Job = require "su.job.job"
local core = require "su.core"
local events = require "su.runtime.events"
local messages = require "su.util.messages"
local native = require "su.native.os"
local scheduler = require "su.runtime.scheduler"
local counters = require "su.request.counters"

local SAMPLE_SECONDS, PLAIN_SECONDS, RATE_SECONDS, MOST_SAMPLES = 0.25, 5, 10, 1000

---@alias su.Sample { at: number, in_flight: integer, limit: integer, done: integer, credits: number }

---@class su.Progress
---@field private run su.Run
---@field started number
---@field seconds? number Once it has stopped.
---@field samples su.Sample[] Thinned as the run grows.
---@field private recent su.Sample[]
---@field private stride integer
---@field private count integer
---@field private quiet? boolean
---@field private to_file? boolean
---@field private shown_at number
---@field private on_screen? boolean
---@field private timer? su.Timer
local Progress = {}
Progress.__index = Progress

---@param only_paid? boolean
---@return integer in_flight
---@return integer limit
function Progress.slots(only_paid)
  local in_flight, limit = 0, 0
  for _, account in pairs(Account.all) do
    if not (only_paid and account.is_free) then
      local state = account:snapshot()
      in_flight, limit = in_flight + state.in_flight, limit + state.limit
    end
  end
  return in_flight, limit
end

---@param pause su.Pause
---@return string
local function cause(pause)
  return pause.status and ("%s, HTTP %d"):format(pause.kind, pause.status)
    or ("%s: %s"):format(pause.kind, messages.shorten(pause.message or "no answer", 60))
end

--- What queued requests are waiting for, if it is a pause.
---@return string?
function Progress.waiting_for()
  local first, count = nil, 0
  for _, account in pairs(Account.all) do
    local state = account:snapshot()
    if state.pause and state.queued + state.in_flight > 0 then
      return messages.printable(("the API (%s)"):format(cause(state.pause)))
    end
    for name, site in pairs(state.queued > 0 and account.sites or {}) do
      if site.pause then
        count = count + 1
        first = first and first.name < name and first or site
      end
    end
  end
  local others = count > 1 and (" and %d more"):format(count - 1) or ""
  local text = first and ("%s (%s)%s"):format(messages.shorten(first.name, 60), cause(first.pause), others)
  return text and messages.printable(text)
end

---@param seconds number
---@return string
function Progress.duration(seconds)
  if seconds < 60 then
    return ("%.1f s"):format(seconds)
  end
  local minutes = math.floor(seconds / 60)
  if minutes < 60 then
    return ("%d min %d s"):format(minutes, math.floor(seconds % 60))
  end
  return ("%d h %d min"):format(math.floor(minutes / 60), minutes % 60)
end

---@private
---@param sample su.Sample
---@return string
function Progress:line(sample)
  local first = self.recent[1]
  local rate = (sample.done - first.done) / math.max(sample.at - first.at, SAMPLE_SECONDS)
  local left
  for crawl in pairs(Job.running_crawls(self.run)) do
    local own = crawl:pages_left()
    left = own and own + (left or 0) or left
  end
  local waiting_for = Progress.waiting_for()
  if waiting_for then
    return ("%d done, %d failed, %d/%d slots, waiting for %s"):format(
      counters.total.pages, counters.total.failed, sample.in_flight, sample.limit, waiting_for)
  end
  return ("%d done, %d failed, %d/%d slots, %.1f/s, %.14g credits%s"):format(
    counters.total.pages, counters.total.failed, sample.in_flight, sample.limit, rate, sample.credits,
    left and rate > 0 and ", " .. Progress.duration(left / rate) .. " left" or "")
end

function Progress:erase()
  if self.on_screen then
    self.on_screen = false
    io.stderr:write("\r\27[K")
  end
end

---@private
---@param sample su.Sample
function Progress:show(sample)
  -- Where records go to the same terminal, a live line would run into them.
  local width = (self.to_file or not native.terminal_width(io.stdout)) and native.terminal_width(io.stderr)
  if width then
    self.on_screen = true
    io.stderr:write("\r", self:line(sample):sub(1, width - 1), "\27[K\r")
  elseif sample.at - self.shown_at >= PLAIN_SECONDS then
    self.shown_at = sample.at
    io.stderr:write(self:line(sample), "\n")
  end
end

---@private
---@return su.Sample
function Progress:sample()
  local in_flight, limit = Progress.slots(true)
  if limit == 0 then
    in_flight, limit = Progress.slots()
  end
  local total = counters.total
  local at = core.now() - self.started
  local sample =
    { at = at, in_flight = in_flight, limit = limit, done = total.pages + total.failed, credits = total.credits }
  table.insert(self.recent, sample)
  if #self.recent > RATE_SECONDS / SAMPLE_SECONDS then
    table.remove(self.recent, 1)
  end
  if self.count % self.stride == 0 or self.seconds then
    table.insert(self.samples, sample)
  end
  self.count = self.count + 1
  if #self.samples > MOST_SAMPLES then
    local thinned = {}
    for index = 1, #self.samples, 2 do
      thinned[#thinned + 1] = self.samples[index]
    end
    self.samples = thinned
    self.stride = self.stride * 2
  end
  return sample
end

---@private
function Progress:tick()
  local before = self.recent[#self.recent]
  local sample = self:sample()
  local active = before and (sample.in_flight > 0 or sample.done ~= before.done or Progress.waiting_for())
  if active and not self.quiet then
    self:show(sample)
  end
  -- A script that only sleeps is left in peace.
  local pause = (active or sample.done == 0 and sample.at < PLAIN_SECONDS) and SAMPLE_SECONDS or 4 * SAMPLE_SECONDS
  self.timer = events.after(pause, function()
    self:tick()
  end, true)
end

---@param run su.Run
---@param quiet? boolean
---@param to_file? boolean
---@return su.Progress
function Progress.start(run, quiet, to_file)
  local self = setmetatable({
    run = run,
    started = core.now(),
    samples = {},
    recent = {},
    stride = 1,
    count = 0,
    shown_at = 0,
    quiet = quiet,
    to_file = to_file,
  }, Progress)
  scheduler.attach {
    report = function(message)
      self:erase()
      io.stderr:write("su-lua: ", message, "\n")
    end,
  }
  self:tick()
  return self
end

function Progress:stop()
  events.cancel(self.timer)
  self.seconds = core.now() - self.started
  self:sample()
  self:erase()
end

return Progress
