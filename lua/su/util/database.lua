--- A SQLite file of ours, with its format checked and its errors naming it.
local options = require "su.util.options"
local sqlite = require "su.native.sqlite"

---@class su.Format
---@field name string
---@field id integer SQLite's application_id.
---@field version integer
---@field page_size integer
---@field schema string

---@class su.Database
---@field path string
---@field package handle su.native.sqlite.Database
local Database = {}
Database.__index = Database

---@param path string
---@param fine boolean
---@return any
local function checked(path, fine, result)
  if not fine then
    error(("%s: %s"):format(path == "" and "a temporary file" or path, result), 0)
  end
  return result
end

--- Returns a query's rows, or how many rows a statement changed.
---@param sql string
---@return any
function Database:run(sql, ...)
  return checked(self.path, pcall(self.handle.run, self.handle, sql, ...))
end

--- The first column of the first row.
---@param sql string
---@return any
function Database:value(sql, ...)
  return (self:run(sql, ...)[1] or {})[1]
end

---@param work fun()
function Database:transaction(work)
  self:run("BEGIN IMMEDIATE")
  local fine, problem = pcall(work)
  if fine then
    fine, problem = pcall(self.run, self, "COMMIT")
  end
  if not fine then
    pcall(self.run, self, "ROLLBACK")
    error(problem, 0)
  end
end

function Database:close()
  self.handle:close()
end

---@param database su.Database
---@param format su.Format
---@return string? problem
local function prepare(database, format)
  local function is_empty()
    return database:value("SELECT count(*) FROM sqlite_master") == 0
  end
  if is_empty() then
    database:run("PRAGMA synchronous = OFF") -- while there is nothing to lose
    database:run(("PRAGMA page_size = %d"):format(format.page_size))
    -- A commit survives the death of the process without waiting for the disk.
    pcall(database.run, database, "PRAGMA journal_mode = WAL")
    database:transaction(function()
      if is_empty() then
        database.handle:exec(("%s; PRAGMA application_id = %d; PRAGMA user_version = %d"):format(
          format.schema, format.id, format.version))
      end
    end)
  end
  database:run("PRAGMA synchronous = NORMAL")
  database:run("PRAGMA cache_size = -600")
  database:run("PRAGMA wal_autocheckpoint = 8000")
  local version = database:value("PRAGMA user_version")
  if database:value("PRAGMA application_id") ~= format.id then
    return ("%s is not a su-lua %s"):format(database.path, format.name)
  elseif version ~= format.version then
    return ("%s is a %s of format %d, and this su-lua reads format %d"):format(
      database.path, format.name, version, format.version)
  end
end

---@param path string "" is a temporary file.
---@param format su.Format
---@return su.Database
function Database.open(path, format)
  local opened, handle = pcall(sqlite.open, path)
  if not opened then
    options.misuse(("cannot open the %s %s: %s"):format(format.name, path, handle))
  end
  local database = setmetatable({ path = path, handle = handle }, Database)
  local _, problem = pcall(prepare, database, format)
  if problem then
    database:close()
    options.misuse(problem)
  end
  return database
end

return Database
