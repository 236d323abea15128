-- Runs one file of cases/, and ends its servers whatever happens.
local system = require "spec.support.system"

io.stdout:setvbuf("line")
local fine, problem = xpcall(require, debug.traceback, "bench.cases." .. arg[1])
system.clean_up()
assert(fine, problem)
