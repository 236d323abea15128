--- Objects whose collection calls a function. LuaJIT finalizes only userdata.
local newproxy = rawget(_G, "newproxy")

local finalizer = {}

---@param collect fun(object: any)
---@param close? fun() Called at the end of its scope, where Lua has `<close>`.
---@return any
function finalizer.new(collect, close)
  if not newproxy then
    return setmetatable({}, { __close = close, __gc = collect })
  end
  local proxy = newproxy(true)
  getmetatable(proxy).__gc = collect
  return proxy
end

return finalizer
