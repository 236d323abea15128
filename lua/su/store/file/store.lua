--- A job in a folder, for one run at a time; or in a temporary file, for a run that is not to be resumed.
local Counts = require "su.util.counts"
local Database = require "su.util.database"
local FORMAT = require "su.store.file.format"
local Frontier = require "su.store.file.frontier"
local Index = require "su.store.file.index"
local Lineage = require "su.store.file.lineage"
local Stages = require "su.store.file.stages"
local Visits = require "su.store.file.visits"
local json = require "su.json"
local options = require "su.util.options"

local WHOLE_JOB = 0

--- What the last pass of a round has done, as it is noted with each commit.
---@class su.PassProgress
---@field pass integer
---@field crawls integer How many all passes have begun.
---@field continues? string
---@field done integer
---@field done_before integer Visits that this pass has not come to, but an earlier one has done.
---@field failed integer
---@field unfinished integer
---@field unread integer Inputs.

local NO_PROGRESS = { pass = 0, crawls = 0, done = 0, done_before = 0, failed = 0, unfinished = 0, unread = 0 }

---@class su.FileStore: su.Store
---@field round integer
---@field private database su.Database
---@field private index su.AnswerIndex
---@field private progress su.PassProgress
---@field private visits? su.Visits This and the next three are there once a pass has begun.
---@field private counts? su.Counts
---@field private stages? su.Stages
---@field private is_resumed? boolean
---@field private lacks_pages? boolean
---@field private is_writer? boolean
---@field private broken? any A commit has failed, so the frontiers are out of step with the file.
local Store = {}
Store.__index = Store

---@param folder string
---@return string
function Store.database_path(folder)
  return folder .. "/state.db"
end

--- A writer must hold the job's lock. A reader sees the answers that are not indexed yet too, and changes nothing.
---@param folder? string Without one, the job is temporary.
---@param is_writer boolean
---@return su.FileStore
function Store.open(folder, is_writer)
  local database = Database.open(folder and Store.database_path(folder) or "", FORMAT)
  local index = Index.open(database, folder)
  local self = setmetatable({
    lasts = folder ~= nil,
    keeps_pages = folder ~= nil,
    folder = folder,
    round = WHOLE_JOB,
    database = database,
    index = index,
    progress = options.merge(NO_PROGRESS),
    is_writer = is_writer,
  }, Store)
  local fine, problem = pcall(function()
    if folder then
      index:recover(tonumber(self:job_note("indexed")) --[[@as integer?]] or 0)
    end
    if folder and is_writer then
      self:save()
    end
  end)
  if not fine then
    database:close()
    error(problem, 0)
  end
  return self
end

function Store.has_company()
  return false
end

Store.is_worked_on = Store.has_company

function Store.allowance() end

function Store:note(name, round)
  return self.database:value("SELECT value FROM notes WHERE round = ? AND name = ?", round or self.round, name)
end

---@private
---@param round integer
---@param name string
---@param value? string
function Store:write_note(round, name, value)
  self.database:run("REPLACE INTO notes VALUES (?, ?, ?)", round, name, value)
end

function Store:set_note(name, value)
  self:write_note(self.round, name, value)
end

function Store:job_note(name)
  return self:note(name, WHOLE_JOB)
end

function Store:swap_job_note(name, value, seen)
  local is_as_seen = seen == nil or seen == (self:job_note(name) or false)
  if is_as_seen then
    self:write_note(WHOLE_JOB, name, value)
  end
  return is_as_seen
end

--- What is learnt is only a saving, so a file that cannot be written is passed over.
function Store:exchange_note(exchange, done)
  local fine, stored = pcall(function()
    if exchange.news and (self:job_note(exchange.key) or exchange.seen) == exchange.seen then
      self:write_note(WHOLE_JOB, exchange.key, exchange.news)
    end
    return self:job_note(exchange.key)
  end)
  done(fine and stored or nil, true)
end

