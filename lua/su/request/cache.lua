--- Good answers, compressed, in a SQLite file that several processes may share.
local Database = require "su.util.database"
local core = require "su.core"
local events = require "su.runtime.events"
local identity = require "su.request.identity"
local scheduler = require "su.runtime.scheduler"
local zstd = require "su.native.zstd"

---@type su.Format
local FORMAT = {
  name = "cache",
  id = 0x73754361,
  version = 2,
  page_size = 4096,
  schema = "CREATE TABLE pages (key BLOB UNIQUE, stored INTEGER, answer BLOB)",
  upgrades = {
    -- Format 1 hashed a URL as it was spelt. A hash cannot be respelt, so its table stays, and is asked second.
    function(database)
      database:exec("CREATE TABLE pages (key BLOB UNIQUE, stored INTEGER, answer BLOB)")
    end,
  },
}

---@class su.Cache
---@field private database su.Database
---@field private engine su.Engine
---@field private has_format_1 boolean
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
    local database = Database.open(path, FORMAT)
    local has_format_1 = database:value("SELECT count(*) FROM sqlite_master WHERE name = 'answers'") > 0
    open[path] = setmetatable({ database = database, engine = engine, has_format_1 = has_format_1 }, Cache)
  end
  return open[path]
end

---@param template su.Template
---@param subject? string
---@return string
local function key_of(template, subject)
  return core.digest(template.settings.realm .. " " .. identity.of_request(template, subject))
end

---@param template su.Template
---@param subject? string
---@param max_age? number
---@return string? packed
function Cache:get(template, subject, max_age)
  local oldest = os.time() - math.min(max_age or math.huge, os.time())
  local key = key_of(template, subject)
  local packed = self.database:value("SELECT answer FROM pages WHERE key = ? AND stored > ?", key, oldest)
  if not packed and self.has_format_1 then
    local as_spelt = core.digest(("%s %s %s"):format(template.settings.realm, template.identity, subject))
    packed = self.database:value("SELECT answer FROM answers WHERE key IN (?, ?) AND stored > ?", key, as_spelt, oldest)
  end
  return packed and zstd.unpack(packed)
end

--- The page is paid for, so a cache that cannot be written must not keep it from the script.
---@param template su.Template
---@param subject? string
---@param packed string
function Cache:put(template, subject, packed)
  local fine, problem = pcall(function()
    self.database:run("REPLACE INTO pages VALUES (?, ?, ?)", key_of(template, subject), os.time(), zstd.pack(packed))
  end)
  if not fine and not self.warned then
    self.warned = true
    scheduler.report("pages are not being cached: " .. problem)
  end
end

return Cache
