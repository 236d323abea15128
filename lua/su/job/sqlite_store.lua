--- A job's state in one SQLite file, for one run at a time.
local Database = require "su.util.database"

--- A request's id is its crawl's number times this, plus its place in that crawl.
local SPAN = 2 ^ 40

---@type su.Format
local FORMAT = {
  name = "job",
  id = 0x73754a62,
  version = 1,
  page_size = 1024, -- each new URL dirties a page of its own
  schema = [[
    CREATE TABLE notes (name BLOB PRIMARY KEY, value BLOB);
    CREATE TABLE seen (key BLOB PRIMARY KEY) WITHOUT ROWID;
    -- output_end is the length of the output with this request's records; NULL until it is done.
    CREATE TABLE requests (id INTEGER PRIMARY KEY, spec BLOB, output_end INTEGER);
    CREATE TABLE failures (id INTEGER PRIMARY KEY, error BLOB, records BLOB, again INTEGER);
    CREATE TABLE pages (id INTEGER PRIMARY KEY, page BLOB)
  ]],
}

local UNFINISHED = "output_end IS NULL AND id NOT IN (SELECT id FROM failures)"

---@alias su.SqliteCrawl { base: integer, last: integer, cursor: integer, waiting: integer, held: integer }

---@class su.SqliteStore: su.Store
---@field private database su.Database
---@field private crawls table<integer, su.SqliteCrawl>
local Store = { shared = false }
Store.__index = Store

---@param path string "" for a job that is not to be resumed.
---@return su.SqliteStore
function Store.open(path)
  return setmetatable({ database = Database.open(path, FORMAT), crawls = {} }, Store)
end

---@param path string
function Store.remove(path)
  for _, suffix in ipairs { "-wal", "-shm", "" } do
    os.remove(path .. suffix)
  end
end

function Store:note(name)
  return self.database:value("SELECT value FROM notes WHERE name = ?", name)
end

function Store:set_note(name, value)
  self.database:run("REPLACE INTO notes VALUES (?, ?)", name, value)
end

---@private
---@param number integer
---@param max_pages number
function Store:crawl(number, max_pages)
  if not self.crawls[number] then
    local base = math.floor(number * SPAN)
    self.crawls[number] = {
      base = base,
      cursor = base,
      held = 0,
      last = self.database:value("SELECT max(id) FROM requests WHERE id > ? AND id < ?", base, base + SPAN) or base,
      waiting = self.database:value("SELECT count(*) FROM requests WHERE id BETWEEN ? AND ? AND " .. UNFINISHED,
        base, base + max_pages),
    }
  end
  return self.crawls[number]
end

---@param database su.Database
---@param outcome su.Outcome
local function finish(database, outcome)
  if outcome.error then
    database:run("REPLACE INTO failures VALUES (?, ?, ?, ?)",
      outcome.ticket, outcome.error, table.concat(outcome.records), outcome.again and 1 or 0)
    return
  end
  database:run("UPDATE requests SET output_end = ? WHERE id = ?", outcome.output_end or 0, outcome.ticket)
  if outcome.saved then
    database:run("DELETE FROM pages WHERE id = ?", outcome.ticket)
  end
end

function Store:sync(number, work)
  local max_pages = math.min(work.max_pages or SPAN, SPAN - 1)
  local database, crawl, step = self.database, self:crawl(number, max_pages), { claims = {}, duplicates = 0 }
  local function offer(entries)
    for _, entry in ipairs(entries) do
      if database:run("INSERT OR IGNORE INTO seen VALUES (?)", number .. entry.key) == 0 then
        step.duplicates = step.duplicates + (entries == work.offers and 1 or 0)
      else
        crawl.last = crawl.last + 1
        crawl.waiting = crawl.waiting + (crawl.last - crawl.base <= max_pages and 1 or 0)
        database:run("INSERT INTO requests VALUES (?, ?, NULL)", crawl.last, entry.spec)
      end
    end
  end

  database:transaction(function()
    for _, save in ipairs(work.saves) do
      database:run("REPLACE INTO pages VALUES (?, ?)", save.ticket, save.page)
    end
    for _, outcome in ipairs(work.outcomes) do
      finish(database, outcome)
      offer(outcome.links)
    end
    offer(work.offers)
    local count = math.min(work.want, crawl.waiting)
    local rows = count <= 0 and {} or database:run("SELECT id, spec, page FROM requests LEFT JOIN pages USING (id)"
      .. " WHERE id > ? AND " .. UNFINISHED .. " ORDER BY id LIMIT ?", crawl.cursor, count)
    for index, row in ipairs(rows) do
      step.claims[index], crawl.cursor = { ticket = row[1], spec = row[2], page = row[3] }, row[1]
    end
  end)
  for _, ticket in ipairs(work.returns) do
    local row = database:run("SELECT spec FROM requests WHERE id = ?", ticket)[1]
    step.claims[#step.claims + 1], crawl.waiting = { ticket = ticket, spec = row[1] }, crawl.waiting + 1
  end
  crawl.waiting = crawl.waiting - #step.claims
  crawl.held = crawl.held + #step.claims - #work.outcomes - #work.returns
  step.waiting, step.unfinished = crawl.waiting, crawl.waiting + crawl.held
  step.full = crawl.last - crawl.base >= max_pages
  return step
end

function Store:requeue(all)
  self.database:run("DELETE FROM failures WHERE again OR ?", all and 1 or 0)
end

function Store:failures(visit)
  local last = 0
  repeat
    local rows = self.database:run("SELECT id, error, records FROM failures WHERE id > ? ORDER BY id LIMIT 500", last)
    for _, row in ipairs(rows) do
      last = row[1]
      visit(row[2], row[3])
    end
  until not rows[1]
end

function Store:status()
  local row = self.database:run("SELECT count(*), count(output_end), (SELECT count(*) FROM failures) FROM requests")[1]
  return { done = row[2], failed = row[3], unfinished = row[1] - row[2] - row[3] }
end

--- How much of the output belongs to finished requests.
---@return integer
function Store:output_end()
  return self.database:value("SELECT max(output_end) FROM requests") or 0
end

--- Takes back the requests whose records lay beyond `size`, and returns how many.
---@param size integer
---@return integer
function Store:forget_beyond(size)
  return self.database:run("UPDATE requests SET output_end = NULL WHERE output_end > ?", size)
end

function Store.watch() end

function Store:close()
  self.database:close()
end

return Store
