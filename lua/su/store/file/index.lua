--- Finds the answers of a job in a folder. Its log has each as soon as it comes, and a commit enters it in the index.
local Log = require "su.store.file.log"
local Unsaved = require "su.store.unsaved"
local errors = require "su.errors"
local kept = require "su.store.kept"
local native = require "su.native.os"

--- The answer under this key, or else one that was kept when the recipe had another `canonical`.
local FIND = [[SELECT id, key, failure, asked, suspect, run, position, size, %s, time FROM answers WHERE id = coalesce(
  (SELECT id FROM answers WHERE round = ?1 AND key = ?2), (SELECT id FROM answers WHERE round = ?1 AND key = ?3),
  (SELECT id FROM answers WHERE round = ?1 AND plain = ?3))]]
local FIND_WHOLE, FIND_BRIEFLY = FIND:format("packed"), FIND:format("NULL")

---@class su.AnswerIndex
---@field private database su.Database
---@field private name string
---@field private log? su.AnswerLog A temporary job has none.
---@field private writer? su.native.log.Log
---@field private unsaved su.Unsaved
---@field private has_unlogged? boolean Among those.
---@field private is_empty boolean
---@field private seen integer The position up to which the log's entries have been heard of.
---@field private acting table<su.KeptRef, integer> What that was when each request that acts was sent.
---@field private oldest_file integer Of those that have not been looked at for waste.
local Index = {}
Index.__index = Index

---@param database su.Database
---@param folder? string
---@return su.AnswerIndex
function Index.open(database, folder)
  return setmetatable({
    database = database,
    name = folder or "the job",
    log = folder and Log.open(folder),
    unsaved = Unsaved.new(),
    is_empty = not database:value("SELECT 1 FROM answers LIMIT 1"),
    seen = 0,
    acting = {},
    oldest_file = 0,
  }, Index)
end

--- Takes in what the log has beyond the last commit. Of failures that were free, only those of requests that act are
--- kept, so that their policy can say whether to send them again.
---@param indexed integer
function Index:recover(indexed)
  local log = self.log --[[@as su.AnswerLog]]
  log:scan(indexed, function(answer, acts)
    local kind = answer.result.answer.kind
    answer.result = nil
    if kept.is_paid(answer) or acts and kind and not (kind == "concurrency" or errors.stops_work(kind)) then
      self.unsaved:add(answer)
    elseif not kept.is_paid(self.unsaved:get(answer.key)) then
      self.unsaved:remove(answer.key)
    end
  end)
  self.oldest_file = math.max(Log.file_of(indexed), table.remove(log:files()) or 0) + 1
  self.seen = Log.start_of(self.oldest_file)
end

---@param round integer
---@param ref su.KeptRef
---@param template su.Template
---@param number integer
---@return su.native.log.Log?
---@return string? label
function Index:expect(round, ref, template, number)
  if self.log then
    self.writer = self.writer or self.log:start_writing(self.oldest_file)
    self.acting[ref] = template.acts and self.seen or nil
    return self.writer, Log.label(round, ref, template, number)
  end
end

---@param ref su.KeptRef
---@param answer su.Answer
function Index:arrive(ref, answer)
  self.acting[ref] = nil
  if answer.log_position then
    self.seen = math.max(self.seen, answer.log_position + answer.log_size)
  end
end

---@param answer su.KeptAnswer
function Index:keep(answer)
  self.unsaved:add(answer)
  self.has_unlogged = self.has_unlogged or not answer.position
end

---@return boolean
function Index:is_at_risk()
  return self.log ~= nil and self.has_unlogged == true
end

---@return boolean
function Index:is_full()
  return self.unsaved:is_full()
end

--- Raises if the disk is full, after which the engine sends nothing.
function Index:check_room()
  local problem = self.writer and self.writer:problem()
  if problem then
    error(("cannot write %s: %s"):format(self.name, problem), 0)
  end
end

--- Where an answer stands in the order of arrival, and whether it is a page.
---@param round integer
---@param key string
---@param plain? string
---@return integer? rank
---@return boolean is_page
function Index:look_up(round, key, plain)
  local row = not self.is_empty and self.database:run(FIND_BRIEFLY, round, key, plain or key)[1]
  return row and row[1] or nil, row and not row[3] or false
end

