--- What the Redis store runs inside Redis, so that each step is atomic. Every script is safe to repeat.
local parts = require "su.store.redis.scripts.parts"

local PRELUDE = parts.prelude

local scripts = {
  check_server = require "su.store.redis.scripts.check_server",
  step = require "su.store.redis.scripts.step",
}

--- The count of beats says how long this worker has been in touch without a break. Beats have a connection of their
--- own, so one may come after the worker has left.
scripts.heartbeat = PRELUDE .. [[
local lease = argument()
if redis.call('EXISTS', job .. 'left:' .. me) == 0 then
  if redis.call('INCR', job .. 'worker:' .. me) == 1 then
    redis.call('SET', job .. 'returned:' .. me, 1, 'PX', lease / 2)
  end
  redis.call('PEXPIRE', job .. 'worker:' .. me, lease)
end
]]

--- Returns how many other workers there are.
scripts.join = PRELUDE .. [[
redis.call('HSETNX', job .. 'notes', 'format', argument())
redis.call('SADD', job .. 'workers', me)
redis.call('SET', job .. 'worker:' .. me, 1, 'PX', argument(), 'NX')
return count_live(job .. 'workers') - 1
]]

scripts.beats_of_others = PRELUDE .. [[
local beats = 0
for _, worker in ipairs(redis.call('SMEMBERS', job .. 'workers')) do
  beats = beats + (worker ~= me and redis.call('GET', job .. 'worker:' .. worker) or 0)
end
return beats
]]

--- Without its key a worker counts as dead, and the others take over what it holds.
scripts.leave = PRELUDE .. [[
redis.call('DEL', job .. 'worker:' .. me)
redis.call('SET', job .. 'left:' .. me, 1, 'PX', argument())
redis.call('SREM', job .. 'workers', me)
redis.call('SREM', round .. 'crawling', me)
]]

--- Sets a note of the job if it is as the worker has seen it, or as the worker wants it.
scripts.swap_note = PRELUDE .. [[
local name, value, seen = argument(), argument(), argument()
local present = redis.call('HGET', job .. 'notes', name) or ''
if present == seen then
  redis.call('HSET', job .. 'notes', name, value)
end
return (present == seen or present == value) and 1 or 0
]]

scripts.drop_round = PRELUDE .. parts.keys .. [[
remove(round, round_keys(round))
]]

--- Copies some of another round's pages that came between two times. Returns the next cursor and the oldest time.
scripts.inherit = PRELUDE .. [[
local from = job .. argument()
local scanned = redis.call('HSCAN', from .. 'pages', argument(), 'COUNT', 100)
local first, last, oldest = tonumber(argument()), tonumber(argument()), false
for index = 1, #scanned[2], 2 do
  local key, page = scanned[2][index], scanned[2][index + 1]
  local time = tonumber(page:match('^%x* %l* %x* (%d+)\n') or 0)
  if time >= first and time <= last then
    redis.call('HSETNX', round .. 'pages', key, page)
    oldest = math.min(oldest or time, time)
  end
end
return { scanned[1], oldest }
]]

scripts.put_entries = PRELUDE .. [[
while ARGV[taken + 1] do
  redis.call('HSET', job .. argument(), argument(), argument())
end
]]

--- Joins the pass that is under way. A new one begins, with no visits and the same answers, if the recipe has changed,
--- for a replay, or if the job's only input has been edited. Returns why a new one that is needed cannot begin, or
--- 'edited' if that is why one has.
scripts.begin_pass = PRELUDE .. parts.job_is_there .. parts.keys .. [[
local recipe, is_replay, has_rows, input = argument(), argument() == '1', argument() == '1', argument()
local notes = round .. 'notes'
local known_recipe, known_input = redis.call('HGET', notes, 'recipe'), redis.call('HGET', notes, 'input')
local obstacle = redis.call('HEXISTS', notes, 'lacks pages') == 1 and 'lacks pages'
  or count_live(round .. 'crawling') > 0 and 'busy' or not has_rows and 'no input'
local is_needed = is_replay or known_recipe and known_recipe ~= recipe
if redis.call('SISMEMBER', round .. 'crawling', me) == 1 then
  return false
elseif is_needed and obstacle then
  return obstacle
end
local is_other_input = input ~= '' and known_input and known_input:match('%S*') ~= input:match('%S*')
local is_edited = is_other_input and not obstacle and known_input:match(' .*') == input:match(' .*')
if is_needed or is_edited then
  local inputs = {}
  for _, number in ipairs(redis.call('SMEMBERS', round .. 'crawls')) do
    inputs[number] = redis.call('SMEMBERS', round .. 'ended:' .. number)
    redis.call('HDEL', notes, 'admitted:' .. number)
  end
  remove(round, pass_keys(round))
  redis.call('HDEL', notes, 'done')
  -- The rows of other workers' inputs must come again before the job is complete.
  for number, names in pairs(inputs) do
    if names[2] then
      redis.call('SADD', round .. 'crawls', number)
      redis.call('SADD', round .. 'unread:' .. number, unpack(names))
    end
  end
end
if has_rows then
  redis.call('HSET', notes, 'input', (input == '' or is_other_input and not is_edited) and 'several' or input)
end
redis.call('HSET', notes, 'recipe', recipe)
redis.call('SADD', round .. 'crawling', me)
return is_edited and 'edited'
]]

