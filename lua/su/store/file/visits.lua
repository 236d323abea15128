--- The outcomes of a job's visits in one round. A pass takes each earlier outcome at most once, for a visit with the
--- same request and the same data, so rows need no numbers and crawls no identity.
local Queue = require "su.util.queue"
local json = require "su.json"
local kept = require "su.store.kept"
local list_bytes = require "su.util.list_bytes"
local places = require "su.formats.output.places"
local zstd = require "su.native.zstd"

--- An outcome with this mark stands for every further row with its request, and gives no record.
local ANY_FURTHER_ROW = "*"

local EARLIER = [[SELECT id, mark, is_row, error NOTNULL, again, results NOTNULL OR lent_to NOTNULL, taken, pass, crawl
  FROM visits WHERE page IN (?1, ?2) AND round = ?3 AND (name ISNULL OR name = ?4)
  ORDER BY error NOTNULL, pass DESC, id]]

local WRITE = "INSERT INTO visits"
  .. " VALUES (NULL, ?1, ?2, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14, ?15, ?16, ?17)"

local MOVE_TO_END = [[UPDATE visits SET id = (SELECT max(id) + 1 FROM visits), pass = ?, crawl = ?, place = ?,
  within = ? WHERE id = ? AND mark <> CAST('*' AS BLOB)]]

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

--- A crawl of this pass has this name.
---@param name string
function Visits:replace_named(name)
  local sql = "SELECT DISTINCT crawl FROM visits WHERE round = ? AND pass = ? AND name = ?"
  for _, row in ipairs(self.continued and self.database:run(sql, self.round, self.continued, name) or {}) do
    self.replaced[row[1]] = true
  end
end

--- Takes the earlier outcome of this visit. A link may have come with other data then. So may a row, if `as_edited`.
---@param offer su.Offer
---@param name? string Of its crawl.
---@param as_edited? boolean
---@return su.EarlierVisit?
---@return boolean may_be_edited An outcome of another row with this request is left.
function Visits:take(offer, name, as_edited)
  local exact, similar, of_other_row, catch_all
  for _, row in ipairs(self:by_page(EARLIER, offer, name)) do
    local mark, is_row, is_continued = row[2], row[3] == 1, row[8] == self.continued
    self.replaced[row[9]] = is_continued and is_row and offer.is_row or self.replaced[row[9]]
    if mark == ANY_FURTHER_ROW then
      catch_all = row
    elseif row[7] ~= self.pass and (not is_continued or self.replaced[row[9]]) then
      exact = exact or mark == offer.mark and row
      similar = similar or not (is_row or offer.is_row) and row
      of_other_row = of_other_row or is_row and offer.is_row and row[4] == 0 and row[6] == 1 and row
    end
  end
  local row = exact or similar or as_edited and (of_other_row or catch_all)
  if not row then
    return nil, offer.is_row and (of_other_row or catch_all) and true or false
  end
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
---@param crawl { number: integer, name?: string, within?: string }
---@param outcome su.Outcome
---@param id? integer
---@param lent_to? string The file that its records were written to, and
---@param offset? integer where.
function Visits:write(crawl, outcome, id, lent_to, offset)
  local claim, results, size = outcome.claim, nil, nil
  if self.has_nested and claim.earlier then
    self.skipped:push(claim.page)
  elseif self.has_nested then
    self.database:run("UPDATE visits SET within = NULL WHERE within = ? AND pass <> ?", claim.page, self.pass)
  end
  if claim.earlier and not (outcome.holds_page or outcome.is_adapted) then
    self.database:run(MOVE_TO_END, self.pass, crawl.number, outcome.place, crawl.within, id)
    return
  end
  local is_only_copy = outcome.fate ~= "keep" or claim.earlier
  if not outcome.holds_page or is_only_copy and not lent_to then
    results = Visits.pack_results(table.concat(outcome.records), outcome.specs)
  elseif is_only_copy then
    size = #outcome.records[1]
  end
  self.database:run(WRITE,
    self.round, self.pass, crawl.number, crawl.name, claim.page, claim.mark, claim.is_row and 1 or 0, claim.spec,
    outcome.place, outcome.error, outcome.again and 1 or 0, results, size and lent_to, size and offset, size,
    crawl.within, outcome.time)
  if id then
    self.database:run("DELETE FROM visits WHERE id = ?", id)
  end
end

--- Adds to this pass the earlier visits that belong in it, though it has not come to them: those of the crawls in
--- handlers that did not run, and those of this process's earlier crawls, unless a crawl has taken their place.
---@param sink su.RecordSink
---@param visit fun(outcome: su.EarlierOutcome)
function Visits:carry_on(sink, visit)
  local sql = "SELECT id, crawl, place, page FROM visits"
    .. " WHERE id > ? AND round = ? AND pass <> ? AND %s ORDER BY id LIMIT 500"
  local function carry(row)
    local outcome = not self.replaced[row[2]] and self:read(row[1], sink)
    if outcome then
      self.database:run("UPDATE visits SET pass = ? WHERE id = ?", self.pass, row[1])
      outcome.place = row[3]
      visit(outcome)
    end
    return outcome
  end
  if self.continued then
    self.database:each(sql:format("pass = ?"), carry, self.round, self.pass, self.continued)
  end
  for page in self.skipped.pop, self.skipped do
    self.database:each(sql:format("within = ?"), function(row)
      self.skipped:push(carry(row) and row[4] or "")
    end, self.round, self.pass, page)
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
