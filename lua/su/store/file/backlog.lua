--- The visits that a crawl has admitted and not yet claimed. All but a few wait in a temporary file, which ends with
--- the run. Those that need nothing bought come in the order in which they were first handled. The others come in their
--- own order, but one whose site has no room is put off, and pages that are merely old come last, the oldest first.
--- Of those, the ones with links go before the rest, since still older pages may lie behind them.
local Queue = require "su.util.queue"
local list_bytes = require "su.util.list_bytes"

--- A line keeps twice so many in memory at most: that of all new visits, and that of a site.
local AHEAD_BUNDLE, SITE_BUNDLE = 256, 32

--- A step passes over no more visits than this, so that the crawl keeps handling its pages meanwhile.
local MOST_PUT_OFF = 2000

---@class su.FileClaim: su.Claim
---@field ticket? integer The id of its earlier outcome.
---@field stands? boolean That outcome needs no handler.
---@field was_done? boolean That outcome is a success.
---@field had_links? boolean It was postponed, and its page has led to others.

--- First in, first out. What lies between its two ends is in bundles.
---@alias su.Line { name: string, size: integer, bundle: integer, head: su.Queue, tail: su.FileClaim[] }

---@class su.Backlog
---@field replays integer
---@field private postponed { listings: integer, others: integer }
---@field private open_listings integer Postponed visits that had links, and are not finished.
---@field private counts su.Counts
---@field private name string
---@field private ahead su.Line
---@field private put_off table<string, su.Line>
---@field private held_back su.Line
local Backlog = {}
Backlog.__index = Backlog

---@param claim su.FileClaim
---@return string
local function encode(claim)
  return ("%s %s %s %s %s %s%s%s%s%s %s\n"):format(claim.page, claim.plain or "", claim.mark, claim.occurrence or "",
    claim.ticket or "", claim.is_row and "r" or "", claim.stands and "s" or "", claim.was_done and "d" or "",
    claim.is_kept and "k" or "", claim.had_links and "l" or "", claim.site) .. claim.spec
end

---@param text string
---@return su.FileClaim
local function decode(text)
  local page, plain, mark, occurrence, ticket, flags, site, spec =
    text:match("^(%S+) (%S*) (%S*) (%d*) (%d*) (%l*) ([^\n]*)\n(.*)$")
  local claim = { page = page, mark = mark, site = site, spec = spec, is_row = flags:sub(1, 1) == "r" }
  if plain ~= "" or occurrence ~= "" or #flags > 1 or ticket ~= "" or not claim.is_row then
    claim.plain, claim.occurrence, claim.ticket = plain ~= "" and plain or nil, tonumber(occurrence), tonumber(ticket)
    claim.stands, claim.was_done = flags:find("s") and true, flags:find("d") and true
    claim.is_kept, claim.had_links = flags:find("k") and true, flags:find("l") and true
  end
  return claim
end

---@param name string
---@param bundle integer
---@return su.Line
local function new_line(name, bundle)
  return { name = name, size = 0, bundle = bundle, head = Queue.new(), tail = {} }
end

---@param counts su.Counts
---@param name string Unique among those that use the file.
---@return su.Backlog
function Backlog.new(counts, name)
  return setmetatable({
    counts = counts,
    name = name,
    ahead = new_line(name, AHEAD_BUNDLE),
    held_back = new_line(name .. " held back", AHEAD_BUNDLE),
    put_off = {},
    replays = 0,
    postponed = { listings = 0, others = 0 },
    open_listings = 0,
  }, Backlog)
end

---@private
---@param line su.Line
---@param claim su.FileClaim
function Backlog:push(line, claim)
  line.size = line.size + 1
  if line.size == line.head.size + 1 and line.size <= 2 * line.bundle then
    return line.head:push(claim)
  end
  table.insert(line.tail, encode(claim))
  if #line.tail == line.bundle then
    self.counts:push(line.name, list_bytes.join(line.tail))
    line.tail = {}
  end
end

---@private
---@param line su.Line
---@return su.FileClaim
function Backlog:pop(line)
  if line.head.size == 0 then
    local texts = line.tail
    if line.size > #texts then
      texts = list_bytes.split(self.counts:pop(line.name) --[[@as string]])
    else
      line.tail = {}
    end
    for _, text in ipairs(texts) do
      line.head:push(text)
    end
  end
  line.size = line.size - 1
  local claim = line.head:pop()
  return type(claim) == "string" and decode(claim) or claim
