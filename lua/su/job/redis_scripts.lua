--- What the Redis store runs inside Redis, so that each step is atomic. Every script is safe to repeat.
--- KEYS[1] is the prefix of the job's keys, and ARGV[1] is the worker.
local scripts = {}

local PRELUDE = [[
local job, me, taken = KEYS[1], ARGV[1], 1
local function argument()
  taken = taken + 1
  return ARGV[taken]
end
local function live_workers()
  local count = 0
  for _, worker in ipairs(redis.call('SMEMBERS', job .. 'workers')) do
    count = count + redis.call('EXISTS', job .. 'worker:' .. worker)
  end
  return count
end
]]

--- The count of beats says how long this worker has been in touch without a break.
scripts.heartbeat = PRELUDE .. [[
redis.call('INCR', job .. 'worker:' .. me)
redis.call('PEXPIRE', job .. 'worker:' .. me, argument())
]]

scripts.join = PRELUDE .. [[
redis.call('HSETNX', job .. 'notes', 'format', argument())
redis.call('SADD', job .. 'workers', me)
]]

--- Without its key a worker counts as dead, and the others take over what it holds.
scripts.leave = PRELUDE .. [[
redis.call('DEL', job .. 'worker:' .. me)
redis.call('SREM', job .. 'workers', me)
]]

