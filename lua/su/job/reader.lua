--- Looks into a job, which may be running, and changes nothing: its failures, and the pages that it has for a URL.
local Links = require "su.crawl.links"
local Output = require "su.formats.output"
local Rounds = require "su.job.rounds"
local identity = require "su.request.identity"
local json = require "su.json"
local messages = require "su.util.messages"
local native = require "su.native.os"
local options = require "su.util.options"
local place = require "su.job.place"
local provider = require "su.request.provider"
local remove_folder = require "su.util.remove_folder"
local saved = require "su.request.saved"
local stamps = require "su.job.stamps"
local stores = require "su.store.store"
local traceback = require "su.util.traceback"

local APPLICATION_ID, APPLICATION_ID_END = "suJb", 72

--- What a job has of one request for a URL.
---@class su.Found
---@field key? string Of its answer.
---@field params? table What the script asked for.
---@field link? su.Link
---@field failure? su.Failure
---@field result? su.Result
---@field is_earlier? boolean It is of the last whole round, since the one under way does not have it.

---@class su.JobReader
---@field store su.Store It has entered the newest round.
---@field rounds su.RoundState
---@field private output? string
local Reader = {}
Reader.__index = Reader

--- Whether a path is that of a job, and not of its output. Earlier releases kept a job in one SQLite file.
---@param path string
---@return boolean
local function is_job(path)
  local file = native.stat(path) == "file" and io.open(path, "rb")
  local header = file and file:read(APPLICATION_ID_END) or ""
  if file then
    file:close()
  end
  return stores.is_url(path) or place.is_job_folder(path) or header:sub(APPLICATION_ID_END - 3) == APPLICATION_ID
end

--- Has the job open while `work` runs. A file that is named as an output may be the job itself.
---@param output? string
---@param path? string
---@param work fun(reader: su.JobReader)
function Reader.with(output, path, work)
  if output and not path and is_job(output) then
    output, path = nil, output
  end
  path = path or output and place.beside(output)
    or options.misuse("name the job with --store URL, or its output with -o FILE")
  ---@cast path string
  output = output or path:match("^(.*/)%.job/*$") or not stores.is_url(path) and path:match("^(.+)%.job/*$") or nil
  local store, copy = place.look(path, output)
  local fine, problem = traceback.pcall(function()
    local rounds = Rounds.decode(store:job_note("rounds"))
    store:enter((rounds.refresh or rounds.current or rounds.fresh or { number = 1 }).number)
    work(setmetatable({ store = store, rounds = rounds, output = output }, Reader))
  end)
  store:close()
  if copy then
    remove_folder(copy)
  end
  if not fine then
    error(problem, 0)
  end
end

--- Goes back from a round that is under way to the one that the output is made from.
function Reader:enter_current_round()
  if self.rounds.current then
    self.store:enter(self.rounds.current.number)
  end
end

--- The history of its rows. For a job that has kept none, that is what its outputs have.
---@return su.Timelines
function Reader:timelines()
  local Timelines, store, current = require "su.history.timelines", self.store, self.rounds.current
  local timelines = Timelines.open(store, current and store:note("realm", current.number))
  if timelines:is_empty() and current and self.output then
    timelines = Timelines.open(require("su.store.file.store").open(nil, true))
    require("su.job.earlier_outputs").take_in(timelines, store, current, Output.new(self.output).file or "")
  end
  return timelines
end

--- What the last round has found. Nil while a round is under way.
---@param timelines su.Timelines
---@param ignored? string[]
---@return su.News?
function Reader:news(timelines, ignored)
  local newest = self.rounds.refresh or self.rounds.current
  return newest and require("su.history.news").of_last_round(timelines, newest.number, ignored)
end

--- The columns that lead in its output.
---@return su.Columns
function Reader:columns()
  local store, current = self.store, self.rounds.current
  return json.decode(store:note("leading columns") or current and store:note("leading columns", current.number) or "{}")
end

--- Those of its crawls, and then those of the requests that the script or a handler made itself.
---@param visit fun(failure: su.Failure|su.Error)
function Reader:failures(visit)
  self.store:failures(visit)
  self.store:own_failures(visit)
end

--- On the command line every value is text, and a script would have written true or 2000.
---@param params? table
---@return table
local function with_types(params)
  local typed = {}
  for name, value in pairs(params or {}) do
    local valid, decoded = pcall(json.decode, value)
    typed[name] = value
    if valid then
      typed[name] = decoded
    end
  end
  return typed
end

--- A request that is no visit is known only by a digest of its URL and of what the script asked for. These are the
--- likely things to have asked for.
---@private
---@param params? table
---@return table<string, table> The parameters of each.
function Reader:likely_wishes(params)
  local sets, bases = { {}, params or {}, with_types(params) }, { {} }
  for name in pairs(provider.names) do
    table.insert(bases, { provider = name })
    for _, route in ipairs(provider.find(name).routes or {}) do
      table.insert(sets, route.params)
    end
  end
  for _, set in ipairs(json.decode(self.store:note("parameters") or "[]")) do
    table.insert(bases, set.base)
  end
  local wishes = {}
  for _, base in ipairs(bases) do
    for _, set in ipairs(sets) do
      wishes[identity.of_wish({ params = set }, base)] = options.merge(base.params, set)
    end
    wishes[identity.of_wish({ params = params, endpoint = "image" }, base)] = options.merge(base.params, params)
  end
  return wishes
