--- Requests that one reader waits for together. `fetch` is a batch of one; `each` and a crawl keep theirs topped up.
local Account = require "su.request.account"
local Queue = require "su.util.queue"
local Request = require "su.request.request"
local SiteCounts = require "su.request.site_counts"
local core = require "su.core"
local scheduler = require "su.runtime.scheduler"
local tasks = require "su.runtime.tasks"
local traceback = require "su.util.traceback"

--- Beyond this many requests in back-off, for each slot, no new ones start.
local BACKING_OFF_PER_SLOT, FEWEST_BACKING_OFF = 10, 1000

--- Nor do they beyond this many that wait for their sites.
local MOST_WAITING_FOR_SITES = 10000

--- With routes it takes no more at a time, since only then does it show which sites hold their requests back.
local ROUTED_AT_ONCE = 32

--- Queued requests become unread pages when the reader falls behind, so with large pages fewer are queued.
local QUEUED_BYTES = 8 * 2 ^ 20
local FIRST_PAGE_BYTES, NEW_PAGE_WEIGHT = 2 ^ 16, 1 / 16
local NOTABLE_GROWTH = 1.1

---@class su.Batch: su.Condition
---@field client su.Client
---@field size integer Requests that have not been read yet.
---@field closed? boolean
---@field buys_nothing? boolean
---@field counts_failures? false Its reader decides which errors are failures.
---@field patient_since? number When it was made, if it waits out pauses.
---@field on_site_change? fun(site: string) Called when `room_for` may have changed.
---@field on_page? fun(page: su.Page, tag: any) Called before a page is checked.
---@field failing integer Requests that have failed and are being tried again.
---@field private has_failed? table<su.Request, true> Which those are.
---@field private slots integer That it can use.
---@field private full_size integer The requests that keep those busy.
---@field private planned_for? su.AccountState What these two were worked out from, with the next.
---@field private planned_bytes number
---@field private sites? su.SiteCounts
---@field private routed? su.RouteCounts
---@field private requests table<su.Request, "busy"|"ready"|"backing_off">
---@field private backing_off integer
---@field page_bytes number A running mean.
---@field private ready su.Queue
---@field private account? su.Account
local Batch = { failing = 0, planned_bytes = FIRST_PAGE_BYTES } -- defaults, which keep a lone fetch's batch small
Batch.__index = Batch

---@param client su.Client
---@param patient? boolean It waits out pauses, for up to the client's `patience`.
---@return su.Batch
function Batch.new(client, patient)
  tasks.check()
  local batch = setmetatable({
    client = client,
    size = 0,
    backing_off = 0,
    page_bytes = FIRST_PAGE_BYTES,
    requests = {},
    ready = Queue.new(),
  }, Batch)
  if patient then
    batch.patient_since = core.now()
  end
  return batch
end

--- Only busy requests count for their sites: the others are not at the gate.
---@param request su.Request
function Batch:recount(request)
  local is_busy, site = self.requests[request] == "busy", nil
  if self.routed then
    is_busy = not self.routed:set(request, is_busy) and is_busy
    site = request.trip and request.trip.site_name
  end
  if self.sites then
    site = self.sites:set(request, is_busy) or site
  end
  if site and self.on_site_change then
    self.on_site_change(site)
  end
end

--- For a request that was held for its route: its site may have room again.
function Batch:wake()
  scheduler.wake(self)
end

---@param template su.Template
---@param subject? string
---@param ref? su.Ref
---@param tag? any
function Batch:add(template, subject, ref, tag)
  local request = Request.new(self, template, subject, ref, tag)
  self.requests[request] = "busy"
  self.size = self.size + 1
  if template.plan and not self.routed then
    self.routed = template.plan.new_counts(self.client.settings.account_name)
  end
  self:recount(request)
  request:start()
end

--- For a request: something has happened to it.
---@param request su.Request
function Batch:mark_ready(request)
  if self.requests[request] == "busy" then
    self.requests[request] = "ready"
    self.ready:push(request)
    self:recount(request)
    scheduler.wake(self)
  end
end

--- For a request: it starts or stops backing off.
---@param request su.Request
---@param backing_off boolean
function Batch:set_backing_off(request, backing_off)
  self.requests[request] = backing_off and "backing_off" or "busy"
  self.backing_off = self.backing_off + (backing_off and 1 or -1)
  self.has_failed = self.has_failed or {}
  if not self.has_failed[request] then
    self.has_failed[request] = true
    self.failing = self.failing + 1
  end
  self:recount(request)
end

--- For the account: what holds a site back has changed.
---@param site string
function Batch:site_changed(site)
  if self.sites then
    self.sites:review(site)
  end
  if self.on_site_change then
    self.on_site_change(site)
  end
end

