--- Gathers what one run finds of its rows, and at its end brings their timelines up to date.
local Links = require "su.crawl.links"
local Matching = require "su.history.matching"
local Template = require "su.request.template"
local amounts = require "su.history.amounts"
local core = require "su.core"
local identity = require "su.request.identity"
local json = require "su.json"
local messages = require "su.util.messages"
local options = require "su.util.options"
local sighting = require "su.history.sighting"
local tally = require "su.history.tally"

--- For so long, a row that was not reached is not taken for gone while a page that may lead to it fails.
local UNREACHED_SECONDS = 7 * 86400

local NO_VALUES = { kind = "no_content", message = "the record has none of its values" }

---@class su.RecorderTerms
---@field round integer
---@field words? string[] Those of `fetch`; a script has none.
---@field command? string A digest of the script.
---@field input? table<string, true> The names of the input's columns, for records that come with no link.

---@class su.Recorder
---@field private timelines su.Timelines
---@field private terms su.RecorderTerms
---@field private recipe string
---@field private matching su.Matching
---@field private tally su.Tally
---@field private fields table<string, boolean> Those that rows have ever had, and whether as amounts.
---@field private time number Of the script's last own page.
---@field private has_list boolean The rows that crawls start from are the user's.
---@field private failed su.Sighting[] The requests of a script that have failed, as long as they are few.
local Recorder = {}
Recorder.__index = Recorder

local MOST_FAILED = 100000

---@param timelines su.Timelines
---@param terms su.RecorderTerms
---@return su.Recorder
function Recorder.open(timelines, terms)
  return setmetatable({
    timelines = timelines,
    terms = terms,
    recipe = core.digest(terms.words and json.encode(terms.words) or terms.command or ""):sub(1, 8),
    matching = Matching.open(terms.words ~= nil),
    tally = tally.new(),
    fields = timelines:fact("fields") or {},
    time = os.time(),
    has_list = terms.words ~= nil,
    failed = {},
  }, Recorder)
end

--- A crawl starts from a file of the user's.
function Recorder:note_list()
  self.has_list = true
end

