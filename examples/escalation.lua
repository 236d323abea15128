-- Pays for a browser or a premium proxy only where a page needs it:  su-lua --sim examples/escalation.lua
local su = require "su"

local client = su.client {
  provider = "zenrows",
  retry = su.policy.escalate {
    { js_render = true }, -- 5 credits
    { js_render = true, premium_proxy = true }, -- 25 credits
  },
}

-- The simulator blocks these pages until they get what they name.
local urls = { "https://a.test/", "https://b.test/?sim_needs=js_render", "https://c.test/?sim_needs=premium_proxy" }

for url, page, err in client:each(arg[1] and arg or urls) do
  su.emit { url = url, credits = page and page.credits, error = err and err.kind }
end
