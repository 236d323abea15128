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

--- With --fresh, the job waits under another prefix until the first new page has been handled.
local OLD_JOB = [[
local old_job = job .. 'old:'
local function each_key(prefix, action)
  local names = { 'notes', 'seen', 'tags', 'records', 'failures', 'pages', 'suspects', 'shared', 'spent', 'workers' }
  for _, number in ipairs(redis.call('SMEMBERS', prefix .. 'crawls')) do
    for _, name in ipairs { 'queue:', 'later:', 'repeats:', 'spare:' } do
      names[#names + 1] = name .. number
    end
  end
  names[#names + 1] = 'crawls'
  for _, name in ipairs(names) do
    if redis.call('EXISTS', prefix .. name) == 1 then
      action(name)
    end
  end
end
local function remove(prefix)
  each_key(prefix, function(name) redis.call('UNLINK', prefix .. name) end)
end
local function move(from, to)
  remove(to)
  each_key(from, function(name) redis.call('RENAME', from .. name, to .. name) end)
end
local function restore_if_deserted()
  if redis.call('EXISTS', old_job .. 'notes') == 1 and live_workers() == 0 then
    move(old_job, job)
  end
end
]]

--- The count of beats says how long this worker has been in touch without a break.
scripts.heartbeat = PRELUDE .. [[
redis.call('INCR', job .. 'worker:' .. me)
redis.call('PEXPIRE', job .. 'worker:' .. me, argument())
]]

--- Returns how many workers are in the way of starting afresh. Format 1 is a part of format 2, so it needs no change.
scripts.join = PRELUDE .. OLD_JOB .. [[
local format, fresh, lease = argument(), argument(), argument()
if redis.call('SISMEMBER', job .. 'workers', me) == 0 then
  if fresh == '1' and live_workers() > 0 then
    return live_workers()
  end
  restore_if_deserted()
  if fresh == '1' then
    move(job, old_job)
  end
end
redis.call('HSETNX', job .. 'notes', 'crawls', redis.call('SCARD', job .. 'crawls'))
redis.call('HSET', job .. 'notes', 'format', format)
redis.call('SADD', job .. 'workers', me)
redis.call('SET', job .. 'worker:' .. me, 1, 'PX', lease, 'NX')
return 0
]]

--- Without its key a worker counts as dead, and the others take over what it holds.
scripts.leave = PRELUDE .. OLD_JOB .. [[
redis.call('DEL', job .. 'worker:' .. me)
redis.call('SREM', job .. 'workers', me)
restore_if_deserted()
]]

scripts.number_crawl = PRELUDE .. [[
local signature, number = argument(), argument()
if redis.call('HEXISTS', job .. 'notes', signature) == 0 then
  number = number ~= '' and number or redis.call('HINCRBY', job .. 'notes', 'crawls', 1)
  redis.call('HSET', job .. 'notes', signature, number)
end
return redis.call('HGET', job .. 'notes', signature)
]]

scripts.tags = PRELUDE .. [[
local number, tags = argument(), {}
for _ = 1, argument() do
  tags[#tags + 1] = redis.call('HGET', job .. 'tags', number .. argument()) or nil
end
for _ = 1, argument() do
  tags[#tags + 1] = redis.call('SISMEMBER', job .. 'seen', number .. argument()) == 1 and '1' or nil
end
return tags
]]

local ANSWER = [[
local function answer(page)
  local packed = redis.call('HGET', job .. 'pages', page)
  return packed and { packed, redis.call('SISMEMBER', job .. 'suspects', page) }
end
]]

scripts.answer = PRELUDE .. ANSWER .. [[
return answer(argument())
]]

--- An entry of the queue is the visit's key and spec and then, unless it is of format 1, the key of its page.
scripts.sync = PRELUDE .. OLD_JOB .. ANSWER .. [[
if redis.call('EXISTS', job .. 'notes') == 0 then
  return redis.error_reply('ERR the job is gone: Redis has lost its data, or the job was started afresh')
end
for _ = 1, argument() do
  redis.call(argument(), job .. 'pages', argument(), argument())
end
local number = argument()
if not number then
  return {}
end
local want, max_pages = tonumber(argument()), tonumber(argument())
local recover, take_over = argument(), argument()
local queue, later, repeats = job .. 'queue:' .. number, job .. 'later:' .. number, job .. 'repeats:' .. number
if redis.call('SADD', job .. 'crawls', number) == 1 then
  redis.call('XGROUP', 'CREATE', queue, 'workers', '0', 'MKSTREAM')
end
local admitted = tonumber(redis.call('HGET', job .. 'notes', 'admitted:' .. number) or 0)
local admitted_before = admitted

local function admit(key, page, spec)
  if admitted < max_pages then
    admitted = admitted + 1
    redis.call('XADD', queue, '*', key, spec, 'page', page)
  else
    redis.call('RPUSH', later, key .. ':' .. page .. ' ' .. spec)
  end
end

local function admit_from(list, most)
  for _ = 1, math.min(1000, most, redis.call('LLEN', list)) do
    local key, page, spec = redis.call('LPOP', list):match('^(%x+):?(%x*) (.*)$')
    admit(key, page ~= '' and page or key, spec)
  end
end

local function seen_in_format_1(old_keys)
  for key in old_keys:gmatch('%x+') do
    if redis.call('SISMEMBER', job .. 'seen', number .. key) == 1 then
      return key
    end
  end
end

-- A row with the request of another waits until the queue is empty, so that no two workers buy its page.
local function offer(wanted, conflicts)
  for index = 1, argument() do
    local key, tag, spec, page = number .. argument(), argument(), argument(), argument()
    local is_repeat, old_key = argument() == '1', seen_in_format_1(argument())
    local is_new = wanted and not old_key and redis.call('HSETNX', job .. 'tags', key, tag) == 1
    if is_new and is_repeat then
      redis.call('SADD', job .. 'shared', page)
      redis.call('RPUSH', repeats, key .. ':' .. page .. ' ' .. spec)
    elseif is_new and spec ~= '' then
      admit(key, page, spec)
    elseif not is_new and conflicts then
      conflicts[#conflicts + 1] = { index, old_key and '1' or redis.call('HGET', job .. 'tags', key), old_key }
    end
  end
end

local function is_mine(id)
  return redis.call('XPENDING', queue, 'workers', id, id, 1, me)[1] ~= nil
end

local function each_page(wanted, pages, action, set)
  for page in (wanted and pages or ''):gmatch('%x+') do
    if action ~= 'HDEL' or redis.call('SISMEMBER', job .. 'suspects', page) == 0 then
      redis.call(action, job .. set, page)
    end
  end
end

-- Only the first acknowledgement counts, which is what keeps a record from being written twice.
local done = 0
for _ = 1, argument() do
  local id, key, records, err, again = argument(), argument(), argument(), argument(), argument()
  local first = (err == '' or is_mine(id)) and redis.call('XACK', queue, 'workers', id) == 1
  if first and err ~= '' then
    local fields = redis.call('XRANGE', queue, id, id)[1][2]
    redis.call('HSET', job .. 'failures', key, cmsgpack.pack(err, records, again, number, fields[2], fields[4] or key))
  elseif first then
    done = done + 1
    if records ~= '' then
      redis.call('RPUSH', job .. 'records', records)
    end
  end
  if first then
    redis.call('XDEL', queue, id)
  end
  each_page(first, argument(), argument(), 'suspects')
  each_page(first, argument(), 'HDEL', 'pages')
  each_page(first, argument(), 'SADD', 'spare:' .. number)
  offer(first)
end
if done > 0 and redis.call('HINCRBY', job .. 'notes', 'done', done) == done then
  remove(old_job)
end

local conflicts = {}
admit_from(later, max_pages - admitted)
offer(true, conflicts)
if redis.call('XLEN', queue) == 0 then
  admit_from(repeats, max_pages - admitted)
end
if admitted ~= admitted_before then
  redis.call('HSET', job .. 'notes', 'admitted:' .. number, admitted)
end

local claims = {}
local any_pages, any_shared = redis.call('EXISTS', job .. 'pages') == 1, redis.call('EXISTS', job .. 'shared') == 1
local function claim(entries)
  for _, entry in ipairs(entries) do
    local key, spec = entry[2][1], entry[2][2]
    local page = entry[2][4] or key
    local is_shared = any_shared and redis.call('SISMEMBER', job .. 'shared', page) == 1
    claims[#claims + 1] = { entry[1], key, spec, page, is_shared, any_pages and answer(page) }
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
if take_over == '1' and want > 0 and tonumber(redis.call('GET', job .. 'worker:' .. me) or 0) > 4 then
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
return { claims, conflicts, waiting, unfinished, admitted >= max_pages and 1 or 0 }
]]

--- Returns how many are left.
scripts.drop_spare_pages = PRELUDE .. [[
local spare = job .. 'spare:' .. argument()
for _, page in ipairs(redis.call('SRANDMEMBER', spare, 1000)) do
  redis.call('SREM', spare, page)
  if redis.call('SISMEMBER', job .. 'suspects', page) == 0 then
    redis.call('HDEL', job .. 'pages', page)
  end
end
return redis.call('SCARD', spare)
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

--- Returns the next cursor, and some failures.
scripts.failures = PRELUDE .. [[
local scanned, found = redis.call('HSCAN', job .. 'failures', argument(), 'COUNT', 500), {}
for i = 1, #scanned[2], 2 do
  local err, records, again, number = cmsgpack.unpack(scanned[2][i + 1])
  found[#found + 1] = { scanned[2][i], err, records, again, number }
end
return { scanned[1], found }
]]

--- In format 1, a failure with a page is one of its handler.
scripts.requeue = PRELUDE .. [[
for key in argument():gmatch('%x+') do
  local failure = redis.call('HGET', job .. 'failures', key)
  if failure then
    local _, _, _, number, spec, page = cmsgpack.unpack(failure)
    if not page and redis.call('HEXISTS', job .. 'pages', key) == 1 then
      redis.call('SADD', job .. 'suspects', key)
    end
    redis.call('HDEL', job .. 'failures', key)
    redis.call('XADD', job .. 'queue:' .. number, '*', key, spec, 'page', page or key)
  end
end
]]

scripts.status = PRELUDE .. [[
local unfinished, held = 0, 0
for _, number in ipairs(redis.call('SMEMBERS', job .. 'crawls')) do
  local queue = job .. 'queue:' .. number
  unfinished = unfinished + redis.call('XLEN', queue)
    + redis.call('LLEN', job .. 'later:' .. number) + redis.call('LLEN', job .. 'repeats:' .. number)
  held = held + redis.call('XPENDING', queue, 'workers')[1]
end
local done = tonumber(redis.call('HGET', job .. 'notes', 'done') or 0)
return { done, redis.call('HLEN', job .. 'failures'), unfinished, held, live_workers() }
]]

return scripts
