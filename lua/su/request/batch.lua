--- Requests that one reader waits for together. `fetch` is a batch of one; `each` and a crawl keep theirs topped up.
local Account = require "su.request.account"
local Queue = require "su.util.queue"
local Request = require "su.request.request"
local scheduler = require "su.runtime.scheduler"
local tasks = require "su.runtime.tasks"

--- Beyond this many requests in back-off, for each slot, no new ones start.
local BACKING_OFF_PER_SLOT, FEWEST_BACKING_OFF = 10, 1000

--- Queued requests become unread pages when the reader falls behind, so with large pages fewer are queued.
local QUEUED_BYTES = 8 * 2 ^ 20
local FIRST_PAGE_BYTES, NEW_PAGE_WEIGHT = 2 ^ 16, 1 / 16

---@class su.Batch: su.Condition
---@field client su.Client
---@field size integer Requests that have not been read yet.
---@field closed? boolean
---@field private requests table<su.Request, "busy"|"ready"|"backing_off">
---@field private backing_off integer
---@field page_bytes number A running mean.
---@field private ready su.Queue
---@field private account? su.Account
local Batch = {}
Batch.__index = Batch

---@param client su.Client
---@return su.Batch
function Batch.new(client)
  tasks.check()
  return setmetatable({
    client = client,
    size = 0,
    backing_off = 0,
    page_bytes = FIRST_PAGE_BYTES,
    requests = {},
    ready = Queue.new(),
  }, Batch)
end

---@param template su.Template
---@param subject? string
---@param ref? su.KeptRef
---@param tag? any
function Batch:add(template, subject, ref, tag)
  local request = Request.new(self, template, subject, ref, tag)
  self.requests[request] = "busy"
  self.size = self.size + 1
  request:start()
end

--- For a request: something has happened to it.
---@param request su.Request
function Batch:mark_ready(request)
  if self.requests[request] == "busy" then
    self.requests[request] = "ready"
    self.ready:push(request)
    scheduler.wake(self)
  end
end

--- For a request: it starts or stops backing off.
---@param request su.Request
---@param backing_off boolean
function Batch:set_backing_off(request, backing_off)
  self.requests[request] = backing_off and "backing_off" or "busy"
  self.backing_off = self.backing_off + (backing_off and 1 or -1)
end

--- How many more requests keep the gate fed: one for each slot, and half as many waiting. Results that have
--- not been read count too, which is what holds the input back when the reader is slow.
---@return integer
function Batch:room()
  if not self.account then
    self.account = Account.of(self.client.settings)
    self.account.batches[self] = true
  end
  local slots = math.max(self.account.state.share, 2)
  slots = math.min(slots, self.client.settings.concurrency or slots)
  local queue = math.max(slots / 8, math.min(slots / 2, QUEUED_BYTES / self.page_bytes))
  queue = math.min(math.ceil(queue) + 2, self.client.settings.max_queue or math.huge)
  local crowded = self.backing_off > math.max(FEWEST_BACKING_OFF, BACKING_OFF_PER_SLOT * slots)
  if crowded or self.client.run.interrupted then
    return 0
  end
  return slots + queue - (self.size - self.backing_off)
end

--- The next finished request, or nil if there is none yet.
---@return su.Request?
function Batch:poll()
  for request in self.ready.pop, self.ready do
    self.requests[request] = "busy"
    -- A policy that raises takes its request out of the batch, not the batch with it.
    local fine, finished = pcall(request.advance, request)
    if finished and not self.closed then
      self.requests[request] = nil
      self.size = self.size - 1
    end
    if not fine then
      request:abandon()
      error(finished, 0)
    elseif finished and not self.closed then
      if request.page then
        self.page_bytes = self.page_bytes + (#request.page.body + 1 - self.page_bytes) * NEW_PAGE_WEIGHT
      end
      return request
    end
  end
end

--- Returns when there may be something to poll, or room for more.
function Batch:wait()
  if self.client.run.interrupted then
    self:end_back_offs()
  end
  if self.ready.size == 0 then
    tasks.park(self)
  end
end

--- Ends every back-off now.
function Batch:end_back_offs()
  for request, state in pairs(self.requests) do
    if state == "backing_off" then
      request:resume()
    end
  end
end

--- Gives up every request. What has been paid for stays there for a retry.
function Batch:abandon()
  local requests = self.requests
  self.closed = true
  self.requests = {}
  self.ready = Queue.new()
  self.size = 0
  self.backing_off = 0
  for request in pairs(requests) do
    request:abandon()
  end
end

return Batch
