--- Reads one SQLite job of format 1 or 3, and copies it into a round of a new job. A page that such a job had only as a
--- record of `fetch` becomes an answer, and a handler's records become the outcome of its visit.
local Database = require "su.util.database"
local Lineage = require "su.store.file.lineage"
local Links = require "su.crawl.links"
local Output = require "su.formats.output"
local Visits = require "su.store.file.visits"
local answers = require "su.request.answer"
local identity = require "su.request.identity"
local json = require "su.json"
local kept = require "su.store.kept"
local messages = require "su.util.messages"
local native = require "su.native.os"
local old_crawls = require "su.job.upgrade.old_crawls"
local options = require "su.util.options"
local places = require "su.formats.output.places"
local provider = require "su.request.provider"
local saved = require "su.request.saved"
local zstd = require "su.native.zstd"

local APPLICATION_ID = 0x73754a62

--- A visit's id was its crawl's number times this, plus its place in that crawl.
local SPAN = 2 ^ 40

--- The keys of format 1 were longer than today's.
local KEY_DIGITS = 24

--- The old formats did not note which page a link came from. So the first few visits whose handlers may not run again
--- get all their crawl's links, and more do as long as that makes no more than so many links in all.
local FEWEST_HOLDERS, MOST_LINKS = 3, 200000

--- Shows the tables of format 1 as those of format 3.
local AS_FORMAT_3 = [[
  CREATE TEMP TABLE visits AS SELECT id, spec, CAST(id AS BLOB) AS page, output_end NOTNULL AS done,
    max(%d, coalesce(lag(output_end) OVER (ORDER BY output_end), 0)) AS output_start, output_end FROM requests;
  CREATE TEMP TABLE records (id INTEGER PRIMARY KEY, lines BLOB);
  CREATE TEMP VIEW answers AS SELECT id, CAST(id AS BLOB) AS key, NULL AS plain, NULL AS asked, NULL AS failure,
    id IN (SELECT id FROM failures) AS suspect, NULL AS stored, page AS packed FROM pages;
  CREATE TEMP VIEW inbox AS SELECT 0 AS released]]

local IN_ORDER = [[CREATE TEMP TABLE ordered AS
  SELECT visits.id, spec, page, done, output_start, output_end, error, failures.records AS failure_records, again
  FROM visits LEFT JOIN failures USING (id) LEFT JOIN answers ON key = page
  ORDER BY coalesce(output_end, answers.id, 1e18), visits.id]]

--- Where the files of an old job lie.
---@class su.OldFiles
---@field database string
---@field copy? string Is opened in its place.
---@field inbox? string How the names of its two files begin.
---@field journal? string The JSON Lines that its output was made from.
---@field bodies string[] The folders that may have the bodies which those name.

---@class su.OldJob
---@field private files su.OldFiles
---@field private old su.Database
---@field private journal? file*
---@field private new su.Database
---@field private round integer
---@field private time? number
---@field private input_columns table<string, true>
---@field private crawls table<integer, { lineage: string, links: su.Links, followed: string[], holders: integer[] }>
---@field private counts table<string, integer>
---@field private is_of_fetch? boolean
---@field private lacks_pages? boolean
local Old = {}
Old.__index = Old

