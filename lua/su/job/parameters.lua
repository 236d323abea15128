--- Keeps a job from mixing answers to different parameters unasked. A crawl's parameters are part of its answers' keys,
--- as its *base*. If they are changed for a retry, the crawl keeps its first base, so that its good pages stay.
local identity = require "su.request.identity"
local json = require "su.json"
local options = require "su.util.options"

---@class su.ParameterSet
---@field name? string Of the crawl.
---@field params string For all its requests, the command line's included, as JSON.
---@field wish? string What the script says of them, its provider included.
---@field base su.Wish
---@field command? string Of the run that used it last.

---@class su.ParameterWish: su.ParameterSet
---@field first_key string Of its first row.
---@field is_known fun(base: su.Wish): boolean Whether the job has had any of its first rows with that base.

---@class su.Parameters
---@field private store su.Store
---@field private options su.JobOptions
---@field private sets su.ParameterSet[]
---@field private edited su.ParameterSet[] Those that were last used by another command.
---@field private first_keys table<su.ParameterSet, table<string, true>> Of the crawls that have used each in this run.
---@field private changes table<su.ParameterSet, { to: su.ParameterSet, first_key: string }> Those of this run.
---@field private refuse fun(complaint: string)
local Parameters = {}
Parameters.__index = Parameters

---@param store su.Store
---@param given su.JobOptions
---@param refuse fun(complaint: string)
---@return su.Parameters
function Parameters.open(store, given, refuse)
  local sets, edited = json.decode(store:note("parameters") or "[]"), {}
  for _, set in ipairs(sets) do
    edited[#edited + 1] = (not given.command or set.command ~= given.command) and set or nil
  end
  return setmetatable({
    store = store, options = given, sets = sets, edited = edited, first_keys = {}, changes = {}, refuse = refuse,
  }, Parameters)
end

--- Raises if they differ, unless a flag allows that.
---@param known? string
---@param wanted string
---@param other_way? string
function Parameters:check(known, wanted, other_way)
  local given = self.options
  if known and known ~= wanted and not (given.retry_failed or given.refetch_failed or given.replay) then
    local text = "was started with the parameters %s (--retry-failed uses new ones for what is left%s)"
    self.refuse(text:format(known, other_way or ""))
  end
end

---@private
---@param old? su.ParameterSet
---@param new? su.ParameterSet
function Parameters:replace(old, new)
  local sets = json.array()
  for _, set in ipairs(self.sets) do
    sets[#sets + 1] = set ~= old and set ~= new and set or nil
  end
  sets[#sets + 1] = new
  self.sets = sets
  if not self.options.replay then
    self.store:set_note("parameters", json.encode(sets))
  end
end

--- Whether `params` agree with the set's in all that tells the sets apart, such as the country of a loop.
---@param params table
---@param set su.ParameterSet
---@param sets su.ParameterSet[]
---@return boolean
local function is_same_turn(params, set, sets)
  local own = json.decode(set.params)
  local function differ(a, b, name)
    return json.encode { a[name] } ~= json.encode { b[name] }
  end
  for _, other in ipairs(sets) do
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
---@param wish su.ParameterWish
---@return su.ParameterSet?
function Parameters:changed_from(wish)
  local related = {}
  for _, set in ipairs(self.edited) do
    related[#related + 1] = set.name == wish.name and (wish.name or wish.is_known(set.base)) and set or nil
  end
  for _, set in ipairs(related) do
    if not (self.first_keys[set] or {})[wish.first_key] and is_same_turn(json.decode(wish.params), set, related) then
      return set
    end
  end
end

--- A set with these very parameters, and whether it is surely this crawl's.
---@private
---@param wish su.ParameterWish
---@return su.ParameterSet?
---@return boolean? is_sure
function Parameters:unchanged(wish)
  local same = {}
  for _, set in ipairs(self.sets) do
    local fits = set.params == wish.params and (set.wish or wish.wish) == wish.wish
      and (set.name or wish.name) == wish.name
    same[#same + 1] = fits and set or nil
  end
  for _, set in ipairs(same) do
    if #self.sets == 1 or set.name or wish.is_known(set.base) then
      return set, true
    end
  end
  return same[1]
end

--- A crawl that was taken for an earlier one with changed parameters was not that one, if that one comes too.
---@private
---@param wish su.ParameterWish
function Parameters:undo_mistaken_change(wish)
  for set, change in pairs(self.changes) do
    if set.params == wish.params and set.params ~= change.to.params and change.first_key == wish.first_key then
      self:replace(change.to, set)
      options.misuse(("a new crawl was taken for the one with the parameters %s; give it a name"):format(set.params))
    end
  end
end

--- Returns the base that the crawl is to use.
---@param wish su.ParameterWish
---@return su.Wish
function Parameters:base_for(wish)
  wish.wish = identity.of_wish({}, wish.base)
  self:undo_mistaken_change(wish)
  local set, is_sure = self:unchanged(wish)
  local before = not is_sure and self:changed_from(wish) or nil
  if before or not set then
    self:check(before and before.params, wish.params, not wish.name and ", and a `name` makes it another crawl" or nil)
    set = { name = wish.name, params = wish.params, wish = wish.wish, base = (before or wish).base }
  end
  if not self.first_keys[set] then
    set.command, self.first_keys[set] = self.options.command, {}
    self:replace(before and not self.first_keys[before] and before or nil, set)
  end
  self.first_keys[set][wish.first_key] = true
  if before then
    self.changes[before] = { to = set, first_key = wish.first_key }
  end
  return set.base
end

return Parameters
