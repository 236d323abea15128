--- The closing summary.
local Progress = require "su.cli.progress"
local Template = require "su.request.template"
local outcome = require "su.cli.outcome"
local age = require "su.util.age"
local counters = require "su.request.counters"
local messages = require "su.util.messages"
local site_table = require "su.cli.site_table"
local totals = require "su.request.totals"

---@class su.Summary
---@field lines string[]
---@field groups { count: integer, example: su.Failure }[] The commonest first.

local summary = {}

local counted = messages.counted

local MOST_SITES = 20

local OLD_DATA = "the pages of %s are %s old; with --refresh AGE, a job that is older than that is fetched anew"
local MEND = "nothing more was bought. Mend it, or give --keep-going; with -o FILE, a run keeps its pages for the next."
local MEND_AND_GO_ON = "nothing more was bought. Mend it and run again: the pages are kept. Or give --keep-going."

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

---@param status su.JobStatus
---@return string
function summary.counts(status)
  return ("%d done, %d failed, %d to do%s"):format(
    status.done, status.failed, status.unfinished, status.input_unread and ", and input that is not read yet" or "")
end

---@param seconds number
---@return string
local function spending(seconds)
  local total = counters.total
  local unknown = total.possibly_billed + Progress.slots(true) -- with those that nobody waited for
  local parts = { counted(total.credits, "credit") .. (total.cost > 0 and (" ($%.4f)"):format(total.cost) or "") }
  for _, part in ipairs {
    { total.billed_failures, counted(total.billed_failures, "billed failure") },
    { unknown, unknown .. " possibly billed" },
    { total.kept, total.kept .. " from the job" },
    { total.cached, total.cached .. " from the cache" },
    { total.retries, total.retries .. " retried" },
    { total.refused, total.refused .. " refused (429)" },
  } do
    parts[#parts + 1] = part[1] > 0 and part[2] or nil
  end
  return ("%s fetched, %d failed in %s; %s"):format(
    counted(total.pages, "page"), total.failed, Progress.duration(seconds), table.concat(parts, ", "))
end

--- A whole budget has not been enough for a round, so its first pages may be too old before its last ones come.
---@param job su.Job
---@return string?
local function budget_warning(job)
  local status, total = job.report.status, counters.total
  if total.pages == 0 or job.is_resumed and not status or status and status.done > total.pages then
    return nil
  end
  local pages = status and not status.input_unread and status.done + status.failed + status.unfinished
  local cost = pages and (", which takes %s %.0f credits"):format(
    job.options.recipe and "about" or "at least", total.credits / total.pages * pages) or ""
  return ("the budget does not cover a round%s. With one run in %s it never will: raise --max-credits or --refresh.%s")
    :format(cost, age.describe(job.rounds:lasts()),
      status and job.store.folder and " Until then, each run takes the oldest pages first." or "")
end

--- What the job could not do, or has left as it was. These are shown even with -q.
---@param job su.Job
---@param code integer
---@return string[]
function summary.warnings(job, code)
  if code == outcome.WRONG_USAGE and not job.report.status then
    return {}
  end
  local lines, stops, path, given = {}, job.run.stops, job.output.path, job.options
  local stays = job.publisher.had_output and job.report.old_output_stays
  if stops.mistake then
    table.insert(lines, messages.shorten(stops.mistake.message, 500))
    table.insert(lines, job.store and job.store.lasts and MEND_AND_GO_ON or MEND)
  end
  if job.was_whole and not (given.refresh or given.replay) then
    table.insert(lines, OLD_DATA:format(path or "the job", age.describe(os.time() - job.rounds.round.started)))
  end
  if path and job.rounds.role == "refresh" then
    local why = job.rounds.round.is_whole and ": no page has come in the new round" or " until the new round is whole"
    lines[#lines + 1] = not stops.loss and path .. " stays as it was" .. why or nil
  elseif stays then
    table.insert(lines, ("%s stays as it was: %s"):format(path, stays))
  end
  lines[#lines + 1] = stops.budget and given.refresh and counters.total.kept == 0 and budget_warning(job) or nil
  local outage = stops.outage and stops.outage.err
  if outage then
    local what = outage.outage == "site" and Template.site_of(outage.url or "") or "the API"
    local text = ("gave up waiting for %s (%s: %s)"):format(what, outage.kind, outage.message)
    table.insert(lines, messages.shorten(messages.printable(text), 300))
  end
  if stops.input then
    table.insert(lines, "a worker stopped before it had read all its input; run it again, with a file of the same name")
  end
  if job.missing > 0 then
    table.insert(lines, ("the replay lacks %s; go on without --replay"):format(counted(job.missing, "page")))
  end
  if job.edited > 0 then
    table.insert(lines, ("the records of %s keep their earlier columns, since the job has not kept the pages"):format(
      counted(job.edited, "edited row")))
  end
  return lines
end

---@param job su.Job
---@param code integer
---@return string?
local function advice(job, code)
  local given, stops = job.options, job.run.stops
  if stops.mistake or stops.loss then
    return nil
  elseif code == outcome.STOPPED or code == outcome.INTERRUPTED then
    return "The same command goes on from here."
  elseif stops.max_pages then
    return "Without --max-pages, the same command goes on from here."
  elseif job.publisher.previous then
    return "The round before is in " .. job.publisher.previous .. "."
  elseif job.was_whole and given.refresh and not given.replay then
    return ("This round is %s old; a new one starts at %s."):format(
      age.describe(os.time() - job.rounds.round.started), age.describe(given.refresh))
  elseif not (job.store.folder or job.output.path) then
    return "su-lua export writes the job's output."
  elseif job.is_resumed and counters.total.requests == 0 and code ~= outcome.WRONG_USAGE and not given.replay then
    return "Nothing was bought again: --retry-failed and --refetch-failed try failures, --fresh starts over."
  end
end

---@param job su.Job
---@param progress su.Progress
---@param failures su.Failures
---@param code integer
---@return su.Summary
function summary.gather(job, progress, failures, code)
  local lines = {}
  local status, path = job.report.status, job.output.path
  if counters.total.pages + counters.total.failed + counters.total.requests > 0 or status then
    lines[1] = spending(progress.seconds or 0)
  end
  if status and job.store.lasts and job.rounds.role ~= "fresh" then
    local resumed = job.is_resumed and " (resumed)" or ""
    local subject = job.rounds.role == "refresh" and "the new round" or path or "the job"
    table.insert(lines, ("%s: %s%s"):format(subject, summary.counts(status), resumed))
    lines[#lines + 1] = advice(job, code)
  elseif status and job.stopped_by and not path then
    table.insert(lines, "The run stopped before the end of its input.")
  end
  return { lines = lines, groups = summary.groups(failures) }
end

--- A password is left out first, since a cut could hide that it is one.
---@param text string
---@return string
local function shorten(text)
  return messages.shorten(messages.printable(text), 200)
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
  local rows = site_table.rows(MOST_SITES)
  -- With one site and no choice of routes, the first line has said it all.
  if rows[3] or rows[2] and totals.has_routes then
    for _, line in ipairs(site_table.lines(rows)) do
      add(line)
    end
  end
  for _, group in ipairs(facts.groups) do
    local example = group.example
    add(("%6d %s: %s"):format(group.count, example.kind, shorten(example.message)))
    add("       " .. (example.hint or ""))
    add(("       for example %s%s"):format(
      shorten(example.url or ""), example.request_id and ", request " .. example.request_id or ""))
  end
  return table.concat(lines)
end

return summary
