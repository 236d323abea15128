--- Standard output, a pipe or a terminal: records are printed as they come, and nothing can be taken back.

---@class su.StreamOutput: su.Output
---@field private destination su.Destination
local Output = {}
Output.__index = Output

---@param job su.Job
---@return su.StreamOutput
function Output.open(job)
  return setmetatable({ destination = job.destination }, Output)
end

function Output:line(record)
  return self.destination:line(record)
end

function Output:emit(record)
  self.destination.journal:append { self.destination:line(record) }
end

function Output:write(work)
  local lines = {}
  for _, outcome in ipairs(work.outcomes) do
    table.move(outcome.records, 1, #outcome.records, #lines + 1, lines)
  end
  work.records_printed = true
  if lines[1] then
    self.destination.journal:append(lines)
  end
end

function Output.carry_over() end

function Output.give_up_old() end

function Output.finish() end

return Output