end

--- The page that a record of `fetch` holds, in a job that has not kept it.
---@private
---@param visit su.StoredVisit
---@return su.Result?
function Reader:page_in_record(visit)
  local record, lent, is_folder = visit.record, visit.lent, Output.is_folder(self.output)
  local written = is_folder and self.output .. "/index.jsonl" or self.output
  local path = lent and stamps.file_of_draft(self.store, lent.file, written)
  if lent and path then
    local file = options.open(path, "rb", "cannot read")
    record = json.decode(native.read_at(file, lent.offset, lent.size) or "")
    file:close()
  end
  if record then
    record.body = is_folder and record.file and saved.read(self.output .. "/" .. record.file).body
      or json.bytes(record, "body")
  end
  return record and record.body and saved.result_of_record(record)
end

--- The visits of the crawls for the URL, in any spelling.
---@private
---@param url string
---@return su.Found[]
function Reader:visits(url)
  local wanted, found, flags = identity.of_link(url), {}, json.decode(self.store:note("flags") or "{}")
  local sets = json.decode(self.store:note("parameters") or "[]")
  self.store:visits_like(wanted, function(visit)
    local link = Links.decode(visit.spec)
    if identity.of_link(link.url) == wanted then
      local params = flags
      for _, set in ipairs(sets) do
        local is_its_own = #sets == 1 or Links.new {}:first_offers({ link }, set.base)[1].page == visit.page
        params = is_its_own and json.decode(set.params) or params
      end
      table.insert(found, {
        key = visit.page, link = link, params = options.merge(params, link.params),
        failure = visit.failure, result = self:page_in_record(visit),
      })
    end
  end)
  return found
end

---@param found su.Found
---@param params? table
---@return boolean
local function has_params(found, params)
  local sent = options.merge(found.params, found.result and found.result.answer.params)
  for name, value in pairs(with_types(params)) do
    if json.encode { with_types(sent)[name] } ~= json.encode { value } then
      return false
    end
  end
  return true
end

--- A page comes before a failure, and that before nothing; then the URL's own spelling before a link's.
---@param found su.Found
---@param url string
---@return integer
local function rank(found, url)
  local worth = found.result and (found.result.answer.kind and 2 or 3) or found.failure and 1 or 0
  local is_exact = not found.link or identity.of_url(found.link.url) == identity.of_url(url)
  return 2 * worth + (is_exact and 1 or 0)
end

---@private
---@param url string
---@param params? table
---@return su.Found? found
---@return table[] others
function Reader:find_in_round(url, params)
  local candidates = self:visits(url)
  local wishes = self:likely_wishes(params)
  for _, wish in ipairs(messages.sorted_keys(wishes)) do
    for _, spelling in ipairs { identity.of_url(url), identity.of_link(url) } do
      table.insert(candidates, { key = identity.key(spelling, wish), params = wishes[wish] })
    end
  end
  local best, answered, seen = nil, {}, {}
  for _, found in ipairs(candidates) do
    if not (seen[found.key] or {}).result then
      local ref = { key = found.key, asked = "" } --[[@as any]]
      local answer = found.key and not found.result and self.store:answer(ref)
      found.result = answer and answer.result or found.result
      seen[found.key or found] = found
    end
    if (found.result or found.link) and has_params(found, params) then
      best = (not best or rank(found, url) > rank(best, url)) and found or best
      answered[#answered + 1] = found.result and found
    end
  end
  local others = {}
  for _, found in ipairs(answered) do
    others[#others + 1] = found ~= best and (found.params or {}) or nil
  end
  return best, others
end

--- The best that the job has for the URL, in any spelling.
---@param url string
---@param params? table Only a request with these parameters will do.
---@return su.Found? found
---@return table[] others The parameters of the other requests that have an answer.
function Reader:find(url, params)
  local found, others = self:find_in_round(url, params)
  if self.rounds.refresh and not (found and (found.result or found.failure)) then
    self:enter_current_round()
    local earlier, its_others = self:find_in_round(url, params)
    self.store:enter(self.rounds.refresh.number)
    if earlier and earlier.result then
      earlier.is_earlier = true
      return earlier, its_others
    end
  end
  return found, others
end

--- Why there is no page, in words that follow the URL.
---@param found? su.Found
---@return string
function Reader:why_none(found)
  local failure = found and (found.failure or found.result and found.result.err)
  if failure then
    return ("failed, and left no page: %s: %s"):format(failure.kind, failure.message)
  elseif found then
    return "is done, but its page was not kept"
  elseif self.store:note("lacks pages") then
    return "is not in the job, which keeps a page only until its handler has succeeded"
  end
  return "is not in the job, or not fetched yet; if the script fetched it itself with parameters, give those with -p"
end

return Reader
