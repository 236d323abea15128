--- Good answers, compressed, in a SQLite file that several processes may share. Under a host's loop it waits neither
--- for the file's lock nor for the disk.
local Claim = require "su.request.claim"
local Database = require "su.util.database"
local Locks = require "su.request.locks"
local Queue = require "su.util.queue"
local age = require "su.util.age"
local core = require "su.core"
local events = require "su.runtime.events"
local identity = require "su.request.identity"
local native = require "su.native.os"
local scheduler = require "su.runtime.scheduler"
local zstd = require "su.native.zstd"

--- A failure is only for the requests that were waiting for it, so it has a `moment`: core.now() in microseconds.
local SCHEMA = [[
  CREATE TABLE pages (key BLOB UNIQUE, stored INTEGER, answer BLOB);
  CREATE TABLE failures (key BLOB UNIQUE, stored INTEGER, moment INTEGER, answer BLOB);
  CREATE INDEX failures_by_age ON failures (stored);
]]

---@type su.Format
local FORMAT = {
  name = "cache",
  id = 0x73754361,
  version = 2,
  page_size = 4096,
  schema = SCHEMA,
  upgrades = {
    function(database)
      database:exec(SCHEMA)
    end,
  },
}

local FAILURE_SECONDS = 60

--- While another process has the file locked, pages wait in memory, up to these limits.
local RETRY_SECONDS, LONGEST_WAIT_SECONDS, MOST_UNWRITTEN_BYTES = 0.01, 60, 256 * 2 ^ 20

--- A write, which is tried again while the file is locked.
---@class su.CacheWrite
---@field key string
---@field compressed string
---@field is_failure boolean
---@field takes_back? boolean The page that is there becomes the failure.
---@field made number
---@field done fun()

---@class su.Cache
---@field purchases table<string, su.Purchase> By key.
---@field locks su.KeyLocks Held for the pages that this Lua state is buying.
---@field private path string
---@field private database? su.Database Nil while it is locked, and has never been opened.
---@field private engine su.Engine
---@field private format_1? { find: function } If the file was begun in that format.
---@field private writes su.Queue
---@field private unwritten table<string, string> The pages among them, by key.
---@field private unwritten_bytes integer
---@field private warned? boolean
local Cache = {}
Cache.__index = Cache

---@type table<string, su.Cache>
local open = {}

--- Raises if the file is locked, or is no cache.
---@package
---@return su.Database
function Cache:connect()
  -- Without a host's loop, nothing might be left to try a write again.
  local never_waits = scheduler.host.waiter ~= nil
  if not self.database then
    local database = Database.open(self.path, FORMAT, never_waits)
    self.format_1 = database:value("SELECT 1 FROM sqlite_master WHERE name = 'answers'")
      and require "su.request.cache_format_1"
    self.database = database
  elseif never_waits then
    self.database:never_wait()
  end
  return self.database
end

---@param path string
---@return su.Cache
local function new(path)
  local cache = setmetatable({
    path = path,
    engine = events.engine(),
    purchases = {},
    writes = Queue.new(),
    unwritten = {},
    unwritten_bytes = 0,
  }, Cache)
  local connected, problem = pcall(cache.connect, cache)
  if not (connected or scheduler.host.waiter and Database.is_busy(problem)) then
    error(problem, 0)
  end
  cache.locks = Locks.new((native.real_path(path) or path) .. "-locks")
  return cache
end

--- A connection must not cross a fork, so like an account it belongs to one engine.
---@param path string
---@return su.Cache
function Cache.open(path)
  if not (open[path] and open[path].engine == events.engine()) then
    open[path] = new(path)
  end
  return open[path]
end

---@param template su.Template
---@param subject? string
---@return string
local function key_of(template, subject)
  return core.digest(template.settings.realm .. " " .. identity.of_request(template, subject))
end

---@param max_age? number
---@return number time Pages must have been stored after it.
local function oldest_time(max_age)
  return os.time() - math.min(max_age or math.huge, os.time())
end

---@param seconds number
---@return number
local function moment_of(seconds)
  return math.floor(seconds * 1e6)
end

--- Earlier releases left an answer's time to its row. A page from the future is of unknown age.
---@param row? any[] The compressed answer, and when it was stored.
---@param oldest number
---@return string? packed
local function dated(row, oldest)
  local packed = row and not (oldest > 0 and age.is_reached(row[2], math.huge)) and zstd.unpack(row[1]) or nil
  if row and packed and not packed:match("^[^\n]*"):find('"fetched":', 1, true) then
    return ('{"fetched":%d,'):format(row[2]) .. packed:sub(2)
  end
  return packed
end

---@private
---@param key string
---@param oldest number
---@return string? packed
function Cache:read_page(key, oldest)
  if self.unwritten[key] then
    return zstd.unpack(self.unwritten[key])
  end
  local row = self:connect():run("SELECT answer, stored FROM pages WHERE key = ? AND stored > ?", key, oldest)[1]
  return dated(row, oldest)
end

---@private
---@param template su.Template
---@param subject? string
---@param oldest number
---@return string? packed
function Cache:read(template, subject, oldest)
  return self:read_page(key_of(template, subject), oldest)
    or self.format_1 and dated(self.format_1.find(self:connect(), template, subject, oldest), oldest)
