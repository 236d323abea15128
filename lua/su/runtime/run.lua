--- A run: what the command line decides for a whole script, and what has held the script back. Other hosts have a run
--- with nothing decided. Only `su` asks for the current one; every other module is handed it.

--- Why work was left undone.
---@class su.Stop
---@field kind string "interrupted", "outage", "mistake", "input", "max_pages", "loss", "outdated", "error", or the
--- kind of an error.
---@field err? su.Error Of an outage.
---@field message? string Of a mistake, or of an output that stays.

--- What is decided when a run begins, and never changes.
---@class su.RunFlags
---@field defaults? su.ClientOptions For every client.
---@field overrides? su.ClientOptions The same, whatever a client's own options say.
---@field simulator? { url: string, key: string } Every client talks to it.
---@field budget? su.Budget Shared by the clients that have none of their own.
---@field replay? boolean Nothing is bought.
---@field log? su.Log
---@field max_pages? integer For each crawl and `each`, to try a job out.
---@field job_flags? su.JobOptions For every job.
---@field crawler? fun(recipe: su.Recipe, client: su.Client): su.CrawlResult Takes the place of the jobs.

---@class su.Run: su.RunFlags
---@field defaults su.ClientOptions
---@field context? su.Context Of the tasks that have none of their own.
---@field interrupted? boolean Set at the first Ctrl-C, after which the engine sends nothing more.
---@field stops table<string, su.Stop> The last of each kind.
local Run = {}
Run.__index = Run

---@param flags? su.RunFlags
---@return su.Run
function Run.new(flags)
  local self = setmetatable(flags or {}, Run) --[[@as su.Run]]
  self.defaults, self.stops = self.defaults or {}, {}
  return self
end

local current = Run.new()

---@return su.Run
function Run.current()
  return current
end

--- Makes this the run of every script that calls `su`.
function Run:enter()
  current = self
end

---@param context su.Context
function Run:set_context(context)
  self.context = context
end

function Run:interrupt()
  self.interrupted = true
end

---@param stop su.Stop
function Run:note_stop(stop)
  self.stops[stop.kind] = stop
end

return Run
