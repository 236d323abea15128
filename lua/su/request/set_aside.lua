--- The URLs that `each` has read past because their sites are held back, until those sites have room.
local Queue = require "su.util.queue"
local Template = require "su.request.template"

local MOST_URLS = 100000

---@class su.SetAside
---@field size integer
---@field private batch su.Batch
---@field private urls table<string, su.Queue> By site.
---@field private turns su.Queue The sites that may have room.
---@field private has_turn table<string, true>
local SetAside = {}
SetAside.__index = SetAside

---@param batch su.Batch
---@return su.SetAside
function SetAside.new(batch)
  local self = setmetatable({ size = 0, batch = batch, urls = {}, turns = Queue.new(), has_turn = {} }, SetAside)
  function batch.on_site_change(site)
    self:give_turn(site)
  end
  return self
end

---@package
---@param site string
function SetAside:give_turn(site)
  if self.urls[site] and not self.has_turn[site] then
    self.has_turn[site] = true
    self.turns:push(site)
  end
end

---@return boolean
function SetAside:is_full()
  return self.size >= MOST_URLS
end

--- Keeps a URL if its site has no room, or has earlier ones here, and says whether it did.
---@param url string
---@return boolean
function SetAside:keep(url)
  if self.size == 0 and not self.batch:limits_sites() then
    return false
  end
  local site = Template.site_of(url)
  if not site or not self.urls[site] and self.batch:room_for(site) ~= 0 then
    return false
  end
  self.urls[site] = self.urls[site] or Queue.new()
  self.urls[site]:push(url)
  self.size = self.size + 1
  return true
end

--- A URL whose site has room now. Sites take turns.
---@return string?
function SetAside:take()
  for site in self.turns.pop, self.turns do
    self.has_turn[site] = nil
    if self.batch:room_for(site) ~= 0 then
      local urls = self.urls[site]
      local url = urls:pop()
      self.size = self.size - 1
      if urls.size == 0 then
        self.urls[site] = nil
      end
      self:give_turn(site)
      return url
    end
  end
end

return SetAside