function Store:enter(round)
  self.round = round
  self.progress = options.merge(NO_PROGRESS, json.decode(self:note("progress") or "{}"))
  self.lacks_pages = self:note("lacks pages") ~= nil
end

function Store:has_page(round)
  return self.database:value("SELECT 1 FROM answers WHERE round = ? AND failure ISNULL", round) ~= nil
end

--- The files of its answers go when the store is closed.
function Store:drop_round(round)
  self.database:transaction(function()
    for _, name in ipairs { "notes", "answers", "visits", "expired" } do
      self.database:run("DELETE FROM " .. name .. " WHERE round = ?", round)
    end
  end)
  self.database:exec("PRAGMA incremental_vacuum")
end

--- The notes that describe its answers and visits go with those. The number of rows lets their order be changed.
function Store:inherit(from, first, last)
  local oldest = require("su.store.file.inheritance").pass_on(self.database, from, self.round, first, last)
  self.database:run([[REPLACE INTO notes SELECT ?2, name, value FROM notes WHERE round = ?1
    AND (CAST(name AS TEXT) LIKE 'rows of %' OR ?3 AND name <> CAST('stalls' AS BLOB))]],
    from, self.round, oldest and 1 or 0)
  self:enter(self.round)
  return oldest
end

--- For a frontier: when the page came that this round would have inherited, had it been younger.
---@param key string
---@return integer? time
---@return boolean has_links
function Store:expired_at(key)
  local row = self.database:run("SELECT time, has_links FROM expired WHERE round = ? AND key = ?", self.round, key)[1]
  return row and row[1], row ~= nil and row[2] == 1
end

function Store:entry(list, key)
  return self.database:value("SELECT value FROM entries WHERE list = ? AND key = ?", list, key)
end

function Store:each_entry(list, visit)
  local sql = "SELECT key, value FROM entries WHERE key > ? AND list = ? ORDER BY key LIMIT 500"
  self.database:each(sql, function(row)
    visit(row[1], row[2])
  end, list)
end

function Store:put_entries(entries)
  self.database:transaction(function()
    for _, entry in ipairs(entries) do
      self.database:run("INSERT INTO entries VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET value = excluded.value",
        entry[1], entry[2], entry[3])
    end
  end)
end

function Store:answer(ref, asked, round)
  return self.index:find(round or self.round, ref, asked, not round)
end

function Store:expect(ref, template, number)
  return self.index:expect(self.round, ref, template, number)
end

function Store:arrive(ref, answer)
  self.index:arrive(ref, answer)
end

function Store:keep(answer)
  self.index:keep(answer)
end

function Store:is_at_risk()
  return self.index:is_at_risk()
end

--- For a frontier's commit.
---@param ref { key: string, was_stored?: boolean }
function Store:drop_page(ref)
  self.index:drop(self.round, ref)
  if not self.lacks_pages then
    self.lacks_pages = true
    self:set_note("lacks pages", "1")
  end
end

--- For a frontier's commit.
---@param what "done"|"done_before"|"failed"|"unfinished"|"unread"
---@param change integer
function Store:count(what, change)
  self.progress[what] = self.progress[what] + change
end

--- Commits the new answers, and with them what a frontier does before and after they are saved.
---@param before? fun()
---@param after? fun()
function Store:commit(before, after)
  if self.broken then
    error(self.broken, 0)
  end
  local saved, indexed
  local fine, problem = pcall(self.database.transaction, self.database, function()
    if before then
      before()
      self:set_note("progress", json.encode(self.progress))
    end
    saved, indexed = self.index:save(self.round)
    self:write_note(WHOLE_JOB, "indexed", ("%.0f"):format(indexed))
    return after and after()
  end)
  if not fine then
    self.broken = problem
    error(problem, 0)
  end
  self.index:committed(saved, indexed)
  self.index:check_room()
end

function Store:save(only_if_many)
  if not only_if_many or self.index:is_full() then
    self:commit()
  end
  self.index:check_room()
