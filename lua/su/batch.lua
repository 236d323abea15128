--- Requests that one reader waits for together. `fetch` is a batch of one; `each` and a crawl keep theirs topped up.
local Account = require "su.account"
local Queue = require "su.queue"
local Request = require "su.request"
local scheduler = require "su.scheduler"
local tasks = require "su.tasks"

--- Beyond this many requests in back-off, for each slot, no new ones start.
local RESTING_PER_SLOT, FEWEST_RESTING = 10, 1000

---@class su.Batch: su.Spot
---@field client su.Client
---@field size integer Requests that have not been read yet.
---@field closed? boolean
---@field private requests table<su.Request, "busy"|"ready"|"resting">
---@field private resting integer
---@field private inbox su.Queue
---@field private account? su.Account
local Batch = {}
Batch.__index = Batch

---@param client su.Client
---@return su.Batch
function Batch.new(client)
  tasks.check()
  return setmetatable({ client = client, size = 0, resting = 0, requests = {}, inbox = Queue.new() }, Batch)
end

---@param call su.Call
---@param subject? string
---@param tag? any
function Batch:add(call, subject, tag)
  local request = Request.new(self, self.client, call, subject)
  request.tag = tag
  self.requests[request], self.size = "busy", self.size + 1
  request:start()
end

--- For a request: it has news.
---@param request su.Request
function Batch:attend(request)
  if self.requests[request] == "busy" then
    self.requests[request] = "ready"
    self.inbox:push(request)
    scheduler.wake(self)
  end
end

--- For a request: it starts or stops backing off.
---@param request su.Request
---@param resting boolean
function Batch:rest(request, resting)
  self.requests[request] = resting and "resting" or "busy"
  self.resting = self.resting + (resting and 1 or -1)
end

--- How many more requests keep the gate fed: one for each slot, and one waiting behind it. Results that have not been
--- read count too, which is what holds the input back when the reader is slow.
---@return integer
function Batch:room()
  if not self.account then
    self.account = Account.of(self.client.settings)
    self.account.feeders[self] = true
  end
  local slots = math.max(self.account.state.share, 2)
  slots = math.min(slots, self.client.settings.concurrency or slots)
  local queue = math.min(slots + 2, self.client.settings.max_queue or math.huge)
  local crowded = self.resting > math.max(FEWEST_RESTING, RESTING_PER_SLOT * slots)
  return crowded and 0 or slots + queue - (self.size - self.resting)
end

--- The next finished request, or nil if there is none yet.
---@return su.Request?
function Batch:poll()
  for request in self.inbox.pop, self.inbox do
    self.requests[request] = "busy"
    if request:advance() then
      self.requests[request], self.size = nil, self.size - 1
      return request
    end
  end
end

--- Returns when there may be something to poll, or room for more.
function Batch:wait()
  if self.inbox.size == 0 then
    tasks.park(self)
  end
end

--- Gives up the requests that `chosen` picks, by default all. What has been paid for stays there for a retry.
---@param chosen? fun(state: string): boolean
function Batch:drop(chosen)
  for request, state in pairs(self.requests) do
    if not chosen or chosen(state) then
      self.requests[request], self.size = nil, self.size - 1
      self.resting = self.resting - (state == "resting" and 1 or 0)
      request:abandon()
    end
  end
end

function Batch:abandon()
  self.closed, self.inbox = true, Queue.new()
  self:drop()
end

return Batch
