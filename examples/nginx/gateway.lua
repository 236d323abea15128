-- GET /fetch?url=... answers with the page, and GET /metrics with counts for Prometheus.
local su = require "su"

-- Made once, before nginx forks. All workers share the key's limit, the budget and the cache.
local client = su.client {
  concurrency = tonumber(os.getenv("CONCURRENCY") or ""),
  max_credits = tonumber(os.getenv("MAX_CREDITS") or ""),
  cache = os.getenv("CACHE") or ngx.config.prefix() .. "temp/cache.db", -- nginx lets its workers write there
  cache_age = tonumber(os.getenv("CACHE_AGE") or "") or 300,
  max_queue = 1000,
  max_wait = 30,
}
local counts = ngx.shared.metrics

-- The vendor's parameters that callers may give. Some make a page 25 times dearer, so the operator names them.
local allowed = {}
for name in (os.getenv("ALLOWED_PARAMS") or ""):gmatch("[^,%s]+") do
  su.client { params = { [name] = true } } -- a name that the provider lacks stops nginx now, with a suggestion
  allowed[name] = true
end

local STATUSES = { invalid_request = 400, budget = 402, not_found = 404, overloaded = 503, timeout = 504 }

local gateway = {}

-- To ignore a parameter would be to answer another request than the caller made.
local function fetch(arguments)
  local url = arguments.url
  arguments.url = nil
  for name in pairs(arguments) do
    if not allowed[name] then
      return nil, {
        kind = "invalid_request",
        message = ("the parameter %s is not allowed"):format(name),
        hint = "Percent-encode the URL, or ask the operator to add the name to ALLOWED_PARAMS.",
      }
    end
  end
  return client:fetch(type(url) == "string" and url or "", arguments)
end

-- This worker's credits that are in the metrics already.
local credits_counted = 0

function gateway.fetch()
  local started = su.now()
  local page, err = fetch((ngx.req.get_uri_args(0)))
  local stats = client:stats()
  counts:incr(('su_requests_total{outcome="%s"}'):format(page and "ok" or err.kind), 1, 0)
  counts:incr("su_request_seconds_total", su.now() - started, 0)
  counts:incr("su_credits_total", stats.credits - credits_counted, 0)
  credits_counted = stats.credits
  counts:incr("su_cached_total", page and page.cached and 1 or 0, 0)
  counts:set("su_slot_limit", stats.limit or 0)

  -- A scraped page is not ours, so no browser may run it as a page of this host.
  ngx.header["Content-Security-Policy"] = "sandbox"
  ngx.header.content_type = page and page.content_type or "application/json"
  ngx.status = page and 200 or STATUSES[err.kind] or 502
  ngx.print(page and page.body or su.json.encode { kind = err.kind, message = err.message, hint = err.hint })
end

function gateway.metrics()
  ngx.header.content_type = "text/plain; version=0.0.4"
  local series, described = counts:get_keys(), nil
  table.sort(series)
  for _, name in ipairs(series) do
    local metric = name:match("^[%w_]+")
    if metric ~= described then
      described = metric
      ngx.say("# TYPE ", metric, metric:find("_total$") and " counter" or " gauge")
    end
    ngx.say(name, " ", counts:get(name))
  end
end

return gateway
