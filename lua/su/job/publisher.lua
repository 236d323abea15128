--- Takes a run's records, and decides when they replace the job's output. Each run writes all of it anew, in a draft.
--- The old output stays until the new one is the better of the two.
local Counts = require "su.util.counts"
local Output = require "su.formats.output"
local messages = require "su.util.messages"
local native = require "su.native.os"
local options = require "su.util.options"
local places = require "su.formats.output.places"
local scheduler = require "su.runtime.scheduler"
local stamps = require "su.job.stamps"

local IMPORT_BYTES = 2 ^ 20

local DRAFT_NAME = "^records%.%x+$"

---@type su.Stamp
local NOTHING = { round = 0, pages = 0, records = 0, own_records = 0 }

--- How a run has ended.
---@class su.Ending
---@field is_finished boolean Nothing is left to do.
---@field has_mistake? boolean
---@field handlers_failed? boolean
---@field unhandled integer Pages whose handlers ran in another run.
---@field is_used? boolean The job has had a crawl or a request.
---@field columns su.Columns

---@class su.Publisher: su.RecordSink
---@field stamp su.Stamp Of what this run has written so far.
---@field had_output? boolean
---@field previous? string Where the last round's output has gone.
---@field private output su.Output
---@field private store su.Store
---@field private rounds su.Rounds
---@field private old su.Stamp That of the output, if it is of this round.
---@field private earlier? su.Stamp That of the output, if it is of an earlier round and so becomes the previous one.
---@field private recorder? su.Recorder
---@field private lines string[] Not written yet.
---@field private bytes integer
---@field private readers table<string, file*|false> By the names of drafts.
---@field private old_bodies? su.Counts Those of a folder that may no longer be needed.
local Publisher = {}
Publisher.__index = Publisher

---@param output su.Output
---@return su.Publisher
function Publisher.new(output)
  local self = { output = output, stamp = options.merge(NOTHING), old = NOTHING, lines = {}, bytes = 0, readers = {} }
  return setmetatable(self, Publisher)
end

---@param what string
---@param advice? string
function Publisher:refuse(what, advice)
  options.misuse(("%s %s. %s, or start again with --fresh."):format(
    self.output.path or "the job", what, advice or "Choose another output"))
end

--- Raises if the output is not the job's to replace.
---@private
---@param is_resumed boolean
function Publisher:check_old(is_resumed)
  local store, file, round = self.store, self.output.file --[[@as string]], self.rounds.round
  local fingerprint = Output.fingerprint(file)
  local stamp = fingerprint and stamps.find(store, file, fingerprint, true)
  local lent = store:note("lacks pages") and store:lent_files(round.number) or {}
  self.had_output = fingerprint ~= nil
  for draft in pairs(lent) do
    if not stamps.file_of_draft(store, draft, file) then
      self:refuse("was changed or deleted, and held the only copy of its pages", "Put it back as it was")
    end
  end
  if fingerprint and not stamp and fingerprint ~= round.replaces and self.rounds.role ~= "fresh" then
    self:refuse(is_resumed and "was changed after its job wrote it" or "already exists",
      is_resumed and "Move it away, and the job writes it anew" or nil)
  elseif stamp and stamp.round >= round.number then
    self.old = stamp
  elseif stamp and not round.is_fresh then
    self.earlier = stamp
    if native.stat(Output.previous_of(file)) and not store:job_note("has previous") then
      options.misuse(("%s is in the way: a new round keeps the last output there. Move it away.")
        :format(Output.previous_of(file)))
    end
  end
end

---@param store su.Store
---@param rounds su.Rounds
---@param is_resumed boolean
function Publisher:open(store, rounds, is_resumed)
  self.store, self.rounds, self.stamp.round = store, rounds, rounds.round.number
  if self.output.path then
    self:check_old(is_resumed)
    self.stamp.draft = store.folder and "records." .. native.random_hex(8)
    self.output:open(store.folder and store.folder .. "/" .. self.stamp.draft)
  end
