-- Search results that depend on the keyword and the seed alone. The shop is always on the first page.

local native = require "su.native.sim"
local shop = require "su.sim.shop"

local PER_PAGE = 10

local search = {}

---@param keyword string
---@param pages integer
---@param seed integer
---@return table[]
function search.results(keyword, pages, seed)
  local hash = native.crc32(seed .. keyword)
  local results = {}
  for position = 1, pages * PER_PAGE do
    local domain = ("site%d.test"):format((hash + position * 37) % 1000)
    local path = "/article/" .. position
    if position == hash % PER_PAGE + 1 then
      domain = shop.SITE
      path = "/product/" .. hash % shop.PRODUCTS + 1
    end
    results[position] = {
      position = position, domain = domain, url = "https://" .. domain .. path, displayedUrl = domain .. path,
      title = keyword .. " | " .. domain, description = "All about " .. keyword .. ".",
    }
  end
  return results
end

return search
