--- The outcomes of a job's visits in one round. A pass takes each earlier outcome at most once, for a visit with the
--- same request and the same data in the same crawl, so rows need no numbers.
local Lineage = require "su.store.file.lineage"
local Queue = require "su.util.queue"
local json = require "su.json"
local kept = require "su.store.kept"
local list_bytes = require "su.util.list_bytes"
local places = require "su.formats.output.places"
local scheduler = require "su.runtime.scheduler"
local zstd = require "su.native.zstd"

--- An outcome with this mark stands for every further row with its request, and gives no record.
local ANY_FURTHER_ROW = "*"

--- The crawl's own come first, and then those of the others in the order in which they began.
local EARLIER = [[SELECT id, mark, is_row, error NOTNULL, again, results NOTNULL OR lent_to NOTNULL, taken, pass, crawl,
  lineage, lineage IN (?4, ?5) AS is_own FROM visits WHERE page IN (?1, ?2) AND round = ?3
  ORDER BY is_own DESC, is_own AND error NOTNULL, pass DESC, crawl, error NOTNULL, id]]

--- Those that this pass has not come to.
local LEFT_OVER = [[SELECT id, crawl, place, page FROM visits AS old WHERE id > ?1 AND round = ?2 AND pass <> ?3 AND %s
  ORDER BY id LIMIT 500]]

--- A row that this pass has had with other data stays out.
local OF_STAGES = [[(stage IN (SELECT value FROM json_each(CAST(?4 AS TEXT))) OR stage >= ?5) AND taken <> ?3
  AND mark <> CAST('*' AS BLOB) AND NOT EXISTS (SELECT 1 FROM visits
    WHERE page = old.page AND round = ?2 AND pass = ?3 AND stage = old.stage AND mark <> old.mark)]]

--- Any but the first may have been run by a handler.
local OF_CONVERTED_CRAWLS = [[crawl > 1 AND mark <> CAST('*' AS BLOB)
  AND ?5 = (SELECT value FROM notes WHERE round = ?2 AND name = CAST(?4 || lineage AS BLOB))]]

local STARVED = "a crawl that starts from what an earlier one's handlers collect may lack rows, since those did not"
  .. " run again. It keeps the records that it had. With page:follow, one crawl does both."

local WRITE = "INSERT INTO visits"
  .. " VALUES (NULL, ?1, ?2, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14, ?15, ?16, ?17, ?18, ?19)"

local MOVE_TO_END = [[UPDATE visits SET id = (SELECT max(id) + 1 FROM visits), pass = ?, crawl = ?, lineage = ?,
  stage = ?, place = ?, within = ? WHERE id = ? AND mark <> CAST('*' AS BLOB)]]

local RANKS_PER_PASS = 2 ^ 36

---@class su.EarlierVisit
---@field id integer
---@field rank integer Its place in the order of the last pass that had it; later passes come first.
---@field failed boolean
---@field again? boolean
---@field has_results boolean

---@class su.Visits
---@field has_earlier boolean
---@field private database su.Database
---@field private name string Of the job.
---@field private round integer
---@field private pass integer
---@field private continued? integer The pass of this same process that this one adds to.
---@field private replaced table<integer, true> The crawls of that pass which one of this pass has taken the place of.
---@field private has_nested boolean Some earlier visits are of crawls that handlers ran.
---@field private skipped su.Queue The pages whose handlers did not run in this pass, if that is so.
---@field private has_skipped? boolean
---@field private has_index? boolean
local Visits = { ANY_FURTHER_ROW = ANY_FURTHER_ROW }
Visits.__index = Visits

---@param database su.Database
---@param name string
---@param round integer
---@param pass integer
---@param continued? integer
---@return su.Visits
function Visits.open(database, name, round, pass, continued)
  local self = { database = database, name = name, round = round, pass = pass, continued = continued, replaced = {} }
  self.has_earlier = database:value("SELECT 1 FROM visits WHERE round = ? ORDER BY id DESC LIMIT 1", round) ~= nil
  self.has_nested, self.skipped = database:value("SELECT 1 FROM visits WHERE within NOTNULL") ~= nil, Queue.new()
  return setmetatable(self, Visits)
end

--- A first run only appends, so the index is made when it is first needed.
---@private
---@param sql string
---@param offer su.Offer
---@return any[][]
function Visits:by_page(sql, offer, ...)
  if not self.has_index then
    self.database:run("CREATE INDEX IF NOT EXISTS visits_by_page ON visits (page)")
    self.has_index = true
  end
  return self.database:run(sql, offer.page, offer.plain or offer.page, self.round, ...)