end

--- Has the job's history told of every record.
---@param recorder su.Recorder
function Publisher:watch(recorder)
  self.recorder, self.is_watched = recorder, true
end

function Publisher:line(record)
  return self.output:line(record)
end

function Publisher:accepts(lines)
  return self.output:accepts(lines)
end

---@private
---@param lines string[]
function Publisher:append(lines)
  for _, line in ipairs(lines) do
    self.lines[#self.lines + 1], self.bytes = line, self.bytes + #line
  end
end

function Publisher:add(ending)
  local lines = ending.records --[[@as string[] ]]
  local stamp, placed = self.stamp, self.output:placed(ending.place, lines)
  local offset = self.output:size() + self.bytes + (placed ~= lines and #(placed[1] or "") or 0)
  self:append(placed)
  if not ending.error then
    stamp.pages, stamp.records = stamp.pages + 1, stamp.records + #lines
  end
  if self.recorder then
    self.recorder:add_visit(lines, ending)
  end
  return stamp.draft, offset
end

--- A stream has none of these, since the workers' records are for `su-lua export`.
function Publisher:import(text, ending)
  local lines, records = self.output:adapt(text), {}
  for _, line in ipairs(lines) do
    records[#records + 1] = not places.read(line) and line or nil
  end
  self.stamp.records = self.stamp.records + (ending.error and 0 or #records)
  if self.recorder then
    self.recorder:add_visit(records, ending)
  end
  if self.output.path then
    self:append(lines)
  end
  if self.bytes > IMPORT_BYTES then
    self:flush()
  end
end

--- Counts pages that have given no records of their own here.
---@param count integer
function Publisher:count_pages(count)
  self.stamp.pages = self.stamp.pages + count
end

--- Writes a record that belongs to no page.
---@param record table
function Publisher:emit(record)
  local line = self.output:line(record)
  self:append { line }
  if self.recorder then
    self.recorder:add_own(line)
  end
  self.stamp.records, self.stamp.own_records = self.stamp.records + 1, self.stamp.own_records + 1
  self:flush()
end

function Publisher:recall(draft, offset, size)
  if self.readers[draft] == nil then
    local path = stamps.file_of_draft(self.store, draft, self.output.file)
    self.readers[draft] = path and io.open(path, "rb") or false
  end
  local bytes = self.readers[draft] and native.read_at(self.readers[draft] --[[@as file*]], offset, size)
  return bytes and #bytes == size and bytes:sub(1, 1) == "{" and bytes:find("\n", 1, true) == size and bytes or nil
end

--- Whether a run that is not finished has come further than the one that wrote the old output.
---@private
---@return boolean
function Publisher:has_overtaken()
  local new, old = self.stamp, self.old
  if self.rounds.role ~= "current" or self.earlier or not self.store.folder then
    return false
  end
  return old == NOTHING or new.records > old.records and new.pages >= old.pages + (old.is_whole and 1 or 0)
end

--- Whether an unfinished round has come as far as the one that the output is of, which was not finished either.
---@return boolean
function Publisher:has_caught_up()
  local new, old = self.stamp, self.earlier
  return old ~= nil and not old.is_whole and new.pages >= math.max(1, old.pages) and new.records >= old.records / 2
end

--- Notes the bodies that a folder's index names, as that index is about to go.
---@private
---@param index string
function Publisher:note_old_bodies(index)
  if Output.is_folder(self.output.path) and (self.earlier or not self.store:note("lacks pages")) then
    self.old_bodies = Counts.open()
    require("su.formats.folder").each_body(index, function(name)
      self.old_bodies:push("old", name)
    end)
  end
end

--- A body's name comes from its bytes, so runs and rounds share a folder. What neither index names any more goes.
---@private
function Publisher:remove_old_bodies()
  local bodies, file = self.old_bodies --[[@as su.Counts]], self.output.file --[[@as string]]
  for _, index in ipairs { file, Output.previous_of(file) } do
    require("su.formats.folder").each_body(index, function(name)
      bodies:add(name)
    end)
  end
  for name in function() return bodies:pop("old") end do
    if bodies:get(name) == 0 then
      os.remove(file:match("^.*/") .. name)
    end
  end
end

--- Whatever the old output alone still holds goes back into the job first.
---@private
---@param columns? su.Columns
function Publisher:publish(columns)
  local store, file = self.store, self.output.file --[[@as string]]
  if store:note("lacks pages") then
    store:take_back(self, self.stamp.draft --[[@as string]])
  end
  self:note_old_bodies(self.earlier and Output.previous_of(file) or file)
  self.output:publish(columns, function(fingerprint)
    if self.earlier then
      store:swap_job_note("has previous", "1")
      self.previous = Output.previous_of(file)
      self.output:move_old(self.previous)
    end
    stamps.note(store, self.stamp, self.output.target, fingerprint)
  end)
end

--- An output of JSON Lines grows from the moment when this run has overtaken the last.
function Publisher:flush()
  local output = self.output
  if self.lines[1] then
    local lines = self.lines
    self.lines, self.bytes = {}, 0
    output:write(lines)
    if output.path and output.grows and not output.is_published and self:has_overtaken() then
      self:publish()
    end
  end
end

--- Why the old output is the better one, if it is.
---@private
---@param ending su.Ending
---@param is_replay? boolean
---@return string?
function Publisher:objection(ending, is_replay)
  local new, old, role = self.stamp, self.old, self.rounds.role
  if role == "fresh" then
    return "no new page has come"
  elseif role == "refresh" then
    return "the new round is not whole"
  elseif not ending.is_finished and self.earlier then
    return not self:has_caught_up() and "the new round is not whole" or nil
  elseif not ending.is_finished then
    local is_better = self:has_overtaken() and not (ending.has_mistake and old.is_whole)
    return not is_better and (self.store.folder and "this run has not come further" or "the job is not complete") or nil
  elseif new.pages == 0 and old.pages > 0 then
    return "this run has handled no page"
  elseif ending.handlers_failed and new.pages < old.pages and not is_replay then
    return "handlers that had worked have failed"
  elseif ending.unhandled > 0 and new.own_records < old.own_records then
    return "this run has fewer records; move it away and use --replay to get those of the pages that are kept"
  end
end

--- Returns the reason if the old output stays.
---@param ending su.Ending
---@param is_replay? boolean
---@return string?
function Publisher:finish(ending, is_replay)
  local output, new = self.output, self.stamp
  new.is_whole = ending.is_finished or nil
  if not output.path then
    return nil
  elseif not output.is_published then
    local objection = self:objection(ending, is_replay)
    if objection or not (ending.is_used or output:size() > 0) then
      return objection
    end
    self:publish(ending.columns)
  end
  if output.grows then
    stamps.note(self.store, new, output.target, Output.fingerprint(output.target) or false, output:size())
  end
  if ending.is_finished and self.old_bodies then
    self:remove_old_bodies()
  end
  if ending.is_finished and new.pages < self.old.pages then
    scheduler.report(("%s is made from %s, and was from %d; the job still has them all"):format(
      output.path, messages.counted(new.pages, "page"), self.old.pages))
  end
end

--- A draft stays in the job's folder only while it holds the only copy of some pages.
function Publisher:close()
  local folder = self.store and self.store.folder
  for _, reader in pairs(self.readers) do
    if reader then
      reader:close()
    end
  end
  if self.old_bodies then
    self.old_bodies:close()
  end
  self.output:close(folder ~= nil)
  local lent
  for _, name in ipairs(folder and native.list(folder) or {}) do
    lent = lent or name:find(DRAFT_NAME) and self.store:lent_files()
    if name:find(DRAFT_NAME) and not lent[name] then
      os.remove(folder .. "/" .. name)
    end
  end
end

return Publisher
