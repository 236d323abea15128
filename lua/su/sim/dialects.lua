-- The dialects, one for each built-in provider, and what a dialect must offer.

local refusals = require "su.sim.refusals"

---A function that finds an error returns its name, and at times its detail.
---@class su.sim.Dialect
---@field name string
---@field folder? string the first folder of its paths. The dialect that has none takes all other paths.
---@field environment string what a client needs to find it, with $url and $key
---@field key_names? string[] parameters and headers that are for its key alone
---@field search_param? string what is asked for, in a call with no `url`
---@field cap_param? string caps the price, so calls that differ only in it ask for the same thing
---@field errors table<string, su.sim.ErrorRow> by name
---@field transient string[] the free errors that are worth a retry
---@field refusals? table<string, su.sim.RefusalPage> further ways for a site to refuse
---@field route_names? table<string, string> what the counts call a route, in every dialect
---@field prices table<string, integer> by route
---@field stealth_price? integer of a `stealth` page, where that is more than a `both` page's
---@field site_fee? fun(site: su.sim.Site): integer what every page of that site costs on top
---@field overage? fun(settings: su.sim.Settings): number the share of the quota that may be spent past it
---@field usage table<string, fun(call: su.sim.Call, account: su.sim.Account): su.sim.Answer> by path
---@field files? { path: string, needs_key: boolean } where it serves what an answer only links to
---@field check_key fun(call: su.sim.Call, key: string): string?
---@field check fun(call: su.sim.Call, settings: su.sim.Settings): string?, any
---@field check_price? fun(call: su.sim.Call): string?
---@field own_limit? fun(call: su.sim.Call, settings: su.sim.Settings): su.sim.OwnLimit?
---@field route fun(call: su.sim.Call): su.sim.Route
---@field has_stealth? fun(call: su.sim.Call): any without it, the route `both` is the API's strongest
---@field country fun(call: su.sim.Call, settings: su.sim.Settings): string? in either case
---@field target_headers? fun(call: su.sim.Call): table<string, string> those that reach the target
---@field obstacle fun(call: su.sim.Call): string? the error of a target that is out of this call's reach
---@field price fun(call: su.sim.Call): integer
---@field answer fun(call: su.sim.Call, account: su.sim.Account): su.sim.Answer
---@field failure fun(name: string, price: integer, detail: any, call: su.sim.Call?): su.sim.Answer
---@field stamp? fun(answer: su.sim.Answer, account: su.sim.Account, call: su.sim.Call) adds the headers of every answer

---A limit on the calls in flight that share a name, beside the account's.
---@alias su.sim.OwnLimit { name: string, most: integer, error: string }

local dialects = {
  ---@type su.sim.Dialect[]
  ALL = {},
  ---@type table<string, string>
  ROUTE_NAMES = {},
}

local ROOT = ""

---@type table<string, su.sim.Dialect>
local by_folder = {}

for index, name in ipairs(require "su.providers") do
  ---@type su.sim.Dialect
  local dialect = require("su.sim.dialects." .. name)
  dialect.name = name
  dialects.ALL[index] = dialect
  by_folder[dialect.folder or ROOT] = dialect
  for route, route_name in pairs(dialect.route_names or {}) do dialects.ROUTE_NAMES[route] = route_name end
  for refusal, page in pairs(dialect.refusals or {}) do refusals.add(refusal, page) end
end

---@param folder string? the first of a path
---@return su.sim.Dialect
function dialects.at(folder)
  return by_folder[folder] or by_folder[ROOT]
end

---@param route su.sim.Route
---@return string # what the counts call it
function dialects.route_name(route)
  return dialects.ROUTE_NAMES[route] or route
end

return dialects
