--- Finds which of a job's crawls a recipe is. A script may run its crawls in any order, so one is known by its name or
--- by its first rows, never by its place.
local Links = require "su.job.links"
local Rows = require "su.job.rows"
local core = require "su.core"
local json = require "su.json"
local options = require "su.util.options"

--- What a job notes about a crawl.
---@class su.CrawlNote
---@field number integer
---@field name? string
---@field params string For all its requests, the command line's included, as JSON.
---@field first_params string
---@field base? su.Wish
---@field signature? string The note that leads to it.
---@field command? string Of the run that began it last.
---@field input? string The file that it last read.
---@field lacks_pages? boolean Some finished pages are not kept, so their handlers can never run again.
---@field has_old_keys? boolean It was begun in format 1.

--- A crawl that is about to begin.
---@class su.CrawlWanted
---@field name? string
---@field is_only? boolean The job has no other.
---@field params string
---@field base su.Wish
---@field input? string
---@field rows su.Link[] Its first ones.
---@field links su.Links

---@class su.Crawls
---@field begun table<integer, su.CrawlNote> In this run.
---@field private store su.Store
---@field private command? string
---@field private earlier su.CrawlNote[] As they were before this run began them.
---@field private changed table<integer, true> Those that this run has given other parameters.
local Crawls = {}
Crawls.__index = Crawls

---@param store su.Store
---@param command? string
---@return su.Crawls
function Crawls.new(store, command)
  return setmetatable({ store = store, command = command, begun = {}, earlier = {}, changed = {} }, Crawls)
end

---@param number integer
---@return su.CrawlNote?
function Crawls:note(number)
  local note = self.store:note("crawl " .. number)
  if note then
    return json.decode(note)
  end
  local params = self.store:note("params " .. number) -- all that format 1 noted
  return params and { number = number, params = params, first_params = params, lacks_pages = true, has_old_keys = true }
end

---@param note su.CrawlNote
function Crawls:save(note)
  self.store:set_note("crawl " .. note.number, json.encode(note))
end

--- Those that this run has not begun.
---@return su.CrawlNote[]
function Crawls:others()
  local others = {}
  for number = 1, self.store:crawl_count() do
    if not self.begun[number] then
      self.earlier[number] = self.earlier[number] or self:note(number)
      others[#others + 1] = self.earlier[number]
    end
  end
  return others
end

--- The crawls of earlier runs that have one of these rows, whether or not this run has begun them.
---@private
---@param wanted su.CrawlWanted
---@return su.CrawlNote[]
function Crawls:with_rows_of(wanted)
  self:others()
  local keys, old_keys = {}, {}
  for _, link in ipairs(next(self.earlier) and wanted.rows or {}) do
    table.insert(keys, wanted.links:key(link))
    keys[#keys + 1] = wanted.links.canonical and Links.new({}):key(link)
    table.insert(old_keys, Links.old_key(link))
  end
  local found = {}
  local has_index = keys[1] and not wanted.is_only and self.store.crawls_with
  local candidates = has_index and self.store:crawls_with(keys, old_keys)
  for number, note in pairs(self.earlier) do
    -- A crawl that cannot be replayed must not be mistaken for a new one because its file was sorted.
    local has = wanted.is_only or note.lacks_pages and wanted.input and note.input == wanted.input
      or not keys[1] and self.store.shared -- a worker with no input helps
    if not has and keys[1] and (not candidates or candidates[number]) then
      for _, tag in ipairs(self.store:tags(number, keys, note.has_old_keys and old_keys or {})) do
        has = has or Rows.is_row_tag(tag)
      end
    end
    found[#found + 1] = has and (note.name == wanted.name or not note.name) and note or nil
  end
  table.sort(found, function(a, b)
    return a.number < b.number
  end)
  return found
end

--- Whether `params` agree with the note's in all that tells the notes apart, such as the country of a loop.
---@param params table
---@param note su.CrawlNote
---@param notes su.CrawlNote[]
---@return boolean
local function is_same_turn(params, note, notes)
  local own = json.decode(note.params)
  local function differ(a, b, name)
    return json.encode { a[name] } ~= json.encode { b[name] }
  end
  for _, other in ipairs(notes) do
    local theirs = json.decode(other.params)
    for name in pairs(options.merge(own, theirs)) do
      if differ(own, theirs, name) and differ(own, params, name) then
        return false
      end
    end
  end
  return true
end

--- The same rows with other parameters are another crawl of the same command, as in a loop over countries. After the
--- command has changed, they are this crawl with its parameters changed, unless they are a new turn of such a loop.
---@private
---@param wanted su.CrawlWanted
---@return integer?
function Crawls:search(wanted)
  local notes = self:with_rows_of(wanted)
  for _, note in ipairs(notes) do
    if note.params == wanted.params and not self.begun[note.number] then
      return note.number
    end
  end
  local params = json.decode(wanted.params)
  for _, note in ipairs(notes) do
    local is_edited = not self.command or note.command ~= self.command
    local may_change = is_edited and (wanted.is_only or note.name == wanted.name) and not self.begun[note.number]
    if may_change and is_same_turn(params, note, notes) then
      self.changed[note.number] = true
      return note.number
    end
  end
end

--- A crawl that was taken for an earlier one with changed parameters was not that one, if that one comes too.
---@private
---@param number? integer
---@param wanted su.CrawlWanted
function Crawls:undo_mistaken_change(number, wanted)
  local note = self.changed[number] and self.earlier[number]
  if note and note.params == wanted.params then
    self:save(note)
    self.store:set_note(self.begun[number].signature, nil)
    options.misuse(("a new crawl was taken for the one with the parameters %s; give it a name"):format(note.params))
  end
end

--- Returns the note of the crawl, as an earlier run left it if there was one.
---@param wanted su.CrawlWanted
---@param check_params fun(known: string, wanted: string) Raises before anything is noted.
---@return su.CrawlNote
function Crawls:find(wanted, check_params)
  local least
  for _, link in ipairs(wanted.rows) do
    local key = wanted.links:key(link)
    least = least and least < key and least or key
  end
  -- Workers that begin the same crawl at the same moment agree on this.
  local signature = "number of " .. core.digest(wanted.name or wanted.params .. (least or ""))
  local number = tonumber(self.store:note(signature))
  while self.begun[number] do
    self:undo_mistaken_change(number, wanted)
    signature = signature .. "+"
    number = tonumber(self.store:note(signature))
  end
  number = number or self:search(wanted)
  local note = number and self:note(number)
  if note then
    check_params(note.params, wanted.params)
  end
  number = self.store:number_crawl(signature, number)
  note = self:note(number) or { number = number, params = wanted.params, first_params = wanted.params }
  note.base = note.base or wanted.base
  note.signature = signature
  return note
end

--- Format 1 did not note whether a failure was billed. These kinds are or may be billed.
local BILLED_KINDS = {
  not_found = true, target_down = true, target_status = true, no_content = true, step_failed = true,
}

--- Hands failures to their handlers again. Whether that buys anything is for their kept answers to say.
---@param note su.CrawlNote
---@param given su.JobOptions
function Crawls:requeue(note, given)
  self.store:requeue(note.number, function(failure)
    if failure.again or given.refetch_failed then
      return true
    elseif not given.retry_failed then
      return false
    end
    local brief = json.decode(failure.error)
    return brief.billed ~= nil or not BILLED_KINDS[brief.kind] or note.params ~= note.first_params
  end)
end

return Crawls