---@param round integer
---@param ref { key: string, plain?: string }
---@param asked? su.Provider
---@param is_present_round boolean
---@return su.KeptAnswer?
function Index:find(round, ref, asked, is_present_round)
  local found, packed = self.unsaved:get(ref.key), nil
  if found and (found.round and found.round ~= round or not (found.round or is_present_round)) then
    found = nil
  end
  local row = not (found or self.is_empty) and self.database:run(FIND_WHOLE, round, ref.key, ref.plain or ref.key)[1]
  if row then
    found = { key = row[2], failure = row[3], asked = row[4], suspect = row[5] == 1, run = row[6] }
    found.position, found.size, packed, found.time = row[7], row[8], row[9], row[10]
  elseif not found or found.result then
    return found
  end
  local result = packed and kept.unpack(packed, asked)
    or self.log and found.position and found.size and self.log:read(found --[[@as any]], asked)
  if result then
    return setmetatable({ result = result }, { __index = found })
  end
  kept.report_damage(self.name)
end

--- For a commit. A page stays if another handler has failed on it, or the script needs it outside its crawls.
---@param round integer
---@param ref { key: string, was_stored?: boolean, was_suspect?: boolean }
function Index:drop(round, ref)
  if (self.unsaved:get(ref.key) or {}).is_own then
    return
  elseif not self.unsaved:remove(ref.key) or ref.was_stored then
    local sql = "DELETE FROM answers WHERE round = ? AND key = ? AND (NOT suspect OR ?) AND NOT is_own"
    self.database:run(sql, round, ref.key, ref.was_suspect and 1 or 0)
  end
end

--- For a commit, after `save`.
---@param round integer
---@param key string
---@param is_suspect? boolean
function Index:set_suspect(round, key, is_suspect)
  self.database:run("UPDATE answers SET suspect = ? WHERE round = ? AND key = ?", is_suspect and 1 or 0, round, key)
end

--- For a commit. A failure that was free does not replace an answer that was paid for.
---@param present_round integer
---@return su.KeptAnswer[] saved For `committed`.
---@return integer indexed The position from which the next run must read the log.
function Index:save(present_round)
  local database, all = self.database, self.unsaved:all()
  for _, answer in ipairs(all) do
    local round = answer.round or present_round
    local old = not kept.is_paid(answer)
      and database:run("SELECT failure FROM answers WHERE round = ? AND key = ?", round, answer.key)[1]
    if not (old and kept.is_paid { failure = old[1] }) then
      database:run("REPLACE INTO answers VALUES (NULL, ?, ?, ?, ?, ?, 0, ?, ?, ?, ?, ?, ?)", round, answer.key,
        answer.plain, answer.asked, answer.failure, answer.run, answer.position, answer.size,
        answer.result and kept.pack(answer.result), answer.time, answer.is_own and 1 or 0)
      self.is_empty = false
    end
  end
  local indexed = self.seen
  for _, position in pairs(self.acting) do
    indexed = math.min(indexed, position)
  end
  return all, indexed
end

--- Gives up a file that is mostly waste, after moving what is still needed of it into the database.
---@private
---@param number integer
function Index:reclaim(number)
  local database, log = self.database, self.log --[[@as su.AnswerLog]]
  local first, last = Log.start_of(number), Log.start_of(number + 1) - 1
  local needed = database:value("SELECT sum(size) FROM answers WHERE position BETWEEN ? AND ?", first, last) or 0
  local kind, size = native.stat(log:path(number))
  if not kind or needed > size / 2 then
    return
  end
  local rows = database:run("SELECT id, key, position, size FROM answers WHERE position BETWEEN ? AND ?", first, last)
  if rows[1] then
    database:transaction(function()
      for _, row in ipairs(rows) do
        local result = log:read { key = row[2], position = row[3], size = row[4] }
        database:run("UPDATE answers SET position = NULL, packed = ? WHERE id = ?",
          result and kept.pack(result), row[1])
      end
    end)
  end
  log:make_spare(number)
end

--- The last file before the present one is left for later, since handlers may be about to make its answers needless.
---@param saved su.KeptAnswer[]
---@param indexed integer
function Index:committed(saved, indexed)
  self.unsaved:saved(saved)
  self.has_unlogged = nil
  while self.writer and self.oldest_file < Log.file_of(indexed) - 1 do
    self:reclaim(self.oldest_file)
    self.oldest_file = self.oldest_file + 1
  end
end

--- Ends the writing. What comes after this is not logged.
function Index:stop_writing()
  if self.writer then
    self.writer:close()
  end
end

--- After `stop_writing` and a last commit.
function Index:reclaim_all()
  if not self.log then
    return
  end
  for _, number in ipairs(not next(self.acting) and self.log:files() or {}) do
    self:reclaim(number)
  end
  self.log:remove_spare()
end

function Index:close()
  self:stop_writing()
  if self.log then
    self.log:close()
  end
end

return Index
