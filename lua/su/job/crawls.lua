--- Finds which of a job's crawls a recipe is. A script may run its crawls in any order, so one is known by its name or
--- by its first rows, never by its place.
local Links = require "su.job.links"
local Rows = require "su.job.rows"
local core = require "su.core"
local json = require "su.json"

--- What a job notes about a crawl.
---@class su.CrawlNote
---@field number integer
---@field name? string
---@field params string For all its requests, the command line's included, as JSON.
---@field first_params string
---@field base su.Wish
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
local Crawls = {}
Crawls.__index = Crawls

---@param store su.Store
---@param command? string
---@return su.Crawls
function Crawls.new(store, command)
  return setmetatable({ store = store, command = command, begun = {} }, Crawls)
end

---@param number integer
---@return su.CrawlNote?
function Crawls:note(number)
  local note = self.store:note("crawl " .. number)
  if note then
    return json.decode(note)
  end
  local params = self.store:note("params " .. number) -- all that format 1 noted
  return params and {
    number = number, params = params, first_params = params, base = {}, lacks_pages = true, has_old_keys = true,
  }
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
    others[#others + 1] = not self.begun[number] and self:note(number) or nil
  end
  return others
end

---@private
---@param note su.CrawlNote
---@param wanted su.CrawlWanted
---@param keys string[]
---@return boolean
function Crawls:has_rows_of(note, wanted, keys)
  -- A crawl that cannot be replayed must not be mistaken for a new one because its file was sorted.
  if note.lacks_pages and wanted.input and note.input == wanted.input then
    return true
  elseif not keys[1] then
    return self.store.shared -- a worker with no input helps
  end
  local old_keys = {}
  for index, link in ipairs(note.has_old_keys and wanted.rows or {}) do
    old_keys[index] = Links.old_key(link)
  end
  for _, tag in ipairs(self.store:tags(note.number, keys, old_keys)) do
    if Rows.is_row_tag(tag) then
      return true
    end
  end
  return false
end

--- The same rows with other parameters are another crawl of the same command, as in a loop over countries. After the
--- command has changed, they are this crawl with its parameters changed.
---@private
---@param wanted su.CrawlWanted
---@param keys string[]
---@return integer?
function Crawls:search(wanted, keys)
  local changed
  for _, note in ipairs(self:others()) do
    local fits = note.name == wanted.name or not note.name
    if fits and (wanted.is_only or self:has_rows_of(note, wanted, keys)) then
      if note.params == wanted.params then
        return note.number
      elseif not self.command or note.command ~= self.command then
        changed = changed or note.number
      end
    end
  end
  return changed
end

--- Returns the note of the crawl, as an earlier run left it if there was one.
---@param wanted su.CrawlWanted
---@return su.CrawlNote
function Crawls:find(wanted)
  local keys = {}
  for index, link in ipairs(wanted.rows) do
    keys[index] = wanted.links:key(link)
  end
  table.sort(keys)
  -- Workers that begin the same crawl at the same moment agree on this.
  local signature = "number of " .. core.digest(wanted.name or wanted.params .. (keys[1] or ""))
  local number = tonumber(self.store:note(signature))
  while self.begun[number] do
    signature = signature .. "+"
    number = tonumber(self.store:note(signature))
  end
  number = number or self.store:number_crawl(signature, self:search(wanted, keys))
  local params = wanted.params
  return self:note(number) or { number = number, params = params, first_params = params, base = wanted.base }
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
