--- Reads a crawl's start rows a little ahead. It is a task of its own, because the source may wait.
local Links = require "su.crawl.links"
local errors = require "su.errors"
local messages = require "su.util.messages"
local options = require "su.util.options"
local scheduler = require "su.runtime.scheduler"
local tasks = require "su.runtime.tasks"
local traceback = require "su.util.traceback"

local READ_AHEAD = 256

local REPLAY_CHECK_SECONDS = 0.01

local LINK_FIELDS = {
  problem = true, handler = true, data = true, params = true, endpoint = true,
  method = true, body = true, headers = true, once = true, trust = true, expect = true,
}

--- What `su.input` knows about the iterators that it has made.
---@class su.Source
---@field path? string Of a file, which surely has an end.
---@field rows_left fun(): number? A guess.

---@class su.Feeder: su.Condition
---@field rows su.Link[] Read, but not taken yet.
---@field done? boolean
---@field problem? any What the source raised.
---@field interruption? su.Error The same, if it is a stop for money, an outage or a cancel.
---@field task su.Task
---@field path? string
---@field sitemap? string What tells it from others, if the source is one.
---@field name string Tells it from the inputs of a fleet's other workers, wherever its file lies.
---@field is_finite boolean
---@field is_list boolean Its rows are those of `su.input`.
---@field private crawl su.Crawl
---@field private start any
---@field private count integer
local Feeder = {}
Feeder.__index = Feeder

---@type table<function, su.Source>
Feeder.sources = setmetatable({}, { __mode = "k" })

--- What tells the iterators of `su.sitemap` from each other.
---@type table<function, string>
Feeder.sitemaps = setmetatable({}, { __mode = "k" })

--- What tells a recipe's `start` from another's before a row is read. The user's own iterators are all alike.
---@param start any
---@return string
function Feeder.name_of(start)
  local first = type(start) == "table" and not start.url and start[1] or start
  return Feeder.sitemaps[first] or (Feeder.sources[first] or {}).path
    or type(first) == "table" and tostring(first.url) or type(first) == "string" and first or ""
end

---@type table<su.Task, su.Crawl>
local crawls = setmetatable({}, { __mode = "kv" })

--- For a source: the crawl that is asking it for a row.
---@return su.Crawl?
function Feeder.running_crawl()
  return crawls[tasks.running()]
end

---@param item any A URL, a link, or a row of su.input.
---@return su.Link
function Feeder.link_of(item)
  if type(item) == "string" then
    return { url = item }
  elseif type(item) ~= "table" or type(item.url or item.problem) ~= "string" then
    options.misuse("a crawl starts from URLs, or tables with a url, not " .. messages.describe(item))
  end
  local link = { url = item.url or item.text or "" }
  for name, value in pairs(item) do
    if LINK_FIELDS[name] then
      link[name] = value
    end
  end
  return link
end

---@param start any
---@return fun(): any
function Feeder.iterator_of(start)
  if type(start) == "function" then
    return start
  end
  local index = 0
  return function()
    index = index + 1
    return start[index]
  end
end

---@package
---@param reader su.Condition
function Feeder:read(reader)
  for item in Feeder.iterator_of(self.start) do
    local link = Feeder.link_of(item)
    self.crawl.templates:check(link)
    if (link.data or link.params or link.body or link.headers) and not Feeder.sources[self.start] then
      link = Links.decode(Links.encode(link)) -- the source may fill the same table for its next row
    end
    if item.columns then
      self.crawl.job:set_input_columns(item.columns)
    end
    self.count = self.count + 1
    self.rows[#self.rows + 1] = link
    scheduler.wake(reader)
    while #self.rows >= READ_AHEAD do
      tasks.park(self)
    end
  end
end

---@param crawl su.Crawl
---@param reader su.Condition Woken when there are rows, and at the end.
---@return su.Feeder
function Feeder.new(crawl, reader)
  local start = crawl.recipe.start ---@type any
  if type(start) == "string" or type(start) == "table" and start.url then
    start = { start }
  end
  local path = Feeder.sources[start] and Feeder.sources[start].path
  local self = { start = start, path = path, is_finite = type(start) == "table" or path ~= nil, rows = {}, count = 0 }
  self.crawl, self.is_list, self.sitemap = crawl, Feeder.sources[start] ~= nil, Feeder.sitemaps[start]
  self.name = (path or ""):match("[^/]*$")
  setmetatable(self, Feeder)
  self.task = tasks.spawn(function()
    crawls[assert(tasks.running())] = crawl
    local fine, problem = traceback.pcall(self.read, self, reader)
    self.done = true
    if not fine and not tasks.running():is_done() then
      self.problem = problem
      self.interruption = type(problem) == "table" and problem.kind and errors.interrupts(problem) and problem or nil
    end
    scheduler.wake(reader)
  end)
  return self
end

--- Whether the source has come to its end, and all its rows are taken.
---@return boolean
function Feeder:has_ended()
  return self.done == true and not self.problem and not self.rows[1]
end

---@return su.Link[]
function Feeder:take()
  local rows = self.rows
  self.rows = {}
  scheduler.wake(self)
  return rows
end

--- For a source whose rows cost money: how many more `max_pages` leaves room for. Followed links count too, so one that
--- is about to buy waits until the crawl has taken the rows so far, and has replayed its kept pages.
---@param is_buying boolean
---@return integer?
function Feeder:rows_needed(is_buying)
  local crawl = self.crawl
  local most = crawl.recipe.max_pages
  while most and is_buying and self.count > 0 and self.count < most and not crawl.step.full do
    if self.rows[1] then
      tasks.park(self)
    elseif crawl:is_replaying() then
      tasks.sleep(REPLAY_CHECK_SECONDS)
    else
      break
    end
  end
  return most and (crawl.step.full and 0 or math.max(0, most - self.count))
end

--- How many rows are still to be taken, if that can be told.
---@return number?
function Feeder:rows_left()
  local unread
  if self.done then
    unread = 0
  elseif type(self.start) == "table" then
    unread = #self.start - self.count
  elseif Feeder.sources[self.start] then
    unread = Feeder.sources[self.start].rows_left()
  end
  return unread and unread + #self.rows
end

return Feeder
