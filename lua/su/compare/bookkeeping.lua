--- Tells what `fetch` writes about the fetching from the data in a row. Rows are flat here.
local cells = require "su.compare.cells"
local names = require "su.formats.input.names"
local provider = require "su.request.provider"

local bookkeeping = {}

--- `fetch` renames an input's column of one of these names, so in its rows they are never the user's.
local ALWAYS = {}
for name in ("ok status attempts credits cost request_id cached content_type final_url"):gmatch("%S+") do
  ALWAYS[name] = names.fold(name)
end

--- It writes these only with some flags, and otherwise they may be columns of its input. Their values tell.
local BY_VALUE = {
  route = {},
  source = { ["json-ld"] = true, microdata = true, rdfa = true, ["open-graph"] = true, markup = true },
}

for name in pairs(provider.names) do
  for _, route in ipairs(provider.find(name).routes or {}) do
    BY_VALUE.route[route.name] = true
  end
end

--- Any other row, such as a script's, is all data.
---@param row table
---@return boolean
function bookkeeping.is_of_fetch(row)
  return cells.truth(row.ok) ~= nil and (row.attempts or row.request_id or row["error.kind"]) ~= nil
end

--- The error that a row tells of, if any.
---@param row table
---@return { kind: any, message: any }?
function bookkeeping.error_of(row)
  local kind, message = row["error.kind"], row["error.message"] or row.error
  return (kind or message) and { kind = kind, message = message } or nil
end

--- Beside data and with no sign of a fetch, an `ok` is the user's own.
---@param row table
---@return boolean
function bookkeeping.is_failure(row)
  if cells.truth(row.ok) ~= false then
    return false
  elseif bookkeeping.is_of_fetch(row) or bookkeeping.error_of(row) then
    return true
  end
  for name in pairs(row) do
    if name ~= "ok" and name ~= "url" then
      return false
    end
  end
  return true
end

--- Takes the bookkeeping out of a row that `fetch` wrote.
---@param row table
---@param keys table<string, true> The folded names of the keys, which stay.
function bookkeeping.remove(row, keys)
  for name, folded in pairs(ALWAYS) do
    if not keys[folded] then
      row[name] = nil
    end
  end
  for name, values in pairs(BY_VALUE) do
    if values[row[name]] and not keys[name] then
      row[name] = nil
    end
  end
end

return bookkeeping
