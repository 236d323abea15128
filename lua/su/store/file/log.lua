--- The files answers.N of a job's folder, to which the engine appends each answer before it frees the slot. This file
--- has the labels under which it does so, and reads the entries back. csrc/native/log/log.c writes them.
local answers = require "su.request.answer"
local json = require "su.json"
local kept = require "su.store.kept"
local native = require "su.native.os"
local options = require "su.util.options"
local provider = require "su.request.provider"
local writer = require "su.native.log"
local zstd = require "su.native.zstd"

local SPAN = writer.FILE_SPAN

local FIRST_LINE = "^1 (%d+) (%d+) (%d+) (%-?%d+) (%-?%d+) (%-?%d+) ([%d ]+)\n()"
local PARTS = { "label", "kind", "code", "request_id", "message", "head" }

--- The kind of the entry that is written just before a request that acts is sent.
local UNANSWERED = "unanswered"

---@class su.AnswerLog
---@field private folder string
---@field private reading? { number: integer, file: file* }
local Log = {}
Log.__index = Log

---@param folder string
---@return su.AnswerLog
function Log.open(folder)
  return setmetatable({ folder = folder }, Log)
end

---@param position integer
---@return integer
function Log.file_of(position)
  return math.floor(position / SPAN)
end

---@param number integer Of a file.
---@return integer position
function Log.start_of(number)
  return number * SPAN
end

---@param number integer
---@return string
function Log:path(number)
  return ("%s/answers.%d"):format(self.folder, number)
end

--- The numbers of the files, in order.
---@return integer[]
function Log:files()
  local numbers = {}
  for _, name in ipairs(native.list(self.folder)) do
    numbers[#numbers + 1] = tonumber(name:match("^answers%.(%d+)$") or "")
  end
  table.sort(numbers)
  return numbers
end

---@param first_number integer
---@return su.native.log.Log
function Log:start_writing(first_number)
  local log, problem = writer.open(self.folder, first_number)
  return log or error("cannot write " .. problem, 0)
end

--- What a template says of an answer, so that it can be read whatever has become of the parameters.
---@type table<su.Template, string>
local facts_by_template = setmetatable({}, { __mode = "k" })

---@param template su.Template
---@param lastmod? string
---@return string
local function facts_of(template, lastmod)
  local labels = {}
  answers.label(labels, template)
  return json.encode(options.merge(labels, {
    provider = template.settings.provider.name,
    endpoint = template.name,
    content_type = template.content_type,
    credits = template.cost.expected,
    acts = template.acts or nil,
    lastmod = lastmod,
  }))
end

---@param round integer
---@param ref su.KeptRef
---@param template su.Template
---@param attempts integer
---@return string
function Log.label(round, ref, template, attempts)
  facts_by_template[template] = facts_by_template[template] or facts_of(template)
  return ("%s%d %s %s %s %d %s"):format(ref.is_brief and "-" or "+", round, ref.key, ref.plain or "-", ref.asked,
    attempts, ref.lastmod and facts_of(template, ref.lastmod) or facts_by_template[template])
end

---@param text string
---@return integer?
local function unless_negative(text)
  return text:sub(1, 1) ~= "-" and tonumber(text) --[[@as integer]] or nil
end

---@param bytes string
---@param number integer Of the file that it is in.
---@return table? answer With its `label`. Nil if it is left over from the file's earlier use.
local function split_entry(bytes, number)
  local file, time, status, rule, limit, remaining, sizes, start = bytes:match(FIRST_LINE)
  if tonumber(file or "") ~= number then
    return nil
  end
  ---@type table<string, any>
  local answer = { fetched = tonumber(time), status = tonumber(status), rule = tonumber(rule), sent = true }
  answer.concurrency_limit, answer.concurrency_remaining = unless_negative(limit), unless_negative(remaining)
  local next_size = sizes:gmatch("%d+")
  for _, name in ipairs(PARTS) do
    local after = start + tonumber(next_size())
    answer[name], start = after > start and bytes:sub(start, after - 1) or nil, after
  end
  answer.body = bytes:sub(start)
  return answer
end

---@param frame string
---@param number integer Of its file.
---@param asked? su.Provider
---@return su.KeptAnswer? answer Nil if the entry is damaged.
---@return boolean? acts
local function decode(frame, number, asked)
  local answer = split_entry(zstd.unpack(frame) or "", number)
  if not answer then
    return nil
  end
  local round, key, plain, digest, attempts, rest = answer.label:match("^.(%d+) (%S+) (%S+) (%S+) (%d+) (.*)$")
  local facts = json.decode(rest)
  local source = provider.named(facts.provider, asked) or options.merge(kept.NO_PROVIDER, { name = facts.provider })
  local result = { answer = answer, source = source, attempts = tonumber(attempts) --[[@as integer]] }
  answer.label, answer.route, answer.params, answer.lastmod = nil, facts.route, facts.params, facts.lastmod
  ---@type any
  local as_sent = { endpoint = source.endpoints[facts.endpoint] or {}, content_type = facts.content_type }
  as_sent.cost = { expected = facts.credits, worst = facts.credits }
  answers.price(answer, as_sent, source)
  return {
    round = tonumber(round),
    key = key,
    plain = plain ~= "-" and plain or nil,
    asked = digest,
    time = answer.fetched,
    failure = answer.kind and (answer.billed == true and "billed" or "lasting"),
    result = answer.kind == UNANSWERED and kept.unanswered(source, result.attempts) or result,
  }, facts.acts
end

---@private
---@param position integer
---@param size integer
---@return string
function Log:bytes(position, size)
  local number = Log.file_of(position)
  if not (self.reading and self.reading.number == number) then
    self:close()
    local file = io.open(self:path(number), "rb")
    self.reading = file and { number = number, file = file }
  end
  local _, file_size = native.stat(self.reading and self.reading.file or "")
  return self.reading and size > 0 and size <= file_size and native.read_at(self.reading.file, position % SPAN, size)
    or ""
end

---@param place { key: string, position: integer, size: integer }
---@param asked? su.Provider
---@return su.Result? result Nil if it is damaged.
function Log:read(place, asked)
  local found = decode(self:bytes(place.position, place.size), Log.file_of(place.position), asked)
  return found and found.key == place.key and found.result or nil
end

--- Visits the entries from a position on, up to the first in each file that is torn.
---@param first integer
---@param visit fun(answer: su.KeptAnswer, acts?: boolean)
function Log:scan(first, visit)
  for _, number in ipairs(self:files()) do
    local start, size = math.max(first, Log.start_of(number)), select(2, native.stat(self:path(number)))
    local bytes = Log.file_of(start) == number and self:bytes(start, (tonumber(size) or 0) - start % SPAN) or ""
    local offset = 0
    while zstd.frame_size(bytes, offset) do
      local length = zstd.frame_size(bytes, offset) --[[@as integer]]
      local answer, acts = decode(bytes:sub(offset + 1, offset + length), number)
      if answer then
        answer.position, answer.size = start + offset, length
        visit(answer, acts)
      end
      offset = offset + length
    end
  end
end

--- Leaves a file to the writer, which writes its next one over it.
---@param number integer
function Log:make_spare(number)
  self:close()
  self:remove_spare() -- ext4 writes a file to the disk at once if it is renamed over another
  os.rename(self:path(number), self.folder .. "/spare")
end

function Log:remove_spare()
  os.remove(self.folder .. "/spare")
end

function Log:close()
  if self.reading then
    self.reading.file:close()
    self.reading = nil
  end
end

return Log