end

---@param offer su.Offer
---@return boolean
function Visits:knows(offer)
  return self.has_earlier and self:by_page("SELECT 1 FROM visits WHERE page IN (?, ?) AND round = ?", offer)[1] ~= nil
end

--- For a crawl of this pass that has a name.
---@param lineage su.Lineage
function Visits:replace_named(lineage)
  local sql = "SELECT DISTINCT crawl FROM visits WHERE round = ? AND pass = ? AND lineage = ?"
  for _, row in ipairs(self.continued and self.database:run(sql, self.round, self.continued, lineage.key) or {}) do
    self.replaced[row[1]] = true
  end
end

--- Takes the earlier outcome of this visit. A link may have come with other data then. So may a row, if `as_edited`.
---@param offer su.Offer
---@param lineage su.Lineage Of its crawl.
---@param as_edited? boolean
---@return su.EarlierVisit?
---@return boolean may_be_edited An outcome of another row with this request is left.
function Visits:take(offer, lineage, as_edited)
  local exact, similar, of_other_row, catch_all
  for _, row in ipairs(self:by_page(EARLIER, offer, lineage.key, lineage.converted_key)) do
    local mark, is_row, is_own = row[2], row[3] == 1, lineage:may_take(row[10])
    if row[8] == self.continued then
      local is_repeated = is_row and offer.is_row and (is_own or not Lineage.is_named(row[10]))
      is_own = is_repeated or self.replaced[row[9]]
      self.replaced[row[9]] = is_own or nil
    end
    if is_own and mark == ANY_FURTHER_ROW then
      catch_all = row
    elseif is_own and row[7] ~= self.pass then
      exact = exact or mark == offer.mark and row
      similar = similar or not (is_row or offer.is_row) and row
      of_other_row = of_other_row or is_row and offer.is_row and row[4] == 0 and row[6] == 1 and row
    end
  end
  local row = exact or similar or as_edited and (of_other_row or catch_all)
  if not row then
    return nil, offer.is_row and (of_other_row or catch_all) and true or false
  end
  lineage:take(row[10])
  self.database:run("UPDATE visits SET taken = ? WHERE id = ?", self.pass, row[1])
  local rank = row[1] - row[8] * RANKS_PER_PASS
  return { id = row[1], rank = rank, failed = row[4] == 1, again = row[5] == 1, has_results = row[6] == 1 }, false
end

