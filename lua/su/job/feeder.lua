--- Reads a crawl's start rows a little ahead. It is a task of its own, because the source may wait.
local Links = require "su.job.links"
local messages = require "su.util.messages"
local options = require "su.util.options"
local scheduler = require "su.runtime.scheduler"
local tasks = require "su.runtime.tasks"

local READ_AHEAD = 256

local LINK_FIELDS = {
  problem = true, handler = true, data = true, params = true, endpoint = true,
  method = true, body = true, headers = true,
}

--- What `su.input` knows about the iterators that it has made.
---@class su.Source
---@field path? string Of a file, which surely has an end.
---@field rows_left fun(): number? A guess.

---@class su.Feeder: su.Condition
---@field rows su.Link[] Read, but not taken yet.
---@field done? boolean
---@field problem? any What the source raised.
---@field task su.Task
---@field path? string
---@field name string Tells it from the inputs of a fleet's other workers, wherever its file lies.
---@field is_finite boolean
---@field private start any
---@field private count integer
---@field private columns? string[]
local Feeder = {}
Feeder.__index = Feeder

---@type table<function, su.Source>
Feeder.sources = setmetatable({}, { __mode = "k" })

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
---@param check fun(link: su.Link)
---@param reader su.Condition
function Feeder:read(check, reader)
  for item in Feeder.iterator_of(self.start) do
    local link = Feeder.link_of(item)
    check(link)
    if (link.data or link.params or link.body or link.headers) and not Feeder.sources[self.start] then
      link = Links.decode(Links.encode(link)) -- the source may fill the same table for its next row
    end
    self.columns = item.columns or self.columns
    self.count = self.count + 1
    self.rows[#self.rows + 1] = link
    scheduler.wake(reader)
    while #self.rows >= READ_AHEAD do
      tasks.park(self)
    end
  end
end

---@param start any The recipe's.
---@param check fun(link: su.Link) Raises on a mistake in a row.
---@param reader su.Condition Woken when there are rows, and at the end.
---@return su.Feeder
function Feeder.new(start, check, reader)
  if type(start) == "string" or type(start) == "table" and start.url then
    start = { start }
  end
  local path = Feeder.sources[start] and Feeder.sources[start].path
  local self = { start = start, path = path, is_finite = type(start) == "table" or path ~= nil, rows = {}, count = 0 }
  self.name = (path or ""):match("[^/]*$")
  setmetatable(self, Feeder)
  self.task = tasks.spawn(function()
    local fine, problem = pcall(self.read, self, check, reader)
    self.done = true
    if not fine and not tasks.running():is_done() then
      self.problem = problem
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

--- The input's columns, in its order, for a CSV output.
---@return string[]
function Feeder:leading_columns()
  local names = { "url" }
  for _, name in ipairs(self.columns or {}) do
    names[#names + 1] = name
  end
  return names
end

return Feeder
