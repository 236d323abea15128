--- su-lua: every slot busy, none exceeded, no page paid for twice, no result lost.
local Client = require "su.client"
local core = require "su.core"
local scheduler = require "su.runtime.scheduler"
local tasks = require "su.runtime.tasks"

---@class su
---@field html su.html Loaded on first use.
local su = {
  version = core.version,
  client = Client.new,
  policy = require "su.policy",
  json = require "su.json",
  spawn = tasks.spawn,
  sleep = tasks.sleep,
  run = tasks.run,
  tick = tasks.tick,
  now = core.now,
}

--- Writes a record to the run's output: standard output, or the file of `su-lua -o`.
---@param record table
function su.emit(record)
  require("su.job.output").emit(record)
end

--- Runs a job that follows links and survives being killed.
---@param recipe su.Recipe
---@return su.CrawlResult
function su.crawl(recipe)
  return require("su.crawl").run(recipe)
end

--- The rows of a list of URLs (text, CSV, TSV or JSON Lines; "-" is standard input), for `su.crawl`'s `start`.
---@param path string
---@param options? { column?: string }
---@return fun(): su.Row?
function su.input(path, options)
  return require("su.job.input").open(path, options)
end

--- Lets an event loop drive su-lua: "luv", "cqueues" with its controller, or an adapter of your own.
---@param host string|su.Host
function su.attach(host, ...)
  scheduler.attach(type(host) == "string" and require("su.hosts." .. host)(...) or host --[[@as su.Host]])
end

local ngx = rawget(_G, "ngx")
if type(ngx) == "table" and ngx.get_phase then
  su.attach("nginx")
end

return setmetatable(su, {
  __index = function(_, name)
    return name == "html" and require "su.html" or nil
  end,
})
