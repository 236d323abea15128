--- The closing summary.
local Progress = require "su.cli.progress"
local outcome = require "su.cli.outcome"
local counters = require "su.request.counters"
local messages = require "su.util.messages"

---@class su.Summary
---@field lines string[]
---@field groups { count: integer, example: su.Failure }[] The commonest first.

local summary = {}

---@param count number
---@param noun string
---@return string
local function counted(count, noun)
  return ("%.14g %s%s"):format(count, noun, count == 1 and "" or "s")
end

---@param failures su.Failures
---@return { count: integer, example: su.Failure }[]
function summary.groups(failures)
  local groups = {}
  for _, kind in ipairs(messages.sorted_keys(failures)) do
    groups[#groups + 1] = failures[kind]
  end
  table.sort(groups, function(a, b)
    return a.count > b.count or a.count == b.count and a.example.kind < b.example.kind
  end)
  return groups
end

---@param seconds number
---@return string
local function spending(seconds)
  local total = counters.total
  local unknown = total.possibly_billed + Progress.slots() -- with those that nobody waited for
  local parts = { counted(total.credits, "credit") .. (total.cost > 0 and (" ($%.4f)"):format(total.cost) or "") }
  for _, part in ipairs {
    { total.billed_failures, counted(total.billed_failures, "billed failure") },
    { unknown, unknown .. " possibly billed" },
    { total.cached, total.cached .. " from the cache" },
    { total.retries, total.retries .. " retried" },
    { total.refused, total.refused .. " refused (429)" },
  } do
    parts[#parts + 1] = part[1] > 0 and part[2] or nil
  end
  return ("%s fetched, %d failed in %s; %s"):format(
    counted(total.pages, "page"), total.failed, Progress.duration(seconds), table.concat(parts, ", "))
end

---@param job su.Job
---@param progress su.Progress
---@param failures su.Failures
---@param code integer
---@return su.Summary
function summary.gather(job, progress, failures, code)
  local lines, status, path = {}, job.status, job.destination.path
  local crawl = job.run.latest_crawl
  if counters.total.pages + counters.total.failed + counters.total.requests > 0 or status then
    lines[1] = spending(progress.seconds or 0)
  end
  if crawl and crawl.result.duplicates > 0 and not job.resumed and status and not job.store.shared then
    lines[#lines + 1] = counted(crawl.result.duplicates, "repeated URL")
      .. " skipped, with any other columns of those rows"
  end
  local shared = status and job.store.shared
  if status and (path or shared) then
    lines[#lines + 1] = ("%s: %d done, %d failed, %d to do%s"):format(
      path or "the job", status.done, status.failed, status.unfinished, job.resumed and " (resumed)" or "")
    local advice = (code == outcome.STOPPED or code == outcome.INTERRUPTED) and "The same command goes on from here."
      or shared and not path and "su-lua export writes the job's output."
      or job.resumed and counters.total.requests == 0 and code ~= outcome.WRONG_USAGE
        and "Nothing was bought again: --retry-failed tries the failures, --fresh starts over."
    lines[#lines + 1] = advice or nil
  end
  return { lines = lines, groups = summary.groups(failures) }
end

---@param facts su.Summary
---@return string
function summary.text(facts)
  local lines = {}
  local function add(line)
    lines[#lines + 1] = messages.printable(line) .. "\n"
  end
  for _, line in ipairs(facts.lines) do
    add(line)
  end
  for _, group in ipairs(facts.groups) do
    local example = group.example
    add(("%6d %s: %s"):format(group.count, example.kind, messages.shorten(example.message, 200)))
    add("       " .. (example.hint or ""))
    add(("       for example %s%s"):format(
      messages.shorten(example.url or "", 200), example.request_id and ", request " .. example.request_id or ""))
  end
  return table.concat(lines)
end

return summary
