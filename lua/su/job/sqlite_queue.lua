--- Which of a crawl's visits in SQLite come next. Those whose answers are kept come in the order of those answers,
--- which is how they were first handled. The others come in their own order, but one whose site has no room is put off.
local FORMAT = require "su.job.sqlite_format"
local Links = require "su.job.links"

local SPAN = FORMAT.SPAN

local WAITING = "NOT done AND id NOT IN (SELECT id FROM failures)"
local CLAIM = "SELECT id, spec, page, first FROM visits"

--- A claimed replay stays, without its answer, so that it is not claimed as a new visit too.
local TABLES = [[
  CREATE TEMP TABLE IF NOT EXISTS replays (id INTEGER PRIMARY KEY, crawl INTEGER, answer INTEGER);
  CREATE INDEX IF NOT EXISTS temp.replay_order ON replays (crawl, answer) WHERE answer IS NOT NULL;
  CREATE TEMP TABLE IF NOT EXISTS put_off (
    crawl INTEGER, site BLOB, id INTEGER, PRIMARY KEY (crawl, site, id)) WITHOUT ROWID
]]

--- A step passes over no more visits than this, so that the crawl keeps handling its pages meanwhile.
local MOST_PUT_OFF = 2000

---@class su.SqliteQueue
---@field number integer Of the crawl.
---@field last integer The id of its last visit.
---@field finds_replays boolean
---@field private database su.Database
---@field private base integer
---@field private cursor integer Every waiting visit up to this id is claimed or put off.
---@field private started integer Visits that are finished or claimed; max_pages counts these.
---@field private ahead integer Waiting visits beyond the cursor.
---@field private put_off table<string, integer> How many, by site.
---@field private replays integer
---@field private held integer
local Queue = {}
Queue.__index = Queue

