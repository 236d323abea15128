--- Finds the timeline that each of a run's sightings belongs to. A script's records have no key, so they are paired as
--- `diff` pairs rows, the surest way first. All of them are in a temporary file.
local Database = require "su.util.database"
local amounts = require "su.history.amounts"
local cells = require "su.compare.cells"
local core = require "su.core"
local identity = require "su.request.identity"
local json = require "su.json"
local pairing = require "su.compare.pairing"

local SCHEMA = [[
  -- Sightings have positive ids, and timelines negative ones.
  CREATE TABLE bodies (id INTEGER PRIMARY KEY, body BLOB);
  CREATE TABLE unpaired (id INTEGER PRIMARY KEY, new INTEGER, url BLOB, page BLOB, texts BLOB, name BLOB, digest BLOB);
  -- How each request has ended, under its key and under its URL.
  CREATE TABLE requests (name BLOB PRIMARY KEY, time INTEGER, error BLOB) WITHOUT ROWID;
]] .. pairing.SCHEMA

local ID_OFFSET = 1000000000000

local NAMING_FIELDS = { "id", "sku", "gtin", "name", "title" }

--- The rows of `fetch` with one request have the same values. Those from an earlier release's files have no page.
local FOR_FETCH = { { "url, page", "1" }, { "url", "new OR length(page) = 0" } }

local IS_ALONE = "NOT EXISTS (SELECT 1 FROM places WHERE url = unpaired.url AND new = unpaired.new"
  .. " AND id <> unpaired.id%s)"

local FOR_SCRIPTS = {
  { "url, page, digest", "digest NOTNULL" },
  { "url, page, texts", "texts NOTNULL" },
  { "url, page, name", "name NOTNULL" },
  { "url, page", "length(url) + length(page) > 0 AND " .. IS_ALONE:format(" AND page = unpaired.page") },
  { "url, digest", "digest NOTNULL" },
  { "url, texts", "texts NOTNULL" },
  { "url, name", "name NOTNULL" },
  { "url", "length(url) > 0 AND " .. IS_ALONE:format("") },
}

---@class su.Matching
---@field private database su.Database
---@field private is_of_fetch boolean
---@field private count integer Of sightings.
local Matching = {}
Matching.__index = Matching

---@param is_of_fetch boolean
---@return su.Matching
function Matching.open(is_of_fetch)
  return setmetatable({ database = Database.temporary(SCHEMA), is_of_fetch = is_of_fetch, count = 0 }, Matching)
end

--- Digests of a row's values that are no amounts, of the one that names it, and of all.
---@param values table<string, any>
---@return string? texts
---@return string? name
---@return string all
local function digests_of(values)
  local texts, all, name = {}, {}, nil
  for field, value in pairs(values) do
    all[field] = cells.text(value)
    texts[field] = not amounts.of(field, value) and all[field] or nil
  end
  for _, field in ipairs(NAMING_FIELDS) do
    name = name or all[field]
  end
  return next(texts) and core.digest(json.line(texts)), name, core.digest(json.line(all))
end

---@private
---@param id integer
---@param facts su.RowFacts
---@param values? table<string, any>
---@param body string
function Matching:insert(id, facts, values, body)
  local texts, name, digest
  if values and not self.is_of_fetch then
    texts, name, digest = digests_of(values)
  end
  self.database:run("INSERT INTO bodies VALUES (?, ?)", id, body)
  self.database:run("INSERT INTO unpaired VALUES (?, ?, ?, ?, ?, ?, ?)", id, id > 0 and 1 or 0,
    facts.url and identity.of_link(facts.url) or "", facts.page or "", texts, name, digest)
end

---@param found su.Sighting
function Matching:add(found)
  self.count = self.count + 1
  self:insert(self.count, found, found.values, json.encode(found))
end

---@param name string A request's key, or the identity of its URL.
---@param time? number
---@param err? table
function Matching:add_request(name, time, err)
  self.database:run("REPLACE INTO requests VALUES (?, ?, ?)", name, time, err and json.encode(err))
end

--- Returns nothing if there was no such request.
---@param name? string
---@return { time?: number, error?: table }?
function Matching:request(name)
  local row = name and self.database:run("SELECT time, error FROM requests WHERE name = ?", name)[1]
  return row and { time = row[1], error = row[2] and json.decode(row[2]) } or nil
end

--- Pairs the sightings with the timelines, and returns the highest id of those.
---@param timelines su.Timelines
---@return integer
function Matching:pair(timelines)
  local database, last_id = self.database, 0
  timelines:each(function(row, text)
    local values
    for state in not self.is_of_fetch and timelines:states(row) or function() end do
      values = state.values
      if values then
        break
      end
    end
    last_id = math.max(last_id, row.id)
    self:insert(row.id - ID_OFFSET, row, values, text)
  end)
  if last_id > 0 and not self.is_of_fetch then
    database:exec [[CREATE TABLE places (url BLOB, new INTEGER, page BLOB, id INTEGER,
      PRIMARY KEY (url, new, page, id)) WITHOUT ROWID; INSERT INTO places SELECT url, new, page, id FROM unpaired]]
  end
  for _, way in ipairs(last_id == 0 and {} or self.is_of_fetch and FOR_FETCH or FOR_SCRIPTS) do
    pairing.take(database, pairing.by(way[1], way[2]))
  end
  return last_id
end

--- After `pair`: visits each timeline with its sighting, then those without one, then the sightings that have none.
---@param visit fun(row?: su.Timeline, found?: su.Sighting)
function Matching:each(visit)
  self.database:each([[SELECT pairs.rowid, old.body, new.body FROM pairs JOIN bodies AS old ON old.id = pairs.old
    JOIN bodies AS new ON new.id = pairs.new WHERE pairs.rowid > ? ORDER BY 1 LIMIT 100]], function(pair)
    visit(json.decode(pair[2]), json.decode(pair[3]))
  end)
  self.database:each([[SELECT id + ?2, body, new FROM unpaired JOIN bodies USING (id) WHERE id > ?1 - ?2
    ORDER BY id LIMIT 100]], function(single)
    local body = json.decode(single[2])
    visit(single[3] == 0 and body or nil, single[3] == 1 and body or nil)
  end, ID_OFFSET)
end

function Matching:close()
  self.database:close()
end

return Matching
