--- Parses large pages on the workers before their handlers begin. So a crawl uses every core, while its handlers still
--- run in order and need not wait. A page is parsed ahead if its handler asked for the tree of its last large page.
local tasks = require "su.runtime.tasks"
local workers = require "su.runtime.workers"

---@class su.ParseAhead
---@field private visits su.Visit[] With large pages, in the order in which their handlers will begin.
---@field private parses table<su.Visit, su.Task> Each holds on to its tree, which `page:html()` then finds.
---@field private wants_tree table<string, boolean> By the name of the handler.
local ParseAhead = {}
ParseAhead.__index = ParseAhead

---@return su.ParseAhead
function ParseAhead.new()
  return setmetatable({ visits = {}, parses = {}, wants_tree = {} }, ParseAhead)
end

---@param visit su.Visit
function ParseAhead:add(visit)
  local body = not visit.err and visit.page.body
  if body and #body >= workers.SMALLEST_INPUT then
    table.insert(self.visits, visit)
  end
end

--- Starts the parses of the next few pages, and waits for that of the visit whose turn it is.
---@param first su.Visit
function ParseAhead:prepare(first)
  for index = 1, self.visits[1] and math.min(#self.visits, workers.capacity()) or 0 do
    local visit = self.visits[index]
    if not self.parses[visit] and self.wants_tree[visit.link.handler or "start"] then
      local page = visit.page --[[@as su.Page]]
      self.parses[visit] = tasks.spawn(pcall, page.html, page) -- after an error, the handler meets it for itself
    end
  end
  if self.parses[first] then
    self.parses[first]:wait()
  end
end

---@param visit su.Visit
---@return boolean
function ParseAhead:is_parsing(visit)
  local parse = self.parses[visit]
  return parse ~= nil and not parse:is_done()
end

--- The visit's handler is about to begin. If the page is large, returns what to call when that has ended, which tells
--- whether the page was parsed.
---@param visit su.Visit
---@return (fun(): boolean)?
function ParseAhead:begin(visit)
  if self.visits[1] ~= visit then
    return nil
  end
  table.remove(self.visits, 1)
  local page = visit.page --[[@as su.Page]]
  local name, html, asked = visit.link.handler or "start", page.html, false
  function page.html(given)
    asked, self.wants_tree[name] = true, true
    return html(given)
  end
  return function()
    page.html, self.wants_tree[name], self.parses[visit] = html, asked, nil
    return asked
  end
end

function ParseAhead:cancel()
  for _, parse in pairs(self.parses) do
    parse:cancel()
  end
  self.visits, self.parses = {}, {}
end

return ParseAhead