---@param database su.Database
---@param number integer
---@param finds_replays boolean
---@return su.SqliteQueue
function Queue.open(database, number, finds_replays)
  local base, top = FORMAT.ids_of(number)
  local last = database:value("SELECT max(id) FROM visits WHERE id BETWEEN ? AND ?", base, top) or base
  local waiting = database:value("SELECT count(*) FROM visits WHERE id BETWEEN ? AND ? AND " .. WAITING, base, top)
  local replays = 0
  if finds_replays then
    database:exec(TABLES)
    replays = database:run([[INSERT INTO replays SELECT * FROM (SELECT id, ?, (SELECT id FROM answers WHERE key = page)
      AS answer FROM visits WHERE id BETWEEN ? AND ? AND ]] .. WAITING .. ") WHERE answer NOTNULL", number, base, top)
  end
  return setmetatable({
    database = database,
    number = number,
    finds_replays = finds_replays,
    base = base,
    last = last,
    cursor = base,
    started = last - base - waiting,
    ahead = waiting - replays,
    put_off = {},
    replays = replays,
    held = 0,
  }, Queue)
end

--- The store has written the visit after the last.
---@param answer? integer The id of its answer, if it is to be replayed.
function Queue:push(answer)
  self.last = self.last + 1
  if answer then
    self.database:run("INSERT INTO replays VALUES (?, ?, ?)", self.last, self.number, answer)
    self.replays = self.replays + 1
  else
    self.ahead = self.ahead + 1
  end
end

---@private
---@param row any[]
---@return su.Claim
function Queue:claim_of(row)
  local id, first = row[1], row[4]
  local claim = { ticket = id, spec = row[2], page = row[3], is_shared = first ~= nil }
  if first and first ~= id then
    local sql = "SELECT output_start, output_end FROM visits WHERE id = ? AND output_end"
    claim.written = self.database:run(sql, first)[1]
  end
  return claim
end

---@private
---@param id integer
---@return su.Claim
function Queue:claim_by_id(id)
  return self:claim_of(self.database:run(CLAIM .. " WHERE id = ?", id)[1])
end

--- It stops at a gap in the answers, since these pages may link to what came in between.
---@private
---@param count integer
---@param claims su.Claim[]
function Queue:claim_replays(count, claims)
  local previous
  local sql = "SELECT id, answer FROM replays WHERE crawl = ? AND answer NOTNULL ORDER BY answer, id LIMIT ?"
  for _, replay in ipairs(self.database:run(sql, self.number, count)) do
    if previous and replay[2] > previous + 1 then
      break
    end
    previous = replay[2]
    self.database:run("UPDATE replays SET answer = NULL WHERE id = ?", replay[1])
    local claim = self:claim_by_id(replay[1])
    claim.is_replay = true
    table.insert(claims, claim)
    self.replays = self.replays - 1
  end
end

--- Gives each site's room, less what this step has claimed for it.
---@param work su.Work
---@return table<string, number>
local function rooms_of(work)
  return setmetatable({}, {
    __index = function(_, site)
      return work.site_room and work.site_room[site] or work.other_site_room or math.huge
    end,
  })
end

---@private
---@param most integer How many claims there may be in all.
---@param rooms table<string, number>
---@param claims su.Claim[]
function Queue:claim_put_off(most, rooms, claims)
  for site, waiting in pairs(self.put_off) do
    local count = math.min(waiting, rooms[site], most - #claims)
    if count > 0 then
      local rows = self.database:run(
        "SELECT id FROM put_off WHERE crawl = ? AND site = ? ORDER BY id LIMIT ?", self.number, site, count)
      for _, row in ipairs(rows) do
        table.insert(claims, self:claim_by_id(row[1]))
      end
      local last = rows[count][1]
      self.database:run("DELETE FROM put_off WHERE crawl = ? AND site = ? AND id <= ?", self.number, site, last)
      rooms[site] = rooms[site] - count
      self.put_off[site] = waiting > count and waiting - count or nil
    end
  end
end

---@private
---@param site string
---@param id integer
function Queue:put(site, id)
  if not next(self.put_off) then
    self.database:exec(TABLES)
  end
  self.database:run("INSERT INTO put_off VALUES (?, ?, ?)", self.number, site, id)
  self.put_off[site] = (self.put_off[site] or 0) + 1
end

---@private
---@param most integer
---@param rooms? table<string, number> Nil if no site is limited.
---@param claims su.Claim[]
function Queue:claim_ahead(most, rooms, claims)
  local not_replay = self.finds_replays and " AND id NOT IN (SELECT id FROM replays)" or ""
  local sql = CLAIM .. " WHERE id > ? AND " .. WAITING .. not_replay .. " ORDER BY id LIMIT ?"
  local passed = 0
  while #claims < most and self.ahead > 0 and passed < MOST_PUT_OFF do
    for _, row in ipairs(self.database:run(sql, self.cursor, math.min(most - #claims + passed, self.ahead))) do
      if #claims == most then
        break
      end
      local site = rooms and Links.site_of(Links.decode(row[2]))
      if rooms and site and rooms[site] < 1 then
        self:put(site, row[1])
        passed = passed + 1
      else
        table.insert(claims, self:claim_of(row))
        if rooms and site then
          rooms[site] = rooms[site] - 1
        end
      end
      self.cursor, self.ahead = row[1], self.ahead - 1
    end
  end
end

--- Fills in the step's claims, and its counts.
---@param work su.Work
---@param step su.Step
function Queue:claim(work, step)
  local claims, rooms = step.claims, rooms_of(work)
  local limit = work.max_pages or SPAN
  local replays = math.min(work.want_replays or 0, self.replays, limit - self.started)
  if replays > 0 then
    self:claim_replays(replays, claims)
  end
  -- Under a limit the kept pages count first, or every run would buy others in their place.
  if not (work.max_pages and (claims[1] or self.replays > 0)) then
    local most = #claims + math.min(work.want, limit - self.started)
    self:claim_put_off(most, rooms, claims)
    self:claim_ahead(most, (work.site_room or work.other_site_room) and rooms or nil, claims)
  end
  self.started = self.started + #claims
  self.held = self.held + #claims - #work.outcomes

  local waiting, claimable = self.ahead, self.ahead
  for site, count in pairs(self.put_off) do
    waiting = waiting + count
    claimable = claimable + math.max(0, math.min(count, rooms[site]))
  end
  local allowed = math.max(0, limit - self.started)
  step.replays = math.min(self.replays, allowed)
  step.waiting = math.min(claimable, allowed - step.replays)
  step.unfinished = step.replays + math.min(waiting, allowed - step.replays) + self.held
  step.full = self.last - self.base >= limit
end

return Queue
