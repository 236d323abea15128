-- Runs one file of cases/, and ends its servers whatever happens.
local measure = require "bench.measure"
local system = require "spec.support.system"

io.stdout:setvbuf("line")
local fine, problem = xpcall(require, function(message)
  return debug.traceback(measure.cut(message), 2)
end, "bench.cases." .. arg[1])
system.clean_up()
assert(fine, problem)
