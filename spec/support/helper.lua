-- Loaded before every spec: assertions for bounds, a clean-up after each test, and its name for the watchdog.
local assert = require "luassert"
local busted = require "busted"
local say = require "say"

-- Loaded here, outside busted's insulation of each file, so that all files share one engine as a real program does.
require "su"
local system = require "spec.support.system"

-- assert.at_most(bound, value) and assert.at_least(bound, value) print both numbers when they fail.
for name, holds in pairs {
  at_most = function(_, arguments) return arguments[2] <= arguments[1] end,
  at_least = function(_, arguments) return arguments[2] >= arguments[1] end,
} do
  say:set("assertion." .. name, "Expected " .. name:gsub("_", " ") .. ":\n%s\nGot:\n%s")
  assert:register("assertion", name, holds, "assertion." .. name)
end

-- Ends the processes that the test started, and checks them for sanitizer reports.
busted.after_each(system.clean_up)

-- Tells spec/support/watchdog.c which test is running. The second result lets busted's other listeners hear of it too.
local name_file = os.getenv("SU_TEST_NAME_FILE")
if name_file then
  local names = require("busted.outputHandlers.base")()
  busted.subscribe({ "test", "start" }, function(test)
    system.write(name_file, names.getFullName(test))
    return nil, true
  end)
end
