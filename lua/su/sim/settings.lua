-- What can be set, by flag or while running, and what each setting may hold.

local Outage = require "su.sim.outage"
local answers = require "su.sim.answers"
local dialects = require "su.sim.dialects"
local native = require "su.native.sim"
local refusals = require "su.sim.refusals"
local routes = require "su.sim.routes"
local shop = require "su.sim.shop"
local sites = require "su.sim.sites"

---@class su.sim.Settings
---@field port integer
---@field key string
---@field seed integer
---@field pages string|false a folder, with its links resolved
---@field limit integer
---@field stranger integer slots that somebody else holds
---@field latency number
---@field spread number
---@field slow_share number
---@field slow_latency number
---@field fail number
---@field errors string[] what `fail` draws from
---@field account string|false an error that every scraping call gets
---@field drop_reused integer
---@field credits integer|false
---@field ban_after integer
---@field ban_seconds number
---@field ban_refuses boolean a ban refuses connections
---@field outage string|false an error, or "refused"
---@field outage_after number
---@field outage_seconds number
---@field blocked_sites string[]
---@field sites table<string, su.sim.SiteSettings>
---@field block_share number
---@field plugin_limit integer|false requests in flight at each plugin
---@field page_bytes integer
---@field plan string
---@field large_body_bytes integer past this, an API that can gives a link in place of the body
---@field download_origin string|false the scheme and host of such links

local DAY = 86400
local PLENTY = 1 << 40

-- A check returns the value to keep, or nil and what it wants.

local function number(most)
  return function(value)
    if type(value) == "number" and value >= 0 and value <= most then return value end
    return nil, "a number from 0 to " .. most
  end
end

local function integer(most, least)
  least = least or 0
  return function(value)
    if type(value) == "number" and value >= least and value <= most and value % 1 == 0 then return math.floor(value) end
    if most == PLENTY then return nil, ("a whole number, %d or more"):format(least) end
    return nil, ("a whole number from %d to %d"):format(least, most)
  end
end

local function or_false(check)
  return function(value)
    if value == false then return false end
    return check(value)
  end
end

local function text(value)
  if type(value) == "string" and value ~= "" then return value end
  return nil, "text that is not empty"
end

local function folder(path)
  return native.realpath(path .. "/."), ("a folder, which %q is not"):format(path)
end

local function error_name(name)
  for _, dialect in ipairs(dialects.ALL) do
    if dialect.errors[name] then return name end
  end
  return nil, ("the name of an error, such as blocked or quota, not %q"):format(tostring(name))
end

local function error_names(names)
  if type(names) ~= "table" or next(names) and not names[1] then return nil, "a list of error names" end
  for _, name in ipairs(names) do
    local known, wanted = error_name(name)
    if not known and not answers.faults[name] then return nil, wanted end
  end
  return names
end

local function outage_name(name)
  if name == Outage.REFUSED then return name end
  return error_name(name)
end

local function flag(value)
  if type(value) == "boolean" then return value end
  return nil, "true or false"
end

local function list_of(check, wanted, least)
  return function(values)
    if type(values) ~= "table" or next(values) and not values[1] or #values < least then return nil, wanted end
    for _, value in ipairs(values) do
      if not check(value) then return nil, wanted end
    end
    return values
  end
end

local function one_of(words)
  return function(value)
    for _, word in ipairs(words) do
      if value == word then return value end
    end
    return nil, "one of " .. table.concat(words, ", ")
  end
end

local function text_or_status(value)
  if type(value) == "string" then return value end
  return integer(599, 200)(value), "text, or a status from 200 to 599"
end

local SITE_SETTINGS = {
  difficulty = { check = one_of(sites.KINDS) },
  refusal = { check = one_of(refusals.NAMES) },
  mix = { check = list_of(one_of(routes.DIFFICULTIES), "a list of " .. table.concat(routes.DIFFICULTIES, ", "), 1) },
  after = { check = integer(PLENTY) },
  becomes = { check = one_of(sites.KINDS) },
  block_share = { check = number(1) },
  robots = { check = text_or_status },
  products = { check = integer(shop.MAX_PRODUCTS, 1) },
  missing_every = { check = integer(PLENTY, 1) },
  surcharge = { check = integer(PLENTY) },
}

