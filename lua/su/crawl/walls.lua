--- A wall is what a site shows in place of many pages. One such page looks like any page without values, so its visit
--- is held back until either more of its like have come, or the crawl has nothing else to do.
local Queue = require "su.util.queue"
local Recent = require "su.util.recent"
local core = require "su.core"
local identity = require "su.request.identity"

--- So many different URLs make a wall.
local MANY = 3

--- The oldest of more visits than this passes as a page.
local MOST_HELD = 1000

local MARK_DIGITS, MARKS_BYTES = 12, 2 ^ 19

---@alias su.Verdict fun(visit: su.Visit, is_wall: boolean)

--- What a handler suspects of its page.
---@class su.Wall
---@field likeness? string Equal for the pages of one wall. Without one, the page fails by itself.
---@field err su.Error

---@class su.Walls
---@field private store su.Store It has the URLs of each likeness, for later runs and for other workers.
---@field private marks su.Recent The same, since the store may be slow to answer.
---@field private held su.Queue Likenesses.
---@field private visits table<string, su.Visit[]> By those.
local Walls = {}
Walls.__index = Walls

---@param store su.Store
---@return su.Walls
function Walls.new(store)
  return setmetatable({ store = store, marks = Recent.new(MARKS_BYTES), held = Queue.new(), visits = {} }, Walls)
end

--- How many URLs are known to have given a page of this likeness.
---@private
---@param likeness string
---@return integer
function Walls:known(likeness)
  return select(2, (self.marks:get(likeness, Recent.key_bytes) or ""):gsub(" ", ""))
end

--- Counts the URL in, and returns how many have given a page of this likeness. It may wait.
---@param likeness string
---@param url string
---@return integer
function Walls:count(likeness, url)
  if self:known(likeness) < MANY then
    local stored = self.store:note("like " .. likeness) or ""
    local marks = self.marks:get(likeness, Recent.key_bytes) or ""
    for mark in (stored .. core.digest(identity.of_link(url)):sub(1, MARK_DIGITS) .. " "):gmatch("%x+ ") do
      marks = marks:find(mark, 1, true) and marks or marks .. mark
    end
    self.marks:put(likeness, marks, #likeness)
    if #marks > #stored then
      self.store:set_note("like " .. likeness, marks)
    end
  end
  return self:known(likeness)
end

---@private
---@param likeness string
---@param decide su.Verdict
function Walls:settle(likeness, decide)
  local visits, is_wall = self.visits[likeness] or {}, self:known(likeness) >= MANY
  self.visits[likeness] = nil
  for _, visit in ipairs(visits) do
    decide(visit, is_wall)
  end
end

--- Takes a visit whose page was counted. It, and those that were held before, go to `decide` once that is clear.
---@param visit su.Visit
---@param decide su.Verdict
function Walls:hold(visit, decide)
  local likeness = visit.wall.likeness
  if not likeness then
    return decide(visit, true)
  elseif not self.visits[likeness] and self:known(likeness) < MANY then
    self.held:push(likeness)
  end
  self.visits[likeness] = self.visits[likeness] or {}
  table.insert(self.visits[likeness], visit)
  if self:known(likeness) >= MANY then
    self:settle(likeness, decide)
  elseif self.held.size > MOST_HELD then
    self:settle(self.held:pop(), decide)
  end
end

--- Decides on all that are held, after a last look at what other workers have seen. Returns whether there were any.
---@param decide su.Verdict
---@return boolean
function Walls:release(decide)
  local has_any = next(self.visits) ~= nil
  for likeness in self.held.pop, self.held do
    if self.visits[likeness] then
      self:count(likeness, self.visits[likeness][1].link.url)
      self:settle(likeness, decide)
    end
  end
  return has_any
end

return Walls