---@param path string
---@return table[] answers Each with its `serial` and its `label`, in order.
function Old.read_inbox(path)
  local entries = {}
  for _, ending in ipairs { "", "2" } do
    local file = io.open(path .. ending, "rb")
    local found = file and require("su.native.inbox").read(file:read("*a")) or {}
    table.move(found, 1, #found, #entries + 1, entries)
    if file then
      file:close()
    end
  end
  table.sort(entries, function(a, b)
    return a.serial < b.serial
  end)
  return entries
end

--- Raises if the file is no job of a released format. Returns nil if it is one with nothing in it.
---@param files su.OldFiles
---@return su.OldJob?
function Old.open(files)
  local old = Database.connect(files.copy or files.database, "job")
  local readable, row = pcall(old.run, old,
    "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version")
  local id, version, tables = readable and row[1][1], readable and row[1][2], readable and row[1][3]
  if id ~= APPLICATION_ID or version ~= 1 and version ~= 3 then
    old:close()
    return tables ~= 0 and options.misuse(files.database .. " is not a su-lua job of a released format") or nil
  end
  local self = setmetatable({ files = files, old = old, journal = files.journal and io.open(files.journal, "rb") }, Old)
  if version == 1 then
    old:exec(AS_FORMAT_3:format(tonumber(self:note("start")) or 0))
  end
  return self
end

---@param name string
---@return string?
function Old:note(name)
  return self.old:value("SELECT value FROM notes WHERE name = ?", name)
end

--- When it began. Format 1 did not note that, so then its file tells.
---@return number
function Old:started()
  self.time = self.time or tonumber(self:note("started")) or select(4, native.stat(self.files.database))
  return self.time
end

--- Whether records of `fetch`, which were the only copy of its pages, are no longer as it wrote them.
---@return boolean
function Old:has_lost_its_output()
  local size = self.journal and select(2, native.stat(self.journal)) or 0
  return self.old:value("SELECT 1 FROM visits WHERE output_end") ~= nil
    and (size == 0 or size ~= (tonumber(self:note("closed")) or size))
end

--- An answer that the job has already stays, unless this one was paid for.
---@private
---@param answer su.KeptAnswer
---@param packed? string In place of its result.
function Old:add_answer(answer, packed)
  self.new:run(("INSERT OR %s INTO answers VALUES (NULL, ?, ?, ?, ?, ?, ?, NULL, NULL, NULL, ?, ?, 0)"):format(
    kept.is_paid(answer) and "REPLACE" or "IGNORE"), self.round, answer.key, answer.plain, answer.asked, answer.failure,
    answer.suspect and 1 or 0, packed or kept.pack(answer.result), self:started())
end

--- Each gets a checksum, and the time at which it came.
---@private
function Old:copy_answers()
  local sql = "SELECT id, key, plain, asked, failure, suspect, stored, packed FROM answers"
    .. " WHERE id > ? ORDER BY id LIMIT 20"
  self.old:each(sql, function(row)
    local bytes = row[8]:find("^{") and row[8] or zstd.unpack(row[8])
    if bytes then
      local cut = assert(bytes:find("\n", 1, true))
      local facts = json.decode(bytes:sub(1, cut))
      facts.fetched = facts.fetched or row[7] or self:started()
      self:add_answer({ key = row[2], plain = row[3], asked = row[4], failure = row[5], suspect = row[6] == 1 },
        zstd.pack(json.encode(facts) .. bytes:sub(cut)))
    end
  end)
end

--- Takes the paid answers that a killed run had left in its inbox.
---@private
function Old:copy_inbox()
  local released = self.old:value("SELECT released FROM inbox")
  for _, answer in ipairs(self.files.inbox and Old.read_inbox(self.files.inbox) or {}) do
    local key, plain, asked, attempts, name, route = answer.label:match("^(%S+) (%S+) (%S+) (%d+) ([^\n]*)\n?(.*)$")
    local source = provider.named(name) or options.merge(kept.NO_PROVIDER, { name = name })
    local is_new = answer.serial > released
    answer.serial, answer.label, answer.sent = nil, nil, true
    answer.route, answer.fetched = route ~= "" and route or nil, self:started()
    answers.price(answer, { endpoint = {}, cost = {} } --[[@as any]], source)
    if is_new and (not answer.kind or answer.billed == true) then
      self:add_answer {
        key = key, plain = plain ~= "-" and plain or nil, asked = asked, failure = answer.kind and "billed",
        result = { answer = answer, source = source, attempts = tonumber(attempts) --[[@as integer]] },
      }
    end
  end
end

---@private
function Old:copy_crawls()
  local occurrences = {}
  for _, row in ipairs(self.old:run("SELECT min(id), spec FROM visits GROUP BY id / ? ORDER BY 1", math.floor(SPAN))) do
    local number = math.floor(row[1] / SPAN)
    local note, links = old_crawls.note(self, number), Links.new {}
    links:set_base(note.base)
    local first_row = links:offer(old_crawls.link(row[2]))
    local start = Lineage.start_of { base = identity.of_wish({}, note.base), first_rows = { first_row } }
    occurrences[start] = (occurrences[start] or 0) + 1
    local lineage = Lineage.key_of(note.name, start, occurrences[start])
    self.new:run("REPLACE INTO notes VALUES (?, ?, ?)", self.round, Lineage.note_of(lineage), Lineage.CONVERTED)
    self.crawls[number] = { number = number, lineage = lineage, links = links, followed = {}, holders = {} }
  end
end

--- What a visit had emitted, without the lines of its place. Nil if that had not reached the disk.
---@private
---@param id integer
---@param first? integer
---@param last? integer
---@return string?
function Old:records_of(id, first, last)
  local text = self.old:value("SELECT lines FROM records WHERE id = ?", id) or ""
  if first and last and last > first then
    text = self.journal and native.read_at(self.journal, first, last - first)
    return text and #text == last - first and text:sub(-1) == "\n" and places.without(text) or nil
  end
  return places.without(text:find("^%(") and zstd.unpack(text) or text)
end

--- The page in a record of `fetch`.
---@private
---@param records string
---@param link su.Link
---@return su.Result?
function Old:page_in(records, link)
  local valid, record = pcall(json.decode, (self:note("writer") or "fetch") == "fetch" and records)
  if not (valid and record.ok == true and record.attempts and json.bytes(record, "url") == link.url) then
    return nil
  end
  record.body = json.bytes(record, "body")
  for _, folder in ipairs(record.file and self.files.bodies or {}) do
    local file = not record.body and io.open(folder .. "/" .. record.file, "rb")
    record.body = file and file:read("*a") or record.body
    if file then
      file:close()
    end
  end
  local result = record.body and saved.result_of_record(record)
  if result then
    result.answer.fetched, self.is_of_fetch = self:started(), true
  end
  return result
end

---@private
---@param crawl table
---@param offer su.Offer
---@param outcome { error?: string, again?: integer, results?: string }
---@return integer id
function Old:add_visit(crawl, offer, outcome)
  return self.new:value([[INSERT INTO visits (round, pass, taken, crawl, stage, lineage, page, mark, is_row, spec,
    error, again, results, time) VALUES (?1, 1, 1, ?2, ?2, ?, ?, ?, ?, ?, ?, ?, ?, ?) RETURNING id]], self.round,
    crawl.number, crawl.lineage, offer.page, offer.mark, offer.is_row and 1 or 0, offer.spec, outcome.error,
    outcome.again, outcome.results, self:started())
end

---@private
---@param name string
---@param amount? integer
function Old:count(name, amount)
  self.counts[name] = self.counts[name] + (amount or 1)
end

---@private
---@param row any[] Of the table `ordered`.
function Old:copy_visit(row)
  local crawl, link, old_page = self.crawls[math.floor(row[2] / SPAN)], old_crawls.link(row[3]), row[4]
  local offer = crawl.links:offer(link)
  local has_old_key = #old_page ~= KEY_DIGITS
  offer.is_row, offer.page = not (link.depth or link.once), has_old_key and offer.page or old_page
  if has_old_key then
    self.new:run("UPDATE OR IGNORE answers SET key = ? WHERE round = ? AND key = ?", offer.page, self.round, old_page)
  end
  local has_answer = self.new:value("SELECT 1 FROM answers WHERE round = ? AND key = ?", self.round, offer.page)
  crawl.followed[#crawl.followed + 1] = link.depth and offer.spec or nil
  self:count("rows", link.depth and 0 or 1)
  for name in pairs(offer.is_row and type(link.data) == "table" and link.data or {}) do
    self.input_columns[tostring(name)] = true
  end
  local records = row[8] and places.without(row[9]) or row[5] == 1 and self:records_of(row[2], row[6], row[7])
  if not records then
    return self:count("unfinished")
  end
  self:count(row[8] and "failed" or "done")
  self:count(row[8] and "failure_lines" or "lines", select(2, records:gsub("\n", "")))
  local page = not row[8] and self:page_in(records, link)
  if page and not has_answer then
    self:add_answer { key = offer.page, result = page }
  elseif row[8] and row[10] ~= 1 and not has_answer then
    self:add_answer(old_crawls.failure(offer.page, row[8], records))
  end
  local results = not page and Visits.pack_results(records, {}) or nil
  local id = self:add_visit(crawl, offer, { error = row[8], again = row[10], results = results })
  crawl.holders[#crawl.holders + 1] = not (row[8] or page or link.depth and has_answer) and id or nil
  if not (page or has_answer or row[8]) then
    self.lacks_pages = true
    if has_old_key and offer.is_row then -- format 1 gave a repeated row no visit
      self:add_visit(crawl, options.merge(offer, { mark = Visits.ANY_FURTHER_ROW }), { results = "" })
    end
  end
end

---@private
function Old:hand_out_links()
  for _, crawl in pairs(self.crawls) do
    local most = math.max(FEWEST_HOLDERS, MOST_LINKS / math.max(1, #crawl.followed))
    for index = 1, crawl.followed[1] and math.floor(math.min(#crawl.holders, most)) or 0 do
      local id = crawl.holders[index]
      local parts = Visits.unpack_results(self.new:value("SELECT results FROM visits WHERE id = ?", id))
      self.new:run("UPDATE visits SET results = ? WHERE id = ?", Visits.pack_results(parts[1], crawl.followed), id)
    end
  end
end

---@private
function Old:copy_notes()
  local counts, notes = self.counts, {}
  for number = 1, tonumber(self:note("crawls")) or #self.crawls do
    notes[number] = old_crawls.note(self, number)
    notes[number].name = self.is_of_fetch and "fetch" or notes[number].name
  end
  for name, value in pairs {
    realm = self:note("realm"),
    flags = self:note("flags"),
    recipe = old_crawls.recipe(self:note("writer")),
    parameters = old_crawls.parameters(notes),
    progress = json.encode {
      pass = 1, crawls = #notes, done = counts.done, failed = counts.failed, unfinished = counts.unfinished,
    },
    ["rows of a list"] = tostring(counts.rows),
    ["leading columns"] = json.encode { input = json.array(messages.sorted_keys(self.input_columns)) },
    ["lacks pages"] = self.lacks_pages and "1" or nil,
  } do
    self.new:run("REPLACE INTO notes VALUES (?, ?, ?)", self.round, name, value)
  end
  for _, row in ipairs(self.old:run("SELECT name, value FROM notes WHERE CAST(name AS TEXT) LIKE 'route %'")) do
    self.new:run("REPLACE INTO notes VALUES (0, ?, ?)", row[1], row[2])
  end
end

---@param new su.Database
---@param number integer
---@return su.Round
function Old:copy_to(new, number)
  self.new, self.round, self.crawls, self.input_columns = new, number, {}, {}
  self.counts = { done = 0, failed = 0, unfinished = 0, rows = 0, lines = 0, failure_lines = 0 }
  self:copy_answers()
  self:copy_inbox()
  self:copy_crawls()
  self.old:exec(IN_ORDER)
  self.old:each("SELECT rowid, * FROM ordered WHERE rowid > ? ORDER BY rowid LIMIT 500", function(row)
    self:copy_visit(row)
  end)
  self:hand_out_links()
  self:copy_notes()
  local is_whole = self:note("whole")
    or not self:note("started") and self:note("closed") and self.counts.unfinished == 0
  return {
    number = number,
    started = self:started(),
    crawls = #messages.sorted_keys(self.crawls),
    is_whole = (is_whole or self:note("barren")) and true or nil,
  }
end

--- After `copy_to`: the stamp of an output, if the job wrote it as it is. After a kill, it is taken to have.
---@param path string
---@return su.Stamp?
function Old:stamp_of(path)
  local fingerprint, rendered, counts = Output.fingerprint(path) or "", self:note("rendered"), self.counts
  local size = fingerprint:match("%d+")
  if path == self.files.journal and (self:note("closed") or size) ~= size
    or path ~= self.files.journal and rendered and rendered ~= fingerprint and rendered ~= size then
    return nil
  end
  local extent, lines = json.decode(self:note("extent") or "{}"), 0
  for start in self.journal and native.skim_line or function() end, self.journal do
    lines = lines + (places.read(start) and 0 or 1)
  end
  return {
    round = self.round,
    pages = extent.pages or counts.done,
    records = math.max(0, lines - counts.failure_lines),
    own_records = math.max(0, lines - counts.failure_lines - counts.lines),
    is_whole = extent.whole or self:note("whole") and true,
  }
end

function Old:close()
  self.old:close()
  if self.journal then
    self.journal:close()
  end
end

return Old
