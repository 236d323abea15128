-- The CPU of each interface beside `su-lua fetch`, on the same work.
local jobs = require "spec.support.jobs"
local measure = require "bench.measure"
local system = require "spec.support.system"

local CRAWL = [[
local su = require "su"
su.crawl { start = su.input(arg[1]), handlers = { start = function(page)
  su.emit { url = page.url, ok = true, status = page.status, attempts = page.attempts, body = page.body }
end } }]]

-- One process, which does the work in a timer and then quits.
local NGINX = [[
load_module /usr/lib/nginx/modules/ndk_http_module.so; load_module /usr/lib/nginx/modules/ngx_http_lua_module.so;
env SCRAPEUNBLOCKER_KEY; env SCRAPEUNBLOCKER_BASE_URL; env SU_CACERT;
daemon off; master_process off; pid nginx.pid; events {}
http {
  access_log off; client_body_temp_path t; proxy_temp_path t; fastcgi_temp_path t; uwsgi_temp_path t; scgi_temp_path t;
  init_worker_by_lua_block { ngx.timer.at(0, function() os.exit((pcall(function() %s end))) end) }
}]]

for _, size in ipairs { { "2 KB", 2000, 40000 }, { "200 KB", 200000, 6000 } } do
  local api, list = measure.api { limit = 400, latency = 0.05, page_bytes = size[2] }, jobs.list(size[3])
  local each, jit, baseline = ("require('bench.hosts.each')(%q, 'out.jsonl')"):format(list), measure.jit_env(api), nil
  local ticks =
    "local su = require 'su' su.spawn(function() %s end) while su.tick(0.004) do require('socket').sleep(0.001) end"
  local config = system.write(nil, NGINX:format(each))
  measure.heading(size[1] .. " pages | CPU µs per page | Ratio to fetch | Peak MB")
  for _, interface in ipairs {
    { "su-lua fetch", measure.fetch(400, list) },
    { "su.crawl", { system.bin, "--concurrency", 400, "-o", "out.jsonl", system.write("crawl.lua", CRAWL), list } },
    { "client:each", { "env", "LUA_PATH=" .. package.path, "LUA_CPATH=" .. package.cpath, "lua5.4", "-e", each } },
    { "LuaJIT", { "luajit", "-e", each, env = jit } },
    { "su.tick on LuaJIT", { "luajit", "-e", ticks:format(each), env = jit } },
    { "nginx", { "/usr/sbin/nginx", "-e", "stderr", "-p", ".", "-c", config, env = jit } },
  } do
    local run = measure.median(api, interface[2])
    assert(run.billed == size[3], interface[1])
    baseline = baseline or run.cpu
    measure.row("%s | %.0f | %.2f | %.0f", interface[1], run.cpu / run.billed * 1e6, run.cpu / baseline, run.megabytes)
  end
  system.clean_up()
end
