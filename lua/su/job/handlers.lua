--- Runs a crawl's handlers on the pages and errors that have arrived, a turn at a time.
local Queue = require "su.util.queue"
local core = require "su.core"
local scheduler = require "su.runtime.scheduler"
local counters = require "su.request.counters"
local tasks = require "su.runtime.tasks"
local messages = require "su.util.messages"

--- Between turns the crawl commits, and saves the pages that are still waiting.
local TURN_SECONDS = 0.02
local HINT = "Mend the handler and run again: the page is saved, and is not bought twice."

---@class su.Handlers
---@field arrived su.Queue
---@field unfinished integer Visits that wait for their handler, or are in it.
---@field slow boolean Whether one handler may outlast a turn.
---@field private recipe su.Recipe
---@field private conclude fun(visit: su.Visit)
---@field private deadline number
---@field private reported? boolean
local Handlers = {}
Handlers.__index = Handlers

---@param recipe su.Recipe
---@param conclude fun(visit: su.Visit)
---@return su.Handlers
function Handlers.new(recipe, conclude)
  local self =
    { recipe = recipe, conclude = conclude, arrived = Queue.new(), unfinished = 0, slow = true, deadline = 0 }
  return setmetatable(self, Handlers)
end

---@param visit su.Visit With a page or an error.
function Handlers:add(visit)
  self.unfinished = self.unfinished + 1
  self.arrived:push(visit)
end

---@param problem any
---@return { message: string, trace: string }
local function with_trace(problem)
  return { message = tostring(problem), trace = debug.traceback(tostring(problem), 2) }
end

---@private
---@param visit su.Visit
function Handlers:handle(visit)
  local link, fine, problem = visit.link, true, nil
  if not visit.err then
    fine, problem = xpcall(self.recipe.handlers[link.handler or "start"], with_trace, visit:page_for_handler())
  elseif self.recipe.on_error then
    fine, problem = xpcall(self.recipe.on_error, with_trace, visit.err, link)
  end
  if not fine then
    problem = type(problem) == "table" and problem or { message = tostring(problem), trace = problem }
    if not visit.err then
      local id = visit.page.request_id
      local failure = { kind = "handler", message = problem.message, hint = HINT, url = link.url, request_id = id }
      visit:fail(failure, true)
      counters.fail(failure)
    end
    if not self.reported then
      self.reported = true
      scheduler.report(messages.printable_lines(("error in the handler of %s: %s"):format(link.url, problem.trace)))
    end
  end
  self.unfinished = self.unfinished - 1
  self.conclude(visit)
end

--- One task serves page after page, and another is needed only when a handler waits.
---@private
function Handlers:work()
  local task = assert(tasks.running())
  while self.arrived.size > 0 and core.now() < self.deadline do
    task.context = self.arrived:pop()
    self:handle(task.context)
  end
end

local function do_nothing() end

function Handlers:take_turn()
  self.deadline = core.now() + TURN_SECONDS
  while self.arrived.size > 0 and core.now() < self.deadline do
    tasks.spawn(self.work, self)
    tasks.spawn(do_nothing):wait()
  end
  self.slow = core.now() > self.deadline + TURN_SECONDS
end

return Handlers
