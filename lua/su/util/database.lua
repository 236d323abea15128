--- A SQLite file of ours: private to its user, with its format checked or upgraded, and its errors naming it.
local native = require "su.native.os"
local options = require "su.util.options"
local percent = require "su.util.percent"
local sqlite = require "su.native.sqlite"

---@class su.Format
---@field name string
---@field id integer SQLite's application_id.
---@field version integer
---@field page_size integer
---@field shrinks? boolean `PRAGMA incremental_vacuum` gives its free space back.
---@field schema string
---@field upgrades? fun(database: su.Database)[] Each turns the version at its index into the next.

---@class su.Database
---@field path string
---@field never_waits? boolean
---@field package handle su.native.sqlite.Database
---@field private logged_bytes integer Since the last checkpoint, if it never waits.
local Database = {}
Database.__index = Database

local SUFFIXES = { "-wal", "-shm", "" }

--- Besides its data, a write logs a few pages of the table and its index.
local CHECKPOINT_BYTES, LOGGED_BYTES_PER_WRITE = 8 * 2 ^ 20, 16384

--- Returns a query's rows, or how many rows a statement changed.
---@param sql string
---@return any
function Database:run(sql, ...)
  return self.handle:run(sql, ...)
end

--- Runs several statements.
---@param sql string
function Database:exec(sql)
  self.handle:exec(sql)
end

--- The first column of the first row.
---@param sql string
---@return any
function Database:value(sql, ...)
  local row = self:run(sql, ...)[1]
  return row and row[1]
end

--- Visits the rows of a query of any size. It must order them by their first column, and take the last value of that
--- as its first parameter.
---@param sql string
---@param visit fun(row: any[])
function Database:each(sql, visit, ...)
  local last = -1
  repeat
    local rows = self:run(sql, last, ...)
    for _, row in ipairs(rows) do
      last = row[1]
      visit(row)
    end
  until not rows[1]
end

---@param work function
function Database:transaction(work, ...)
  self:run("BEGIN IMMEDIATE")
  local fine, problem = pcall(work, ...)
  if fine then
    fine, problem = pcall(self.run, self, "COMMIT")
  end
  if not fine then
    pcall(self.run, self, "ROLLBACK")
    error(problem, 0)
  end
end

--- From now on, a statement that meets another process's lock raises at once, and a thread waits for the disk.
function Database:never_wait()
  if not self.never_waits then
    self.never_waits = true
    self.logged_bytes = 0
    self:exec("PRAGMA busy_timeout = 0; PRAGMA wal_autocheckpoint = 0")
  end
end

--- Whether a statement raised only because of another process's lock.
---@param problem any
---@return boolean
function Database.is_busy(problem)
  return tostring(problem):find("database is locked$") ~= nil
end

--- One that never waits must be told of its writes, to keep its log short.
---@param bytes integer
function Database:wrote(bytes)
  if not self.never_waits then
    return
  end
  self.logged_bytes = self.logged_bytes + bytes + LOGGED_BYTES_PER_WRITE
  if self.logged_bytes > CHECKPOINT_BYTES and self.handle:checkpoint_in_background() then
    self.logged_bytes = 0
  end
end

function Database:close()
  self.handle:close()
end

--- Another process may be doing the same, so each step looks again once it holds the lock.
---@param database su.Database
---@param format su.Format
local function create(database, format)
  database:run("PRAGMA synchronous = OFF") -- while there is nothing to lose
  database:run(("PRAGMA page_size = %d"):format(format.page_size))
  database:run(("PRAGMA auto_vacuum = %s"):format(format.shrinks and "INCREMENTAL" or "NONE"))
  -- A commit survives the death of the process without waiting for the disk.
  local switched, problem = pcall(database.run, database, "PRAGMA journal_mode = WAL")
  if not switched and database.never_waits and Database.is_busy(problem) then
    error(problem, 0)
  end
  database:transaction(function()
    if database:value("SELECT count(*) FROM sqlite_master") == 0 then
      database:exec(format.schema)
      database:exec(("PRAGMA application_id = %d; PRAGMA user_version = %d"):format(format.id, format.version))
    end
  end)
end

---@param database su.Database
---@param format su.Format
local function upgrade(database, format)
  for _, suffix in ipairs(SUFFIXES) do
    native.make_private(database.path .. suffix)
  end
  database:transaction(function()
    for version = database:value("PRAGMA user_version"), format.version - 1 do
      format.upgrades[version](database)
    end
    database:exec(("PRAGMA user_version = %d"):format(format.version))
  end)
end

---@param database su.Database
---@param format su.Format
---@return string? problem
local function prepare(database, format)
  if database:value("SELECT count(*) FROM sqlite_master") == 0 then
    native.make_private(database.path) -- SQLite gives its other files the same mode
    create(database, format)
  end
  database:run("PRAGMA synchronous = NORMAL")
  database:run("PRAGMA cache_size = -600")
  if not database.never_waits then
    database:run("PRAGMA wal_autocheckpoint = 8000")
  end
  local version = database:value("PRAGMA user_version")
  if database:value("PRAGMA application_id") ~= format.id or version < 1 then
    return ("%s is not a su-lua %s"):format(database.path, format.name)
  elseif version > format.version then
    return ("%s is a %s of format %d, and this su-lua reads up to format %d"):format(
      database.path, format.name, version, format.version)
  elseif version < format.version then
    upgrade(database, format)
  end
end

--- Without write access, SQLite can read a file in WAL mode only while that has a log. With none, nobody is writing.
---@param path string
---@return su.native.sqlite.Database
local function connect(path)
  local is_writable = path == "" or native.may(path, "write") and native.may(path:match("^.*/") or ".", "write")
  if is_writable or native.stat(path .. "-wal") or not native.stat(path) then
    return sqlite.open(path, path == "" and "a temporary file" or path)
  end
  return sqlite.open("file:" .. percent.escape(path, "[^%w._-]") .. "?immutable=1", path, true)
end

--- Opens a file of any format.
---@param path string
---@param what string What it should be.
---@return su.Database
function Database.connect(path, what)
  local opened, handle = pcall(connect, path)
  if not opened then
    options.misuse(("cannot open the %s %s: %s"):format(what, path, handle))
  end
  return setmetatable({ path = path, handle = handle }, Database)
end

---@param path string "" is a temporary file.
---@param format su.Format
---@param never_waits? boolean
---@return su.Database
function Database.open(path, format, never_waits)
  if path ~= "" then
    native.create_private(path)
  end
  local database = Database.connect(path, format.name)
  if never_waits then
    database:never_wait()
  end
  local _, problem = pcall(prepare, database, format)
  if problem then
    database:close()
    options.misuse(problem)
  end
  return database
end

--- A file that does not outlive the run, so nothing in it is ever committed.
---@param schema string
---@return su.Database
function Database.temporary(schema)
  local format = { name = "temporary file", id = 0x7375546d, version = 1, page_size = 4096, schema = schema }
  local database = Database.open("", format)
  database:exec("PRAGMA journal_mode = OFF; BEGIN")
  return database
end

return Database