--- Works out how many requests the batch should hold, and starts or stops counting by site. It is called several
--- times for each page, so it does the sums only when something that they depend on has changed.
---@private
function Batch:review()
  local settings, account = self.client.settings, self.account
  if not account then
    account = Account.of(settings)
    account.batches[self] = true
    self.account = account
  end
  local growth = self.page_bytes / self.planned_bytes
  if self.planned_for ~= account.state or growth > NOTABLE_GROWTH or growth < 1 / NOTABLE_GROWTH then
    local slots = math.max(account.state.share, 2)
    slots = math.min(slots, settings.concurrency or slots)
    local queue = math.max(slots / 8, math.min(slots / 2, QUEUED_BYTES / self.page_bytes))
    self.slots = slots
    self.full_size = slots + math.min(math.ceil(queue) + 2, settings.max_queue or math.huge)
    self.planned_for, self.planned_bytes = account.state, self.page_bytes
  end
  if account.limited_sites > 0 or settings.per_site or (settings.delay or 0) > 0 then
    self:count_by_site(account)
  elseif self.sites then
    self.sites = nil
  end
end

---@private
---@param account su.Account
function Batch:count_by_site(account)
  if not self.sites then
    self.sites = SiteCounts.new(self.client.settings, account.sites)
    for request in pairs(self.requests) do
      self:recount(request)
    end
  end
  self.sites.slots = self.slots
  self.sites.page_bytes = self.page_bytes
end

--- How many more requests keep the gate fed: one for each slot, and half as many waiting. Results that have
--- not been read count too, which is what holds the input back when the reader is slow. Requests that wait for a
--- paused, paced or full site do not, nor those that wait for a route or go by another account.
---@return integer
function Batch:room()
  self:review()
  local backing_off = self.backing_off
  local routed = self.routed
  local waiting = (self.sites and self.sites.waiting or 0) + (routed and routed.held or 0)
  local crowded = backing_off > FEWEST_BACKING_OFF and backing_off > BACKING_OFF_PER_SLOT * self.slots
  if crowded or waiting >= MOST_WAITING_FOR_SITES or self.client.run.interrupted then
    return 0
  end
  local room = self.full_size - (self.size - backing_off)
  local max_queue = self.client.settings.max_queue
  if max_queue and waiting > 0 then
    room = math.min(room, max_queue - waiting)
  elseif not max_queue and (waiting > 0 or self.failing > backing_off) then
    -- Some retrying requests do not count either, so that new URLs can reveal an outage.
    room = room + waiting + math.min(self.failing - backing_off, core.FAILURES_TO_PAUSE)
  end
  if routed then
    room = math.min(room + routed:elsewhere(), ROUTED_AT_ONCE)
  end
  return room > 0 and room or 0
end

--- Whether any site is held back or limited now.
---@return boolean
function Batch:limits_sites()
  self:review()
  return self.sites ~= nil or self.routed ~= nil and self.routed.held > 0
end

--- How many more requests of one site are worth adding.
---@param site string
---@return integer? more Nil for no limit.
function Batch:room_for(site)
  self:review()
  local room = self.sites and self.sites:room(site)
  return self.routed and self.routed:room(site, room) or room
end

--- The same for all sites. The batch is woken when these change.
---@return table<string, integer>? limits For each site that is held back or limited now. The caller may change it.
---@return integer? others For any other site; nil for no limit.
function Batch:site_room()
  if not self:limits_sites() then
    return nil, nil
  end
  local limits, others = self.sites and self.sites:limits() or {}, self.sites and self.sites:room()
  if self.routed then
    self.routed:limit(limits, others)
  end
  return limits, others
end

--- The next finished request, or nil if there is none yet.
---@return su.Request?
function Batch:poll()
  for request in self.ready.pop, self.ready do
    self.requests[request] = "busy"
    -- A policy that raises takes its request out of the batch, not the batch with it.
    local fine, finished = traceback.pcall(request.advance, request)
    if finished and not self.closed then
      self.requests[request] = nil
      self.size = self.size - 1
      if self.has_failed and self.has_failed[request] then
        self.has_failed[request], self.failing = nil, self.failing - 1
      end
    elseif not self.closed then
      self:recount(request)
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

--- What has been sent runs on and is read. The rest is cancelled.
function Batch:stop_buying()
  self.buys_nothing = true
  for request in pairs(self.requests) do
    request:withdraw()
  end
  self:end_back_offs()
end

--- Gives up every request. What has been paid for stays there for a retry.
function Batch:abandon()
  local requests = self.requests
  self.closed = true
  self.requests = {}
  self.ready = Queue.new()
  self.size = 0
  self.backing_off = 0
  self.failing = 0
  self.sites, self.routed = nil, nil
  for request in pairs(requests) do
    request:abandon()
  end
end

return Batch
