--- Begins a round of a job in a folder with what is still young of another.
local inheritance = {}

local IS_YOUNG = "round = ?1 AND time BETWEEN ?3 AND ?4"

local COPY = "INSERT INTO %s (round, %s) SELECT ?2, %s FROM %s WHERE " .. IS_YOUNG .. " ORDER BY id"

local COLUMNS = {
  answers = "key, plain, asked, failure, suspect, run, position, size, packed, time, is_own",
  visits = "pass, taken, crawl, lineage, stage, page, mark, is_row, spec, place, error, again, results, lent_to,"
    .. " lent_offset, lent_size, within, time, has_links",
}

--- A time in the future says nothing, so such a page counts as the oldest.
local NOTE_EXPIRED = [[INSERT INTO expired SELECT ?2, key, max(iif(time > ?4, 0, time)), max(has_links) FROM (
    SELECT key, time, 0 AS has_links FROM answers
      WHERE round = ?1 AND (failure ISNULL OR failure = CAST('billed' AS BLOB))
    UNION ALL SELECT page, time, has_links FROM visits WHERE round = ?1 AND error ISNULL
    UNION ALL SELECT key, time, has_links FROM expired WHERE round = ?1
  ) WHERE time NOT BETWEEN ?3 AND ?4 GROUP BY key]]

--- Returns the time of the oldest thing that the heir has got, if any.
---@param database su.Database
---@param from integer
---@param heir integer
---@param first number
---@param last number
---@return number?
function inheritance.pass_on(database, from, heir, first, last)
  database:transaction(function()
    for _, name in ipairs { "answers", "visits", "expired" } do
      database:run("DELETE FROM " .. name .. " WHERE round = ?", heir) -- what a killed run has passed on
    end
    for name, columns in pairs(COLUMNS) do
      database:run(COPY:format(name, columns, columns, name), from, heir, first, last)
    end
    database:run(NOTE_EXPIRED, from, heir, first, last)
  end)
  return database:value([[SELECT min(time) FROM (
    SELECT time FROM answers WHERE round = ?1 UNION ALL SELECT time FROM visits WHERE round = ?1)]], heir)
end

return inheritance
