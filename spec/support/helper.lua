-- After every test, ends the processes that it started and checks them for sanitizer reports.
local busted = require "busted"

-- Loaded here, outside busted's insulation of each file, so that all files share one engine as a real program does.
require "su"
local system = require "spec.support.system"

busted.after_each(system.clean_up)
