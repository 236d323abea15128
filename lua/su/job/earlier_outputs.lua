--- Begins a job's history with what its output and its previous output have, for a job that has kept none so far.
local Output = require "su.formats.output"
local Recorder = require "su.history.recorder"
local amounts = require "su.history.amounts"
local bookkeeping = require "su.compare.bookkeeping"
local json = require "su.json"
local messages = require "su.util.messages"
local native = require "su.native.os"
local scheduler = require "su.runtime.scheduler"
local stamps = require "su.job.stamps"

local earlier_outputs = {}

--- CSV has only text. What reads back the same as a number was one.
---@param record table
---@param input table<string, true>
local function restore_numbers(record, input)
  for name, value in pairs(record) do
    local number = type(value) == "string" and not (input[name] or amounts.CODES[name]) and tonumber(value)
    if number and math.abs(number) < 1e15 and json.encode(number) == value then
      record[name] = number
    end
  end
end

---@param timelines su.Timelines
---@param path string
---@param source { round: integer, time: number, is_whole?: boolean, input: table<string, true> }
local function take_in(timelines, path, source)
  local recorder, position = nil, 0
  local fine, problem = pcall(function()
    for record in require("su.formats.rows").open(path, { typed = true, header = true }) do
      local is_of_fetch = bookkeeping.is_of_fetch(record)
      recorder = recorder or Recorder.open(timelines, { round = source.round, words = is_of_fetch and { "?" } or nil })
      position = position + 1
      if path:lower():find("%.[ct]sv$") then
        restore_numbers(record, source.input)
      end
      local facts = { position = position, columns = is_of_fetch and source.input or nil }
      recorder:add_record(record, facts, not record.fetched_at and source.time or nil)
    end
  end)
  if not fine then
    scheduler.report(messages.printable(("the history lacks what %s has: %s"):format(path, problem)))
  elseif recorder then
    recorder:update(source.is_whole or false)
    recorder:announce()
  end
  if recorder then
    recorder:close()
  end
end

--- Only files that the job wrote count. The previous one is of a round that is gone, and gets the number 0.
---@param timelines su.Timelines Empty ones.
---@param store su.Store
---@param round su.Round The one that the output is made from.
---@param file string
function earlier_outputs.take_in(timelines, store, round, file)
  local input = {}
  for _, name in ipairs(json.decode(store:note("leading columns", round.number) or "{}").input or {}) do
    input[name] = true
  end
  local previous, fingerprint = Output.previous_of(file), Output.fingerprint(file)
  local kind, _, _, written = native.stat(previous)
  if kind == "file" and store:job_note("has previous") then
    local time = math.min(written, (round.started or written) - 1)
    take_in(timelines, previous, { round = 0, time = time, is_whole = true, input = input })
  end
  local stamp = fingerprint and stamps.find(store, file, fingerprint)
  if stamp and stamp.is_whole then
    take_in(timelines, file, { round = stamp.round, time = round.started or os.time(), is_whole = true, input = input })
  end
end

return earlier_outputs
