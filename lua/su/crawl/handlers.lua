--- Runs a crawl's handlers on the pages and errors that have arrived, a turn at a time.
--- They begin in that order, each when the last has ended or waits. To wait for a parse does not count.
local ParseAhead = require "su.crawl.parse_ahead"
local Queue = require "su.util.queue"
local core = require "su.core"
local counters = require "su.request.counters"
local errors = require "su.errors"
local messages = require "su.util.messages"
local scheduler = require "su.runtime.scheduler"
local tasks = require "su.runtime.tasks"
local traceback = require "su.util.traceback"

--- Between turns the crawl commits, and tops up its requests.
local TURN_SECONDS = 0.02

local HINT_IF_KEPT = "Mend the handler and run again: the page is kept, and is not bought twice."
local HINT_IF_LOST = "Mend the handler. This run kept no pages; with -o FILE the next one will, for later runs to use."
local STUCK = "the handler was stuck on this page when the run was killed, twice; the page is set aside"
local STUCK_HINT = "Mend the handler and run again, or use --retry-failed: the page is kept."

---@class su.Handlers
---@field arrived su.Queue
---@field unfinished integer Visits that wait for their handler, or are in it.
---@field slow boolean Whether one handler may outlast a turn.
---@field private crawl su.Crawl
---@field private running table<su.Visit, su.Task>
---@field private ahead su.ParseAhead
---@field private latest? su.Visit Whose handler began last.
---@field private latest_parse? su.Condition Set while that handler waits for a parse.
---@field private deadline number
---@field private reported? boolean
local Handlers = {}
Handlers.__index = Handlers

---@param crawl su.Crawl
---@return su.Handlers
function Handlers.new(crawl)
  local self = { crawl = crawl, arrived = Queue.new(), running = {}, unfinished = 0, slow = true, deadline = 0 }
  self.ahead = ParseAhead.new()
  return setmetatable(self, Handlers)
end

---@param visit su.Visit With a page or an error.
function Handlers:add(visit)
  self.unfinished = self.unfinished + 1
  self.arrived:push(visit)
  self.ahead:add(visit)
end

---@private
---@param visit? su.Visit
function Handlers:watch(visit)
  self.crawl.job.stalls:watch(visit and visit.key)
end

--- The crawl is about to wait. A handler that waits is to blame only if nothing else is left, and not for a request.
---@param nothing_else boolean
function Handlers:watch_the_last(nothing_else)
  local visit = nothing_else and self.unfinished == 1 and next(self.running) or nil
  self:watch(visit and visit.open_requests == 0 and visit or nil)
end

---@param problem any
---@return { message: string, trace: string }
local function with_trace(problem)
  return { message = tostring(problem), trace = traceback.of(problem) }
end

--- Returns the message if the function raises. Only the first such error is shown in full.
---@private
---@param visit su.Visit
---@param handler function
---@return string? message
function Handlers:call(visit, handler, ...)
  local fine, problem = xpcall(handler, with_trace, ...)
  if fine then
    return nil
  elseif type(problem) ~= "table" then -- memory ran out
    problem = { message = tostring(problem), trace = tostring(problem) }
  end
  if not (self.reported or visit.left_for or self.running[visit]:is_done()) then
    self.reported = true
    scheduler.report(messages.printable_lines(("error in the handler of %s: %s"):format(visit.link.url, problem.trace)))
  end
  return problem.message
end

---@param visit su.Visit
---@param message string
---@param hint string
local function fail(visit, message, hint)
  local page = visit.page --[[@as su.Page]]
  local err = errors.new {
    kind = "handler",
    message = message,
    hint = hint,
    url = visit.link.url,
    provider = page.provider,
    attempts = page.attempts,
    request_id = page.request_id,
    billed = true,
    retryable = false,
  }
  visit:fail(err, true)
  counters.fail(err)
end

--- The handler of this visit begins to wait for a parse, or goes on.
---@private
---@param visit su.Visit
---@param waiting boolean
function Handlers:on_parse(visit, waiting)
  self:watch(not waiting and visit or nil)
  if visit == self.latest then
    scheduler.wake(self.latest_parse or {})
    self.latest_parse = waiting and {} or nil
  end
  self.crawl:wake()
end

---@private
---@param visit su.Visit
function Handlers:handle_page(visit)
  local crawl = self.crawl
  if crawl.job.stalls:is_set_aside(visit.key) then
    return fail(visit, STUCK, STUCK_HINT)
  end
  self:watch(visit)
  local message = self:call(visit, crawl.recipe.handlers[visit.link.handler or "start"], visit.page)
  self:watch(nil)
  if not message then
    crawl.job.stalls:forget(visit.key)
  elseif not (visit.left_for or self.running[visit]:is_done()) then
    local kept = crawl.job.store.lasts or crawl.client.settings.cache
    fail(visit, message, kept and HINT_IF_KEPT or HINT_IF_LOST)
  end
end

---@private
---@param task su.Task
function Handlers:follow_parses(task)
  function task.on_worker_wait(waiting)
    self:on_parse(task.context, waiting)
  end
end

---@private
---@return boolean
function Handlers:may_begin()
  local visit = self.arrived:peek()
  return visit ~= nil and core.now() < self.deadline and not self.latest_parse and not self.ahead:is_parsing(visit)
end

--- One task serves page after page, and another is needed only when a handler waits.
---@private
function Handlers:work()
  local task = assert(tasks.running())
  local on_error = self.crawl.recipe.on_error
  self:follow_parses(task)
  while self:may_begin() and not task:is_done() do
    local visit = self.arrived:pop()
    local end_large_page = self.ahead:begin(visit)
    task.context = visit
    self.running[visit] = task
    self.latest = visit
    if not visit.err then
      self:handle_page(visit)
    end
    if visit.err and on_error and self:call(visit, on_error, visit.err, visit.link) then
      visit:drop_records()
    end
    if not task:is_done() then
      self.running[visit] = nil
      self.unfinished = self.unfinished - 1
      self.crawl:conclude(visit)
    end
    -- Only to start another parse: each return lets more pages into Lua, where they would pile up.
    if end_large_page and end_large_page() then
      return
    end
  end
end

local function do_nothing() end

local next_host_turn_at = 0

--- Lets the other tasks run once. A host with threads of its own, as nginx has, runs its loop only during a real wait.
function Handlers.give_way()
  tasks.spawn(do_nothing):wait()
  if scheduler.host.spawn and core.now() >= next_host_turn_at then
    tasks.sleep(0)
    next_host_turn_at = core.now() + TURN_SECONDS
  end
end

function Handlers:take_turn()
  self.deadline = core.now() + TURN_SECONDS
  while self.arrived.size > 0 and core.now() < self.deadline do
    self.ahead:prepare(self.arrived:peek())
    while self.latest_parse do
      tasks.park(self.latest_parse)
    end
    tasks.spawn(self.work, self)
    Handlers.give_way()
  end
  self.slow = core.now() > self.deadline + TURN_SECONDS
end

--- Stops the handlers that are waiting. They commit nothing.
function Handlers:cancel()
  self.arrived = Queue.new()
  self.ahead:cancel()
  for _, task in pairs(self.running) do
    task:cancel()
  end
  self:watch(nil)
end

return Handlers
