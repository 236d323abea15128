--- Turns a step's work into commands of bounded size for the Redis store's scripts.
local json = require "su.json"
local kept = require "su.store.kept"
local places = require "su.formats.output.places"
local zstd = require "su.native.zstd"

local commands = {}

--- Redis serves nobody else while it runs a command, and one that fails is sent again whole.
local MOST_BYTES, MOST_ITEMS = 2 ^ 20, 1000

local NO_LIMIT = 1e13

--- How a zstd frame begins, and JSON never does.
local PACKED = "\40\181\47\253"

--- What one command of a step does.
---@class su.StepPart
---@field work su.Work
---@field outcomes { outcome: su.Outcome, records: string }[]
---@field first_offer integer
---@field last_offer integer
---@field is_last? boolean It claims, and may end the input.
---@field take_over? boolean
---@field keep_only? table<string, true> The worker's other claims go back to their queues.

--- The records may have a line above them that says what they came from.
---@param outcome su.Outcome
---@param with_origin? boolean
---@return string
local function pack_records(outcome, with_origin)
  local claim = outcome.claim
  local origin = with_origin and "@" .. json.line { spec = claim.spec, page = claim.page, time = outcome.time } or ""
  local text = origin .. table.concat(places.put(outcome.place, outcome.records))
  local packed = text ~= "" and zstd.pack(text) or text
  return #packed < #text and packed or text
end

