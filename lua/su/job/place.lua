--- Where a job lies, and how its store is opened there: by a run, which takes it over, or by one who only reads it.
local Journal = require "su.formats.journal"
local Output = require "su.formats.output"
local native = require "su.native.os"
local options = require "su.util.options"
local stores = require "su.store.store"

local place = {}

--- Where the job that writes this output lies, unless the user says otherwise.
---@param output string
---@return string
function place.beside(output)
  return Output.is_folder(output) and output:gsub("/*$", "/.job", 1) or output .. ".job"
end

---@param path string
---@return boolean
function place.is_job_folder(path)
  return native.stat(path .. "/lock") ~= nil or native.stat(path .. "/state.db") ~= nil
end

--- Whether an earlier release has left a job there, or the conversion of one was cut short.
---@param path string
---@return boolean
local function is_old(path)
  return native.stat(path) == "file" or native.stat(path .. "-upgrade") ~= nil
    or not native.stat(path) and (native.stat(path .. "-old") or native.stat(path .. "-promoting")) ~= nil
end

---@param path string
---@return boolean
function place.has_job(path)
  return is_old(path) or native.stat(path .. "/state.db") ~= nil
end

---@param url string
---@param given su.JobOptions
---@return su.Store
---@return boolean is_resumed
local function join_in_redis(url, given)
  local store = require("su.store.redis.store").open(url)
  store:await_server()
  local format = store:format()
  if given.replay and not format then
    options.misuse("Redis has no job called " .. url:match("#([^#]*)$") .. " to replay")
  elseif format and (format < store.FORMAT or store:job_note("upgraded from")) then
    store = require("su.job.upgrade.redis").convert(store)
  end
  store:join()
  if given.fresh and store:has_company() then
    store:close()
    options.misuse("the job cannot be started afresh while workers are on it")
  end
  return store, format ~= nil
end

---@param path string
---@param output su.Output
local function check_path(path, output)
  local kind, _, inode = native.stat(path)
  local function bare(name)
    return (name:gsub("^%./", ""):gsub("/+$", ""))
  end
  if output.path and (kind and inode == select(3, native.stat(output.path)) or bare(path) == bare(output.path)) then
    options.misuse("the store and the output must be two files")
  elseif kind == "other" or kind == "folder" and #native.list(path) > 2 and not place.is_job_folder(path) then
    options.misuse(path .. " is not a su-lua job")
  end
end

--- Raises if another run has the job.
---@param path string
---@param given su.JobOptions
---@param output su.Output
---@return su.Store
---@return boolean is_resumed
---@return su.Journal? lock To be closed after the store.
function place.take(path, given, output)
  if stores.is_url(path) then
    return join_in_redis(path, given)
  end
  path = path:gsub("(.)/+$", "%1")
  check_path(path, output)
  if is_old(path) then
    require("su.job.upgrade.files").convert(path, output, given.fresh)
  end
  local is_resumed = place.has_job(path)
  if given.replay and not is_resumed then
    options.misuse(("there is no job at %s to replay"):format(path))
  elseif not is_resumed and require("su.store.file.log").open(path):files()[1] then
    -- Nothing else says which round the answers are of, so they could pass for new ones.
    options.misuse(path .. " has lost its state.db. Put that back, or delete the folder to start again.")
  end
  local made, obstacle = native.mkdir(path, true)
  if not made then
    options.misuse(("cannot write %s: %s"):format(given.store or output.path, obstacle))
  end
  local lock = Journal.open(path .. "/lock", given.store or output.path --[[@as string]], true)
  local fine, store = pcall(require("su.store.file.store").open, path, true)
  if not fine then
    lock:close()
    error(store, 0)
  end
  return store, is_resumed, lock
end

--- Changes nothing, and needs no write access. A job of an earlier format is read from a converted copy.
---@param path string
---@param output? string
---@return su.Store
---@return string? copy A folder to remove once the store is closed.
function place.look(path, output)
  if stores.is_url(path) then
    local store = require("su.store.redis.store").open(path)
    local format = store:format() or options.misuse("Redis has no job called " .. path:match("#([^#]*)$"))
    return format < store.FORMAT and require("su.job.upgrade.redis").view(store) or store
  elseif not place.has_job(path) then
    options.misuse(native.stat(path) and not native.may(path, "read") and "cannot read the job " .. path
      or "there is no job at " .. path)
  end
  local is_temporary
  if is_old(path) then
    path, is_temporary = require("su.job.upgrade.files").copy(path, output)
  end
  return require("su.store.file.store").open(path, false), is_temporary and path or nil
end

return place
