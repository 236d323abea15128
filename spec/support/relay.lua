-- Relays each connection to the port that a file names at that moment, as a managed Redis's address does.
-- Usage: lua5.4 relay.lua PORT FILE [BYTES_PER_SECOND]    The rate is for each connection, towards the server.
local uv = require "luv"

local port, target_file, rate = tonumber(arg[1]), arg[2], tonumber(arg[3])

local function close(...)
  for _, handle in ipairs { ... } do
    if not handle:is_closing() then
      handle:close()
    end
  end
end

local function copy(from, to, bytes_per_second)
  local timer = uv.new_timer()
  local function on_read(_, bytes)
    if not bytes then
      return close(from, to, timer)
    end
    to:write(bytes)
    local milliseconds = bytes_per_second and math.floor(1000 * #bytes / bytes_per_second) or 0
    if milliseconds > 0 then
      from:read_stop()
      timer:start(milliseconds, 0, function()
        if not from:is_closing() then
          from:read_start(on_read)
        end
      end)
    end
  end
  from:nodelay(true)
  from:read_start(on_read)
end

uv.new_signal():start("sigpipe", function() end)

local listener = uv.new_tcp()
assert(listener:bind("127.0.0.1", port))
if rate then
  listener:recv_buffer_size(65536) -- as on a slow link, what waits does so at the sender
end
listener:listen(128, function()
  local client, server = uv.new_tcp(), uv.new_tcp()
  listener:accept(client)
  local file = assert(io.open(target_file))
  local target = file:read("n")
  file:close()
  server:connect("127.0.0.1", target, function(problem)
    if problem then
      return close(client, server)
    end
    copy(client, server, rate)
    copy(server, client)
  end)
end)
uv.run()
