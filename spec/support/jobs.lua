-- Lists of URLs, and what comes of them.
local json = require "su.json"
local system = require "spec.support.system"

local jobs = {}

function jobs.urls(count, query, host)
  local urls = {}
  for index = 1, count do
    urls[index] = ("https://%s/page/%d%s"):format(host or "site.test", index, query and "?" .. query or "")
  end
  return urls
end

function jobs.list(count, query, host)
  return system.write(nil, table.concat(jobs.urls(count, query, host), "\n") .. "\n")
end

-- Raises on a torn line.
function jobs.records(text)
  assert(text == "" or text:sub(-1) == "\n", "the last line is torn")
  local records = {}
  for line in text:gmatch("([^\n]*)\n") do
    records[#records + 1] = json.decode(line)
  end
  return records
end

-- Counts JSON lines as "ok" or by their error's kind. Raises if a URL has two.
function jobs.outcomes(text)
  local counts, seen = {}, {}
  for _, record in ipairs(jobs.records(text)) do
    assert(not seen[record.url], "written twice: " .. record.url)
    local outcome = record.error and record.error.kind or "ok"
    seen[record.url], counts[outcome] = true, (counts[outcome] or 0) + 1
  end
  return counts
end

-- Records as JSON, in an order that does not depend on when they came.
function jobs.sorted(records)
  local lines = {}
  for index, record in ipairs(records) do
    lines[index] = json.encode(record)
  end
  table.sort(lines)
  return lines
end

-- The same counts, for client:each.
function jobs.fetch_all(client, urls, params, options)
  local counts = {}
  for _, _, err in client:each(urls, params, options) do
    local outcome = err and err.kind or "ok"
    counts[outcome] = (counts[outcome] or 0) + 1
  end
  return counts
end

-- The default policy's choices, without its pauses.
function jobs.hasty(err, try)
  return require("su.policy").default(err, try) and { after = 0 }
end

return jobs
