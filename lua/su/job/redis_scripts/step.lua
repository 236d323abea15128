--- The script for a crawl's step in Redis: it commits outcomes, takes offers, and claims visits.
local parts = require "su.job.redis_scripts.parts"

--- `held` maps a claimed visit's key to its worker and its entry. `holders` has "worker key" for each, in order, so
--- that one worker's can be listed.
local HOLDING = [[
local held, holders = job .. 'held:' .. number, job .. 'holders:' .. number

local function holder_of(key)
  return (redis.call('HGET', held, key) or ''):match('^(%x+) (.*)$')
end

local function release(key, worker)
  redis.call('HDEL', held, key)
  redis.call('ZREM', holders, worker .. ' ' .. key)
end

local function keys_held_by(worker)
  local keys = redis.call('ZRANGE', holders, '[' .. worker .. ' ', '(' .. worker .. '!', 'BYLEX')
  for index, member in ipairs(keys) do
    keys[index] = member:sub(#worker + 2)
  end
  return keys
end

local function next_holder(worker)
  local member = redis.call('ZRANGE', holders, '(' .. worker .. '!', '+', 'BYLEX', 'LIMIT', 0, 1)[1]
  return member and member:match('^%x+')
end

local function count_unfinished()
  return redis.call('HLEN', waiting) + redis.call('HLEN', held)
end
]]

--- What is beyond max_pages waits in `later`. There, an entry of format 1 is its key, a space and its spec.
local OFFERING = [[
local max_pages = tonumber(argument())
local later, repeats = job .. 'later:' .. number, job .. 'repeats:' .. number
local admitted = tonumber(redis.call('HGET', job .. 'notes', 'admitted:' .. number) or 0)
local admitted_before = admitted

local function admit(entry)
  if admitted < max_pages then
    admitted = admitted + 1
    push(entry)
  else
    redis.call('RPUSH', later, entry)
  end
end

local function admit_from(list)
  for _ = 1, math.min(1000, max_pages - admitted, redis.call('LLEN', list)) do
    local entry = redis.call('LPOP', list)
    local old_key, old_spec = entry:match('^(%x+) (.*)$')
    admit(old_key and cmsgpack.pack(old_key, old_key, '', old_spec) or entry)
  end
end

local function seen_in_format_1(old_keys)
  for key in old_keys:gmatch('%x+') do
    if redis.call('SISMEMBER', job .. 'seen', number .. key) == 1 then
      return key
    end
  end
end

-- A row with the request of another waits until the queues are empty, so that no two workers buy its page.
local function offer(wanted, conflicts)
  for index = argument(), argument() do
    local key, tag, spec, page, site = number .. argument(), argument(), argument(), argument(), argument()
    local is_repeat, old_key = argument() == '1', seen_in_format_1(argument())
    local is_new = wanted and not old_key and redis.call('HSETNX', job .. 'tags', key, tag) == 1
    if is_new and is_repeat then
      redis.call('SADD', job .. 'shared', page)
      redis.call('RPUSH', repeats, cmsgpack.pack(key, page, site, spec))
    elseif is_new and spec ~= '' then
      admit(cmsgpack.pack(key, page, site, spec))
    elseif not is_new and conflicts then
      conflicts[#conflicts + 1] = { index, old_key and '1' or redis.call('HGET', job .. 'tags', key), old_key }
    end
  end
end
]]

local COMMITTING = [[
local function each_page(wanted, pages, action, set)
  for page in (wanted and pages or ''):gmatch('%x+') do
    if action ~= 'HDEL' or redis.call('SISMEMBER', job .. 'suspects', page) == 0 then
      redis.call(action, job .. set, page)
    end
  end
end

-- Only a visit's first outcome counts, which is what keeps a record from being written twice.
local function commit_outcomes()
  local done = 0
  for _ = 1, argument() do
    local key, records, err, again = argument(), argument(), argument(), argument()
    local holder, entry = holder_of(key)
    local first = holder ~= nil and (err == '' or holder == me)
    if first and err ~= '' then
      local _, page, site, spec = cmsgpack.unpack(entry)
      redis.call('HSET', job .. 'failures', key, cmsgpack.pack(err, records, again, number, spec, page, site))
    elseif first then
      done = done + 1
      if records ~= '' then
        redis.call('RPUSH', job .. 'records', records)
      end
    end
    if first then
      release(key, holder)
    end
    each_page(first, argument(), argument(), 'suspects')
    each_page(first, argument(), 'HDEL', 'pages')
    each_page(first, argument(), 'SADD', 'spare:' .. number)
    offer(first)
  end
  if done > 0 and redis.call('HINCRBY', job .. 'notes', 'done', done) == done then
    remove(old_job)
  end
end

local function put_back(key)
  local holder, entry = holder_of(key)
  if holder == me then
    release(key, me)
    push(entry, true)
  end
end

local function take_returns()
  for key in argument():gmatch('%S+') do
    put_back(key)
  end
  local keep_only, kept = argument() == '1', {}
  for key in argument():gmatch('%S+') do
    kept[key] = true
  end
  for _, key in ipairs(keep_only and keys_held_by(me) or {}) do
    if not kept[key] then
      put_back(key)
    end
  end
end
]]

--- Inputs are in `unread` until they are in `ended`. `readers` maps a worker to the one that it is reading.
local INPUT = [[
-- A fail-over can forget the last writes. `offered` counts each worker's rows, so that this shows.
local function has_lost_rows()
  local offered, before, after = job .. 'offered:' .. number, tonumber(argument()), tonumber(argument())
  local known = redis.call('HGET', offered, me) or 0
  local lost = known == 'lost' or tonumber(known) < before
  if lost or after > before then
    redis.call('HSET', offered, me, lost and 'lost' or after)
  end
  return lost
end

local function note_input(lost_rows)
  local state, id = argument(), argument()
  local ended, unread, readers = job .. 'ended:' .. number, job .. 'unread:' .. number, job .. 'readers:' .. number
  if state == 'ended' and not lost_rows then
    redis.call('SADD', ended, id)
    redis.call('SREM', unread, id)
  elseif state ~= 'none' and redis.call('SISMEMBER', ended, id) == 0 then
    redis.call('SADD', unread, id)
    if state == 'open' then
      redis.call('HSET', readers, me, id)
      return 'being read'
    end
  end
  if redis.call('EXISTS', unread) == 0 then
    return 'read'
  end
  redis.call('HDEL', readers, me)
  -- After an outage of Redis everybody looks dead, so a worker that has only just returned gives the others time.
  local unsure = not is_live(me) or redis.call('EXISTS', job .. 'returned:' .. me) == 1
  local found = redis.call('HGETALL', readers)
  for index = 1, #found, 2 do
    if redis.call('SISMEMBER', unread, found[index + 1]) == 1 and (unsure or is_live(found[index])) then
      return 'being read'
    end
  end
  return 'unread'
end
]]

--- `rooms` has what is left for each site that was listed or has been claimed of.
local CLAIMING = [[
local claims, rooms, listed, answer_bytes = {}, {}, {}, 0
local want, other_room, any_pages, any_shared

local function read_rooms()
  other_room = tonumber(argument())
  while ARGV[taken + 1] do
    local site = argument()
    rooms[site], listed[#listed + 1] = tonumber(argument()), site
  end
end

local function has_room(site)
  return (rooms[site] or other_room) >= 1
end

-- Answers come with their claims until the reply is large. The worker asks for the rest one by one.
local function answer_for_claim(page)
  local bytes = any_pages and redis.call('HSTRLEN', job .. 'pages', page) or 0
  answer_bytes = answer_bytes + bytes
  return bytes > 0 and (answer_bytes > 2 ^ 20 and 1 or answer(page))
end

local function claim(entry)
  local key, page, site, spec = cmsgpack.unpack(entry)
  redis.call('HSET', held, key, me .. ' ' .. entry)
  redis.call('ZADD', holders, 0, me .. ' ' .. key)
  local is_shared = any_shared and redis.call('SISMEMBER', job .. 'shared', page) == 1
  claims[#claims + 1] = { key, spec, page, is_shared, answer_for_claim(page) }
  rooms[site], want = (rooms[site] or other_room) - 1, want - 1
end

local function take_over_from(worker)
  for _, key in ipairs(keys_held_by(worker)) do
    local _, entry = holder_of(key)
    local _, _, site = cmsgpack.unpack(entry)
    if want >= 1 and has_room(site) then
      release(key, worker)
      claim(entry)
    end
  end
end

-- After an outage of Redis everybody looks dead, so a worker must have been back for a while to judge the others.
local function take_over()
  local worker = tonumber(redis.call('GET', job .. 'worker:' .. me) or 0) > 4 and next_holder('')
  while worker and want >= 1 do
    if not is_live(worker) then
      take_over_from(worker)
    end
    worker = next_holder(worker)
  end
end

-- The sites that may be claimed of, in their turns: enough of them, even if every known one is held back.
local function next_sites()
  if other_room >= 1 then
    return redis.call('ZRANGE', turns, 0, math.floor(want) + #listed + #claims - 1)
  end
  local sites, turn_of = {}, {}
  for _, site in ipairs(listed) do
    turn_of[site] = has_room(site) and tonumber(redis.call('ZSCORE', turns, site))
    sites[#sites + 1] = turn_of[site] and site or nil
  end
  table.sort(sites, function(a, b) return turn_of[a] < turn_of[b] end)
  return sites
end

local function claim_in_turns()
  local sites = want >= 1 and next_sites() or {}
  while sites[1] do
    local again = {}
    for _, site in ipairs(sites) do
      if want >= 1 and has_room(site) and length_of(site) > 0 then
        claim(pop(site))
        again[#again + 1] = site
      end
    end
    sites = again
  end
end

-- The entries of the sites that still have room.
local function count_waiting()
  local count = other_room >= 1 and redis.call('HLEN', waiting) or 0
  for site in pairs(rooms) do
    if has_room(site) ~= (other_room >= 1) then
      count = count + (has_room(site) and 1 or -1) * length_of(site)
    end
  end
  return count
end
]]

local STEP = [[
redis.call('SADD', job .. 'crawls', number)
commit_outcomes()
local conflicts = {}
admit_from(later)
offer(true, conflicts)
local lost_rows = has_lost_rows()
local input = note_input(lost_rows)
take_returns()
if count_unfinished() == 0 then
  admit_from(repeats)
end
if admitted ~= admitted_before then
  redis.call('HSET', job .. 'notes', 'admitted:' .. number, admitted)
end
save_queues()

want = tonumber(argument())
local may_take_over = argument() == '1'
read_rooms()
any_pages, any_shared = redis.call('EXISTS', job .. 'pages') == 1, redis.call('EXISTS', job .. 'shared') == 1
if may_take_over then
  take_over()
end
claim_in_turns()
save_queues()

local mine = redis.call('ZLEXCOUNT', holders, '[' .. me .. ' ', '(' .. me .. '!')
return { claims, conflicts, count_waiting(), count_unfinished(), admitted >= max_pages, input, mine, lost_rows }
]]

return table.concat {
  parts.prelude, parts.job_is_there, parts.old_job, parts.answer, parts.queues,
  HOLDING, OFFERING, COMMITTING, INPUT, CLAIMING, STEP,
}
