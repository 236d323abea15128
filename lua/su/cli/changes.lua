--- su-lua changes: what a job has found out about its rows, against their last good values.
local Changes = require "su.compare.changes"
local News = require "su.history.news"
local Reader = require "su.job.reader"
local Rule = require "su.history.rule"
local age = require "su.util.age"
local listing = require "su.cli.listing"
local messages = require "su.util.messages"
local options = require "su.util.options"
local outcome = require "su.cli.outcome"
local scheduler = require "su.runtime.scheduler"

local command = {}

local UNDER_WAY = "the newest round is not whole, so it has no changes yet; --since 1d lists what has come of it"

---@param parser table
function command.define(parser)
  parser:argument("file", "The job's output, its folder, or redis://HOST:PORT#JOB.")
  parser:option("--since", "Compare with the values of so long ago, and not with the round before: 7d."):argname("AGE")
  parser:option("--when", "Only what matches: price<-10%, price>+5%, price<50, availability; repeatable.")
    :argname("RULE"):count("*")
  parser:option("--ignore", "A field to leave out; repeatable."):argname("COLUMN"):count("*")
  parser:option("-o --output", "A file in any format; an earlier list is replaced (default: print)."):argname("FILE")
  parser:flag("-q --quiet", "Do not show the counts.")
end

--- A field that the recipe names may have had no value yet.
---@param reader su.JobReader
---@param timelines su.Timelines
---@return table<string, boolean>
local function fields_of(reader, timelines)
  local fields = timelines:fact("fields") or {}
  for _, name in ipairs(reader:columns().first or {}) do
    if fields[name] == nil and name ~= "*" and name ~= "url" and name ~= "ok" and name ~= "source" then
      fields[name] = true
    end
  end
  return fields
end

---@param fields table<string, boolean>
---@param name string
---@return boolean
local function has_field(fields, name)
  for field in pairs(fields) do
    if News.is_within(field, name) then
      return true
    end
  end
  return false
end

---@param record table
---@param rules su.WhenRule[]
---@return boolean
local function is_wanted(record, rules)
  for _, rule in ipairs(rules) do
    if rule:matches(record) then
      return true
    end
  end
  return not rules[1]
end

---@param reader su.JobReader
---@param args table
---@param rules su.WhenRule[]
---@param since? number
local function list(reader, args, rules, since)
  local timelines, changes, rows, told = reader:timelines(), Changes.new(), 0, 0
  local fields = fields_of(reader, timelines)
  for _, rule in ipairs(next(fields) and rules or {}) do
    rule:check(fields)
  end
  for _, name in ipairs(args.ignore) do
    if next(fields) and not has_field(fields, name) then
      options.misuse("--ignore: " .. messages.unknown("field", name, fields))
    end
  end
  local news = since and News.new(timelines, function(state)
    return state.since <= since
  end, args.ignore) or reader:news(timelines, args.ignore)
  listing.write(args.output, function(visit)
    timelines:each_in_order(function(row)
      rows = rows + (row.now.is_gone and 0 or 1)
      return news and news:may_have(row)
    end, function(row)
      local records = assert(news):records(row)
      told = told + (records[1] and not row.now.is_gone and 1 or 0)
      for _, record in ipairs(records) do
        if is_wanted(record, rules) then
          changes:add(record)
          visit(record)
        end
      end
    end)
    local columns = changes:columns({ "url", "*", "name" }, true)
    table.move({ "old_fetched_at", "fetched_at" }, 1, 2, #columns + 1, columns)
    return { first = columns, input = reader:columns().input }
  end)
  changes:add_unchanged(rows - told)
  if not args.quiet then
    scheduler.report(not news and UNDER_WAY or (rules[1] and "of what matches --when: " or "") .. changes:summary())
  end
end

---@param args table
---@return integer
function command.run(args)
  return outcome.of(function()
    local rules = {}
    for index, text in ipairs(args.when) do
      rules[index] = Rule.read(text)
    end
    local since = args.since and os.time() - age.read(args.since, "--since")
    listing.check_output(args.output, { args.file }, "a list of changes", Changes.is_record)
    Reader.with(args.file, nil, function(reader)
      list(reader, args, rules, since)
    end)
  end)
end

return command