end

---@param claim su.FileClaim
function Backlog:add(claim)
  self:push(self.ahead, claim)
end

---@param claim su.FileClaim
---@param rank integer Its place in the order.
function Backlog:add_replay(claim, rank)
  self.counts:put_ranked(self.name, rank, encode(claim))
  self.replays = self.replays + 1
end

---@param claim su.FileClaim
---@param time integer When its page last came.
function Backlog:postpone(claim, time)
  local sort = claim.had_links and "listings" or "others"
  self.counts:put_ranked(self.name .. " postponed " .. sort, time, encode(claim))
  self.postponed[sort], self.open_listings = self.postponed[sort] + 1, self.open_listings + (claim.had_links and 1 or 0)
end

---@param claim su.FileClaim
function Backlog:note_finished(claim)
  self.open_listings = self.open_listings - (claim.had_links and 1 or 0)
end

--- The sort of postponed visits whose turn it is, if there are any.
---@return "listings"|"others"|nil
function Backlog:next_postponed()
  local sort = self.open_listings > 0 and "listings" or "others"
  return self.postponed[sort] > 0 and sort or nil
end

--- Lines up postponed visits, until so many are ahead.
---@param most integer
function Backlog:bring_forward(most)
  local sort = self:next_postponed()
  while sort and self.postponed[sort] > 0 and self.ahead.size < most do
    for _, text in ipairs(self.counts:take_ranked(self.name .. " postponed " .. sort, most - self.ahead.size)) do
      self:add(decode(text))
      self.postponed[sort] = self.postponed[sort] - 1
    end
  end
end

--- The visit waits behind the others of its site.
---@param claim su.FileClaim
function Backlog:put_back(claim)
  local site = claim.site --[[@as string]]
  self.put_off[site] = self.put_off[site] or new_line(self.name .. " at " .. site, SITE_BUNDLE)
  self:push(self.put_off[site], claim)
end

--- The visit is not claimed, but waits for `each_held_back`.
---@param claim su.FileClaim
function Backlog:hold_back(claim)
  self:push(self.held_back, claim)
end

---@param visit fun(claim: su.FileClaim)
function Backlog:each_held_back(visit)
  while self.held_back.size > 0 do
    visit(self:pop(self.held_back))
  end
end

--- It stops at a gap in the order, since these pages may link to what came in between.
---@param most integer
---@param claims su.FileClaim[]
function Backlog:claim_replays(most, claims)
  for _, text in ipairs(most > 0 and self.replays > 0 and self.counts:take_ranked(self.name, most) or {}) do
    local claim = decode(text)
    claim.is_replay, self.replays = true, self.replays - 1
    table.insert(claims, claim)
  end
end

--- Claims until there are `most` claims in all.
---@param most integer
---@param rooms table<string, number> What each site has room for; it is counted down.
---@param claims su.FileClaim[]
function Backlog:claim(most, rooms, claims)
  for site, line in pairs(self.put_off) do
    while #claims < most and line.size > 0 and rooms[site] >= 1 do
      claims[#claims + 1], rooms[site] = self:pop(line), rooms[site] - 1
    end
    self.put_off[site] = line.size > 0 and line or nil
  end
  local passed = 0
  while #claims < most and self.ahead.size > 0 and passed < MOST_PUT_OFF do
    local claim = self:pop(self.ahead)
    local site = claim.site --[[@as string]]
    if rooms[site] >= 1 then
      claims[#claims + 1], rooms[site] = claim, rooms[site] - 1
    else
      self:put_back(claim)
      passed = passed + 1
    end
  end
end

--- How many wait, replays apart; and how many of those may have room.
---@param rooms table<string, number>
---@return integer all
---@return integer claimable
function Backlog:count(rooms)
  local all = self.ahead.size + self.held_back.size + self.postponed.listings + self.postponed.others
  local claimable = self.ahead.size
  for site, line in pairs(self.put_off) do
    all, claimable = all + line.size, claimable + math.max(0, math.min(line.size, rooms[site]))
  end
  return all, claimable
end

return Backlog