scripts.number_crawl = PRELUDE .. [[
local signature, number = argument(), argument()
if redis.call('HEXISTS', round .. 'notes', signature) == 0 then
  number = number ~= '' and number or redis.call('HINCRBY', round .. 'notes', 'crawls', 1)
  redis.call('HSET', round .. 'notes', signature, number)
end
return redis.call('HGET', round .. 'notes', signature)
]]

--- Replaces a note if it is as the worker last saw it. Returns the note, and whether it is that worker's turn.
scripts.exchange_note = PRELUDE .. parts.job_is_there .. [[
local name, seen, news, wants_turn = argument(), argument(), argument(), argument() == '1'
local notes, turn = job .. 'notes', 'turn ' .. name
if news ~= '' and (redis.call('HGET', notes, name) or seen) == seen then
  redis.call('HSET', notes, name, news)
end
local holder = redis.call('HGET', notes, turn)
local has_turn = wants_turn and (holder == me or not (holder and is_live(holder)))
if has_turn then
  redis.call('HSET', notes, turn, me)
elseif holder == me then
  redis.call('HDEL', notes, turn)
end
return { redis.call('HGET', notes, name), has_turn and 1 or 0 }
]]

--- Whether the crawl has had a row with one of these keys.
scripts.has_row = PRELUDE .. [[
local number = argument()
while ARGV[taken + 1] do
  if (redis.call('HGET', round .. 'tags', number .. argument()) or ''):find(' ') then
    return 1
  end
end
return 0
]]

scripts.answer = PRELUDE .. parts.answer .. [[
return answer(argument())
]]

--- Each answer comes with what to do with it: 'paid' replaces any other, 'free' any but a paid one, and 'undo' takes it
--- away if it is still there.
scripts.save = PRELUDE .. parts.job_is_there .. [[
while ARGV[taken + 1] do
  local action, key, value = argument(), argument(), argument()
  local present = action ~= 'paid' and redis.call('HGET', round .. 'pages', key) or ''
  if action == 'undo' and present == value then
    redis.call('HDEL', round .. 'pages', key)
  elseif action ~= 'undo' and (present == '' or present:find('^%x* lasting ') or present:find('^%x* passing ')) then
    redis.call('HSET', round .. 'pages', key, value)
  end
end
]]

--- Returns how many are left.
scripts.drop_spare_pages = PRELUDE .. [[
local spare = round .. 'spare:' .. argument()
for _, page in ipairs(redis.call('SRANDMEMBER', spare, 1000)) do
  redis.call('SREM', spare, page)
  if redis.call('SISMEMBER', round .. 'suspects', page) == 0 then
    redis.call('HDEL', round .. 'pages', page)
    redis.call('HSET', round .. 'notes', 'lacks pages', 1)
  end
end
return redis.call('SCARD', spare)
]]

--- Each worker states its own total, so that a repeat changes nothing.
scripts.allowance = PRELUDE .. [[
local cap, wanted, others = tonumber(argument()), tonumber(argument()), 0
local spent = redis.call('HGETALL', round .. 'spent')
for i = 1, #spent, 2 do
  others = others + (spent[i] == me and 0 or spent[i + 1])
end
local mine = tonumber(redis.call('HGET', round .. 'spent', me) or 0)
local allowed = math.min(wanted, math.max(mine, cap - others))
redis.call('HSET', round .. 'spent', me, allowed)
return tostring(allowed)
]]

--- Returns the next cursor, and some failures.
scripts.failures = PRELUDE .. [[
local scanned, found = redis.call('HSCAN', round .. 'failures', argument(), 'COUNT', 500), {}
for i = 1, #scanned[2], 2 do
  local err, records, again, number, spec, page = cmsgpack.unpack(scanned[2][i + 1])
  found[#found + 1] = { scanned[2][i], err, records, again, number, spec, page }
end
return { scanned[1], found }
]]

scripts.requeue = PRELUDE .. parts.queues .. [[
for key in argument():gmatch('%x+') do
  local failure = redis.call('HGET', round .. 'failures', key)
  if failure then
    local _, _, _, _, spec, page, site, occurrence = cmsgpack.unpack(failure)
    redis.call('HDEL', round .. 'failures', key)
    push(cmsgpack.pack(key, page, site, spec, occurrence))
  end
end
save_queues()
]]

scripts.status = PRELUDE .. [[
local unfinished, held, unread = 0, 0, 0
for _, number in ipairs(redis.call('SMEMBERS', round .. 'crawls')) do
  local function count(command, name)
    return redis.call(command, round .. name .. number)
  end
  held = held + count('HLEN', 'held:')
  unread = unread + count('SCARD', 'unread:')
  unfinished = unfinished + count('HLEN', 'waiting:') + count('LLEN', 'later:') + count('LLEN', 'repeats:')
end
local done = tonumber(redis.call('HGET', round .. 'notes', 'done') or 0)
return { done, redis.call('HLEN', round .. 'failures'), unfinished + held, held, count_live(job .. 'workers'), unread }
]]

return scripts
