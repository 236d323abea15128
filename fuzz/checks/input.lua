-- The readers of lists and tables only refuse a file or give sound rows, however it is chunked.
local input = require "su.formats.input"
local rows = require "su.formats.rows"

local function chunks(bytes, step)
  local at = 1 - step
  return function()
    at = at + step
    return at <= #bytes and bytes:sub(at, at + step - 1) or nil
  end
end

local function transcript(bytes, name, step)
  local line, seen = 0, {}
  local ok, err = pcall(function()
    for row in input.rows(chunks(bytes, step), name) do
      assert(row.line >= line and not row.url ~= not row.problem and utf8.len(row.url or row.problem))
      line, seen[#seen + 1] = row.line, row.line .. (row.url or row.problem)
      for _, column in ipairs(row.data and row.columns or {}) do
        if type(row.data[column]) == "string" then seen[#seen + 1] = column .. row.data[column] end
      end
    end
  end)
  assert(ok or err.input_error, err)
  local fine, problem = pcall(function()
    for _, place in rows.read(chunks(bytes, step), name, {}) do seen[#seen + 1] = place end
  end)
  assert(fine or problem.input_error, problem)
  return table.concat(seen, "\n") .. tostring(err)
end

return function(bytes)
  local name = #bytes % 2 == 0 and "urls.csv" or "standard input"
  assert(transcript(bytes, name, #bytes + 1) == transcript(bytes, name, #bytes % 7 + 1 + #bytes // 100))
end
