--- The script for a crawl's step in Redis: it commits outcomes, takes offers, and claims visits.
local parts = require "su.store.redis.scripts.parts"

--- `held` maps a claimed visit's key to its worker and its entry. `holders` has "worker key" for each, in order, so
--- that one worker's can be listed.
local HOLDING = [[
local held, holders = round .. 'held:' .. number, round .. 'holders:' .. number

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

--- What is beyond max_pages waits in `later`. A key's tag is the mark of the first offer, and a word more if that came
--- from the crawl's input.
local OFFERING = [[
local max_pages = tonumber(argument())
local later, repeats = round .. 'later:' .. number, round .. 'repeats:' .. number
local admitted = tonumber(redis.call('HGET', round .. 'notes', 'admitted:' .. number) or 0)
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
    admit(redis.call('LPOP', list))
  end
end

-- A row with the request of another has a key of its own. It waits until the queues are empty, so that no two workers
-- buy its page. One that may be an earlier row with edited data is only reported.
local function offer_repeat(key, entry, mark, own_key, occurrence, may_be_edited)
  local first_mark, of_row = redis.call('HGET', round .. 'tags', key):match('^(%S*)( ?)')
  if first_mark == mark and occurrence == '1' or redis.call('HEXISTS', round .. 'tags', own_key) == 1 then
    return nil
  elseif may_be_edited and of_row ~= '' then
    return first_mark
  end
  redis.call('HSET', round .. 'tags', own_key, '-')
  redis.call('SADD', round .. 'shared', entry[1])
  redis.call('RPUSH', repeats, cmsgpack.pack(own_key, entry[1], entry[2], entry[3], tonumber(occurrence)))
end

local function offer(wanted, doubts)
  for index = argument(), argument() do
    local key, mark, entry = number .. argument(), argument(), { argument(), argument(), argument() }
    local own_key, occurrence, may_be_edited = argument():match('^(%x*) ?(%d*)(%??)$')
    local is_row, is_visit = own_key ~= '', entry[3] ~= ''
    local is_of_input = doubts and is_visit
    if wanted and redis.call('HSETNX', round .. 'tags', key, is_of_input and mark .. ' row' or mark) == 1 then
      if is_visit then
        admit(cmsgpack.pack(key, unpack(entry)))
      end
    elseif wanted and is_row then
      local first_mark = offer_repeat(key, entry, mark, number .. own_key, occurrence, may_be_edited ~= '')
      doubts[#doubts + 1] = first_mark and { index, first_mark }
    end
  end
end
]]

local COMMITTING = [[
local function each_page(wanted, pages, action, set)
  for page in (wanted and pages or ''):gmatch('%x+') do
    if action ~= 'HDEL' or redis.call('SISMEMBER', round .. 'suspects', page) == 0 then
      redis.call(action, round .. set, page)
    end
  end
end

-- Only a visit's first outcome counts, which is what keeps a record from being written twice.
local function commit_outcomes()
  local done = 0
  if argument() == '1' then
    redis.call('HSET', round .. 'notes', 'lacks pages', 1)
  end
  for _ = 1, argument() do
    local key, records, err, again = argument(), argument(), argument(), argument()
    local holder, entry = holder_of(key)
    local first = holder ~= nil and (err == '' or holder == me)
    if first and err ~= '' then
      local _, page, site, spec, occurrence = cmsgpack.unpack(entry)
      local failure = cmsgpack.pack(err, records, again, number, spec, page, site, occurrence)
      redis.call('HSET', round .. 'failures', key, failure)
    elseif first then
      done = done + 1
      if records ~= '' then
        redis.call('RPUSH', round .. 'records', records)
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
  if done > 0 then
    redis.call('HINCRBY', round .. 'notes', 'done', done)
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
  local offered, before, after = round .. 'offered:' .. number, tonumber(argument()), tonumber(argument())
  local known = redis.call('HGET', offered, me) or 0
  local lost = known == 'lost' or tonumber(known) < before
  if lost or after > before then
    redis.call('HSET', offered, me, lost and 'lost' or after)
  end
  return lost
end

local function note_input(lost_rows)
  local state, id = argument(), argument()
  local ended, unread = round .. 'ended:' .. number, round .. 'unread:' .. number
  local readers = round .. 'readers:' .. number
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
  local bytes = any_pages and redis.call('HSTRLEN', round .. 'pages', page) or 0
  answer_bytes = answer_bytes + bytes
  return bytes > 0 and (answer_bytes > 2 ^ 20 and 1 or answer(page))
end

local function claim(entry)
  local key, page, site, spec, occurrence = cmsgpack.unpack(entry)
  redis.call('HSET', held, key, me .. ' ' .. entry)
  redis.call('ZADD', holders, 0, me .. ' ' .. key)
  local is_shared = any_shared and redis.call('SISMEMBER', round .. 'shared', page) == 1
  claims[#claims + 1] = { key, spec, page, is_shared, answer_for_claim(page), occurrence or false }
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
redis.call('SADD', round .. 'crawls', number)
commit_outcomes()
local doubts = {}
admit_from(later)
offer(true, doubts)
local lost_rows = has_lost_rows()
local input = note_input(lost_rows)
take_returns()
if count_unfinished() == 0 then
  admit_from(repeats)
end
if admitted ~= admitted_before then
  redis.call('HSET', round .. 'notes', 'admitted:' .. number, admitted)
end
save_queues()

want = tonumber(argument())
local may_take_over = argument() == '1'
read_rooms()
any_pages, any_shared = redis.call('EXISTS', round .. 'pages') == 1, redis.call('EXISTS', round .. 'shared') == 1
if may_take_over then
  take_over()
end
claim_in_turns()
save_queues()

local mine = redis.call('ZLEXCOUNT', holders, '[' .. me .. ' ', '(' .. me .. '!')
local full, beyond = admitted >= max_pages, redis.call('LLEN', later)
return { claims, doubts, count_waiting(), count_unfinished(), full, input, mine, lost_rows, beyond }
]]

return table.concat {
  parts.prelude, parts.job_is_there, parts.answer, parts.queues,
  HOLDING, OFFERING, COMMITTING, INPUT, CLAIMING, STEP,
}
