-- Hands what one provider cannot fetch to the other:  su-lua --sim examples/failover.lua
local su = require "su"

local backup = su.client { provider = "scrapeunblocker" }
local client = su.client { provider = "zenrows", retry = su.policy.fail_over(backup) }

-- The simulator's ZenRows is blocked on the second page.
local urls = { "https://a.test/", "https://b.test/?sim_needs=premium_proxy" }

for url, page, err in client:each(arg[1] and arg or urls) do
  su.emit { url = url, provider = page and page.provider, error = err and err.kind }
end
