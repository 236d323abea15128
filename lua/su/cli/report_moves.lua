--- The part of `--report` that is about the job's rows: the largest moves with a chart of each, and the failed sites.
local Reader = require "su.job.reader"
local Template = require "su.request.template"
local amounts = require "su.history.amounts"
local cells = require "su.compare.cells"
local dates = require "su.util.feed_dates"
local messages = require "su.util.messages"

local MOST_MOVES, MOST_SITES = 100, 100

local WIDTH, HEIGHT, MARGIN = 140, 32, 4

--- The newest values get at least this share of a chart, or a move of today would not show.
local LEAST_LAST_STEP = 0.08

---@alias su.Escape fun(text?: string): string

--- A price holds until the next one, so the line goes in steps.
---@param states su.RowState[]
---@param field string
---@param escape su.Escape
---@return string
local function chart_of(states, field, escape)
  local points, lowest, highest = {}, math.huge, -math.huge
  for _, state in ipairs(states) do
    local amount = amounts.of(field, state.values[field])
    if amount then
      points[#points + 1] = { time = math.max(state.since, (points[#points] or {}).time or 0), amount = amount }
      lowest, highest = math.min(lowest, amount), math.max(highest, amount)
    end
  end
  local first, last = points[1].time, points[#points].time
  local steps, y = {}, 0
  for index, point in ipairs(points) do
    local share = last > first and (point.time - first) / (last - first) or (index - 1) / (#points - 1)
    y = MARGIN + (HEIGHT - 2 * MARGIN) * (highest > lowest and (highest - point.amount) / (highest - lowest) or 0.5)
    local x = MARGIN + (WIDTH - 2 * MARGIN) * (1 - LEAST_LAST_STEP) * share
    steps[index] = (index == 1 and "M%.1f %.1f" or "H%.1fV%.1f"):format(x, y)
  end
  local title = ("Between %.14g and %.14g since %s"):format(lowest, highest, dates.format(first):sub(1, 10))
  return ('<svg class="spark" viewBox="0 0 %d %d" role="img"><title>%s</title><path d="%sH%d"/>'
    .. '<circle cx="%d" cy="%.1f" r="2.5"/></svg>'):format(
    WIDTH, HEIGHT, escape(title), table.concat(steps), WIDTH - MARGIN, WIDTH - MARGIN, y)
end

--- A row's move is that of its price or, if it has no such field, the largest of any.
---@param record table
---@return string? field
local function moved_field(record)
  local chosen
  for _, name in ipairs(messages.sorted_keys(record.percent or {})) do
    chosen = (not chosen or math.abs(record.percent[name]) > math.abs(record.percent[chosen])) and name or chosen
  end
  return chosen and record.percent.price and "price" or chosen
end

---@param timelines su.Timelines
---@param news su.News
---@return { id: integer, record: table, field: string, percent: number }[] moves The largest first.
---@return integer count
local function largest_moves(timelines, news)
  local moves, count = {}, 0
  local function keep_largest()
    table.sort(moves, function(a, b)
      return math.abs(a.percent) > math.abs(b.percent) or math.abs(a.percent) == math.abs(b.percent) and a.id < b.id
    end)
    moves = table.move(moves, 1, math.min(#moves, MOST_MOVES), 1, {})
  end
  timelines:each(function(row)
    local record = news:may_have(row) and news:records(row)[1]
    local field = record and moved_field(record)
    if record and field then
      table.insert(moves, { id = row.id, record = record, field = field, percent = record.percent[field] })
      count = count + 1
    end
    if #moves > 2 * MOST_MOVES then
      keep_largest()
    end
  end)
  keep_largest()
  return moves, count
end

---@param reader su.JobReader
---@param escape su.Escape
---@return string
local function moves_table(reader, escape)
  local timelines = reader:timelines()
  local news = reader:news(timelines)
  if not news then
    return "<p>The round is not whole.</p>"
  end
  local moves, count = largest_moves(timelines, news)
  local lines = { '<table><tr><th>Row<th class="number">Was<th class="number">Is<th class="number">Move<th>History' }
  for _, move in ipairs(moves) do
    local record, field = move.record, move.field
    lines[#lines + 1] = ('<tr><td>%s<small>%s%s</small><td class="number">%s<td class="number">%s'
      .. '<td class="number %s">%+.1f%%<td>%s'):format(
      record.name and escape(messages.shorten(cells.text(record.name), 120)) .. "<br>" or "",
      escape(messages.shorten(record.url or "", 200)), field ~= "price" and ": " .. escape(field) or "",
      escape(cells.text(record.old[field])), escape(cells.text(record.new[field])), move.percent < 0 and "down" or "up",
      move.percent, chart_of(timelines:good_states(timelines:row(move.id)), field, escape))
  end
  local rest = count > #moves and ("<p>su-lua changes lists all %d.</p>"):format(count) or ""
  return moves[1] and table.concat(lines, "\n") .. "</table>" .. rest or "<p>No amount has moved in this round.</p>"
end

---@param reader su.JobReader
---@param escape su.Escape
---@return string
local function failed_sites(reader, escape)
  local by_name, sites = {}, {}
  reader:failures(function(failure)
    local name = Template.site_of(failure.url or "") or "(no site)"
    if not by_name[name] then
      by_name[name] = { name = name, count = 0, example = failure }
      table.insert(sites, by_name[name])
    end
    by_name[name].count = by_name[name].count + 1
  end)
  table.sort(sites, function(a, b)
    return a.count > b.count or a.count == b.count and a.name < b.name
  end)
  local lines = { '<table><tr><th>Site<th class="number">Failed<th>For example' }
  for index = 1, math.min(#sites, MOST_SITES) do
    local site = sites[index]
    lines[#lines + 1] = ('<tr><td>%s<td class="number">%d<td>%s<br><small>%s</small>'):format(
      escape(site.name), site.count, escape(site.example.kind), escape(messages.shorten(site.example.message, 200)))
  end
  local rest = #sites > MOST_SITES and ("<p>And %d more; su-lua show lists all.</p>"):format(#sites - MOST_SITES) or ""
  return sites[1] and table.concat(lines, "\n") .. "</table>" .. rest or "<p>None.</p>"
end

--- Empty for a run that has left no job.
---@param job su.Job Closed.
---@param escape su.Escape
---@return string
return function(job, escape)
  local html = ""
  if job.store and job.store.lasts and job.is_used then
    Reader.with(job.output.path, job.options.store, function(reader)
      html = (job.history and "<h2>The largest moves</h2>" .. moves_table(reader, escape) or "")
        .. "\n<h2>Sites that failed</h2>" .. failed_sites(reader, escape)
    end)
  end
  return html
end