--- A script writes no record for a page that fails, so its request must tell.
---@param facts su.RowFacts
---@param time? number
---@param err? su.Failure|su.Error
function Recorder:add_request(facts, time, err)
  local brief = err and { kind = err.kind, message = err.message }
  self.time = not (err or facts.page) and time or self.time
  self.matching:add_request(facts.page or identity.of_link(facts.page_url), time, brief)
  if err then
    self.matching:add_request(identity.of_link(facts.page_url), time, brief)
    self.failed[#self.failed + 1] = #self.failed < MOST_FAILED
      and options.merge(facts, { url = facts.page_url, time = time, error = brief }) or nil
  end
end

---@private
---@param values table<string, any>
function Recorder:note_fields(values)
  for name, value in pairs(values) do
    if not self.fields[name] and self.tally.filled[name] then
      self.fields[name] = amounts.of(name, value) ~= nil
    end
  end
end

---@param record any
---@param facts? su.RowFacts Of the visit that it came from.
---@param time? number
function Recorder:add_record(record, facts, time)
  if type(record) ~= "table" then
    return
  end
  local is_of_fetch = self.terms.words ~= nil
  local found = sighting.of(record, facts and facts.columns or self.terms.input, is_of_fetch)
  found.time = time or found.time
  if found.error and not is_of_fetch then
    return found.url and self:add_request({ page_url = found.url, position = 0 }, found.time, found.error)
  elseif found.values then
    tally.add(self.tally, found)
    self:note_fields(found.values)
  end
  if facts then
    found.page, found.is_listed, found.position = facts.page, facts.is_listed, facts.position
    found.page_url = facts.page_url ~= found.url and facts.page_url or nil
  end
  found.is_listed = found.is_listed or is_of_fetch or nil
  self.matching:add(found)
end

--- For a record that the script has made outside its handlers. Its page is the first that one of its fields names.
--- If that has failed, so has the row, whatever the record says.
---@param line string
function Recorder:add_own(line)
  local record, request, facts = json.decode(line), nil, nil
  for _, name in ipairs(type(record.url) == "string" and { "url" } or messages.sorted_keys(record)) do
    local value = record[name]
    request = type(value) == "string" and value:find("://", 1, true) and self.matching:request(identity.of_link(value))
    if request then
      facts = { page_url = value, position = 0 }
      break
    end
  end
  if not (request and request.error) then
    self:add_record(record, facts, request and request.time or not record.fetched_at and self.time or nil)
  end
end

---@param lines string[]
---@param ending su.VisitEnding
function Recorder:add_visit(lines, ending)
  local link, facts = ending.claim and Links.decode(ending.claim.spec), nil
  if ending.is_stop then
    return
  elseif link then
    local is_listed = self.has_list and not (link.depth or link.once)
    facts = {
      page = ending.claim.page, page_url = link.url, is_listed = is_listed or nil,
      columns = is_listed and type(link.data) == "table" and link.data or nil,
      position = tonumber((link.place or ""):match("%d+$")) or 0,
    }
    self.tally.listed = self.tally.listed + (is_listed and 1 or 0)
  end
  if facts and not self.terms.words then
    self:add_request(facts, ending.time, ending.error and json.decode(ending.error))
  end
  for _, line in ipairs((self.terms.words or not ending.error) and lines or {}) do
    self:add_record(json.decode(line), facts, ending.time)
  end
end

--- What a script's round has, if it has lost most of the last one's rows or values.
---@return string?
function Recorder:loss()
  local last = not self.terms.words and self.timelines:fact("tally")
  return last and tally.loss(last, self.tally) or nil
end

---@private
---@param found { time?: number }
---@param state table
---@return su.RowState
function Recorder:state(found, state)
  state.round, state.since, state.seen = self.terms.round, found.time or self.time, found.time or self.time
  return state
end

--- What only an unfinished run says is not trusted to take values away: it may have met a mistake or a wall.
---@private
---@param row su.Timeline
---@param found su.Sighting
---@param is_whole boolean
---@return su.RowState?
function Recorder:state_of_sighting(row, found, is_whole)
  if found.error or not (self.terms.words or next(found.values)) and row.now then
    return self:state(found, { error = found.error or NO_VALUES })
  end
  for name in pairs(not is_whole and row.now and row.now.values or {}) do
    if found.values[name] == nil then
      return nil
    end
  end
  return self:state(found, { values = found.values, copied = found.copied, recipe = self.recipe })
end

--- The state of a row that this run has no record for, if it has a new one.
---@private
---@param row su.Timeline
---@param is_whole boolean
---@param is_cut_off fun(url?: string): boolean
---@return su.RowState?
function Recorder:state_of_absent(row, is_whole, is_cut_off)
  local url = row.page_url or row.url
  local request = self.matching:request(row.page) or url and self.matching:request(identity.of_link(url))
  if request and request.error then
    return self:state(request, { error = request.error })
  elseif row.now.is_gone then
    return nil
  elseif is_whole and (request or row.is_listed or os.time() - row.now.seen > UNREACHED_SECONDS or not is_cut_off(url))
  then
    return self:state(request or {}, { is_gone = true, is_expected = row.is_listed and not request or nil })
  end
end

--- The sites on which a request has failed that may be a listing's: it has given no row, or several.
---@private
---@return table<string, true> sites
---@return su.Sighting[] unknown The failures that have no timeline at all.
function Recorder:unexplained_failures()
  local known, good_rows, sites, unknown = {}, {}, {}, {}
  for _, found in ipairs(self.failed) do
    known[identity.of_link(found.url)] = false
  end
  if self.failed[1] then
    self.timelines:each(function(row)
      local url = identity.of_link(row.page_url or row.url or "")
      if known[url] ~= nil then
        known[url], good_rows[url] = true, (good_rows[url] or 0) + (self.timelines:last_good(row) and 1 or 0)
      end
    end)
  end
  for _, found in ipairs(self.failed) do
    local url = identity.of_link(found.url)
    unknown[#unknown + 1], known[url] = not known[url] and found or nil, true
    if good_rows[url] ~= 1 and found.error.kind ~= "not_found" then
      sites[Template.site_of(url) or ""] = true
    end
  end
  return sites, unknown
end

--- Brings the timelines up to date. It can be repeated, and a kill leaves each row whole.
---@param is_whole boolean The run has had every row, so those that it lacks are gone.
function Recorder:update(is_whole)
  local timelines, round = self.timelines, self.terms.round
  local is_first = (timelines:fact("first whole round") or round) == round
  local failing_sites, unknown_failures = self:unexplained_failures()
  local last_id = self.matching:pair(timelines)
  local function is_cut_off(url)
    return url and failing_sites[Template.site_of(url) or ""] or not url and next(failing_sites) ~= nil
  end
  local function observe(row, found)
    if not row then
      last_id = last_id + 1
      row = { id = last_id, earlier = 0 }
      if self.terms.words and found.url then
        timelines:index(identity.of_link(found.url), last_id)
      end
    end
    local state = found and self:state_of_sighting(row, found, is_whole)
      or not found and self:state_of_absent(row, is_whole, is_cut_off)
    for _, name in ipairs(found and { "url", "page", "page_url", "columns", "is_listed", "position" } or {}) do
      row[name] = found[name]
    end
    if state then
      state.is_expected = state.is_expected or not row.now and (is_first or row.is_listed) or nil
      timelines:observe(row, state)
    end
  end
  self.matching:each(observe)
  for _, found in ipairs(unknown_failures) do
    observe(nil, found)
  end
  timelines:set_fact("recipe " .. self.recipe, self.terms.words or false)
  timelines:set_fact("round", round)
  timelines:set_fact("fields", self.fields)
  if is_whole then
    timelines:set_fact("first whole round", timelines:fact("first whole round") or round)
    timelines:set_fact("tally", self.tally)
  end
  timelines:save()
end

--- What this round has found is now what `changes` tells, against the last round that it told of.
function Recorder:announce()
  local news, round = self.timelines:fact("news") or { round = 0 }, self.terms.round
  self.timelines:set_fact("news", { round = round, since = news.round == round and news.since or news.round })
  self.timelines:save()
end

function Recorder:close()
  self.matching:close()
end

return Recorder
