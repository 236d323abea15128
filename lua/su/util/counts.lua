--- What a run must remember about each of its rows and requests. It is in a temporary file, so that memory does not
--- grow with the job.
local Database = require "su.util.database"

local SCHEMA = [[
  CREATE TABLE counts (key BLOB PRIMARY KEY, count INTEGER, reader INTEGER) WITHOUT ROWID;
  CREATE TABLE lists (id INTEGER PRIMARY KEY, list BLOB, item BLOB);
  CREATE INDEX items_by_list ON lists (list);
  CREATE TABLE tags (key BLOB PRIMARY KEY, tag BLOB) WITHOUT ROWID;
  CREATE TABLE ranked (id INTEGER PRIMARY KEY, list BLOB, rank INTEGER, item BLOB);
  CREATE INDEX items_by_rank ON ranked (list, rank)
]]

---@class su.Counts
---@field is_closed? boolean
---@field private database su.Database
local Counts = {}
Counts.__index = Counts

---@return su.Counts
function Counts.open()
  return setmetatable({ database = Database.temporary(SCHEMA) }, Counts)
end

--- Counts the key once more, unless the same reader was the last to count it, and returns the count.
---@param key string
---@param reader? integer
---@return integer
function Counts:add(key, reader)
  self.database:run([[INSERT INTO counts VALUES (?1, 1, ?2)
    ON CONFLICT DO UPDATE SET count = count + coalesce(reader <> ?2, 1), reader = ?2]], key, reader)
  return self:get(key)
end

--- Undoes the reader's `add`, if that was the last.
---@param key string
---@param reader integer
function Counts:take_back(key, reader)
  self.database:run("UPDATE counts SET count = count - 1, reader = NULL WHERE key = ? AND reader = ?", key, reader)
end

---@param key string
---@return integer
function Counts:get(key)
  return self.database:value("SELECT count FROM counts WHERE key = ?", key) or 0
end

--- Gives the key its tag, unless it has one. Returns that one or, unless `wants_tag`, only that there is one.
---@param key string
---@param tag string
---@param wants_tag? boolean
---@return string?
function Counts:tag(key, tag, wants_tag)
  if self.database:run("INSERT OR IGNORE INTO tags VALUES (?, ?)", key, tag) == 0 then
    return wants_tag and self.database:value("SELECT tag FROM tags WHERE key = ?", key) or ""
  end
end

---@param list string
---@param rank integer
---@param item string
function Counts:put_ranked(list, rank, item)
  self.database:run("INSERT INTO ranked VALUES (NULL, ?, ?, ?)", list, rank, item)
end

--- Removes and returns the items of the lowest ranks, as far as those follow one another without a gap.
---@param list string
---@param most integer
---@return string[]
function Counts:take_ranked(list, most)
  local items = {}
  local rows = self.database:run("SELECT id, rank, item FROM ranked WHERE list = ? ORDER BY rank LIMIT ?", list, most)
  for index, row in ipairs(rows) do
    if index > 1 and row[2] > rows[index - 1][2] + 1 then
      break
    end
    items[index] = row[3]
    self.database:run("DELETE FROM ranked WHERE id = ?", row[1])
  end
  return items
end

---@param list integer|string
---@param item string
function Counts:push(list, item)
  self.database:run("INSERT INTO lists VALUES (NULL, ?, ?)", list, item)
end

--- Removes and returns the oldest item of a list.
---@param list integer|string
---@return string?
function Counts:pop(list)
  return self.database:value(
    "DELETE FROM lists WHERE id = (SELECT id FROM lists WHERE list = ? ORDER BY id LIMIT 1) RETURNING item", list)
end

function Counts:close()
  self.is_closed = true
  self.database:close()
end

return Counts
