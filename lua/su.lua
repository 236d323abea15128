--- su-lua: every slot busy, none exceeded, no page paid for twice, no result lost.
local Client = require "su.client"
local Run = require "su.runtime.run"
local core = require "su.core"
local messages = require "su.util.messages"
local options = require "su.util.options"
local scheduler = require "su.runtime.scheduler"
local tasks = require "su.runtime.tasks"

---@class su
---@field html su.html Loaded on first use.
local su = {
  version = core.version,
  policy = require "su.policy",
  json = require "su.json",
  spawn = tasks.spawn,
  sleep = tasks.sleep,
  run = tasks.run,
  tick = tasks.tick,
  now = core.now,
}

--- Makes a client for one key at one API.
---@param given? su.ClientOptions
---@return su.Client
function su.client(given)
  return Client.new(Run.current(), given)
end

--- Writes a record to the run's output: standard output, or the file of `su-lua -o`.
---@param record table
function su.emit(record)
  if type(record) ~= "table" then
    options.misuse("su.emit takes a table, not " .. messages.describe(record))
  end
  local task = tasks.running()
  if task and task.context then
    return task.context:emit(record)
  end
  local run = Run.current()
  if not run.context then
    run:set_context(require("su.job.job").open(run, {}))
  end
  run.context:emit(record)
end

--- Runs a job that follows links and survives being killed.
---@param recipe su.Recipe
---@return su.CrawlResult
function su.crawl(recipe)
  return require("su.job.recipe").check_and_run(Run.current(), recipe)
end

--- The rows of a list of URLs (text, CSV, JSON or a workbook; "-" is standard input), for `su.crawl`'s `start`.
---@param path string
---@param given? su.InputOptions
---@return fun(): su.Row?
function su.input(path, given)
  return require("su.crawl.input").open(path, given)
end

--- The rows of any table, each by column name and with its place; and the names of the columns.
---@param path string
---@param given? su.RowsOptions
---@return fun(): table?, string?
---@return string[] columns
function su.rows(path, given)
  return require("su.formats.rows").open(path, given)
end

--- The pages that a site's sitemaps or a feed list, for `su.crawl`'s `start`.
---@param url string Of the site, its robots.txt, an index, a sitemap or a feed.
---@param given? su.SitemapOptions
---@return fun(): su.Link?
function su.sitemap(url, given)
  return require("su.sitemap.sitemap").open(url, given)
end

--- Reads a price as a shop writes it.
---@param text string|number|nil
---@return number? amount
---@return string? currency
function su.price(text, ...)
  return require("su.extract.price").read(text, ...)
end

--- Runs a handler on a saved page, with no network and no key.
---@param recipe string|su.Recipe|fun(page: su.CrawlPage) A file that calls `su.crawl`, what that takes, or a handler.
---@param given su.TestOptions
---@return su.TestResult
function su.test(recipe, given)
  return require("su.test")(recipe, given)
end

--- Lets an event loop drive su-lua: "luv", "cqueues" with its controller, or an adapter of your own.
---@param host string|su.Host
function su.attach(host, ...)
  if type(host) == "string" then
    host = require("su.hosts." .. host)(...)
  end
  scheduler.attach(host --[[@as su.Host]])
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
