--- Tells which outcomes of earlier passes are a crawl's own, since two crawls may give one page to different handlers.
--- A crawl's key is its name, or else says what it starts from and which page's handler runs it.
---
--- An edit may change the key. So a crawl that has yet to come to its end under its key also takes the outcomes of
--- those that this pass has not begun, and any crawl may take what such a one has left.
local core = require "su.core"

--- The old formats did not note which page's handler had run a crawl.
local ANY_PLACE = "?"

---@class su.Lineage
---@field key string
---@field converted_key string What that is if an earlier release began the crawl.
---@field private store su.Store
---@field private counts su.Counts Of this pass.
---@field private pass integer
---@field private place string
---@field private sure table<string, boolean> By key: an earlier pass has settled which crawl that is.
---@field private is_noted boolean
local Lineage = { CONVERTED = "converted" }
Lineage.__index = Lineage

--- The note has the pass that settled the key, or CONVERTED until a pass begins that crawl.
---@param key string
---@return string
function Lineage.note_of(key)
  return "settled " .. key
end

---@param wish { base: string, sitemap?: string, first_rows: su.Offer[] }
---@return string
function Lineage.start_of(wish)
  local first = wish.first_rows[1]
  return core.digest(wish.base .. (wish.sitemap or first and first.key or ""))
end

---@param name? string
---@param start string
---@param occurrence integer Among the crawls with that start and place.
---@param place? string
---@return string
function Lineage.key_of(name, start, occurrence, place)
  return name and "name " .. name or ("%s%d %s"):format(start, occurrence, place or ANY_PLACE)
end

---@param key string
---@return boolean
function Lineage.is_named(key)
  return key:find("^name ") ~= nil
end

---@param store su.Store
---@param counts su.Counts
---@param pass integer
---@param wish su.FrontierWish
---@return su.Lineage
function Lineage.begin(store, counts, pass, wish)
  local start, place = Lineage.start_of(wish), wish.within or ""
  local occurrence = counts:add("start " .. start .. place)
  local self = setmetatable({ store = store, counts = counts, pass = pass, place = place, sure = {} }, Lineage)
  self.key = Lineage.key_of(wish.name, start, occurrence, place)
  self.converted_key = Lineage.key_of(wish.name, start, occurrence)
  self.is_noted = store:note(Lineage.note_of(self.key)) ~= nil
  counts:add("begun " .. self.key)
  counts:add("begun " .. self.converted_key)
  if store:note(Lineage.note_of(self.converted_key)) == Lineage.CONVERTED then
    store:set_note(Lineage.note_of(self.converted_key), "0")
    store:set_note(Lineage.note_of(self.key), "0")
    self.is_noted = true
  end
  return self
end

--- No other crawl has outcomes that are this one's.
function Lineage:settle()
  if not self.is_noted then
    self.is_noted = true
    self.store:set_note(Lineage.note_of(self.key), tostring(self.pass))
  end
end

---@private
---@param key string
---@return boolean
function Lineage:is_sure(key)
  if self.sure[key] == nil then
    local note = self.store:note(Lineage.note_of(key))
    self.sure[key] = note ~= nil and (tonumber(note) or 0) < self.pass
  end
  return self.sure[key]
end

---@private
---@param key string
---@return boolean
function Lineage:is_own(key)
  return key == self.key or key == self.converted_key
end

---@param key string Of an outcome's crawl.
---@return boolean
function Lineage:may_take(key)
  local place = key:match("^%x+ (.*)$")
  return self:is_own(key) or (place == self.place or place == ANY_PLACE)
    and not (self:is_sure(self.key) and self:is_sure(key)) and self.counts:get("begun " .. key) == 0
end

--- A crawl that has lost an outcome to another may be that one, and if it comes again must look for its outcomes.
---@param key string
function Lineage:take(key)
  if not self:is_own(key) and self:is_sure(key) then
    self.sure[key] = false
    self.store:set_note(Lineage.note_of(key), nil)
  end
end

return Lineage
