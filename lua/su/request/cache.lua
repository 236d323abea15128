--- Good answers, compressed, in a SQLite file that several processes may share.
local Database = require "su.util.database"
local events = require "su.runtime.events"
local scheduler = require "su.runtime.scheduler"
local zstd = require "su.native.zstd"

---@type su.Format
local FORMAT = {
  name = "cache",
  id = 0x73754361,
  version = 1,
  page_size = 4096,
  schema = "CREATE TABLE answers (key BLOB UNIQUE, stored INTEGER, answer BLOB)",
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
---@return string? packed
function Cache:get(key, max_age)
  local oldest = os.time() - math.min(max_age or math.huge, os.time())
  local packed = self.database:value("SELECT answer FROM answers WHERE key = ? AND stored > ?", key, oldest)
  return packed and zstd.unpack(packed)
end

--- The page is paid for, so a cache that cannot be written must not keep it from the script.
---@param key string
---@param packed string
function Cache:put(key, packed)
  local fine, problem = pcall(function()
    self.database:run("REPLACE INTO answers VALUES (?, ?, ?)", key, os.time(), zstd.pack(packed))
  end)
  if not fine and not self.warned then
    self.warned = true
    scheduler.report("pages are not being cached: " .. problem)
  end
end

return Cache
