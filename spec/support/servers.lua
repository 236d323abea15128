-- Real servers on loopback, each a process of its own.
local cjson = require "cjson"
local http = require "socket.http"
local socket = require "socket"
local system = require "spec.support.system"

local servers = {}

local function await_port(port, process)
  system.eventually(function()
    assert(process:running(), process:err() .. process:out())
    local connection = socket.connect("127.0.0.1", port)
    return connection and connection:close()
  end)
end
servers.await_port = await_port

-- An API, as a client or a command needs to know it.
local Api = {}
Api.__index = Api

local function provider_of(name)
  return require("su.request.provider").find(name)
end

function Api:client(options)
  local settings = { provider = "scrapeunblocker", key = self.key, cacert = self.cacert }
  for name, value in pairs(options or {}) do
    settings[name] = value
  end
  settings.base_url = settings.base_url or self.url .. (provider_of(settings.provider).sim_path or "")
  return require("su").client(settings)
end

function Api:env(provider)
  local source = provider_of(provider or "scrapeunblocker")
  local base_url = self.url .. source.sim_path
  return { [source.key_variable] = self.key, [source.url_variable] = base_url, SU_CACERT = self.cacert }
end

-- Starts su-lua with this API in its environment.
function Api:start(words)
  local command = system.words(words.before or {}, system.bin, words)
  command.env = self:env(words.provider)
  for name, value in pairs(words.env or {}) do
    command.env[name] = value
  end
  return system.start(command)
end

function Api:run(words)
  return self:start(words):wait(words.limit)
end

function Api:control(path, body)
  local text, status = http.request(self.control_url .. "/_sim/" .. path, body)
  assert(status == 200, text or status)
  return cjson.decode(text)
end

function Api:stats()
  return self:control("stats")
end

function Api:log()
  return self:control("log")
end

function Api:set(settings)
  self:control("config", cjson.encode(settings))
end

local keys = 0

-- `flags` are for the settings that cannot be changed once it runs.
function servers.sim(settings, flags)
  keys = keys + 1
  local key = ("secret-%d-%d"):format(os.time(), keys)
  local process = system.start(system.words({
    system.bin, "sim", "--port", 0, "--latency", 0.01, "--until-stdin-closes", env = { SU_SIM_KEY = key }, input = true,
  }, flags or {}))
  local url = system.eventually(function()
    assert(process:running(), process:err())
    return process:out():match("(http://%S+)\n")
  end)
  local sim = setmetatable({ url = url, control_url = url, key = key, process = process }, Api)
  if settings then
    sim:set(settings)
  end
  return sim
end

-- Answers each request with the raw bytes of the file that its target URL names. See canned_server.lua.
function servers.canned()
  local port = system.free_port()
  await_port(port, system.start { "lua5.4", system.root .. "/spec/support/canned_server.lua", port })
  return setmetatable({ url = "http://127.0.0.1:" .. port, key = "secret-canned-key" }, Api)
end

