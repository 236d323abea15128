--- The rows of both files, and which belong together. They are in a temporary file, so that memory does not grow with
--- them.
local Database = require "su.util.database"
local json = require "su.json"
local pairing = require "su.compare.pairing"
local zstd = require "su.native.zstd"

local SCHEMA = [[
  -- The ids are in the order of the files, with all of OLD first.
  CREATE TABLE rows (id INTEGER PRIMARY KEY, line BLOB, error BLOB, page_type BLOB);
  CREATE TABLE unpaired (id INTEGER PRIMARY KEY, new INTEGER, failed INTEGER, key BLOB, url BLOB, digest BLOB);
  CREATE TABLE job_failures (new INTEGER, url BLOB, error BLOB, has_row INTEGER, PRIMARY KEY (new, url)) WITHOUT ROWID;
]] .. pairing.SCHEMA

--- Shorter lines are not worth compressing. A line starts with a brace, which a zstd frame does not.
local SHORTEST_PACKED, BRACE = 512, 123

--- Pairs each good row whose page has failed in the other file with that failure, for a page may give many rows.
local PAIR_WITH_FAILURES = [[
  SELECT max(id, failure) AS new, min(id, failure) AS old
    FROM unpaired JOIN failures ON failures.url = unpaired.url AND failures.new <> unpaired.new WHERE NOT failed]]

--- One side of a pair.
---@class su.diff.Entry
---@field id integer
---@field row table<string, any>
---@field error? { kind: any, message: any } If its fetch failed.
---@field page_type? string The content type, or "", if `fetch` wrote the row.

---@class su.diff.Ledger
---@field count integer Of its rows, and so the last one's id.
---@field private database su.Database
local Ledger = {}
Ledger.__index = Ledger

---@return su.diff.Ledger
function Ledger.open()
  local database = Database.temporary(SCHEMA)
  database:exec("PRAGMA secure_delete = OFF")
  return setmetatable({ database = database, count = 0 }, Ledger)
end

---@param row table
---@param err? table
---@param page_type? string
function Ledger:add(row, err, page_type)
  local line = json.line(row)
  self.count = self.count + 1
  self.database:run("INSERT INTO rows VALUES (?, ?, ?, ?)",
    self.count, #line < SHORTEST_PACKED and line or zstd.pack(line), err and json.encode(err), page_type)
end

---@param id integer
---@return su.diff.Entry
function Ledger:get(id)
  local found = self.database:run("SELECT line, error, page_type FROM rows WHERE id = ?", id)[1]
  local line = found[1]:byte() == BRACE and found[1] or assert(zstd.unpack(found[1]))
  return { id = id, row = json.decode(line), error = found[2] and json.decode(found[2]), page_type = found[3] }
end

--- Says what a row can be paired by.
---@param entry su.diff.Entry
---@param is_new boolean
---@param key? string
---@param url? string
---@param digest? string
function Ledger:label(entry, is_new, key, url, digest)
  self.database:run("INSERT INTO unpaired VALUES (?, ?, ?, ?, ?, ?)",
    entry.id, is_new and 1 or 0, entry.error and 1 or 0, key, url, digest)
end

---@param is_new boolean
---@param url string
---@param err table
function Ledger:add_job_failure(is_new, url, err)
  self.database:run("REPLACE INTO job_failures VALUES (?, ?, ?, 0)", is_new and 1 or 0, url, json.encode(err))
end

--- Notes that the file has a row for this failure of its job, and returns whether the job has such a failure.
---@param is_new boolean
---@param url string
---@return boolean
function Ledger:claim_job_failure(is_new, url)
  return self.database:run("UPDATE job_failures SET has_row = 1 WHERE new = ? AND url = ?", is_new and 1 or 0, url) > 0
end

--- Visits the failures of a job that its file has no row for.
---@param is_new boolean
---@param visit fun(err: table)
function Ledger:unclaimed_job_failures(is_new, visit)
  local query = "SELECT url, error FROM job_failures WHERE url > ? AND new = ? AND NOT has_row ORDER BY url LIMIT 500"
  self.database:each(query, function(found)
    visit(json.decode(found[2]))
  end, is_new and 1 or 0)
end

--- How many good rows of a file have the key of an earlier one, and the id of one such row. Ask before `pair`.
---@param is_new boolean
---@return integer
---@return integer?
function Ledger:repeated_keys(is_new)
  local found = self.database:run([[SELECT coalesce(sum(count - 1), 0), min(first) FROM (
    SELECT count(*) AS count, min(id) AS first FROM unpaired WHERE new = ? AND NOT failed AND key NOTNULL
    GROUP BY key HAVING count > 1)]], is_new and 1 or 0)[1]
  return found[1], found[2]
end

--- Pairs the rows, the surest way first, and returns how many pairs are known to be equal.
---@param key_is_url boolean Then any spelling of it will do.
---@return integer
function Ledger:pair(key_is_url)
  local database = self.database
  database:exec [[CREATE TEMP TABLE failures AS SELECT new, url, min(id) AS failure FROM unpaired
    WHERE failed AND url NOTNULL GROUP BY url, new; CREATE INDEX temp.failures_by_url ON failures (url)]]
  local equal = pairing.take(database, pairing.by("digest", "NOT failed"), true)
  pairing.take(database, pairing.by("key, url", "url NOTNULL"))
  -- A failed row may lack the key, so it is found by its URL.
  pairing.take(database, pairing.by("url", "url NOTNULL AND (failed OR NOT new)"))
  pairing.take(database, pairing.by("url", "url NOTNULL AND (failed OR new)"))
  pairing.take(database, PAIR_WITH_FAILURES)
  pairing.take(database, pairing.by("key", "key NOTNULL"))
  if key_is_url then
    pairing.take(database, pairing.by("url", "url NOTNULL"))
  end
  return equal
end

--- Visits the pairs and the rows that are only in NEW, in its order, and then those that are only in OLD.
---@param visit fun(old?: su.diff.Entry, new?: su.diff.Entry)
function Ledger:each_pair(visit)
  self.database:exec [[CREATE TEMP TABLE listed AS SELECT old, new FROM (SELECT old, new FROM pairs
    UNION ALL SELECT iif(new, NULL, id), iif(new, id, NULL) FROM unpaired) ORDER BY new NULLS LAST, old]]
  self.database:each("SELECT rowid, old, new FROM listed WHERE rowid > ? ORDER BY rowid LIMIT 500", function(found)
    visit(found[2] and self:get(found[2]), found[3] and self:get(found[3]))
  end)
end

function Ledger:close()
  self.database:close()
end

return Ledger