scripts.sync = PRELUDE .. [[
if redis.call('EXISTS', job .. 'notes') == 0 then
  return redis.error_reply('ERR the job is gone: Redis has lost its data, or the job was started afresh')
end
local number, want, max_pages = argument(), tonumber(argument()), tonumber(argument())
local recover, take_over = argument(), argument()
local queue, later, duplicates = job .. 'queue:' .. number, job .. 'later:' .. number, 0
if redis.call('SADD', job .. 'crawls', number) == 1 then
  redis.call('XGROUP', 'CREATE', queue, 'workers', '0', 'MKSTREAM')
end
local admitted = tonumber(redis.call('HGET', job .. 'notes', 'admitted:' .. number) or 0)
local admitted_before = admitted

local function admit(key, spec)
  if admitted < max_pages then
    admitted = admitted + 1
    redis.call('XADD', queue, '*', key, spec)
  else
    redis.call('RPUSH', later, key .. ' ' .. spec)
  end
end

local function offer(wanted, counted)
  for _ = 1, argument() do
    local key, spec = number .. argument(), argument()
    if wanted and redis.call('SADD', job .. 'seen', key) == 1 then
      admit(key, spec)
    elseif counted then
      duplicates = duplicates + 1
    end
  end
end

local function is_mine(id)
  return redis.call('XPENDING', queue, 'workers', id, id, 1, me)[1] ~= nil
end

for _ = 1, argument() do
  local id, key, page = argument(), argument(), argument()
  if is_mine(id) then
    redis.call('HSET', job .. 'pages', key, page)
  end
end

-- Only the first acknowledgement counts, which is what keeps a record from being written twice.
local done = 0
for _ = 1, argument() do
  local id, key, records, err, again = argument(), argument(), argument(), argument(), argument()
  local first = (err == '' or is_mine(id)) and redis.call('XACK', queue, 'workers', id) == 1
  if first and err ~= '' then
    local spec = redis.call('XRANGE', queue, id, id)[1][2][2]
    redis.call('HSET', job .. 'failures', key, cmsgpack.pack(err, records, again, number, spec))
  elseif first then
    done = done + 1
    redis.call('HDEL', job .. 'pages', key)
    if records ~= '' then
      redis.call('RPUSH', job .. 'records', records)
    end
  end
  if first then
    redis.call('XDEL', queue, id)
  end
  offer(first, false)
end
if done > 0 then
  redis.call('HINCRBY', job .. 'notes', 'done', done)
end

for _ = 1, math.min(1000, max_pages - admitted, redis.call('LLEN', later)) do
  admit(redis.call('LPOP', later):match('^(%S+) (.*)$'))
end
offer(true, true)
if admitted ~= admitted_before then
  redis.call('HSET', job .. 'notes', 'admitted:' .. number, admitted)
end

local claims, any_pages = {}, redis.call('EXISTS', job .. 'pages') == 1
local function claim(entries)
  for _, entry in ipairs(entries) do
    local key, spec = entry[2][1], entry[2][2]
    claims[#claims + 1] = { entry[1], key, spec, any_pages and redis.call('HGET', job .. 'pages', key) }
  end
  return #entries
end
local function read(count, from)
  local streams = redis.call('XREADGROUP', 'GROUP', 'workers', me, 'COUNT', count, 'STREAMS', queue, from)
  return claim(streams and streams[1][2] or {})
end

if recover == '1' then
  read(1000000, '0')
end
-- After an outage of Redis everybody looks dead, so a worker must have been back for a while to judge the others.
if take_over == '1' and want > 0 and tonumber(redis.call('GET', job .. 'worker:' .. me) or 0) > 3 then
  for _, holder in ipairs(redis.call('XPENDING', queue, 'workers')[4] or {}) do
    if want > 0 and redis.call('EXISTS', job .. 'worker:' .. holder[1]) == 0 then
      for _, entry in ipairs(redis.call('XPENDING', queue, 'workers', '-', '+', want, holder[1])) do
        want = want - claim(redis.call('XCLAIM', queue, 'workers', me, 0, entry[1]))
      end
    end
  end
end
if want > 0 then
  read(want, '>')
end

local unfinished = redis.call('XLEN', queue)
local waiting = unfinished - redis.call('XPENDING', queue, 'workers')[1]
return { claims, waiting, unfinished, duplicates, admitted >= max_pages and 1 or 0 }
]]

--- Each worker states its own total, so that a repeat changes nothing.
scripts.allowance = PRELUDE .. [[
local cap, wanted, others = tonumber(argument()), tonumber(argument()), 0
local spent = redis.call('HGETALL', job .. 'spent')
for i = 1, #spent, 2 do
  others = others + (spent[i] == me and 0 or spent[i + 1])
end
local mine = tonumber(redis.call('HGET', job .. 'spent', me) or 0)
local allowed = math.min(wanted, math.max(mine, cap - others))
redis.call('HSET', job .. 'spent', me, allowed)
return tostring(allowed)
]]

--- Returns the next cursor, then key, error and records for each failure. Requeues instead, if asked to.
scripts.failures = PRELUDE .. [[
local page, requeue, found = redis.call('HSCAN', job .. 'failures', argument(), 'COUNT', 500), argument(), {}
for i = 1, #page[2], 2 do
  local key = page[2][i]
  local err, records, again, number, spec = cmsgpack.unpack(page[2][i + 1])
  if requeue == '' then
    found[#found + 1] = { key, err, records }
  elseif requeue == 'all' or again == '1' then
    redis.call('HDEL', job .. 'failures', key)
    redis.call('XADD', job .. 'queue:' .. number, '*', key, spec)
  end
end
return { page[1], found }
]]

scripts.status = PRELUDE .. [[
local unfinished, held = 0, 0
for _, number in ipairs(redis.call('SMEMBERS', job .. 'crawls')) do
  local queue = job .. 'queue:' .. number
  unfinished = unfinished + redis.call('XLEN', queue) + redis.call('LLEN', job .. 'later:' .. number)
  held = held + redis.call('XPENDING', queue, 'workers')[1]
end
local done = tonumber(redis.call('HGET', job .. 'notes', 'done') or 0)
return { done, redis.call('HLEN', job .. 'failures'), unfinished, held, live_workers() }
]]

--- Returns how many workers are in the way.
scripts.remove = PRELUDE .. [[
if live_workers() > 0 then
  return live_workers()
end
for _, number in ipairs(redis.call('SMEMBERS', job .. 'crawls')) do
  redis.call('UNLINK', job .. 'queue:' .. number, job .. 'later:' .. number)
end
for _, name in ipairs { 'notes', 'seen', 'records', 'failures', 'pages', 'spent', 'workers', 'crawls' } do
  redis.call('UNLINK', job .. name)
end
return 0
]]

return scripts
