--- The run's output, which `su.emit` and `su.crawl` share.
local Job = require "su.job.job"
local options = require "su.util.options"
local tasks = require "su.runtime.tasks"
local messages = require "su.util.messages"

local output = {}

--- Set by the command line.
---@type su.Job?
output.job = nil

---@type su.Job?
local standard

---@param record table
function output.emit(record)
  if type(record) ~= "table" then
    options.misuse("su.emit takes a table, not " .. messages.describe(record))
  end
  local task = tasks.running()
  if task and task.context then
    return task.context:emit(record)
  end
  standard = standard or output.job or Job.open {}
  standard:emit(record)
end

return output
