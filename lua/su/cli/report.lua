--- `--report`: one page with no scripts and nothing to load.
local Progress = require "su.cli.progress"
local json = require "su.json"
local counters = require "su.request.counters"
local messages = require "su.util.messages"
local site_table = require "su.cli.site_table"
local summary = require "su.cli.summary"
local totals = require "su.request.totals"

local report = {}

local WIDTH, HEIGHT, LEFT, BOTTOM, TOP = 760, 170, 56, 24, 10
local MOST_SITES = 1000

local PAGE = [[
<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>su-lua report</title>
<style>
:root { color-scheme: light dark }
body { font: 15px/1.5 system-ui, sans-serif; max-width: 780px; margin: 2em auto; padding: 0 1em }
h2 { font-size: 1.05em; margin: 1.6em 0 .3em } p { margin: .2em 0 }
svg { width: 100% } text { font-size: 11px; fill: currentColor; opacity: .7 }
.axis { stroke: #8884 } .area { fill: #2f7fd0 } .limit { fill: none; stroke: #d0602f; stroke-dasharray: 5 3 }
table { border-collapse: collapse; width: 100% } small { opacity: .75; overflow-wrap: anywhere }
td, th { text-align: left; vertical-align: top; padding: .4em .8em .4em 0; border-top: 1px solid #8884 }
.number { text-align: right; white-space: nowrap } .down { color: #1d8a4a } .up { color: #d0602f }
svg.spark { width: 140px; fill: #2f7fd0 } .spark path { fill: none; stroke: #2f7fd0; stroke-width: 1.5 }
</style>
<h1>su-lua report</h1>
$summary
$moves
<h2>Slots in use, and the limit (dashed)</h2>$slots
<h2>Latency: answers by how long they took</h2>$latency
<h2>Cost in credits</h2>$cost
<h2>By site</h2>$sites
<h2>Errors</h2>$errors
<h2>Errors that retries overcame</h2>$overcome
</html>
]]

local ENTITIES = { ["&"] = "&amp;", ["<"] = "&lt;", [">"] = "&gt;", ['"'] = "&quot;", ["'"] = "&#39;" }

--- The trip through JSON mends bytes that are not UTF-8.
---@param value? string
---@return string
local function escape(value)
  return (json.decode(json.encode(messages.printable(value or ""))):gsub("[&<>\"']", ENTITIES))
end

---@param share number From 0 to 1.
---@return number
local function x_at(share)
  return LEFT + share * (WIDTH - LEFT - 30)
end

---@param share number
---@return number
local function y_at(share)
  return TOP + (1 - share) * (HEIGHT - TOP - BOTTOM)
end

---@param shapes string
---@param highest number
---@param labels { [1]: number, [2]: string }[]
---@return string
local function chart(shapes, highest, labels)
  local parts = { ('<svg viewBox="0 0 %d %d" role="img">'):format(WIDTH, HEIGHT) }
  for _, share in ipairs { 0, 0.5, 1 } do
    parts[#parts + 1] = ('<path class="axis" d="M%d %.1fH%.1f"/><text x="%d" y="%.1f" text-anchor="end">%.7g</text>')
      :format(LEFT, y_at(share), x_at(1), LEFT - 6, y_at(share) + 4, highest * share)
  end
  for _, label in ipairs(labels) do
    parts[#parts + 1] = ('<text x="%.1f" y="%d" text-anchor="middle">%s</text>'):format(
      x_at(label[1]),
      HEIGHT - 6,
      label[2]
    )
  end
  return table.concat(parts) .. shapes .. "</svg>"
end

---@param samples su.Sample[]
---@param field string
---@param line? string
---@return string
local function over_time(samples, field, line)
  local seconds = math.max(samples[#samples].at, 0.001)
  local highest = 1
  local labels = {}
  for _, sample in ipairs(samples) do
    highest = math.max(highest, sample[field], sample[line or field])
  end
  local function points(name)
    local list = {}
    for index, sample in ipairs(samples) do
      list[index] = ("%.1f,%.1f"):format(x_at(sample.at / seconds), y_at(sample[name] / highest))
    end
    return table.concat(list, " ")
  end
  for index = 0, 4 do
    labels[index + 1] = { index / 4, Progress.duration(seconds * index / 4) }
  end
  local area = ('<polygon class="area" points="%.1f,%.1f %s %.1f,%.1f"/>'):format(
    x_at(0),
    y_at(0),
    points(field),
    x_at(1),
    y_at(0)
  )
  return chart(area .. (line and ('<polyline class="limit" points="%s"/>'):format(points(line)) or ""), highest, labels)
end

---@return string
local function latency()
  local first, last = math.huge, 0
  local highest = 1
  local bars, labels = {}, {}
  for index, count in pairs(counters.latencies) do
    first, last = math.min(first, index), math.max(last, index)
    highest = math.max(highest, count)
  end
  if first > last then
    return "<p>No request was sent.</p>"
  end
  local span = last - first + 1
  for index = first, last do
    local left, top = (index - first) / span, y_at((counters.latencies[index] or 0) / highest)
    bars[#bars + 1] = ('<rect class="area" x="%.1f" y="%.1f" width="%.1f" height="%.1f"/>')
      :format(x_at(left) + 1, top, x_at(1 / span) - LEFT - 2, y_at(0) - top)
    local milliseconds = 2 ^ (index / 2)
    if (last - index) % math.ceil(span / 10) == 0 then
      labels[#labels + 1] = {
        left + 1 / span,
        milliseconds < 1000 and ("%.0f ms"):format(milliseconds) or Progress.duration(milliseconds / 1000),
      }
    end
  end
  return chart(table.concat(bars), highest, labels)
end

---@return string
local function sites()
  local lines = {}
  for index, row in ipairs(site_table.rows(MOST_SITES)) do
    local cells = {}
    for column, cell in ipairs(row) do
      cells[column] = ("<%s%s>%s"):format(
        index == 1 and "th" or "td", column > site_table.TEXT_COLUMNS and ' class="number"' or "", escape(cell))
    end
    lines[index] = "<tr>" .. table.concat(cells)
  end
  return lines[2] and "<table>" .. table.concat(lines, "\n") .. "</table>" or "<p>No site was asked.</p>"
end

---@param groups { count: integer, example: su.Failure }[]
---@return string
local function error_table(groups)
  local rows = { "<table><tr><th>Count<th>Kind<th>What to do, and an example" }
  for _, group in ipairs(groups) do
    local example = group.example
    rows[#rows + 1] = ("<tr><td>%d<td>%s<td>%s<br><small>%s<br>%s %s</small>"):format(group.count, escape(example.kind),
      escape(example.hint), escape(example.message), escape(example.url),
      example.request_id and "(request " .. escape(example.request_id) .. ")" or "")
  end
  return groups[1] and table.concat(rows, "\n") .. "</table>" or "<p>None.</p>"
end

---@param path string
---@param facts su.Summary
---@param samples su.Sample[]
---@param job su.Job
function report.write(path, facts, samples, job)
  local paragraphs = {}
  for index, line in ipairs(facts.lines) do
    paragraphs[index] = "<p>" .. escape(line) .. "</p>"
  end
  local file = assert(io.open(path, "w"))
  assert(file:write((PAGE:gsub("%$(%l+)", {
    summary = table.concat(paragraphs),
    moves = require("su.cli.report_moves")(job, escape),
    slots = over_time(samples, "in_flight", "limit"),
    latency = latency(),
    cost = over_time(samples, "credits"),
    sites = sites(),
    errors = error_table(facts.groups),
    overcome = error_table(summary.groups(totals.overcome)),
  }))))
  assert(file:close())
end

return report