-- A target URL for the canned server.
function servers.answer(status, headers, body)
  local head = ("HTTP/1.1 %d X\r\n%sContent-Length: %d\r\n\r\n"):format(status, headers:gsub("\n", "\r\n"), #body)
  return "http://canned.test" .. system.write(nil, head .. body)
end

local NGINX = [[
$modules
daemon off;
worker_processes $workers;
worker_rlimit_nofile 19000;
pid $prefix/nginx.pid;
error_log $prefix/error.log $level;
$main
events { worker_connections 18000; }
http {
  access_log off;
  client_body_temp_path $prefix/temp; proxy_temp_path $prefix/temp; fastcgi_temp_path $prefix/temp;
  uwsgi_temp_path $prefix/temp; scgi_temp_path $prefix/temp;
  $http
}
]]

-- Runs nginx on a whole configuration, in a prefix of its own.
function servers.nginx_with(config, port, prefix, env)
  local path = system.write(nil, config)
  local process = system.start { "/usr/sbin/nginx", "-p", prefix, "-e", prefix .. "/error.log", "-c", path, env = env }
  process.stop_with = "term"
  await_port(port, process)
  return {
    process = process,
    url = "http://127.0.0.1:" .. port,
    log = function() return system.read(prefix .. "/error.log") end,
  }
end

function servers.nginx(parts)
  parts.prefix, parts.port = system.path(), system.free_port()
  system.check { "mkdir", parts.prefix }
  local defaults = setmetatable(parts, { __index = { modules = "", workers = 1, level = "warn", main = "" } })
  return servers.nginx_with(NGINX:gsub("%$(%l+)", defaults):gsub("%$(%l+)", parts), parts.port, parts.prefix, parts.env)
end

function servers.certificate(name)
  local certificate, key = system.path(), system.path()
  system.check {
    "openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1", "-nodes", "-days", 2,
    "-keyout", key, "-out", certificate, "-subj", "/CN=test", "-addext", "subjectAltName=" .. (name or "IP:127.0.0.1"),
  }
  return certificate, key
end

-- nginx in front of a simulator, with TLS and HTTP/2. `options.config` adds directives.
function servers.tls(sim, options)
  options = options or {}
  local certificate, key = servers.certificate(options.name)
  local front = servers.nginx {
    level = options.level,
    http = ([[
      upstream sim { server %s max_fails=0; keepalive 5000; keepalive_requests 1000000; }
      log_format protocol '$server_protocol $connection';
      server {
        listen 127.0.0.1:$port ssl %s backlog=4096;
        ssl_certificate %s; ssl_certificate_key %s; ssl_protocols TLSv1.2 TLSv1.3;
        http2_max_concurrent_streams %d;
        large_client_header_buffers 4 128k;
        %s
        location / {
          proxy_pass http://sim; proxy_http_version 1.1; proxy_set_header Connection "";
          proxy_next_upstream off; proxy_max_temp_file_size 0; proxy_buffer_size 16k; proxy_buffers 16 16k;
        }
      }]]):format(sim.url:match("//(.*)"), options.http1 and "" or "http2", certificate, key, options.streams or 100,
      options.config or ""),
  }
  local url = front.url:gsub("^http", "https")
  return setmetatable(
    { url = url, control_url = sim.url, key = sim.key, cacert = certificate, private_key = key, nginx = front }, Api)
end

local Redis = {}
Redis.__index = Redis

function Redis:start()
  self.process = system.start(self.command)
  await_port(self.port, self.process)
end

function Redis:cli(...)
  return system.check(system.words({ "redis-cli", "-p", self.port }, { ... }))
end

-- SU_REDIS_SERVER names another server to test with, such as Valkey.
function servers.redis(flags)
  local port, folder = system.free_port(), system.path()
  system.check { "mkdir", folder }
  local program = os.getenv("SU_REDIS_SERVER") or "redis-server"
  local command =
    system.words({ program, "--bind", "127.0.0.1", "--port", port, "--dir", folder, "--save", "" }, flags or {})
  local redis = setmetatable({ port = port, url = "redis://127.0.0.1:" .. port, command = command }, Redis)
  redis:start()
  return redis
end

-- Its `url` is that of its TLS port, and `cacert` is its certificate, which is made out to `name`.
function servers.redis_with_tls(name)
  local port, certificate, key = system.free_port(), servers.certificate(name)
  local redis = servers.redis {
    "--tls-port", port, "--tls-cert-file", certificate, "--tls-key-file", key, "--tls-auth-clients", "no",
  }
  await_port(port, redis.process)
  redis.url, redis.cacert = "rediss://localhost:" .. port, certificate
  return redis
end

-- One address in front of a Redis, which `point_at` changes for new connections. See relay.lua.
function servers.relay(redis, bytes_per_second)
  local port, target = system.free_port(), system.path()
  local relay = { url = "redis://127.0.0.1:" .. port }
  function relay.point_at(server)
    assert(os.rename(system.write(nil, tostring(server.port)), target))
  end
  relay.point_at(redis)
  await_port(port, system.start { "lua5.4", system.root .. "/spec/support/relay.lua", port, target, bytes_per_second })
  return relay
end

return servers
