--- su-lua history: each set of values that a job's rows have had.
local Output = require "su.formats.output"
local Reader = require "su.job.reader"
local dates = require "su.util.feed_dates"
local identity = require "su.request.identity"
local listing = require "su.cli.listing"
local options = require "su.util.options"
local outcome = require "su.cli.outcome"

local command = {}

---@param parser table
function command.define(parser)
  parser:argument("file", "The job's output, its folder, or redis://HOST:PORT#JOB.")
  parser:argument("url", "Only the rows of this URL."):args("?")
  parser:option("-o --output", "A file in any format; an earlier history is replaced (default: print)."):argname("FILE")
end

--- The output of `fetch` has `ok`, and a list of changes has `change`.
---@param row table
---@return boolean
local function is_of_history(row)
  return row.fetched_at ~= nil and row.ok == nil and row.change == nil
end

---@param row su.Timeline
---@param state su.RowState
---@return table
local function record_of(row, state)
  local record = options.merge(row.columns, state.values)
  record.url, record.fetched_at = row.url or row.page_url, dates.format(state.since)
  return record
end

---@param reader su.JobReader
---@param args table
local function list(reader, args)
  local timelines, wanted, columns = reader:timelines(), args.url and identity.of_link(args.url), reader:columns()
  listing.write(args.output, function(visit)
    local has_any = false
    timelines:each_in_order(function(row)
      return not wanted or identity.of_link(row.url or "") == wanted or identity.of_link(row.page_url or "") == wanted
    end, function(row)
      has_any = true
      for _, state in ipairs(timelines:good_states(row)) do
        visit(record_of(row, state))
      end
    end)
    if wanted and not has_any then
      options.misuse(("%s has no row for %s"):format(args.file, args.url))
    end
    local first = { "url", "*", "fetched_at" }
    for _, name in ipairs(columns.first or {}) do
      first[#first + 1] = name ~= "ok" and name ~= "source" and name or nil
    end
    return { first = first, input = columns.input }
  end)
end

---@param args table
---@return integer
function command.run(args)
  return outcome.of(function()
    listing.check_output(args.output, { args.file, Output.previous_of(args.file) }, "a history", is_of_history)
    Reader.with(args.file, nil, function(reader)
      list(reader, args)
    end)
  end)
end

return command
