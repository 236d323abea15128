--- Watches a crawl's first pages for a mistake in its recipe, so that a typo does not buy the whole job.
local messages = require "su.util.messages"

local FIRST_PAGES, NEARLY_ALL = 20, 18

--- Something that may be wrong on each page.
---@class su.Suspect
---@field name string Such as 'the handler "start"'.
---@field is_field? boolean It gives a record all the same, and is a mistake only if it is wrong on all the first pages.

---@class su.Mistakes
---@field is_expected boolean The last run stopped for one, so the kept pages must pass before more are bought.
---@field private has_found? boolean
---@field private store su.Store
---@field private note string
---@field private handlers table<string, su.Suspect>
---@field private counts table<string, { pages: integer, wrong: integer, is_field?: boolean }>
local Mistakes = {}
Mistakes.__index = Mistakes

---@param store su.Store
---@param id string Of the crawl.
---@return su.Mistakes
function Mistakes.open(store, id)
  local note = "mistake " .. id
  local is_expected = store:note(note) ~= nil
  return setmetatable({ store = store, note = note, counts = {}, handlers = {}, is_expected = is_expected }, Mistakes)
end

--- Whether a visit tells how its handler does. Where only the pages that had failed are handled again, those do not.
---@param visit su.Visit
---@param reruns boolean
---@return boolean
function Mistakes:is_sample(visit, reruns)
  return (reruns or self.is_expected or not visit.claim.is_kept) and (not visit.err or visit.err.kind == "handler")
end

---@param name string
---@return su.Suspect
function Mistakes:handler(name)
  self.handlers[name] = self.handlers[name] or { name = ('the handler "%s"'):format(name) }
  return self.handlers[name]
end

--- Says what the mistake is, when this page shows it.
---@param suspect su.Suspect
---@param problem? string What is wrong on this page, if anything is.
---@return string?
function Mistakes:count(suspect, problem)
  local counts = self.counts[suspect.name] or { pages = 0, wrong = 0, is_field = suspect.is_field }
  self.counts[suspect.name] = counts
  if self.has_found or counts.pages == FIRST_PAGES then
    return nil
  end
  counts.pages, counts.wrong = counts.pages + 1, counts.wrong + (problem and 1 or 0)
  if problem and counts.wrong == (suspect.is_field and FIRST_PAGES or NEARLY_ALL) then
    self.has_found = true
    return messages.printable(
      ("%s has failed on %d of its first %d pages: %s"):format(suspect.name, counts.wrong, counts.pages, problem))
  end
end

--- Whether a field has been wrong on every page so far. Until that ends, no record is known to be sound.
---@return boolean
function Mistakes:has_doubt()
  for _, counts in pairs(self.counts) do
    if counts.is_field and counts.wrong == counts.pages then
      return true
    end
  end
  return false
end

--- The crawl has ended.
---@param has_stopped_it boolean
function Mistakes:close(has_stopped_it)
  if has_stopped_it ~= self.is_expected then
    self.store:set_note(self.note, has_stopped_it and "1" or nil)
  end
end

return Mistakes
