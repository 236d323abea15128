--- The script that tells whether a server can hold a job. Redis undoes nothing when a script fails halfway, so each
--- command that the others use is tried first, on a key of no value. SMISMEMBER is there because it is new in 6.2.
local parts = require "su.store.redis.scripts.parts"

return parts.prelude .. [[
local COMMANDS = {
  'DEL @', 'EXISTS @', 'GET @', 'INCR @', 'PEXPIRE @ 1', 'RENAME @ @', 'SET @ 1', 'UNLINK @',
  'HDEL @ a', 'HEXISTS @ a', 'HGET @ a', 'HGETALL @', 'HINCRBY @ a 1', 'HLEN @', 'HSCAN @ 0', 'HSET @ a 1',
  'HSETNX @ a 1', 'HSTRLEN @ a', 'LLEN @', 'LPOP @', 'LRANGE @ 0 0', 'RPUSH @ a',
  'SADD @ a', 'SCARD @', 'SISMEMBER @ a', 'SMEMBERS @', 'SMISMEMBER @ a', 'SRANDMEMBER @', 'SREM @ a',
  'XADD @ * a 1', 'XDEL @ 1', 'XLEN @', 'XRANGE @ - +',
  'ZADD @ 0 a', 'ZLEXCOUNT @ - +', 'ZRANGE @ 0 0', 'ZREM @ a', 'ZSCORE @ a',
}
local key, denied = job .. 'check', {}
for _, command in ipairs(COMMANDS) do
  local words = {}
  for word in command:gmatch('%S+') do
    words[#words + 1] = word == '@' and key or word
  end
  local reply = redis.pcall(unpack(words))
  local problem = type(reply) == 'table' and reply.err or ''
  redis.pcall('DEL', key)
  if problem:find('Unknown') then
    return redis.error_reply('ERR a job needs Redis 6.2 or later, or Valkey, and this server has no ' .. words[1])
  elseif problem:find('NOPERM') or problem:find('ACL failure') or problem:find('user executing') then
    denied[#denied + 1] = words[1]
  end
end
if denied[1] then
  return redis.error_reply('NOPERM the user may not run ' .. table.concat(denied, ', ', 1, math.min(#denied, 8)))
end
]]
