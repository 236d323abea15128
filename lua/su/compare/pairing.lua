--- Pairs old rows with new ones by sorting, so that time does not depend on how often a key is repeated. The database
--- has a table `unpaired` with an `id` and a `new` of 0 or 1, in which the old rows have the lower ids.
local pairing = {}

pairing.SCHEMA = "CREATE TABLE pairs (new INTEGER, old INTEGER)"

local BY_COLUMNS = [[SELECT max(id) AS new, min(id) AS old
  FROM (SELECT *, row_number() OVER (PARTITION BY COLUMNS, new ORDER BY id) AS turn FROM unpaired WHERE CONDITION)
  GROUP BY COLUMNS, turn HAVING count(*) = 2]]

--- The query that pairs the first of the old rows that agree in some columns with the first of the new ones, and so on.
---@param columns string
---@param condition string
---@return string
function pairing.by(columns, condition)
  return (BY_COLUMNS:gsub("%u+", { COLUMNS = columns, CONDITION = condition }))
end

--- Moves the pairs that a query finds from `unpaired` to `pairs`, and returns how many there are.
---@param database su.Database
---@param query string
---@param only_count? boolean
---@return integer
function pairing.take(database, query, only_count)
  local keep = only_count and "" or "; INSERT INTO pairs SELECT * FROM found"
  database:exec("CREATE TEMP TABLE found AS " .. query .. keep)
  local count = database:value("SELECT count(*) FROM found")
  database:exec [[CREATE TEMP TABLE taken (id INTEGER PRIMARY KEY);
    INSERT OR IGNORE INTO taken SELECT old FROM found UNION ALL SELECT new FROM found ORDER BY 1;
    DELETE FROM unpaired WHERE id IN taken; DROP TABLE found; DROP TABLE taken]]
  return count
end

return pairing
