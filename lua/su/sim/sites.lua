-- How hard each site is to reach, by its name and its settings, and how it refuses a request that is too weak.

local native = require "su.native.sim"
local refusals = require "su.sim.refusals"
local routes = require "su.sim.routes"

---@class su.sim.SiteSettings
---@field difficulty? string a su.sim.Difficulty, or "mixed" or "scattered"
---@field refusal? string
---@field mix? su.sim.Difficulty[] what the pages of a mixed or scattered site are drawn from
---@field after? integer good pages, after which the difficulty is `becomes`
---@field becomes? string
---@field block_share? number
---@field robots? string|integer the text of robots.txt, or its status
---@field products? integer
---@field missing_every? integer
---@field surcharge? integer credits, for the APIs whose price depends on the site

---A site at one moment.
---@class su.sim.Site: su.sim.SiteSettings
---@field name string
---@field surcharge integer
---@field is_shop boolean
---@field difficulty string
---@field mix su.sim.Difficulty[]
---@field block_share number
---@field products integer

local DEFAULT_PRODUCTS = 100
local DEFAULT_MIX = { "open", "api", "browser", "premium", "both" }

local sites = { KINDS = { "mixed", "scattered", table.unpack(routes.DIFFICULTIES) } }

local IS_KIND = {}
for _, kind in ipairs(sites.KINDS) do IS_KIND[kind] = true end

-- Reads browser-3.test or premium-cloudflare-7.sim.localhost.
local function read_name(name)
  if not (name:find("%.test$") or name:find("%.localhost$")) then return nil end
  local kind, refusal, number = name:match("^(%l+)%-(%w+)%-(%d+)%.")
  if not kind then kind, number = name:match("^(%l+)%-(%d+)%.") end
  if not IS_KIND[kind] or refusal and refusal ~= "challenge" and not refusals.PAGES[refusal] then return nil end
  return kind, refusal, tonumber(number, 10)
end

-- A number in [0, 1) that depends only on the seed and the text. A CRC alone would tie similar texts to each other.
local function draw(seed, text)
  local bits = native.crc32(seed .. " " .. text)
  for _ = 1, 2 do bits = (bits ~ bits >> 16) * 0x45d9f3b & 0xffffffff end
  return (bits ~ bits >> 16) / 2 ^ 32
end

---@param settings su.sim.Settings
---@param name string
---@param good_pages integer how many it has served
---@return su.sim.Site
function sites.find(settings, name, good_pages)
  local given = settings.sites[name] or {}
  local kind, refusal, number = read_name(name)
  refusal = given.refusal or refusal
  if refusal == "challenge" then refusal = refusals.VENDORS[((number or 1) - 1) % #refusals.VENDORS + 1] end
  return {
    name = name,
    is_shop = kind ~= nil,
    difficulty = given.after and good_pages >= given.after and given.becomes or given.difficulty or kind or "open",
    refusal = refusal,
    mix = given.mix or DEFAULT_MIX,
    block_share = given.block_share or settings.block_share,
    robots = given.robots,
    products = given.products or DEFAULT_PRODUCTS,
    missing_every = given.missing_every,
    surcharge = given.surcharge or 0,
  }
end

---@param site su.sim.Site
---@param target su.sim.Url
---@param seed integer
---@return su.sim.Difficulty
function sites.difficulty(site, target, seed)
  if target.path == "/robots.txt" then return "open" end
  if site.difficulty == "scattered" then return site.mix[math.floor(draw(seed, target.page) * #site.mix) + 1] end
  if site.difficulty ~= "mixed" then return site.difficulty end
  local section = target.path:match("^/(%l+)/")
  return routes.CHEAPEST[section] and section or "open"
end

---@param site su.sim.Site
---@param attempt string names one attempt at one page on one route
---@param seed integer
---@return boolean
function sites.has_passing_block(site, attempt, seed)
  return draw(seed, attempt) < site.block_share
end

---@param call su.sim.Call
local function is_strong_enough(call)
  if not routes.works(call.route, call.difficulty) then return false end
  return call.difficulty ~= "stealth" or not call.dialect.has_stealth or call.dialect.has_stealth(call)
end

---@param call su.sim.Call
---@return string? # the name of the refusal that the call meets
function sites.refusal(call)
  local chosen = call.site.refusal
  local block = chosen ~= "shell" and chosen or "error"
  if is_strong_enough(call) then
    return call.has_passing_block and (refusals.PAGES[block].lasting and "error" or block) or nil
  end
  if call.steering.needs then return "error" end
  if call.difficulty == "both" then return call.route == "premium" and "shell" or block end
  return chosen or call.difficulty == "browser" and "shell" or "error"
end

return sites
