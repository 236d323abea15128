--- Turns what went wrong into a message and an exit code.
local errors = require "su.errors"
local messages = require "su.util.messages"
local traceback = require "su.util.traceback"

local outcome = { DONE = 0, SCRIPT_ERROR = 1, WRONG_USAGE = 2, SOME_FAILED = 3, STOPPED = 4, INTERRUPTED = 130 }

--- For xpcall. Only an error with a place in the code needs a traceback, and `assert` gives its message none.
---@param problem any
---@return { code: integer, message: string }
function outcome.explain(problem)
  local message = tostring(problem)
  if type(problem) == "table" and problem.input_error or message:find("^su: ") then
    return { code = outcome.WRONG_USAGE, message = traceback.place(problem) .. message:gsub("^su: ", "") }
  elseif type(problem) == "table" and errors.stops_work(problem.kind) then
    return { code = outcome.STOPPED, message = message }
  end
  local traced = type(problem) ~= "string" or message:find("^[^\n]-:%d+: ") or debug.getinfo(2, "f").func == assert
  if traced then
    message = traceback.of(problem)
  end
  return { code = outcome.SCRIPT_ERROR, message = message }
end

--- What has ended a run, such as a full disk, is likely to come again when its job is closed.
---@type string?
local last_reported

--- Runs `work`, which may return an exit code, and reports it if it raises.
---@param work fun(): integer?
---@return integer
function outcome.of(work)
  local fine, result = xpcall(work, outcome.explain)
  if fine then
    return result or outcome.DONE
  end
  ---@type any
  local explained = type(result) == "table" and result or { code = outcome.SCRIPT_ERROR, message = tostring(result) }
  if explained.message ~= last_reported then
    last_reported = explained.message
    require("su.runtime.scheduler").report(messages.printable_lines(explained.message))
  end
  return explained.code
end

---@param failures su.Failures
---@return integer
function outcome.of_failures(failures)
  for kind in pairs(failures) do
    if errors.stops_work(kind) then
      return outcome.STOPPED
    end
  end
  return next(failures) and outcome.SOME_FAILED or outcome.DONE
end

return outcome
