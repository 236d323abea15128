--- Good answers, compressed, in a SQLite file that several processes may share.
local Database = require "su.database"
local events = require "su.events"
local provider = require "su.provider"
local scheduler = require "su.scheduler"
local zstd = require "su.native.zstd"

---@type su.Format
local FORMAT = {
  name = "cache",
  id = 0x73754361,
  version = 1,
  schema = "CREATE TABLE answers (key BLOB UNIQUE, stored INTEGER, provider BLOB, status INTEGER, head BLOB, body BLOB)",
}

---@class su.Cache
---@field private database su.Database
---@field private engine su.Engine
---@field private warned? boolean
local Cache = {}
Cache.__index = Cache

---@type table<string, su.Cache>
local open = {}

--- A connection must not cross a fork, so like an account it belongs to one engine.
---@param path string
---@return su.Cache
function Cache.open(path)
  local engine = events.engine()
  if not (open[path] and open[path].engine == engine) then
    open[path] = setmetatable({ database = Database.open(path, FORMAT), engine = engine }, Cache)
  end
  return open[path]
end

---@param key string
---@param max_age? number
---@param asked su.Provider
---@return su.Answer? answer
---@return su.Provider? source The one that gave it, which after a fail-over is another.
function Cache:get(key, max_age, asked)
  local row = self.database:run("SELECT stored, provider, status, head, body FROM answers WHERE key = ?", key)[1]
  local body = row and os.time() - row[1] < (max_age or math.huge) and zstd.unpack(row[5])
  if body then
    local known, source = pcall(provider.find, row[2])
    return { status = row[3], head = row[4], body = body, cached = true }, known and source or asked
  end
end

--- The page is paid for, so a cache that cannot be written must not keep it from the script.
---@param key string
---@param answer su.Answer
---@param source su.Provider
function Cache:put(key, answer, source)
  local fine, problem = pcall(function()
    self.database:run("REPLACE INTO answers VALUES (?, ?, ?, ?, ?, ?)",
      key, os.time(), source.name, answer.status, answer.head, zstd.pack(answer.body))
  end)
  if not fine and not self.warned then
    self.warned = true
    scheduler.report("pages are not being cached: " .. problem)
  end
end

return Cache