---@param stored string
---@return string records
---@return su.VisitEnding
function commands.unpack_records(stored)
  local text = stored:sub(1, #PACKED) ~= PACKED and stored or zstd.unpack(stored)
    or error("a record in Redis is damaged", 0)
  local line, rest = text:match("^@([^\n]*)\n()")
  if not line then
    return text, {}
  end
  local origin = json.decode(line)
  return text:sub(rest), { claim = { spec = json.bytes(origin, "spec"), page = origin.page }, time = origin.time }
end

--- Returns a function that counts an item in, and says whether it must begin a new command.
---@return fun(bytes: integer, items: integer): boolean
local function new_meter()
  local all_bytes, all_items = 0, 0
  return function(bytes, items)
    local overflows = all_items > 0 and (all_bytes + bytes > MOST_BYTES or all_items + items > MOST_ITEMS)
    if overflows then
      all_bytes, all_items = 0, 0
    end
    all_bytes, all_items = all_bytes + bytes, all_items + items
    return overflows
  end
end

---@param saves su.RedisSave[]
---@return su.RedisSave[][]
function commands.split_saves(saves)
  local groups, overflows = {}, new_meter()
  for _, answer in ipairs(saves) do
    if overflows(#answer[3], 1) or not groups[1] then
      table.insert(groups, {})
    end
    table.insert(groups[#groups], answer)
  end
  return groups
end

---@param offer su.Offer
---@return integer
local function size_of(offer)
  return 4 * #offer.key + #(offer.spec or "")
end

---@param work su.Work
---@param first_offer integer
---@return su.StepPart
local function new_part(work, first_offer)
  return { work = work, outcomes = {}, first_offer = first_offer, last_offer = first_offer - 1 }
end

---@param work su.Work
---@param with_origins? boolean
---@return su.StepPart[]
function commands.split_step(work, with_origins)
  local parts, overflows = { new_part(work, 1) }, new_meter()
  for _, outcome in ipairs(work.outcomes) do
    local records = pack_records(outcome, with_origins)
    local bytes = #records + #(outcome.error or "")
    for _, link in ipairs(outcome.links) do
      bytes = bytes + size_of(link)
    end
    if overflows(bytes, 1 + #outcome.links) then
      table.insert(parts, new_part(work, 1))
    end
    table.insert(parts[#parts].outcomes, { outcome = outcome, records = records })
  end
  for index, offer in ipairs(work.offers) do
    if overflows(size_of(offer), 1) then
      table.insert(parts, new_part(work, index))
    end
    parts[#parts].last_offer = index
  end
  parts[#parts].is_last = true
  return parts
end

---@param part su.StepPart
---@return integer
function commands.offers_in(part)
  return part.last_offer - part.first_offer + 1
end

--- A part that only puts claims back.
---@param tickets table<string, true> Those that stay.
---@param work su.Work
---@return su.StepPart
function commands.keep_only(tickets, work)
  local part = new_part(work, 1)
  part.keep_only = tickets
  return part
end

---@param words any[]
local function add(words, ...)
  for index = 1, select("#", ...) do
    words[#words + 1] = select(index, ...)
  end
end

--- What the script `save` takes for one answer: the action, the key and the value.
---@alias su.RedisSave string[]

--- The value is a line of what the job knows about the answer, then its bytes.
---@param answer su.KeptAnswer
---@return su.RedisSave
function commands.save_of(answer)
  local facts = ("%s %s %s %.0f\n"):format(answer.asked or "", answer.failure or "", answer.run or "", answer.time or 0)
  return { kept.is_paid(answer) and "paid" or "free", answer.key, facts .. kept.pack(answer.result) }
end

--- Returns nil if it is damaged.
---@param key string
---@param reply string
---@param asked? su.Provider
---@return su.KeptAnswer?
function commands.answer_of(key, reply, asked)
  local suspect, digest, failure, run, time, start = reply:match("^(%d)(%x*) (%l*) (%x*) ?(%d*)\n()")
  local result = start and kept.unpack(reply:sub(start), asked)
  return result and {
    key = key,
    asked = digest ~= "" and digest or nil,
    failure = failure ~= "" and failure or nil,
    run = run,
    time = tonumber(time),
    suspect = suspect == "1",
    result = result,
  }
end

---@param words any[]
---@param offers su.RedisOffer[]
---@param first integer
---@param last integer
local function add_offers(words, offers, first, last)
  add(words, first, last)
  for index = first, last do
    local offer = offers[index]
    add(words, offer.key, offer.mark or "-", offer.page or "", offer.site or "", offer.spec or "",
      offer.as_repeat or "")
  end
end

--- The keys of those of an outcome's answers that pass a test.
---@param outcome su.Outcome
---@param all? boolean
---@param field? string Or else only those whose refs have this.
---@return string
local function keys_of(outcome, all, field)
  local keys = {}
  for _, ref in ipairs(outcome.refs) do
    keys[#keys + 1] = (all or ref[field]) and ref.key or nil
  end
  return table.concat(keys, " ")
end

---@param words any[]
---@param outcome su.Outcome
---@param records string
local function add_outcome(words, outcome, records)
  local fate = not outcome.error and outcome.fate
  add(words, (outcome.claim --[[@as su.RedisClaim]]).ticket, records, outcome.error or "", outcome.again and "1" or "0")
  add(words, keys_of(outcome, outcome.suspects_pages, "was_suspect"), outcome.suspects_pages and "SADD" or "SREM")
  add(words, keys_of(outcome, fate == "drop"), keys_of(outcome, fate == "spare"))
  add_offers(words, outcome.links --[[@as su.RedisOffer[] ]], 1, #outcome.links)
end

---@param words any[]
---@param part su.StepPart
local function add_returns(words, part)
  local returned, staying = {}, {}
  for index, claim in ipairs(part.is_last and part.work.returns or {}) do
    returned[index] = (claim --[[@as su.RedisClaim]]).ticket
  end
  for ticket in pairs(part.keep_only or {}) do
    staying[#staying + 1] = ticket
  end
  add(words, table.concat(returned, " "), part.keep_only and 1 or 0, table.concat(staying, " "))
end

---@param words any[]
---@param part su.StepPart
local function add_wants(words, part)
  local work = part.work
  add(words, part.is_last and math.min(work.want, NO_LIMIT) or 0, part.take_over and 1 or 0)
  add(words, math.min(work.other_site_room or NO_LIMIT, NO_LIMIT))
  for site, room in pairs(work.site_room or {}) do
    add(words, site, math.min(room, NO_LIMIT))
  end
end

--- Adds the arguments of the script `step`, in the order in which it reads them.
---@param words any[]
---@param part su.StepPart
---@param offered integer How many rows the worker has offered before.
---@return any[] words
function commands.step(words, part, offered)
  local work, drops = part.work, false
  for _, item in ipairs(part.outcomes) do
    drops = drops or item.outcome.fate == "drop" and not item.outcome.error
  end
  add(words, work.max_pages or NO_LIMIT, drops and 1 or 0, #part.outcomes)
  for _, item in ipairs(part.outcomes) do
    add_outcome(words, item.outcome, item.records)
  end
  add_offers(words, work.offers --[[@as su.RedisOffer[] ]], part.first_offer, part.last_offer)
  add(words, offered, offered + commands.offers_in(part))
  local input = work.input
  if input then
    add(words, input.state == "ended" and part.is_last and "ended" or "open", input.id)
  else
    add(words, "none", "")
  end
  add_returns(words, part)
  add_wants(words, part)
  return words
end

return commands
