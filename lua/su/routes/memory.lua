--- Where what has been learnt about a site lasts: with the kept answers, and in the cache. It is only a saving, so a
--- place that cannot be read or written is passed over.
local memory = {}

---@class su.Memory
---@field keeper? su.NoteKeeper
---@field cache? su.Cache

--- One visit to the memory.
---@class su.Exchange
---@field key string
---@field seen? string What was there last time.
---@field news? string Replaces that, unless somebody else has replaced it first.
---@field wants_turn boolean In a fleet, one worker at a time tests a site's routes.

---@param request su.Request
---@return su.Memory
function memory.of(request)
  return { keeper = request.ref and request.ref.answers.terms.memory, cache = request.origin:cache() }
end

--- The cache's note counts where there is no other, and otherwise follows that.
---@param cache su.Cache
---@param exchange su.Exchange
---@param kept? string
---@return string?
local function exchange_with_cache(cache, exchange, kept)
  local stored = kept or cache:note(exchange.key)
  if exchange.news and (kept == exchange.news or not kept and (not stored or stored == exchange.seen)) then
    cache:set_note(exchange.key, exchange.news)
    return exchange.news
  end
  return stored
end

--- Calls back, now or later, with what is there afterwards.
---@param places su.Memory
---@param exchange su.Exchange
---@param done fun(stored: string?, has_turn: boolean)
function memory.exchange(places, exchange, done)
  local function with_cache(stored, has_turn)
    if places.cache then
      local fine, cached = pcall(exchange_with_cache, places.cache, exchange, stored)
      stored = fine and cached or stored
    end
    done(stored, has_turn)
  end
  if places.keeper then
    places.keeper:exchange_note(exchange, with_cache)
  else
    with_cache(nil, true)
  end
end

return memory