---@param records string
---@param specs string[]
---@return string
function Visits.pack_results(records, specs)
  if records == "" and not specs[1] then
    return ""
  end
  return zstd.pack(list_bytes.join(table.move(specs, 1, #specs, 2, { records })))
end

--- The records, and then the specs. There is nothing if they are damaged.
---@param results string
---@return string[]
function Visits.unpack_results(results)
  return results == "" and { "" } or list_bytes.split(zstd.unpack(results) or "\n")
end

--- Returns nil if its records are damaged, or are no longer where they were lent to.
---@param id integer
---@param sink su.RecordSink
---@param mark? string That of the visit which it is for.
---@return su.EarlierOutcome?
function Visits:read(id, sink, mark)
  local row = self.database:run(
    "SELECT results, lent_to, lent_offset, lent_size, error, mark, is_row, spec, page, time FROM visits WHERE id = ?",
    id)[1]
  local parts = row[2] and { sink:recall(row[2], row[3], row[4]) } or Visits.unpack_results(row[1] or "?")
  local records = table.remove(parts, 1)
  if not records then
    return kept.report_damage(self.name)
  elseif sink:accepts(records) then
    local is_edited = mark and row[7] == 1 and row[6] ~= mark and row[6] ~= ANY_FURTHER_ROW
    local lines = {}
    for line in places.lines(records) do
      lines[#lines + 1] = line
    end
    return {
      records = lines, specs = parts, error = row[5], holds_page = row[2] ~= nil,
      edited_from = is_edited and row[8] or nil, claim = { spec = row[8], page = row[9] }, time = row[10],
    }
  end
end

--- Writes an outcome in the place of the earlier one, if there was one.
---@param crawl { number: integer, lineage: su.Lineage, stage?: integer, within?: string }
---@param outcome su.Outcome
---@param id? integer
---@param lent_to? string The file that its records were written to, and
---@param offset? integer where.
function Visits:write(crawl, outcome, id, lent_to, offset)
  local claim, results, size = outcome.claim, nil, nil
  self.has_skipped = self.has_skipped or claim.earlier ~= nil
  if self.has_nested and claim.earlier then
    self.skipped:push(claim.page)
  elseif self.has_nested then
    self.database:run("UPDATE visits SET within = NULL WHERE within = ? AND pass <> ?", claim.page, self.pass)
  end
  if claim.earlier and not (outcome.holds_page or outcome.is_adapted) then
    self.database:run(MOVE_TO_END,
      self.pass, crawl.number, crawl.lineage.key, crawl.stage, outcome.place, crawl.within, id)
    return
  end
  local is_only_copy = outcome.fate ~= "keep" or claim.earlier
  if not outcome.holds_page or is_only_copy and not lent_to then
    results = Visits.pack_results(table.concat(outcome.records), outcome.specs)
  elseif is_only_copy then
    size = #outcome.records[1]
  end
  self.database:run(WRITE,
    self.round, self.pass, crawl.number, crawl.lineage.key, crawl.stage, claim.page, claim.mark,
    claim.is_row and 1 or 0, claim.spec, outcome.place, outcome.error, outcome.again and 1 or 0, results,
    size and lent_to, size and offset, size, crawl.within, outcome.time, outcome.has_links and 1 or 0)
  if id then
    self.database:run("DELETE FROM visits WHERE id = ?", id)
  end
end

--- Adds to this pass those of the visits that it has not come to which meet a condition. Returns whether any do.
---@private
---@param sink su.RecordSink
---@param visit fun(outcome: su.EarlierOutcome)
---@param condition string Its parameters begin with ?4.
---@return boolean
function Visits:carry(sink, visit, condition, ...)
  local has_any = false
  self.database:each(LEFT_OVER:format(condition), function(row)
    local outcome = not self.replaced[row[2]] and self:read(row[1], sink)
    if outcome then
      self.database:run("UPDATE visits SET pass = ? WHERE id = ?", self.pass, row[1])
      has_any, outcome.place = true, row[3]
      visit(outcome)
      if self.has_nested then
        self.skipped:push(row[4])
      end
    end
  end, self.round, self.pass, ...)
  return has_any
end

--- Adds to this pass the earlier visits that belong in it, though it has not come to them: those of this process's
--- earlier crawls, unless a crawl has taken their place, and those that depend on handlers which did not run.
---@param sink su.RecordSink
---@param stages su.Stages
---@param visit fun(outcome: su.EarlierOutcome)
function Visits:carry_on(sink, stages, visit)
  if self.continued then
    self:carry(sink, visit, "pass = ?4", self.continued)
  end
  if self.has_skipped then
    local starved, first_unbegun = stages:starved()
    local has_carried = (starved[1] or first_unbegun)
      and self:carry(sink, visit, OF_STAGES, json.encode(starved), first_unbegun)
    if has_carried or starved[1] then
      scheduler.report(STARVED)
    end
    self:carry(sink, visit, OF_CONVERTED_CRAWLS, Lineage.note_of(""), Lineage.CONVERTED)
  end
  for page in self.skipped.pop, self.skipped do
    self:carry(sink, visit, "within = ?4", page)
  end
end

---@param visit fun(failure: su.Failure)
function Visits:each_failure(visit)
  local sql = "SELECT id, error FROM visits"
    .. " WHERE id > ? AND round = ? AND pass = ? AND error NOTNULL ORDER BY id LIMIT 500"
  self.database:each(sql, function(row)
    visit(json.decode(row[2]))
  end, self.round, self.pass)
end

--- The longest and the last run of letters and digits after the site.
---@param url string Its identity.
---@return string longest
---@return string last
local function words_of(url)
  local longest, last = ":", ":"
  for word in (url:match("^%a+://[^/]*(.*)") or ""):gsub("%%%x%x", "/"):gmatch("%w+") do
    longest, last = #word > #longest and word or longest, word
  end
  return longest, last
end

--- A spelling without escapes has each run of letters and digits as it is, so SQLite can pass over most rows.
---@param url string Its identity.
---@param visit fun(found: su.StoredVisit)
function Visits:each_like(url, visit)
  local longest, last = words_of(url)
  local sql = [[SELECT id, page, spec, error, lent_to, lent_offset, lent_size FROM visits WHERE id > ?1 AND round = ?2
    AND (instr(spec, ?3) AND instr(spec, ?4) OR instr(spec, ?5)) ORDER BY id LIMIT 500]]
  self.database:each(sql, function(row)
    local lent = row[5] and { file = row[5], offset = row[6], size = row[7] }
    visit { page = row[2], spec = row[3], failure = row[4] and json.decode(row[4]), lent = lent }
  end, self.round, longest, last, "%")
end

return Visits
