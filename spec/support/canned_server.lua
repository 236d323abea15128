-- A server with no opinions: it answers with the bytes of the file that follows "canned.test" in the request.
local uv = require "luv"

local function answer(request)
  local path = request:match("canned%.test([%w%%_.-]*)"):gsub("%%2F", "/")
  local file <close> = assert(io.open(path, "rb"))
  return file:read("a")
end

local server = uv.new_tcp()
server:bind("127.0.0.1", tonumber(arg[1]))
server:listen(128, function()
  local connection, request = uv.new_tcp(), ""
  server:accept(connection)
  connection:read_start(function(_, bytes)
    if not bytes then
      return connection:close()
    end
    request = request .. bytes
    if request:find("\r\n\r\n") then
      connection:write(answer(request))
      request = ""
    end
  end)
end)
uv.new_signal():start("sigpipe", function() end)
uv.run()
