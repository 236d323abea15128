--- The sites themselves, with no API between. docs/direct.md describes it, and docs/own-provider.md the fields.
local fetch = require "su.direct.fetch"
local core = require "su.core"
local options = require "su.util.options"

---@type su.Endpoint
local FETCH = {
  method = "GET",
  methods = { GET = true, POST = true, PUT = true, PATCH = true, DELETE = true },
  subject = "url",
  params = {},
  no_params = true,
}

--- Clients that may reach private addresses share neither connections nor cached pages with those that may not.
---@param settings su.Settings
---@param run su.Run
local function configure(settings, run)
  if not settings.user_agent:find("^[!-~][ -~]*$") then
    options.misuse("user_agent must be one line of ASCII text, such as shopbot/1.0 (+https://example.com/bot)")
  end
  local reach = run.simulator and "simulator" or settings.allow_private and "any" or "public"
  settings.key = ""
  settings.gate = "process"
  settings.base_url = run.simulator and run.simulator.url or ""
  if run.simulator then
    settings.allow_private = true -- everything goes to the simulator, which is on loopback
  end
  settings.account_name = "direct " .. reach
  settings.realm = settings.account_name .. (settings.robots and " robots " or " no-robots ")
    .. settings.user_agent:gsub("^su%-lua/[%d.]+$", "") -- an upgrade keeps the cache
end

local REFUSED = "The site turns this address or User-Agent away. A paid route may get the page."

---@type su.Provider
return {
  name = "direct",
  free = true,
  plans = {},
  time_limit = 120,
  defaults = {
    concurrency = 64, per_site = 2, delay = 0.25, http2 = false, robots = true, user_agent = "su-lua/" .. core.version,
  },
  configure = configure,
  send = fetch.start,
  endpoints = { fetch = FETCH, image = FETCH },

  routes = { { name = "direct", params = {}, price = 0, proxy = 0 } },
  headers = {}, -- none of a site's means anything to us

  rules = {
    { target = true, status = 401, kind = "blocked", permanent = true, hint = "The page needs a login." },
    { target = true, status = 403, kind = "blocked", hint = REFUSED },
    { target = true, status = 404, kind = "not_found" },
    { target = true, status = 408, kind = "timeout" },
    { target = true, status = 410, kind = "not_found" },
    { target = true, status = 429, kind = "blocked", slows_site = true, hint = "Raise delay, or lower per_site." },
    { target = true, status = 503, header = "Retry-After", kind = "target_down", slows_site = true },
    { target = true, status = { 500, 599 }, kind = "target_down" },
    { target = true, status = { 300, 999 }, kind = "target_status" },
  },
}