-- Applies all of the changes or none.
local function apply(known, current, changes, running)
  local checked = {}
  for name, given in pairs(changes) do
    local setting = known[name]
    if not setting then return nil, "there is no setting named " .. name end
    if setting.fixed and running then return nil, name .. " cannot change while running" end
    local value, wanted = setting.check(given, current[name])
    if value == nil then return nil, ("%s must be %s"):format(name, wanted) end
    checked[name] = value
  end
  for name, value in pairs(checked) do current[name] = value end
  return current
end

-- Each site that is named gets new settings. The others keep theirs.
local function settings_by_site(changes, current)
  local wanted = "a JSON object that holds an object of settings for each site"
  if type(changes) ~= "table" or changes[1] ~= nil then return nil, wanted end
  local merged = {}
  for name, site in pairs(current) do merged[name] = site end
  for name, given in pairs(changes) do
    if type(given) ~= "table" then return nil, wanted end
    if not name:find("^[^:/]+$") then return nil, ("keyed by names with no scheme or port, not %q"):format(name) end
    local site, problem = apply(SITE_SETTINGS, {}, given)
    if site and (site.after == nil) ~= (site.becomes == nil) then problem = "after and becomes go together" end
    if problem then return nil, ("right for %s: %s"):format(name, problem) end
    merged[name:lower()] = site
  end
  return merged
end

local SETTINGS = {
  port = { default = 8640, check = integer(65535), fixed = true },
  key = { default = "sim-key-0000", check = text, fixed = true },
  seed = { default = 1, check = integer(PLENTY), fixed = true },
  pages = { default = false, check = folder, fixed = true },
  limit = { default = 25, check = integer(PLENTY) },
  stranger = { default = 0, check = integer(PLENTY) },
  latency = { default = 0.05, check = number(DAY) },
  spread = { default = 0.5, check = number(1) },
  slow_share = { default = 0, check = number(1) },
  slow_latency = { default = 1, check = number(DAY) },
  fail = { default = 0, check = number(1) },
  errors = { default = {}, check = error_names },
  account = { default = false, check = or_false(error_name) },
  drop_reused = { default = 0, check = integer(PLENTY) },
  credits = { default = false, check = or_false(integer(PLENTY)) },
  ban_after = { default = 100, check = integer(PLENTY) },
  ban_seconds = { default = 180, check = number(DAY) },
  ban_refuses = { default = false, check = flag },
  outage = { default = false, check = or_false(outage_name) },
  outage_after = { default = 0, check = number(DAY) },
  outage_seconds = { default = 75, check = number(DAY) },
  blocked_sites = { default = {}, check = list_of(text, "a list of site names", 0) },
  sites = { default = {}, check = settings_by_site },
  block_share = { default = 0, check = number(1) },
  plugin_limit = { default = false, check = or_false(integer(PLENTY)) },
  page_bytes = { default = 2000, check = integer(answers.MAX_BODY_BYTES) },
  plan = { default = "Simulator", check = text },
  large_body_bytes = { default = 5 << 20, check = integer(PLENTY) },
  download_origin = { default = false, check = or_false(text) },
}

local settings = {}

---@param options table<string, any>
---@return su.sim.Settings?
---@return string? problem
function settings.new(options)
  local defaults = {}
  for name, setting in pairs(SETTINGS) do defaults[name] = setting.default end
  return apply(SETTINGS, defaults, options, false)
end

---@param current su.sim.Settings
---@param changes table<string, any>
---@return su.sim.Settings?
---@return string? problem
function settings.change(current, changes)
  return apply(SETTINGS, current, changes, true)
end

return settings
