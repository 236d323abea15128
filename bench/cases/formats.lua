-- Reading, writing and comparing each format. Ten times the rows may take 11 times the CPU, and no more memory.
local comparing = require "bench.formats.comparing"
local measure = require "bench.measure"
local reading = require "bench.formats.reading"
local system = require "spec.support.system"
local writing = require "bench.formats.writing"

-- JSON Lines are written as they come, and the two formats that are not compared differ from them only in reading.
local NONE = "n/a | | "
local COMPARED = { [".csv"] = true, [".jsonl"] = true, [".db"] = true, [".xlsx"] = true }

local function cells_of(work, ending)
  local few, many = work(ending, measure.MANY // 10), work(ending, measure.MANY)
  system.clean_up()
  return ("%s | %.1f | %.0f, %.0f"):format(measure.figure(many.cpu), many.cpu / few.cpu, few.megabytes, many.megabytes)
end

measure.heading(measure.whole(measure.MANY)
  .. " rows | Reading: CPU s | Times | MB | Writing | Times | MB | `diff` | Times | MB")
for _, ending in ipairs { ".csv", ".jsonl", ".jsonl.gz", ".json", ".db", ".xlsx" } do
  measure.row("`%s` | %s | %s | %s", ending, cells_of(reading, ending),
    ending == ".jsonl" and NONE or cells_of(writing, ending), COMPARED[ending] and cells_of(comparing, ending) or NONE)
end
