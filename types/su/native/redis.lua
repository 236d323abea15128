---@meta su.native.redis

---@class su.native.redis
---@field connect fun(engine: su.Engine, address: su.RedisAddress): lightuserdata
---@field send fun(engine: su.Engine, connection: lightuserdata, id: integer, words: string[])
---@field heartbeat fun(engine: su.Engine, connection: lightuserdata, seconds: number, words: string[])
---@field gate_backend fun(address: su.RedisAddress): lightuserdata
local native

return native
