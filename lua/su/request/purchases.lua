--- Lets identical requests that are under way at the same time share one purchase.

---@class su.Purchases
---@field private buyers table<string, su.Request> By key.
---@field private waiting table<string, su.Request[]>
local Purchases = {}
Purchases.__index = Purchases

---@return su.Purchases
function Purchases.new()
  return setmetatable({ buyers = {}, waiting = {} }, Purchases)
end

---@param key string
---@return boolean
function Purchases:has(key)
  return self.buyers[key] ~= nil
end

--- Returns whether the request is the buyer. Any other will be handed a result, or be told to send.
---@param key string
---@param request su.Request
---@return boolean
function Purchases:join(key, request)
  if not self.buyers[key] then
    self.buyers[key] = request
    return true
  end
  self.waiting[key] = self.waiting[key] or {}
  table.insert(self.waiting[key], request)
  return false
end

---@param key string
---@param request su.Request
---@return boolean
function Purchases:is_buyer(key, request)
  return self.buyers[key] == request
end

--- The buyer has ended. Those who wait get its result or, if it has none, the next one buys.
---@param key string
---@param result? su.Result
function Purchases:leave(key, result)
  local all = self.waiting[key]
  self.buyers[key], self.waiting[key] = nil, nil
  if not all then
    return
  end
  local waiting = {}
  for _, request in ipairs(all) do
    waiting[#waiting + 1] = not request:is_over() and request or nil
  end
  if result then
    for _, request in ipairs(waiting) do
      request:accept(result)
    end
  elseif waiting[1] then
    self.buyers[key], self.waiting[key] = table.remove(waiting), waiting
    self.buyers[key]:send()
  end
end

return Purchases
