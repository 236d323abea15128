--- Reads a crawl's start requests a little ahead. It is a task of its own, because the source may wait.
local Visit = require "su.job.visit"
local options = require "su.util.options"
local scheduler = require "su.runtime.scheduler"
local tasks = require "su.runtime.tasks"
local messages = require "su.util.messages"

local READ_AHEAD = 256

local LINK_FIELDS = {
  problem = true,
  handler = true,
  data = true,
  params = true,
  endpoint = true,
  method = true,
  body = true,
  headers = true,
}

---@class su.Feeder: su.Condition
---@field entries su.Entry[]
---@field count integer How many it has read.
---@field done? boolean
---@field problem? any What the source raised.
---@field columns? string[]
---@field task su.Task
local Feeder = {}
Feeder.__index = Feeder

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
    link[name] = LINK_FIELDS[name] and value or link[name]
  end
  return link
end

---@param start any
---@return fun(): any
local function iterator_of(start)
  local list, index = type(start) == "table" and not start.url and start or { start }, 0
  return type(start) == "function" and start or function()
    index = index + 1
    return list[index]
  end
end

---@param crawl su.Crawl
function Feeder:read(crawl)
  for item in iterator_of(crawl.recipe.start) do
    local link = Feeder.link_of(item)
    crawl:check(link)
    self.columns, self.count = item.columns or self.columns, self.count + 1
    self.entries[#self.entries + 1] = Visit.entry(link)
    scheduler.wake(crawl.batch)
    while #self.entries >= READ_AHEAD do
      tasks.park(self)
    end
  end
end

---@param crawl su.Crawl
---@return su.Feeder
function Feeder.start(crawl)
  local self = setmetatable({ entries = {}, count = 0 }, Feeder)
  self.task = tasks.spawn(function()
    local fine, problem = pcall(self.read, self, crawl)
    self.done, self.problem = true, not fine and not tasks.running():is_done() and problem or nil
    scheduler.wake(crawl.batch)
  end)
  return self
end

---@return su.Entry[]
function Feeder:take()
  local entries = self.entries
  self.entries = {}
  scheduler.wake(self)
  return entries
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
