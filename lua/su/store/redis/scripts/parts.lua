--- The pieces that several of the Redis store's scripts begin with.
local parts = {}

--- KEYS[1] is the prefix of the job's keys. ARGV[1] is the worker, and ARGV[2] what a round's keys have after that.
parts.prelude = [[
local job, me, round, taken = KEYS[1], ARGV[1], KEYS[1] .. ARGV[2], 2
local function argument()
  taken = taken + 1
  return ARGV[taken]
end
local function is_live(worker)
  return redis.call('EXISTS', job .. 'worker:' .. worker) == 1
end
local function count_live(set)
  local count = 0
  for _, worker in ipairs(redis.call('SMEMBERS', set)) do
    count = count + (is_live(worker) and 1 or 0)
  end
  return count
end
]]

parts.job_is_there = [[
if redis.call('EXISTS', round .. 'notes') == 0 then
  return redis.error_reply('ERR the job is gone: Redis has lost its data, or another round has replaced this one')
end
]]

--- The keys of a pass hold its visits and records. A round has those, and its answers and notes.
parts.keys = [[
local CRAWL_KEYS = 'queue waiting ends turns added held holders later repeats spare ended unread readers offered'
local function pass_keys(prefix)
  local names = { 'seen', 'tags', 'records', 'failures', 'shared', 'crawls' }
  for _, number in ipairs(redis.call('SMEMBERS', prefix .. 'crawls')) do
    for name in CRAWL_KEYS:gmatch('%l+') do
      names[#names + 1] = name .. ':' .. number
    end
  end
  return names
end
local function round_keys(prefix)
  local names = pass_keys(prefix)
  for name in ('pages suspects spent crawling notes'):gmatch('%l+') do
    names[#names + 1] = name
  end
  return names
end
local function remove(prefix, names)
  for _, name in ipairs(names) do
    redis.call('UNLINK', prefix .. name)
  end
end
]]

--- An answer comes with a digit in front, which says whether it is suspect.
parts.answer = [[
local function answer(page)
  local packed = redis.call('HGET', round .. 'pages', page)
  return packed and redis.call('SISMEMBER', round .. 'suspects', page) .. packed
end
]]

--- A crawl's queues, one for each site. They share three keys, so that a job has few however many sites it has:
--- `waiting` maps a place and a site to an entry, `ends` maps a site to its first place and the one after its last, and
--- `turns` orders the sites that have entries. An entry packs a visit's key, its page's key, its site, its spec
--- and its occurrence. A script that has changed queues must call `save_queues`.
parts.queues = [[
local number = argument()
local waiting, ends, turns = round .. 'waiting:' .. number, round .. 'ends:' .. number, round .. 'turns:' .. number
local queues, changed, last_turn, any_added = {}, {}, nil, false

local function queue_of(site)
  if not queues[site] then
    local first, after = (redis.call('HGET', ends, site) or '0 0'):match('(%S+) (%S+)')
    queues[site] = { site = site, first = tonumber(first), after = tonumber(after) }
  end
  return queues[site]
end

local function length_of(site)
  local queue = queue_of(site)
  return queue.after - queue.first
end

local function change(site, goes_last)
  local queue = queue_of(site)
  if not queue.changed then
    queue.changed = true
    changed[#changed + 1] = queue
  end
  if goes_last then
    last_turn = (last_turn or redis.call('ZRANGE', turns, -1, -1, 'WITHSCORES')[2] or 0) + 1
    queue.turn = last_turn
  end
  return queue
end

local function push(entry, to_front)
  local _, _, site = cmsgpack.unpack(entry)
  local queue = change(site, length_of(site) == 0)
  if to_front then
    queue.first = queue.first - 1
  else
    queue.after = queue.after + 1
  end
  redis.call('HSET', waiting, (to_front and queue.first or queue.after - 1) .. ' ' .. site, entry)
  any_added = true
end

local function pop(site)
  local queue = change(site, true)
  local place = queue.first .. ' ' .. site
  local entry = redis.call('HGET', waiting, place)
  redis.call('HDEL', waiting, place)
  queue.first = queue.first + 1
  return entry
end

local function save_queues()
  for _, queue in ipairs(changed) do
    if queue.first == queue.after then
      redis.call('HDEL', ends, queue.site)
      redis.call('ZREM', turns, queue.site)
    else
      redis.call('HSET', ends, queue.site, queue.first .. ' ' .. queue.after)
      if queue.turn then
        redis.call('ZADD', turns, queue.turn, queue.site)
      end
    end
    queue.changed, queue.turn = false, nil
  end
  if any_added then
    redis.call('XADD', round .. 'added:' .. number, 'MAXLEN', 1, '*', 'by', me)
  end
  changed, any_added = {}, false
end
]]

return parts
