-- Tries other countries when a site blocks the request:  su-lua --sim examples/country_rotation.lua
local su = require "su"

local client = su.client { retry = su.policy.rotate("proxy_country", { "US", "GB", "DE" }) }

-- The simulator blocks this page everywhere but in Germany.
local page = assert(client:fetch(arg[1] or "https://news.test/?sim_country=DE"))
su.emit { url = page.url, attempts = page.attempts }
