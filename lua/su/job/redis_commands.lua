--- Turns a step's work into commands of bounded size for the Redis store's scripts.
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

---@param lines string[]
---@return string
local function pack_records(lines)
  local text = table.concat(lines)
  local packed = text ~= "" and zstd.pack(text) or text
  return #packed < #text and packed or text
end

--- Format 1 compressed none.
---@param stored string
---@return string
function commands.unpack_records(stored)
  if stored:sub(1, #PACKED) ~= PACKED then
    return stored
  end
  return zstd.unpack(stored) or error("a record in Redis is damaged", 0)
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

---@param saves su.KeptAnswer[]
---@return su.KeptAnswer[][]
function commands.split_saves(saves)
  local groups, overflows = {}, new_meter()
  for _, answer in ipairs(saves) do
    if overflows(#answer.packed, 1) or not groups[1] then
      table.insert(groups, {})
    end
    table.insert(groups[#groups], answer)
  end
  return groups
end

---@param offer su.Offer
---@return integer
local function size_of(offer)
  return #offer.key + #offer.tag + #(offer.spec or "") + #(offer.page or "")
end

---@param work su.Work
---@param first_offer integer
---@return su.StepPart
local function new_part(work, first_offer)
  return { work = work, outcomes = {}, first_offer = first_offer, last_offer = first_offer - 1 }
end

---@param work su.Work
---@return su.StepPart[]
function commands.split_step(work)
  local parts, overflows = { new_part(work, 1) }, new_meter()
  for _, outcome in ipairs(work.outcomes) do
    local records = pack_records(outcome.records)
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

--- Adds the arguments of the script `save`. An answer is a line of what the job knows about it, then its bytes.
---@param words any[]
---@param saves su.KeptAnswer[]
---@return any[] words
function commands.save(words, saves)
  for _, answer in ipairs(saves) do
    local paid = answer.failure == nil or answer.failure == "billed"
    local facts = ("%s %s %s\n"):format(answer.asked, answer.failure or "", answer.run or "")
    add(words, paid and "HSET" or "HSETNX", answer.key, facts .. answer.packed)
  end
  return words
end

---@param words any[]
---@param offers su.Offer[]
---@param first integer
---@param last integer
local function add_offers(words, offers, first, last)
  add(words, first, last)
  for index = first, last do
    local offer = offers[index]
    add(words, offer.key, offer.tag, offer.spec or "", offer.page or "", offer.site or "")
    add(words, offer.repeats and "1" or "", table.concat(offer.old_keys or {}, " "))
  end
end

---@param words any[]
---@param outcome su.Outcome
---@param records string
local function add_outcome(words, outcome, records)
  add(words, outcome.ticket, records, outcome.error or "", outcome.again and "1" or "0")
  add(words, table.concat(outcome.suspects or {}, " "), outcome.handler_failed and "SADD" or "SREM")
  add(words, table.concat(outcome.drops or {}, " "))
  local spare = {}
  for index, ref in ipairs(outcome.keep and not outcome.error and outcome.refs or {}) do
    spare[index] = ref.key
  end
  add(words, table.concat(spare, " "))
  add_offers(words, outcome.links, 1, #outcome.links)
end

---@param words any[]
---@param part su.StepPart
local function add_returns(words, part)
  local kept = {}
  for ticket in pairs(part.keep_only or {}) do
    kept[#kept + 1] = ticket
  end
  add(words, part.is_last and table.concat(part.work.returns, " ") or "")
  add(words, part.keep_only and 1 or 0, table.concat(kept, " "))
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
  local work = part.work
  add(words, work.max_pages or NO_LIMIT, #part.outcomes)
  for _, item in ipairs(part.outcomes) do
    add_outcome(words, item.outcome, item.records)
  end
  add_offers(words, work.offers, part.first_offer, part.last_offer)
  add(words, offered, offered + commands.offers_in(part))
  local input = work.input
  if input then
    add(words, input.ended and part.is_last and "ended" or "open", input.id)
  else
    add(words, "none", "")
  end
  add_returns(words, part)
  add_wants(words, part)
  return words
end

return commands