end

---@private
---@return su.Visits
function Store:present_visits()
  return self.visits or Visits.open(self.database, self.folder or "the job", self.round, self.progress.pass)
end

function Store:knows_rows(_, rows)
  local visits = self:present_visits()
  for _, offer in ipairs(rows) do
    if self.index:look_up(self.round, offer.page, offer.plain) or visits:knows(offer) then
      return true
    end
  end
  return false
end

function Store:begin_pass(pass)
  if self.lacks_pages and (self:note("recipe") or pass.recipe) ~= pass.recipe then
    return "lacks pages"
  end
  self:set_note("recipe", pass.recipe)
  local before = self.progress
  self.progress = options.merge(NO_PROGRESS,
    { pass = before.pass + 1, crawls = before.crawls, continues = pass.continues })
  self.visits = Visits.open(self.database, self.folder or "the job", self.round, self.progress.pass,
    before.continues == pass.continues and before.pass or nil)
  self.is_resumed = self.visits.has_earlier
    or self.database:value("SELECT 1 FROM answers WHERE round = ?1 UNION ALL SELECT 1 FROM expired WHERE round = ?1"
      .. " LIMIT 1", self.round) ~= nil
  self.counts, self.stages = Counts.open(), Stages.new()
end

function Store:open_frontier(wish)
  self.progress.crawls = self.progress.crawls + 1
  local parts = { store = self, index = self.index, visits = self.visits, counts = self.counts, stages = self.stages }
  parts.lineage, parts.is_resumed = Lineage.begin(self, self.counts, self.progress.pass, wish), self.is_resumed
  return Frontier.open(parts, self.progress.crawls, wish)
end

function Store:export(sink)
  if self.visits then
    self:commit(function()
      self.visits:carry_on(sink, self.stages, function(outcome)
        sink:add(outcome)
        self:count(outcome.error and "failed" or "done", 1)
      end)
    end)
  end
end

function Store:take_back(sink, but)
  local sql = "SELECT id, lent_to, lent_offset, lent_size FROM visits"
    .. " WHERE id > ? AND lent_to <> ? ORDER BY id LIMIT 50"
  self.database:each(sql, function(row)
    local records = sink:recall(row[2], row[3], row[4])
    self.database:run("UPDATE visits SET lent_to = NULL, results = ? WHERE id = ?",
      records and Visits.pack_results(records, {}), row[1])
  end, but)
end

function Store:lent_files(round)
  local files, sql = {}, "SELECT DISTINCT lent_to FROM visits WHERE lent_to NOTNULL AND round = coalesce(?, round)"
  for _, row in ipairs(self.database:run(sql, round)) do
    files[row[1]] = true
  end
  return files
end

function Store:status()
  local progress = self.progress
  return {
    done = progress.done + progress.done_before,
    failed = progress.failed,
    unfinished = progress.unfinished,
    input_unread = progress.unread > 0 or nil,
  }
end

function Store:failures(visit)
  self:present_visits():each_failure(visit)
end

function Store:own_failures(visit)
  local sql = [[SELECT key FROM answers WHERE round = ?1 AND failure NOTNULL
    AND key NOT IN (SELECT page FROM visits WHERE round = ?1) ORDER BY id]]
  for _, row in ipairs(self.database:run(sql, self.round)) do
    local found = self.index:find(self.round, { key = row[1] }, nil, true)
    if found and found.result.err then
      visit(found.result.err)
    end
  end
end

function Store:visits_like(url, visit)
  self:present_visits():each_like(url, visit)
end

--- What a failed commit has not saved is in the log, for the next run.
function Store:close()
  self.index:stop_writing()
  if self.folder and self.is_writer then
    pcall(function()
      self:commit()
      self.index:reclaim_all()
    end)
  end
  self.index:close()
  self.database:close()
  if self.counts then
    self.counts:close()
  end
end

return Store