end

--- While the file is locked this finds nothing, and the request's claim looks again.
---@param template su.Template
---@param subject? string
---@param max_age? number
---@return string? packed
function Cache:get(template, subject, max_age)
  local fine, result = pcall(self.read, self, template, subject, oldest_time(max_age))
  if fine then
    return result
  elseif not Database.is_busy(result) then
    error(result, 0)
  end
end

--- For a claim: the page or, if it has waited, any answer that was bought meanwhile.
---@param key string
---@param max_age? number
---@param since? number When it began to wait.
---@return string? packed
---@return boolean? busy The file is locked.
function Cache:get_since(key, max_age, since)
  local fine, result = pcall(function()
    if not since then
      return self:read_page(key, oldest_time(max_age))
    end
    local before = os.time() - math.ceil(core.now() - since) - 1
    return self:read_page(key, math.min(oldest_time(max_age), before)) or dated(self:connect():run(
      "SELECT answer, stored FROM failures WHERE key = ? AND stored > ? AND moment >= ?",
      key, before, moment_of(since))[1], before)
  end)
  if not fine then
    return nil, Database.is_busy(result)
  end
  return result
end

--- Makes a claim to buy a page, which the caller then starts.
---@param template su.Template
---@param subject? string
---@param decide fun(packed?: string)
---@return su.CacheClaim
function Cache:claim(template, subject, decide)
  return Claim.new(self, key_of(template, subject), template, decide)
end

---@private
---@param write su.CacheWrite
function Cache:store(write)
  local database, now = self:connect(), os.time()
  if write.is_failure then
    database:run("DELETE FROM failures WHERE stored < ?", now - FAILURE_SECONDS)
  end
  if write.takes_back then
    database:run(
      "REPLACE INTO failures SELECT key, ?, ?, answer FROM pages WHERE key = ?", now, moment_of(core.now()), write.key)
    database:run("DELETE FROM pages WHERE key = ?", write.key)
  elseif write.is_failure then
    database:run("REPLACE INTO failures VALUES (?, ?, ?, ?)", write.key, now, moment_of(core.now()), write.compressed)
  else
    database:run("REPLACE INTO pages VALUES (?, ?, ?)", write.key, now, write.compressed)
  end
  database:wrote(#write.compressed)
end

--- The page is paid for, so a cache that cannot be written must not keep it from the script.
---@private
---@param write su.CacheWrite
---@return boolean over False if it is to be tried again.
function Cache:try_write(write)
  local fine, problem = pcall(self.store, self, write)
  local may_wait = core.now() - write.made < LONGEST_WAIT_SECONDS and self.unwritten_bytes <= MOST_UNWRITTEN_BYTES
  if not fine and may_wait and scheduler.host.waiter and Database.is_busy(problem) then
    return false
  elseif not fine and not self.warned then
    self.warned = true
    scheduler.report("pages are not being cached: " .. tostring(problem))
  end
  return true
end

--- Makes the first write, and leaves any others to later turns of the host's loop.
---@private
function Cache:write_next()
  local write = self.writes:peek()
  local over = self:try_write(write)
  if over then
    self.writes:pop()
    self.unwritten[write.key] = nil
    self.unwritten_bytes = self.unwritten_bytes - #write.compressed
  end
  if self.writes.size > 0 then
    events.after(over and 0 or RETRY_SECONDS, function()
      self:write_next()
    end)
  end
  if over then
    write.done()
  end
end

---@private
---@param write su.CacheWrite
function Cache:add_write(write)
  self.writes:push(write)
  self.unwritten[write.key] = not write.is_failure and write.compressed or nil
  self.unwritten_bytes = self.unwritten_bytes + #write.compressed
  if self.writes.size == 1 then
    self:write_next()
  end
end

local function do_nothing() end

--- Stores a page, or a failure for the other processes that wait for it.
---@param key string
---@param packed string
---@param is_failure boolean
---@param done fun() Called, now or later, once it is stored or cannot be.
function Cache:put(key, packed, is_failure, done)
  self:add_write { key = key, compressed = zstd.pack(packed), is_failure = is_failure, made = core.now(), done = done }
end

--- A page is stored as it comes, so that no stop can lose it. One that then fails its check is taken out again.
---@param template su.Template
---@param subject? string
function Cache:take_back(template, subject)
  local key, now = key_of(template, subject), core.now()
  self:add_write { key = key, compressed = "", is_failure = true, takes_back = true, made = now, done = do_nothing }
end

--- Whether a request of this Lua state is buying the page now.
---@param template su.Template
---@param subject? string
---@return boolean
function Cache:is_buying(template, subject)
  return next(self.purchases) ~= nil and self.purchases[key_of(template, subject)] ~= nil
end

--- A text that is kept like a page, under a name that is no request's key. Raises if the file is locked.
---@param name string
---@return string?
function Cache:note(name)
  local compressed = self.unwritten[name] or self:connect():value("SELECT answer FROM pages WHERE key = ?", name)
  return compressed and zstd.unpack(compressed)
end

---@param name string
---@param text string
function Cache:set_note(name, text)
  self:put(name, text, false, do_nothing)
end

return Cache
