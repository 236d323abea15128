-- GET /fetch?url=... answers with the page, and GET /metrics with counts for Prometheus.
local su = require "su"

-- Made once, before nginx forks. All workers share the key's limit.
local client = su.client { concurrency = tonumber(os.getenv("CONCURRENCY")), max_queue = 1000, max_wait = 30 }
local counts = ngx.shared.metrics

local STATUSES = { invalid_request = 400, not_found = 404, overloaded = 503, timeout = 504 }

local gateway = {}

function gateway.fetch()
  local url, started = ngx.req.get_uri_args().url, su.now()
  local page, err = client:fetch(type(url) == "string" and url or "")
  counts:incr(('su_requests_total{outcome="%s"}'):format(page and "ok" or err.kind), 1, 0)
  counts:incr("su_request_seconds_total", su.now() - started, 0)
  counts:incr("su_credits_total", page and page.credits or err.billed == true and 1 or 0, 0)
  counts:set("su_slot_limit", client:stats().limit or 0)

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
